/* Advice as people read it. */
#include "report/advice.h"

#include "report/plain.h"

#include <layerwalk/wording.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANKS_SHOWN = 10,
    NAMES_SHOWN = 3,
    LINE_WIDTH = 100,
};

static double decibels(double error) {
    return -20 * log10(error) + 0.0;
}

static void add_error(lw_text *text, double error) {
    if (isfinite(error)) {
        lw_text_format(text, "%.2g (%.1f dB)", error, decibels(error));
    } else {
        lw_text_append(text, "infinities or NaN");
    }
}

static bool is_taken_back(const lw_advice *advice) {
    const double noticeable = 0.1; /* dB */
    return decibels(advice->error_after) - decibels(advice->requantised_error) > noticeable;
}

void lw_text_advice_headline(lw_text *text, const lw_advice *advice) {
    size_t fused = advice->steps[advice->step_count - 1].fused_count;
    size_t count = advice->keep_float_count - fused;
    if (count == 0) {
        lw_text_append(text, "keep no layer in float: the error is ");
    } else {
        lw_text_format(text, "keep %zu layer%s in float", count, lw_plural(count));
        if (fused > 0) {
            lw_text_format(text, ", with %zu activation%s", fused, lw_plural(fused));
        }
        lw_text_append(text, ": the error falls from ");
        add_error(text, advice->error_before);
        lw_text_append(text, " to ");
    }
    add_error(text, advice->error_after);
    if (is_taken_back(advice)) {
        lw_text_append(text, ", or with ONNX Runtime's defaults to ");
        add_error(text, advice->requantised_error);
    }
}

static void add_some(lw_text *text, const char *name, size_t place, size_t count, bool in_full) {
    if (place < NAMES_SHOWN) {
        lw_text_append(text, place > 0 ? ", " : "");
        lw_text_short_name(text, name, in_full);
    } else if (place == NAMES_SHOWN) {
        lw_text_format(text, " and %zu more", count - place);
    }
}

static void add_ranking(lw_text *text, const lw_advice *advice, bool in_full) {
    lw_text_format(text,
                   "\nWhat each layer gains if it alone is kept, and its share of the error\n");
    lw_text_format(text, "%10s %8s %12s %14s  %s\n", "gain", "weights", "activations",
                   "multiply-adds", "layer");
    size_t shown = 0;
    for (size_t i = 0; i < advice->ranking_count && (in_full || shown < RANKS_SHOWN); i++) {
        const lw_ranked_layer *ranked = &advice->ranking[i];
        if (ranked->overflows && !in_full) {
            continue;
        }
        if (ranked->overflows) {
            lw_text_format(text, "%10s", "overflows");
        } else {
            lw_text_format(text, "%7.1f dB", ranked->gain);
        }
        lw_text_format(text, " %7.1f%% %11.1f%% %13.1f%%  ", 100 * ranked->weights,
                       100 * ranked->activations, 100 * ranked->multiply_adds);
        lw_text_short_name(text, lw_layer_label(ranked->layer), in_full);
        lw_text_append(text, ranked->is_kept ? " (kept)\n" : "\n");
        shown++;
    }
}

static void add_steps(lw_text *text, const lw_advice *advice, bool in_full) {
    lw_text_format(text, "\nSimulated together\n%10s %8s %12s %14s  %s\n", "SQNR", "error",
                   "layers kept", "multiply-adds", "added");
    for (size_t i = 0; i < advice->step_count; i++) {
        const lw_advice_step *step = &advice->steps[i];
        size_t first = i > 0 ? step[-1].kept_count : 0;
        lw_text_format(text, "%7.1f dB %8.2g %12zu %13.1f%%%s", decibels(step->error), step->error,
                       step->kept_count - step->fused_count, 100 * step->multiply_adds,
                       i > 0 ? "  " : "");
        if (i > 0 && step->kept_count == advice->overflowing_count) {
            lw_text_append(text, "those that overflow: ");
        }
        for (size_t j = first; j < step->kept_count; j++) {
            add_some(text, lw_layer_label(advice->keep_float[j]), j - first,
                     step->kept_count - first, in_full);
        }
        lw_text_append(text, "\n");
    }
}

/* A string in JSON is one in Python too. */
static void add_literal(lw_text *text, const char *name) {
    json_t *string = lw_json_name(name);
    char *literal = json_dumps(string, JSON_ENCODE_ANY);
    text->failed |= literal == NULL;
    lw_text_printable(text, literal != NULL ? literal : "");
    free(literal);
    json_decref(string);
}

typedef struct tool {
    const char *format;
    bool is_for_halves;
    const char *title;
    const char *before;
    const char *after;
} tool;

static const tool *find_tool(const lw_advice *advice) {
    static const tool tools[] = {
        {"onnx", false, "For ONNX Runtime's quantiser", "nodes_to_exclude=", ""},
        {"onnx", true, "For ONNX Runtime's OnnxModel.convert_float_to_float16",
         "node_block_list=", ""},
        {"openvino", false, "For NNCF", "ignored_scope=nncf.IgnoredScope(names=", ")"},
        {"tflite", false, "For TFLite's QuantizationDebugOptions", "denylisted_nodes=", ""},
    };
    static const tool any = {.title = "The layers", .before = "", .after = ""};
    bool is_for_halves = advice->precision != LW_DTYPE_UNKNOWN;
    for (const tool *own = tools; own < tools + LW_COUNT(tools); own++) {
        if (strcmp(own->format, lw_network_format(advice->network)) == 0 &&
            own->is_for_halves == is_for_halves) {
            return own;
        }
    }
    return &any;
}

/* The argument for the tool that narrows such a model, in Python. */
static void add_argument(lw_text *text, const lw_advice *advice) {
    const tool *own = find_tool(advice);
    size_t line_start = text->length;
    lw_text_format(text, "%s[", own->before);
    for (size_t i = 0; i < advice->keep_float_count; i++) {
        const char *name = lw_layer_name(advice->keep_float[i]);
        if (i > 0) {
            bool is_full =
                text->length - line_start + strlen(name) > LINE_WIDTH - strlen(", \"\",");
            line_start = is_full ? text->length : line_start;
            lw_text_append(text, is_full ? ",\n    " : ", ");
        }
        add_literal(text, name);
    }
    lw_text_format(text, "]%s", own->after);
}

static bool keeps_unnamed_nodes(const lw_advice *advice) {
    bool does = false;
    for (size_t i = 0; i < advice->keep_float_count; i++) {
        does |= !lw_layer_is_named(advice->keep_float[i]);
    }
    return does && strcmp(lw_network_format(advice->network), "onnx") == 0;
}

void lw_text_advice_notes(lw_text *text, const lw_advice *advice, const char *label) {
    if (advice->doubts_simulation) {
        lw_text_format(text,
                       "%sDo not rely on this advice. On the first samples the quantised model has "
                       "an error of %.2g, and its simulation %.2g. `compare` finds where the two "
                       "models differ.\n",
                       label, advice->twin_error, advice->simulated_error);
    } else if (advice->precision == LW_DTYPE_UNKNOWN && isnan(advice->twin_error)) {
        lw_text_format(text,
                       "%sThe reference could not run the quantised model on these inputs, so its "
                       "simulation is unchecked.\n",
                       label);
    }
    if (is_taken_back(advice)) {
        lw_text_format(text,
                       "%sONNX Runtime quantises a kept Conv or Gemm again if its neighbours are "
                       "quantised. For the whole gain, give InferenceSession "
                       "disabled_optimizers=[\"WeightBiasQuantization\"].\n",
                       label);
    }
    if (advice->has_generated_inputs) {
        lw_text_format(text,
                       "%sThe inputs were generated, so they say little about accuracy. Give real "
                       "samples with --inputs.\n",
                       label);
    }
    if (advice->misses_target) {
        lw_text_format(text, "%sThe target of %g is not met.\n", label, advice->target_error);
    }
    if (advice->skips_subgraphs) {
        lw_text_format(text, "%sThe layers inside loops and branches were simulated in float32.\n",
                       label);
    }
    if (keeps_unnamed_nodes(advice)) {
        lw_text_format(text,
                       "%sSome of these nodes have no name, and are listed by their first output. "
                       "Name them so before you convert the model.\n",
                       label);
    }
}

void lw_text_advice(lw_text *text, const lw_advice *advice, bool in_full) {
    lw_text_advice_headline(text, advice);
    lw_text_format(text, "\n  relative L2, simulated over %zu sample%s, at ", advice->sample_count,
                   lw_plural(advice->sample_count));
    for (size_t i = 0; i < advice->outputs.count; i++) {
        add_some(text, advice->outputs.values[i], i, advice->outputs.count, in_full);
    }
    lw_text_append(text, "\n");
    add_ranking(text, advice, in_full);
    if (advice->keep_float_count > 0) {
        add_steps(text, advice, in_full);
        lw_text_format(text, "\n%s\n  ", find_tool(advice)->title);
        add_argument(text, advice);
        lw_text_append(text, "\n");
    }
    lw_text_advice_notes(text, advice, "\nNote  ");
}

lw_status lw_report_advice(const lw_advice *advice, bool in_full, FILE *stream, lw_error *error) {
    lw_text text = {0};
    lw_text_advice(&text, advice, in_full);
    return lw_print_report(&text, stream, error);
}
