/* The page of advice: the model coloured by each layer's share of the error, above the ranking. */
#include "report/html/page.h"

#include "report/advice.h"

#include <stdlib.h>

static void mark_layers(const lw_advice *advice, const lw_category *kept, lw_mark *marks) {
    for (size_t i = 0; i < advice->ranking_count; i++) {
        const lw_ranked_layer *ranked = &advice->ranking[i];
        marks[i] = (lw_mark){.layer = ranked->layer,
                             .value = ranked->weights + ranked->activations,
                             .has_value = true,
                             .category = ranked->is_kept && !ranked->overflows ? kept : NULL};
    }
}

/* The script finds a layer by its id, since it has only the printable form of a name. */
static json_t *page_data(const lw_advice *advice) {
    lw_text text = {0};
    json_t *ids = json_array();
    for (size_t i = 0; i < advice->ranking_count; i++) {
        ids = lw_json_push(ids, lw_json_count(lw_layer_id(advice->ranking[i].layer)));
    }
    lw_text_advice_headline(&text, advice);
    lw_json_member members[] = {
        {"headline", lw_page_text(&text, SIZE_MAX)},
        {"ids", ids},
        {"result", lw_json_advice(advice)},
    };
    lw_text_free(&text);
    return lw_json_object(members, LW_COUNT(members));
}

lw_status lw_report_advice_html(const lw_advice *advice, FILE *stream, lw_error *error) {
    static const lw_category kept = {"keep in float", LW_HUE_BLUE};
    const lw_network *network = advice->network;
    lw_mark *marks = calloc(advice->ranking_count + 1, sizeof *marks);
    json_t *data = page_data(advice);
    lw_text text = {0};
    lw_text_advice(&text, advice, false);
    lw_status status = LW_OK;
    if (marks == NULL || data == NULL || text.failed) {
        status = LW_NO_MEMORY(error);
    } else {
        mark_layers(advice, &kept, marks);
        lw_overlay overlay = {
            "Share of the error", marks,           advice->ranking_count, &kept,       1,
            .label = "share",     .adds_up = true, .lowest = 1e-3,        .highest = 1};
        lw_page_model model = {
            .network = network,
            .options = {.overlay = &overlay},
            .path = lw_network_file_count(network) > 0 ? lw_network_file(network, 0) : "",
        };
        lw_page page = {&model, 1, lw_text_string(&text), .advice = data};
        status = lw_page_write(&page, stream, error);
    }
    lw_text_free(&text);
    json_decref(data);
    free(marks);
    return status;
}
