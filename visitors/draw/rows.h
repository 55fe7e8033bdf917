/* The rows inside a layer's box. */
#ifndef LW_VISITORS_DRAW_ROWS_H
#define LW_VISITORS_DRAW_ROWS_H

#include "scene.h"

/* A failed allocation is remembered. */
typedef struct lw_box_writer {
    const lw_plan *plan;
    lw_box *box;
    lw_text label;
    lw_text value;
    size_t rows_left_out;
    bool failed;
} lw_box_writer;

/* Makes a row of the writer's label and value, and clears them. */
void lw_push_row(lw_box_writer *self, lw_row_role role);
/* A name, over several rows if it is long. */
void lw_add_name(lw_box_writer *self, const char *name);
/* Its weights, and the fields that are not at their defaults. */
void lw_add_facts(lw_box_writer *self, const lw_layer *layer);
/* The box's value, if it has one. */
void lw_add_figure(lw_box_writer *self);
/* A row for each line; `note` may be NULL. */
void lw_add_notes(lw_box_writer *self, const char *note);

#endif
