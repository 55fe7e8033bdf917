/* One HTML file: the style, a picture of each model, the data as JSON, and the script that makes a
 * report of them. Names reach the script only as JSON, and it shows them only as text. */
#ifndef LW_REPORT_HTML_PAGE_H
#define LW_REPORT_HTML_PAGE_H

#include "report/html/evidence.h"
#include "report/json.h"

/* From the files in assets/. */
extern const unsigned char lw_report_markup[];
extern const unsigned char lw_report_style[];
extern const unsigned char lw_report_dark_style[];
extern const unsigned char lw_report_script[];

typedef struct lw_page {
    const lw_page_model *models; /* At least one. */
    size_t model_count;
    const char *verdict; /* For a viewer that runs no script; NULL for a model alone. */
    json_t *diff;        /* Borrowed; NULL for none. */
    json_t *advice;      /* Likewise. */
} lw_page;

LW_MUST_USE lw_status lw_page_write(const lw_page *page, FILE *stream, lw_error *error);

/* A name made printable; and a text, which is also cut short and cleared. As in report/json.h. */
json_t *lw_page_name(const char *name);
json_t *lw_page_text(lw_text *text, size_t most);

/* paths.c: a report is meant to be passed on, so a path keeps only its last part. */
const char *lw_page_file_name(const char *path);
void lw_page_hide_paths(const lw_page *page, lw_text *text, const char *prose);
/* As lw_page_name(), with paths hidden. */
json_t *lw_page_prose(const lw_page *page, const char *prose);

/* rows.c */
json_t *lw_page_row_json(const lw_page *page, const lw_page_row *row);

/* layers.c */
json_t *lw_page_layer(const lw_page_model *model, const lw_layer *layer);
json_t *lw_page_model_facts(const lw_page *page, const lw_page_model *model);

#endif
