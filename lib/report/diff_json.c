/* A diff as JSON. docs/json.md lists the keys. */
#include "report/culprit.h"
#include "report/explanation.h"
#include "report/loss.h"

#include <math.h>

static json_t *shape_json(const lw_shape *shape) {
    return lw_json_ints(shape->dims, (size_t)shape->rank);
}

static json_t *measure_json(const lw_measure *measure) {
    lw_shape position = lw_measure_position(measure);
    const lw_json_member members[] = {
        {"expected_dtype", json_string(lw_dtype_name(measure->expected_dtype))},
        {"expected_shape", shape_json(&measure->expected_shape)},
        {"actual_dtype", json_string(lw_dtype_name(measure->actual_dtype))},
        {"actual_shape", shape_json(&measure->actual_shape)},
        {"elements", lw_json_count(measure->count)},
        {"outside", lw_json_count(measure->outside)},
        {"nan", lw_json_count(measure->nan_count)},
        {"infinite", lw_json_count(measure->infinity_count)},
        {"max_error", lw_json_number(measure->max_error)},
        {"relative_l2", lw_json_number(measure->relative_l2)},
        {"cosine", lw_json_number(measure->cosine)},
        {"sqnr", lw_json_number(measure->sqnr)},
        {"index", shape_json(&position)},
        {"expected", lw_json_number(measure->expected)},
        {"actual", lw_json_number(measure->actual)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *name_or_null(const char *name) {
    return lw_json_name(name[0] != '\0' ? name : NULL);
}

static json_t *layer_json(const lw_blamed_layer *layer) {
    const lw_json_member members[] = {
        {"name", lw_json_name(layer->name)},
        {"label", lw_json_name(layer->label)},
        {"module", name_or_null(layer->origin.module)},
        {"file", name_or_null(layer->origin.file)},
        {"line", layer->origin.line > 0 ? json_integer(layer->origin.line) : json_null()},
        {"code", name_or_null(layer->origin.code)},
        {"kind", lw_json_name(layer->kind)},
        {"source_op", lw_json_name(layer->source_op)},
        {"descriptor", lw_json_name(layer->descriptor)},
        {"side", layer->side <= LW_SIDE_B ? json_string(lw_side_name(layer->side)) : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *words_json(const lw_explanation *explanation, lw_text *text) {
    bool is_field = explanation->mistake == LW_MISTAKE_FIELD;
    const lw_json_member members[] = {
        {"kind", json_string(lw_mistake_name(explanation->mistake))},
        {"text", text->failed ? NULL : lw_json_name(lw_text_string(text))},
        {"layer", lw_json_name(explanation->layer)},
        {is_field ? "field" : "subject", lw_json_name(explanation->subject)},
        {"stated", lw_json_name(explanation->stated)},
        {"acts_as", lw_json_name(explanation->acts_as)},
        {"with", lw_json_name(explanation->with)},
    };
    lw_text_free(text);
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *explanation_json(const lw_culprit *culprit) {
    if (culprit->explanation_count == 0) {
        return json_null();
    }
    lw_text text = {0};
    lw_text_mistakes(&text, culprit);
    return words_json(culprit->explanations, &text);
}

static json_t *alternatives_json(const lw_culprit *culprit) {
    json_t *list = json_array();
    for (size_t i = 1; i < culprit->explanation_count; i++) {
        lw_text text = {0};
        lw_text_mistake(&text, culprit, i);
        list = lw_json_push(list, words_json(&culprit->explanations[i], &text));
    }
    return list;
}

static json_t *cure_json(const lw_cure *cure) {
    const lw_json_member members[] = {
        {"setting", lw_json_name(cure->setting)},
        {"in_own_code", lw_json_name(cure->in_own_code)},
        {"tried", json_boolean(!isnan(cure->error_after))},
        {"error_before", lw_json_number(cure->error_before)},
        {"error_after", lw_json_number_or_null(cure->error_after)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *cures_json(const lw_culprit *culprit) {
    json_t *list = json_array();
    for (size_t i = 0; i < culprit->cure_count; i++) {
        list = lw_json_push(list, cure_json(&culprit->cures[i]));
    }
    lw_cure untried = {lw_cure_in_model(culprit), NULL, culprit->measure.relative_l2, NAN};
    return untried.setting != NULL ? lw_json_push(list, cure_json(&untried)) : list;
}

json_t *lw_json_culprit(const lw_culprit *culprit) {
    json_t *names = json_array();
    json_t *layers = json_array();
    for (size_t i = 0; i < culprit->layer_count; i++) {
        names = lw_json_push(names, lw_json_name(culprit->layers[i].name));
        layers = lw_json_push(layers, layer_json(&culprit->layers[i]));
    }
    const lw_json_member members[] = {
        {"side", json_string(lw_side_name(culprit->side))},
        {"cause", json_string(lw_cause_name(culprit->cause))},
        {"estimate", json_boolean(culprit->is_estimate)},
        {"layers", names},
        {"tensors", lw_json_names(culprit->tensors.values, culprit->tensors.count)},
        {"places", lw_json_count(culprit->repeat_count + 1)},
        {"effect", lw_json_number_or_null(culprit->effect)},
        {"explanation", explanation_json(culprit)},
        {"other_explanations", alternatives_json(culprit)},
        {"cures", cures_json(culprit)},
        {"passes", lw_json_names(culprit->passes.values, culprit->passes.count)},
        {"workaround", lw_json_name(culprit->workaround)},
        {"detail", lw_json_name(culprit->detail)},
        {"loss", lw_json_loss(culprit->loss)},
        {"missed_mark", lw_json_missed_mark(culprit)},
        {"sample", lw_json_count(culprit->sample)},
        {"iteration", lw_json_name(culprit->iteration)},
        {"occurrences", lw_json_count(culprit->occurrences)},
        {"error", measure_json(&culprit->measure)},
        {"layer_details", layers},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *comparison_json(const lw_comparison *comparison) {
    bool measured = comparison->outcome != LW_OUTCOME_NOT_COMPARABLE;
    const lw_json_member members[] = {
        {"tensor", lw_json_name(comparison->tensor)},
        {"layer", lw_json_name(comparison->layer)},
        {"label", lw_json_name(comparison->label)},
        {"sample", lw_json_count(comparison->sample)},
        {"iteration", lw_json_name(comparison->iteration)},
        {"is_output", json_boolean(comparison->is_output)},
        {"outcome", json_string(lw_outcome_name(comparison->outcome))},
        {"reason", lw_json_name(comparison->reason)},
        {"own_error", lw_json_number_or_null(comparison->own_error)},
        {"partner", lw_json_name(comparison->partner)},
        {"paired_by", json_string(lw_pairing_name(comparison->pairing))},
        {"reordered", json_boolean(comparison->is_reordered)},
        {"added_sqnr", lw_json_number_or_null(comparison->added_sqnr)},
        {"main_layer", lw_json_name(comparison->main_layer)},
        {"saturated", lw_json_number_or_null(comparison->saturated)},
        {"error", measured ? measure_json(&comparison->measure) : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

/* {"a": ..., "b": ...}, with null for side b of an audit unless `always`. */
static json_t *by_side(const lw_diff *diff, json_t *(*describe)(const lw_diff_side *side),
                       bool always) {
    const lw_json_member members[] = {
        {"a", describe(&diff->sides[LW_SIDE_A])},
        {"b", always || diff->side_count == 2 ? describe(&diff->sides[LW_SIDE_B]) : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *unmatched_json(const lw_diff_side *side) {
    return lw_json_names(side->unmatched.values, side->unmatched.count);
}

static json_t *run_json(const lw_diff_side *side) {
    return lw_json_run(&side->run);
}

static json_t *replayed_json(const lw_diff_side *side) {
    const lw_json_member members[] = {
        {"layers", lw_json_count(side->replayed_layers)},
        {"of", lw_json_count(side->layer_count)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *divergence_json(const lw_diff_steps *steps) {
    const lw_json_member members[] = {
        {"step", lw_json_count(steps->same_choices)},
        {"a", json_integer(steps->tokens[LW_SIDE_A])},
        {"b", json_integer(steps->tokens[LW_SIDE_B])},
        {"layer", lw_json_name(steps->layer)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *steps_json(const lw_diff_steps *steps) {
    if (steps->count == 0) {
        return json_null();
    }
    const lw_json_member members[] = {
        {"count", lw_json_count(steps->count)},
        {"same_choices", lw_json_count(steps->same_choices)},
        {"divergence", steps->diverges ? divergence_json(steps) : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

lw_status lw_report_diff_json(const lw_diff *diff, FILE *stream, lw_error *error) {
    json_t *culprits = json_array();
    for (size_t i = 0; i < diff->culprit_count; i++) {
        culprits = lw_json_push(culprits, lw_json_culprit(&diff->culprits[i]));
    }
    json_t *comparisons = json_array();
    for (size_t i = 0; i < diff->comparison_count; i++) {
        comparisons = lw_json_push(comparisons, comparison_json(&diff->comparisons[i]));
    }
    const lw_json_member members[] = {
        {"verdict", json_string(diff->differ ? "differ" : "agree")},
        {"compared", lw_json_count(diff->compared)},
        {"samples", lw_json_count(diff->sample_count)},
        {"steps", steps_json(&diff->steps)},
        {"unjudged", lw_json_name(diff->unjudged)},
        {"left_out", lw_json_name(diff->left_out)},
        {"culprits", culprits},
        {"scores", lw_json_scores(diff)},
        {"unmatched", by_side(diff, unmatched_json, true)},
        {"replayed", by_side(diff, replayed_json, false)},
        {"notes", lw_json_names(diff->notes.values, diff->notes.count)},
        {"runs", by_side(diff, run_json, false)},
        {"comparisons", comparisons},
    };
    return lw_json_print(lw_json_object(members, LW_COUNT(members)), stream, error);
}
