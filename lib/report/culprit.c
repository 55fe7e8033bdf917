/* Describing a culprit. */
#include "report/culprit.h"
#include "report/plain.h"

#include "report/explanation.h"
#include "report/loss.h"

#include <layerwalk/wording.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    LAYERS_SHOWN = 6,
    REPEATS_SHOWN = 3,
    LONGEST_DESCRIPTOR = 160,
};

static const char *const headlines[] = {
    [LW_CAUSE_VALUES] = "Wrong values",
    [LW_CAUSE_SHAPE] = "Wrong shape",
    [LW_CAUSE_TYPE] = "Wrong type",
    [LW_CAUSE_NAN] = "NaN",
    [LW_CAUSE_INFINITY] = "Infinity",
    [LW_CAUSE_OVERFLOW] = "Overflow",
    [LW_CAUSE_UNSPECIFIED_NAN] = "NaN on one side only",
    [LW_CAUSE_MODELS_DIFFER] = "The models differ",
    [LW_CAUSE_DRIFT] = "Drift",
    [LW_CAUSE_HIDDEN_BY_TRACING] = "Wrong output",
    [LW_CAUSE_QUANTISATION] = "Lost to quantisation",
    [LW_CAUSE_MISSED_MARK] = "Missed mark",
};

static const char *const causes[LW_COUNT(headlines)] = {
    [LW_CAUSE_UNSPECIFIED_NAN] =
        "A NaN came in, and the specification is silent on what comes out.",
    [LW_CAUSE_MODELS_DIFFER] = "The two files do not compute the same here.",
    [LW_CAUSE_DRIFT] = "Each layer is within its limit, but the output is not.",
    [LW_CAUSE_HIDDEN_BY_TRACING] = "The traced run is right: exposing tensors hides the fault.",
};

static void append_layer_name(lw_text *text, const lw_blamed_layer *layer) {
    lw_text_append(text, "\"");
    lw_text_short_name(text, layer->label, false);
    lw_text_append(text, "\" (");
    lw_text_printable(text, layer->source_op[0] != '\0' ? layer->source_op : layer->title);
    lw_text_append(text, ")");
}

/* Those of the first place in which it was found. */
static size_t count_own_layers(const lw_culprit *culprit) {
    return culprit->layer_count - culprit->repeated_layer_count;
}

static bool is_between_twins(const lw_culprit *culprit) {
    return culprit->layer_count > 0 && culprit->layers[0].side <= LW_SIDE_B;
}

/* The one of a side's layers that makes the mistake, or else its first that does more than pad for
 * the next. Where some are in `module`, it is one of those. NULL if the side has none. */
static const lw_blamed_layer *find_twin_layer(const lw_culprit *culprit, lw_side side,
                                              const char *module) {
    const char *maker = culprit->explanation_count > 0 ? culprit->explanations[0].layer : NULL;
    const lw_blamed_layer *end = culprit->layers + culprit->layer_count;
    const lw_blamed_layer *found = NULL;
    for (const lw_blamed_layer *layer = culprit->layers; layer < end; layer++) {
        bool pads_next =
            strcmp(layer->kind, "pad") == 0 && layer + 1 < end && layer[1].side == layer->side;
        if (layer->side != side || pads_next) {
            continue;
        }
        if (side == LW_SIDE_A && maker != NULL && strcmp(layer->name, maker) == 0) {
            return layer;
        }
        if (found == NULL || (module[0] != '\0' && strcmp(found->origin.module, module) != 0 &&
                              strcmp(layer->origin.module, module) == 0)) {
            found = layer;
        }
    }
    return found;
}

static void append_twin_layers(lw_text *text, const lw_culprit *culprit) {
    const lw_blamed_layer *a = find_twin_layer(culprit, LW_SIDE_A, "");
    const lw_blamed_layer *named[] = {
        a, find_twin_layer(culprit, LW_SIDE_B, a != NULL ? a->origin.module : "")};
    for (size_t i = 0; i < LW_COUNT(named); i++) {
        if (named[i] != NULL) {
            lw_text_append(text, i > 0 && a != NULL ? " and " : " at ");
            append_layer_name(text, named[i]);
            lw_text_format(text, " of %s", lw_side_name(named[i]->side));
        }
    }
}

void lw_text_headline(lw_text *text, const lw_diff *diff, const lw_culprit *culprit) {
    bool is_difference =
        (culprit->is_estimate || is_between_twins(culprit)) && culprit->cause == LW_CAUSE_VALUES;
    lw_text_append(text, is_difference ? "Different values" : headlines[culprit->cause]);
    if (culprit->side == LW_SIDE_BOTH) {
        lw_text_append(text, " on both sides");
    } else if (culprit->side != LW_SIDE_UNKNOWN && diff->side_count == 2) {
        lw_text_format(text, " in %s (", lw_side_name(culprit->side));
        lw_text_printable(text, diff->sides[culprit->side].run.backend);
        lw_text_append(text, ")");
    }
    if (is_between_twins(culprit)) {
        append_twin_layers(text, culprit);
        return;
    }
    if (lw_spares_backends(culprit->cause) && culprit->layer_count > 0) {
        lw_text_append(text, " at ");
        append_layer_name(text, &culprit->layers[0]);
        if (culprit->layer_count > 1) {
            lw_text_format(text, " and %zu more layer%s", culprit->layer_count - 1,
                           lw_plural(culprit->layer_count - 1));
        }
        return;
    }
    bool is_spread =
        culprit->cause == LW_CAUSE_DRIFT || culprit->cause == LW_CAUSE_HIDDEN_BY_TRACING;
    size_t count = count_own_layers(culprit);
    if (is_spread || count == 0) {
        lw_text_append(text, " at \"");
        lw_text_printable(text, culprit->tensors.values[0]);
        lw_text_append(text, "\"");
    } else {
        lw_text_append(text, " at ");
        append_layer_name(text, &culprit->layers[count - 1]);
    }
    if (!is_spread && count > 1) {
        lw_text_format(text, ", with %zu layer%s before it", count - 1, lw_plural(count - 1));
    }
    if (culprit->repeat_count > 0) {
        lw_text_format(text, ", and in %zu more place%s", culprit->repeat_count,
                       lw_plural(culprit->repeat_count));
    }
    lw_text_append(text, culprit->is_estimate ? " [estimate: not replayed]" : "");
}

static void start_line(lw_text *text, const char *label) {
    lw_text_format(text, "  %-8s", label);
}

static void append_layer(lw_text *text, const lw_blamed_layer *layer, bool in_full) {
    if (layer->side <= LW_SIDE_B) {
        lw_text_format(text, "in %s, ", lw_side_name(layer->side));
    }
    lw_text_short_name(text, layer->label, in_full);
    if (strcmp(layer->label, layer->origin.module) == 0 && strcmp(layer->label, layer->name) != 0) {
        lw_text_append(text, " (");
        lw_text_short_name(text, layer->name, in_full);
        lw_text_append(text, ")");
    }
    lw_text_append(text, ": ");
    lw_text_printable(text, layer->kind);
    size_t length = strlen(layer->descriptor);
    bool cut = !in_full && length > LONGEST_DESCRIPTOR;
    lw_text shown = {0};
    lw_text_append_bytes(&shown, layer->descriptor, cut ? LONGEST_DESCRIPTOR : length);
    lw_text_append(text, length > 0 ? " " : "");
    lw_text_printable(text, lw_text_string(&shown));
    lw_text_append(text, cut ? "...\n" : "\n");
    lw_text_free(&shown);
}

static void append_layers(lw_text *text, const lw_culprit *culprit, bool in_full) {
    size_t count = count_own_layers(culprit);
    size_t first = in_full || count <= LAYERS_SHOWN ? 0 : count - LAYERS_SHOWN + 1;
    if (first > 0) {
        start_line(text, "layers");
        lw_text_format(text, "%zu earlier ones, then\n", first);
    }
    for (size_t i = first; i < count; i++) {
        const char *label = count > 1 ? "layers" : "layer";
        start_line(text, i == 0 ? label : "");
        append_layer(text, &culprit->layers[i], in_full);
    }
}

/* The layer which makes the mistake, or else the last. */
static const lw_blamed_layer *find_main_layer(const lw_culprit *culprit) {
    const char *name = culprit->explanation_count > 0 ? culprit->explanations[0].layer : NULL;
    size_t place = count_own_layers(culprit) - 1;
    while (name != NULL && place > 0 && strcmp(culprit->layers[place].name, name) != 0) {
        place--;
    }
    return &culprit->layers[place];
}

/* That of the layer which the headline or the mistake names, or else the first that is known. */
static void append_source(lw_text *text, const lw_culprit *culprit) {
    size_t count = count_own_layers(culprit);
    if (count == 0 || culprit->cause == LW_CAUSE_DRIFT) {
        return;
    }
    bool names_first = is_between_twins(culprit) || lw_spares_backends(culprit->cause);
    const lw_origin *origin =
        names_first ? &culprit->layers[0].origin : &find_main_layer(culprit)->origin;
    const lw_blamed_layer *own = find_twin_layer(culprit, LW_SIDE_A, "");
    origin = own != NULL ? &own->origin : origin;
    /* Layers that a quantiser added have no origin. One that has only a module has no line. */
    for (size_t i = count; i-- > 0 && origin->file[0] == '\0' && origin->module[0] == '\0';) {
        origin = &culprit->layers[i].origin;
    }
    lw_text source = {0};
    lw_text_source(&source, origin);
    if (source.length > 0) {
        start_line(text, "source");
        lw_make_printable(&source);
        lw_shorten(&source, LONGEST_DESCRIPTOR);
        lw_text_format(text, "%s\n", lw_text_string(&source));
    }
    text->failed |= source.failed;
    lw_text_free(&source);
}

static void append_repeats(lw_text *text, const lw_culprit *culprit, bool in_full) {
    size_t shown = 0;
    for (size_t i = count_own_layers(culprit); i < culprit->layer_count; i++) {
        bool is_main = strcmp(culprit->layers[i].kind, find_main_layer(culprit)->kind) == 0;
        if (in_full || (is_main && shown < REPEATS_SHOWN)) {
            if (shown++ == 0) {
                start_line(text, "also");
            }
            lw_text_append(text, shown > 1 ? ", " : "");
            lw_text_short_name(text, culprit->layers[i].label, in_full);
        }
    }
    if (shown > 0) {
        lw_text_append(text, !in_full && shown < culprit->repeat_count ? ", ...\n" : "\n");
    }
}

void lw_text_value_name(lw_text *text, const lw_diff *diff, const char *tensor, size_t sample,
                        const char *iteration) {
    lw_text_printable(text, tensor);
    if (diff->sample_count > 1 || sample > 0) {
        lw_text_format(text, ", sample %zu", sample);
    }
    if (iteration[0] != '\0') {
        lw_text_append(text, ", iteration ");
        lw_text_printable(text, iteration);
    }
}

static void append_type(lw_text *text, lw_dtype dtype, const lw_shape *shape) {
    lw_text_append(text, lw_dtype_name(dtype));
    lw_text_shape(text, NULL, shape);
}

static void append_tensor(lw_text *text, const lw_diff *diff, const lw_culprit *culprit) {
    const lw_measure *measure = &culprit->measure;
    start_line(text, "tensor");
    lw_text_value_name(text, diff, culprit->tensors.values[0], culprit->sample, culprit->iteration);
    lw_text_append(text, ": ");
    append_type(text, measure->actual_dtype, &measure->actual_shape);
    if (measure->shapes_differ || measure->types_differ) {
        lw_text_append(text, culprit->against_replay ? ", and should be " : " in b, and in a ");
        append_type(text, measure->expected_dtype, &measure->expected_shape);
    }
    if (culprit->occurrences > 1) {
        lw_text_format(text, " (and %zu more value%s)", culprit->occurrences - 1,
                       lw_plural(culprit->occurrences - 1));
    }
    lw_text_append(text, "\n");
}

lw_shape lw_measure_position(const lw_measure *measure) {
    lw_shape position = measure->expected_shape;
    size_t rest = measure->index;
    for (int axis = position.rank - 1; axis >= 0; axis--) {
        size_t size = position.dims[axis] > 0 ? (size_t)position.dims[axis] : 1;
        position.dims[axis] = (int64_t)(rest % size);
        rest /= size;
    }
    return position;
}

/* As a numpy slice: "[:, 3, 0:2, :]". */
static void append_extent(lw_text *text, const lw_measure *measure) {
    start_line(text, "where");
    lw_text_format(text, "%zu of %zu element%s, within [", measure->outside, measure->count,
                   lw_plural(measure->count));
    for (int axis = 0; axis < measure->expected_shape.rank; axis++) {
        int64_t first = measure->first[axis];
        int64_t end = measure->last[axis] + 1;
        lw_text_append(text, axis > 0 ? ", " : "");
        if (first == 0 && end == measure->expected_shape.dims[axis]) {
            lw_text_append(text, ":");
        } else if (end == first + 1) {
            lw_text_format(text, "%" PRId64, first);
        } else {
            lw_text_format(text, "%" PRId64 ":%" PRId64, first, end);
        }
    }
    lw_text_append(text, "]");
    if (measure->nan_count > 0) {
        lw_text_format(text, "; %zu NaN on one side", measure->nan_count);
    }
    if (measure->infinity_count > 0) {
        lw_text_format(text, "; %zu infinite on one side", measure->infinity_count);
    }
    lw_text_append(text, "\n");
}

static void append_element(lw_text *text, lw_dtype dtype, double value) {
    if (isnan(value)) {
        lw_text_append(text, "NaN");
    } else {
        lw_text_format(text, lw_dtype_is_integer(dtype) ? "%.0f" : "%.7g", value);
    }
}

static void append_worst(lw_text *text, const lw_culprit *culprit) {
    const lw_measure *measure = &culprit->measure;
    lw_shape position = lw_measure_position(measure);
    start_line(text, "worst");
    lw_text_append(text, "at ");
    lw_text_shape(text, NULL, &position);
    lw_text_append(text, ": ");
    append_element(text, measure->actual_dtype, measure->actual);
    bool is_judged = culprit->against_replay && culprit->cause != LW_CAUSE_UNSPECIFIED_NAN;
    if (is_judged) {
        lw_text_append(text, ", and should be ");
    } else {
        lw_text_append(text,
                       culprit->against_replay ? ", and on the reference " : " in b, and in a ");
    }
    append_element(text, measure->expected_dtype, measure->expected);
    if (is_judged && culprit->cause != LW_CAUSE_DRIFT && measure->limit > 1e-30) {
        lw_text_format(text, " to within %.2g", measure->limit);
    }
    lw_text_append(text, "\n");
}

void lw_text_error_size(lw_text *text, const lw_measure *measure) {
    lw_text_format(text, "max error %.3g, relative L2 %.2g, cosine %.6f, SQNR %.1f dB",
                   measure->max_error, measure->relative_l2, measure->cosine, measure->sqnr + 0.0);
}

static void append_sentence(lw_text *text, const char *label, const char *sentence) {
    if (sentence != NULL) {
        start_line(text, label);
        lw_text_printable(text, sentence);
        lw_text_append(text, "\n");
    }
}

static void append_mistakes(lw_text *text, const lw_culprit *culprit, bool in_full) {
    lw_text sentence = {0};
    for (size_t i = 0; i < culprit->explanation_count && (i == 0 || in_full); i++) {
        lw_text_clear(&sentence);
        if (i == 0) {
            lw_text_mistakes(&sentence, culprit);
        } else {
            lw_text_mistake(&sentence, culprit, i);
        }
        append_sentence(text, i == 0 ? "mistake" : "or", lw_text_string(&sentence));
    }
    text->failed |= sentence.failed;
    lw_text_free(&sentence);
}

static void append_cures(lw_text *text, const lw_culprit *culprit) {
    for (const lw_cure *cure = culprit->cures; cure < culprit->cures + culprit->cure_count;
         cure++) {
        start_line(text, cure == culprit->cures ? "cure" : "or");
        lw_text_append(text, "-b ");
        lw_text_printable(text, cure->setting);
        if (isfinite(cure->error_before)) {
            lw_text_format(text, " takes the error from %.2g to %.2g\n", cure->error_before,
                           cure->error_after);
        } else {
            lw_text_format(text, " leaves an error of %.2g\n", cure->error_after);
        }
        if (cure->in_own_code != NULL) {
            start_line(text, "");
            lw_text_append(text, "in your own code, ");
            lw_text_printable(text, cure->in_own_code);
            lw_text_append(text, "\n");
        }
    }
    append_sentence(text, "untried", lw_cure_in_model(culprit));
}

static void append_loss(lw_text *text, const lw_culprit *culprit) {
    lw_text sentence = {0};
    if (culprit->cause == LW_CAUSE_MISSED_MARK) {
        lw_text_missed_mark(&sentence, culprit);
        append_sentence(text, "cause", lw_text_string(&sentence));
    } else if (culprit->loss != NULL) {
        lw_text_lost_part(&sentence, culprit->loss);
        append_sentence(text, "lost", lw_text_string(&sentence));
        lw_text_clear(&sentence);
        lw_text_loss_reason(&sentence, culprit->loss);
        append_sentence(text, "cause", sentence.length > 0 ? lw_text_string(&sentence) : NULL);
    }
    text->failed |= sentence.failed;
    lw_text_free(&sentence);
}

void lw_text_evidence(lw_text *text, const lw_diff *diff, const lw_culprit *culprit, bool in_full) {
    const lw_measure *measure = &culprit->measure;
    append_layers(text, culprit, in_full);
    append_source(text, culprit);
    append_repeats(text, culprit, in_full);
    append_tensor(text, diff, culprit);
    if (measure->outside > 0) {
        append_extent(text, measure);
        append_worst(text, culprit);
    }
    if (measure->max_error > 0 && measure->count > 0) {
        start_line(text, "size");
        lw_text_error_size(text, measure);
        lw_text_append(text, "\n");
    }
    if (!isnan(culprit->effect)) {
        start_line(text, "effect");
        lw_text_format(text, "relative L2 %.2g in the worst output, from this alone\n",
                       culprit->effect);
    }
    append_mistakes(text, culprit, in_full);
    append_loss(text, culprit);
    const char *cause = culprit->is_estimate ? NULL : causes[culprit->cause];
    append_sentence(text, "cause", cause);
    append_sentence(text, cause != NULL ? "" : "cause", culprit->detail);
    for (size_t i = 0; i < culprit->passes.count; i++) {
        append_sentence(text, i == 0 ? "pass" : "", culprit->passes.values[i]);
    }
    append_cures(text, culprit);
}

void lw_text_tokens(lw_text *text, const lw_diff_steps *steps) {
    if (steps->diverges) {
        lw_text_format(text,
                       "first differ at step %zu (of 0 to %zu): a would choose %" PRId64
                       ", and b %" PRId64,
                       steps->same_choices, steps->count - 1, steps->tokens[LW_SIDE_A],
                       steps->tokens[LW_SIDE_B]);
        if (steps->layer != NULL) {
            lw_text_append(text, "; the first wrong layer in that step is \"");
            lw_text_printable(text, steps->layer);
            lw_text_append(text, "\"");
        }
    } else if (steps->same_choices > 0) {
        lw_text_format(text, "both sides choose the same in %zu of %zu steps%s",
                       steps->same_choices, steps->count,
                       steps->same_choices < steps->count ? "; the rest were not compared" : "");
    }
}
