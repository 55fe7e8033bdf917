/* Wording what rounding costs a caller. docs/json.md lists the keys of the JSON. */
#include "report/loss.h"

#include "report/plain.h"

#include <math.h>

enum {
    SCORES_SHOWN = 5,
};

static const char *const slice_words[] = {
    [LW_SLICE_OTHER] = "slice", [LW_SLICE_CHANNEL] = "channel", [LW_SLICE_TOKEN] = "token"};

/* "channels 4 to 23 (axis 1)" */
static void append_part(lw_text *text, const lw_tensor_part *part) {
    const char *word = slice_words[part->slices];
    if (part->kind == LW_PART_MOST_SLICES) {
        lw_text_format(text, "%zu of %zu %ss", part->count, part->axis_size, word);
    } else if (part->count > 1) {
        lw_text_format(text, "%ss %zu to %zu", word, part->first, part->first + part->count - 1);
    } else {
        lw_text_format(text, "%s %zu", word, part->first);
    }
    lw_text_format(text, " (axis %d)", part->axis);
}

void lw_text_lost_part(lw_text *text, const lw_loss *loss) {
    const lw_tensor_part *part = &loss->part;
    lw_text_format(text, "\"%s\" is %s%.0f%% off", loss->victim,
                   part->kind == LW_PART_MOST_SLICES ? "typically " : "", 100 * part->error);
    if (part->kind != LW_PART_WHOLE) {
        lw_text_append(text, " in ");
        append_part(text, part);
    }
    lw_text_append(text, ".");
    if (loss->error_alone >= part->error) {
        lw_text_append(text, " The error made here is enough for that.");
    } else if (!isnan(loss->error_alone)) {
        lw_text_format(text, " The error made here alone leaves it %.0f%% off.",
                       100 * loss->error_alone);
    }
}

void lw_text_loss_reason(lw_text *text, const lw_loss *loss) {
    const char *noun = loss->is_input ? "Input" : "Tensor";
    const lw_tensor_part *part = &loss->subject_part;
    double peak = fmax(fabs(loss->seen[0]), fabs(loss->seen[1]));
    switch (loss->reason) {
    case LW_LOSS_CLIPPED:
        lw_text_format(text,
                       "%s \"%s\" spans [%.3g, %.3g] and was calibrated for [%.3g, %.3g], so "
                       "%.3g%% of it is clipped.",
                       noun, loss->subject, loss->seen[0], loss->seen[1], loss->calibrated[0] + 0.0,
                       loss->calibrated[1], 100 * loss->outside);
        break;
    case LW_LOSS_SHARED_SCALE:
        lw_text_format(text, "Unlike parts share one scale: \"%s\" reaches %.3g, so its step is ",
                       loss->subject, peak);
        lw_text_format(text, "%.3g, against a peak of %.3g in ", loss->step, part->peak);
        append_part(text, part);
        lw_text_append(text, ".");
        break;
    case LW_LOSS_OUTLIER:
        lw_text_format(text, "%s \"%s\" has an outlier: ", noun, loss->subject);
        append_part(text, part);
        lw_text_format(text, " reaches %.4g and a typical one %.3g, and all share a step of %.3g.",
                       part->peak, loss->typical_peak, loss->step);
        break;
    case LW_LOSS_COARSE:
        lw_text_format(text,
                       "%s \"%s\" spans [%.3g, %.3g], and its step of %.3g, for a range of [%.3g, "
                       "%.3g], is too coarse.",
                       noun, loss->subject, loss->seen[0], loss->seen[1], loss->step,
                       loss->calibrated[0] + 0.0, loss->calibrated[1]);
        break;
    case LW_LOSS_WEIGHT_SCALE:
        lw_text_format(text,
                       "Weight \"%s\" has one scale, which leaves %zu of its %zu channels under 4 "
                       "bits. It needs a scale for each channel.",
                       loss->subject, part->count, part->axis_size);
        break;
    case LW_LOSS_BIAS_OVERFLOW:
        lw_text_format(text,
                       "Bias \"%s\" overflows its 32-bit codes in %zu of %zu channels, since the "
                       "scales of the input and the weights are too small for it.",
                       loss->subject, part->count, part->axis_size);
        break;
    case LW_LOSS_WEIGHTS:
        lw_text_format(text, "Rounding moves weight \"%s\" by %.0f%%.", loss->subject,
                       100 * part->error);
        break;
    default:
        break;
    }
}

static void append_metric(lw_text *text, lw_metric metric, double value, int width) {
    if (isnan(value)) {
        lw_text_format(text, "%*s", width + (metric == LW_METRIC_KL ? 0 : 1), "-");
    } else if (metric == LW_METRIC_SQNR) {
        lw_text_format(text, "%*.1f dB", width, value + 0.0);
    } else if (metric == LW_METRIC_KL) {
        lw_text_format(text, "%*.3g", width, value);
    } else {
        lw_text_format(text, "%*.4g%%", width, 100 * value);
    }
}

void lw_text_missed_mark(lw_text *text, const lw_culprit *culprit) {
    static const char *const words[LW_METRIC_COUNT] = {"SQNR", "top-1 agreement", "top-5 agreement",
                                                       "KL divergence"};
    lw_metric metric = culprit->mark.metric;
    lw_text_format(text, "Over all samples, its %s is ", words[metric]);
    append_metric(text, metric, culprit->score, 0);
    lw_text_format(text, ", and must be at %s ", metric == LW_METRIC_KL ? "most" : "least");
    append_metric(text, metric, culprit->mark.value, 0);
    lw_text_append(text, ".");
}

void lw_text_scores(lw_text *text, const lw_diff *diff, bool in_full) {
    if (diff->score_count > 0) {
        lw_text_format(text, "\nOutputs, over all samples\n%10s%9s%9s%10s%19s  output\n", "SQNR",
                       "top-1", "top-5", "KL", "worst sample");
    }
    for (size_t i = 0; i < diff->score_count; i++) {
        const lw_score *score = &diff->scores[i];
        if (!in_full && i == SCORES_SHOWN) {
            lw_text_format(text, "and %zu more; --all lists them\n", diff->score_count - i);
            break;
        }
        static const int widths[LW_METRIC_COUNT] = {7, 8, 8, 10};
        for (lw_metric metric = 0; metric < LW_METRIC_COUNT; metric++) {
            append_metric(text, metric, score->values[metric], widths[metric]);
        }
        lw_text_format(text, "%8zu:", score->worst_sample);
        append_metric(text, LW_METRIC_SQNR, score->worst_sqnr, widths[LW_METRIC_SQNR]);
        lw_text_append(text, "  ");
        lw_text_short_name(text, score->output, in_full);
        lw_text_append(text, "\n");
    }
}

static json_t *part_json(const lw_tensor_part *part) {
    static const char *const kinds[] = {"whole", "most_slices", "one_slice", "joined"};
    bool is_whole = part->kind == LW_PART_WHOLE;
    bool has_place = !is_whole && part->kind != LW_PART_MOST_SLICES;
    const lw_json_member members[] = {
        {"kind", json_string(kinds[part->kind])},
        {"axis", is_whole ? json_null() : json_integer(part->axis)},
        {"first", has_place ? lw_json_count(part->first) : json_null()},
        {"count", is_whole ? json_null() : lw_json_count(part->count)},
        {"relative_l2", lw_json_number(part->error)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *range_json(const lw_loss *loss, const double range[2]) {
    if (loss->step == 0) {
        return json_null();
    }
    json_t *list = lw_json_push(json_array(), lw_json_number(range[0]));
    return lw_json_push(list, lw_json_number(range[1]));
}

json_t *lw_json_loss(const lw_loss *loss) {
    if (loss == NULL) {
        return json_null();
    }
    lw_text text = {0};
    lw_text_lost_part(&text, loss);
    lw_text_append(&text, loss->reason != LW_LOSS_UNKNOWN ? " " : "");
    lw_text_loss_reason(&text, loss);
    const lw_json_member members[] = {
        {"tensor", lw_json_name(loss->victim)},
        {"part", part_json(&loss->part)},
        {"error_alone", lw_json_number_or_null(loss->error_alone)},
        {"reason", json_string(lw_loss_reason_name(loss->reason))},
        {"subject", lw_json_name(loss->subject)},
        {"calibrated", range_json(loss, loss->calibrated)},
        {"seen", range_json(loss, loss->seen)},
        {"text", text.failed ? NULL : lw_json_name(lw_text_string(&text))},
    };
    lw_text_free(&text);
    return lw_json_object(members, LW_COUNT(members));
}

json_t *lw_json_missed_mark(const lw_culprit *culprit) {
    if (culprit->cause != LW_CAUSE_MISSED_MARK) {
        return json_null();
    }
    const lw_json_member members[] = {
        {"metric", json_string(lw_metric_name(culprit->mark.metric))},
        {"mark", lw_json_number(culprit->mark.value)},
        {"value", lw_json_number(culprit->score)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

json_t *lw_json_scores(const lw_diff *diff) {
    json_t *list = json_array();
    for (size_t i = 0; i < diff->score_count; i++) {
        const lw_score *score = &diff->scores[i];
        const lw_json_member members[] = {
            {"output", lw_json_name(score->output)},
            {"sqnr", lw_json_number(score->values[LW_METRIC_SQNR])},
            {"top1", lw_json_number_or_null(score->values[LW_METRIC_TOP1])},
            {"top5", lw_json_number_or_null(score->values[LW_METRIC_TOP5])},
            {"kl", lw_json_number_or_null(score->values[LW_METRIC_KL])},
            {"worst_sample", lw_json_count(score->worst_sample)},
            {"worst_sqnr", lw_json_number(score->worst_sqnr)},
        };
        list = lw_json_push(list, lw_json_object(members, LW_COUNT(members)));
    }
    return list;
}
