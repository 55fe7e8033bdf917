/* Advice as scripts read it. */
#include "report/advice.h"

#include <string.h>

static json_t *ranked_json(const lw_ranked_layer *ranked) {
    lw_json_member members[] = {
        {"layer", lw_json_name(lw_layer_name(ranked->layer))},
        {"label", lw_json_name(lw_layer_label(ranked->layer))},
        {"operator", lw_json_name(lw_layer_source_op(ranked->layer))},
        {"gain", lw_json_number(ranked->gain)},
        {"weights", lw_json_number(ranked->weights)},
        {"activations", lw_json_number(ranked->activations)},
        {"multiply_adds", lw_json_number(ranked->multiply_adds)},
        {"overflows", json_boolean(ranked->overflows)},
        {"kept", json_boolean(ranked->is_kept)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *step_json(const lw_advice_step *step) {
    lw_json_member members[] = {
        {"kept", lw_json_count(step->kept_count)},
        {"multiply_adds", lw_json_number(step->multiply_adds)},
        {"error", lw_json_number(step->error)},
        {"requantised_error", lw_json_number(step->requantised_error)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *notes_json(const lw_advice *advice) {
    lw_text text = {0};
    lw_text_advice_notes(&text, advice, "");
    json_t *notes = text.failed ? NULL : json_array();
    for (const char *line = lw_text_string(&text), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        notes = lw_json_push(notes, json_stringn(line, (size_t)(end - line)));
    }
    lw_text_free(&text);
    return notes;
}

json_t *lw_json_advice(const lw_advice *advice) {
    json_t *ranking = json_array();
    json_t *kept = json_array();
    json_t *steps = json_array();
    for (size_t i = 0; i < advice->ranking_count; i++) {
        ranking = lw_json_push(ranking, ranked_json(&advice->ranking[i]));
    }
    for (size_t i = 0; i < advice->keep_float_count; i++) {
        kept = lw_json_push(kept, lw_json_name(lw_layer_name(advice->keep_float[i])));
    }
    for (size_t i = 0; i < advice->step_count; i++) {
        steps = lw_json_push(steps, step_json(&advice->steps[i]));
    }
    lw_json_member members[] = {
        {"keep_float", kept},
        {"error_before", lw_json_number(advice->error_before)},
        {"error_after", lw_json_number(advice->error_after)},
        {"requantised_error", lw_json_number(advice->requantised_error)},
        {"steps", steps},
        {"samples", lw_json_count(advice->sample_count)},
        {"generated_inputs", json_boolean(advice->has_generated_inputs)},
        {"outputs", lw_json_names(advice->outputs.values, advice->outputs.count)},
        {"twin_error", lw_json_number_or_null(advice->twin_error)},
        {"simulated_error", lw_json_number_or_null(advice->simulated_error)},
        {"notes", notes_json(advice)},
        {"ranking", ranking},
    };
    return lw_json_object(members, LW_COUNT(members));
}

lw_status lw_report_advice_json(const lw_advice *advice, FILE *stream, lw_error *error) {
    return lw_json_print(lw_json_advice(advice), stream, error);
}
