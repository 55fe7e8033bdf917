/* Putting the page together. */
#include "report/html/page.h"

#include <layerwalk/wording.h>

#include <libxml/entities.h>
#include <string.h>

json_t *lw_page_text(lw_text *text, size_t most) {
    lw_make_printable(text);
    lw_shorten(text, most);
    json_t *string = text->failed ? NULL : json_string(lw_text_string(text));
    lw_text_clear(text);
    return string;
}

json_t *lw_page_name(const char *name) {
    lw_text text = {0};
    lw_text_printable(&text, name != NULL ? name : "");
    json_t *string = text.failed ? NULL : json_string(lw_text_string(&text));
    lw_text_free(&text);
    return string;
}

/* JSON has "<" only in strings. Without it, nothing can end the script element. */
static int write_inert(const char *bytes, size_t count, void *stream) {
    for (const char *found; (found = memchr(bytes, '<', count)) != NULL; bytes = found + 1) {
        fwrite(bytes, 1, (size_t)(found - bytes), stream);
        fputs("\\u003c", stream);
        count -= (size_t)(found - bytes) + 1;
    }
    fwrite(bytes, 1, count, stream);
    return 0;
}

/* Releases the value. */
static lw_status write_json(json_t *value, FILE *stream, lw_error *error) {
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(7);
    int failed = value == NULL || json_dump_callback(value, write_inert, stream, flags) != 0;
    json_decref(value);
    return failed ? LW_NO_MEMORY(error) : LW_OK;
}

/* A layer at a time, so that a large model's are never all in memory. */
static lw_status write_model_data(const lw_page *page, const lw_page_model *model, FILE *stream,
                                  lw_error *error) {
    fputs("{\"facts\":", stream);
    LW_TRY(write_json(lw_page_model_facts(page, model), stream, error));
    fputs(",\"layers\":[", stream);
    for (size_t id = 0; id < lw_network_layer_count(model->network); id++) {
        fputs(id > 0 ? ",\n" : "\n", stream);
        LW_TRY(
            write_json(lw_page_layer(model, lw_network_layer(model->network, id)), stream, error));
    }
    fputs("]}", stream);
    return LW_OK;
}

static lw_status write_data(const lw_page *page, FILE *stream, lw_error *error) {
    fputs("<script id=\"data\" type=\"application/json\">{\"diff\":", stream);
    LW_TRY(write_json(page->diff != NULL ? json_incref(page->diff) : json_null(), stream, error));
    fputs(",\"advice\":", stream);
    LW_TRY(
        write_json(page->advice != NULL ? json_incref(page->advice) : json_null(), stream, error));
    fputs(",\"models\":[", stream);
    for (size_t i = 0; i < page->model_count; i++) {
        fputs(i > 0 ? ",\n" : "\n", stream);
        LW_TRY(write_model_data(page, &page->models[i], stream, error));
    }
    fputs("]}</script>\n", stream);
    return LW_OK;
}

static lw_status write_verdict(const lw_page *page, FILE *stream, lw_error *error) {
    lw_text text = {0};
    lw_page_hide_paths(page, &text, page->verdict);
    xmlChar *escaped =
        text.failed ? NULL : xmlEncodeSpecialChars(NULL, BAD_CAST lw_text_string(&text));
    lw_text_free(&text);
    if (escaped == NULL) {
        return LW_NO_MEMORY(error);
    }
    fprintf(stream, "<pre id=\"verdict-text\">%s</pre>\n", (const char *)escaped);
    xmlFree(escaped);
    return LW_OK;
}

/* The policy forbids every request, so the page cannot reach a network. */
static void write_head(lw_theme theme, FILE *stream) {
    const char *dark_media = theme == LW_THEME_DARK    ? "all"
                             : theme == LW_THEME_LIGHT ? "not all"
                                                       : "(prefers-color-scheme: dark)";
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n"
            "<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta name=\"generator\" content=\"Layerwalk %s\">\n"
            "<title>Layerwalk</title>\n<style>\n%s</style>\n"
            "<style media=\"%s\">\n%s</style>\n</head>\n<body>\n",
            lw_version(), (const char *)lw_report_style, dark_media,
            (const char *)lw_report_dark_style);
}

/* An overview is of one whole network. */
static bool has_overview(const lw_draw_options *options) {
    const lw_part *part = &options->part;
    bool is_whole = part->from.count + part->to.count + part->around.count == 0;
    for (size_t i = 0; options->overlay != NULL && i < options->overlay->mark_count; i++) {
        is_whole &= !options->overlay->marks[i].is_absent;
    }
    return is_whole || options->is_overview;
}

/* The first is the one that the page opens on: the overview, unless folding was asked about. */
static lw_status write_pictures(const lw_page_model *model, FILE *stream, lw_error *error) {
    lw_draw_options options = model->options;
    options.format = LW_PICTURE_ELEMENT;
    fputs("<div class=\"picture\">\n", stream);
    for (int turn = 0; turn < 2; turn++) {
        options.is_overview = turn == (options.folding != LW_FOLD_LARGE);
        if (!options.is_overview || has_overview(&model->options)) {
            fprintf(stream, "<div data-view=\"%s\">\n",
                    options.is_overview ? "overview" : "layers");
            LW_TRY(lw_draw(model->network, &options, stream, error));
            fputs("</div>\n", stream);
        }
    }
    fputs("</div>\n", stream);
    return LW_OK;
}

lw_status lw_page_write(const lw_page *page, FILE *stream, lw_error *error) {
    write_head(page->models[0].options.theme, stream);
    LW_TRY(page->verdict != NULL ? write_verdict(page, stream, error) : LW_OK);
    fputs((const char *)lw_report_markup, stream);
    for (size_t i = 0; i < page->model_count; i++) {
        LW_TRY(write_pictures(&page->models[i], stream, error));
    }
    LW_TRY(write_data(page, stream, error));
    fprintf(stream, "<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n",
            (const char *)lw_report_script);
    return LW_OK;
}

lw_status lw_report_model_html(const lw_network *network, const lw_draw_options *options,
                               FILE *stream, lw_error *error) {
    lw_page_model model = {
        .network = network,
        .options = options != NULL ? *options : (lw_draw_options){0},
        .path = lw_network_file_count(network) > 0 ? lw_network_file(network, 0) : "",
    };
    return lw_page_write(&(lw_page){.models = &model, .model_count = 1}, stream, error);
}
