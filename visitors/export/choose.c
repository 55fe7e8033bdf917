/* The opset is found by rehearsal: the graph is written, and each layer says what it needed. */
#include "choose.h"

#include "graph.h"

#include <layerwalk/source.h>

enum {
    MOST_NAMED = 8,
};

typedef struct survey {
    int opset; /* The lowest that every layer fits. */
    lw_text refused;
    size_t refused_count;
    lw_text demanding; /* Those that need more than the opset that was tried. */
    size_t demanding_count;
} survey;

/* Starts a layer's entry in a list, unless the list is long already. */
static bool begin_entry(lw_text *list, size_t *count, const lw_layer *layer) {
    if (++*count > MOST_NAMED) {
        return false;
    }
    const char *source = lw_layer_source_op(layer);
    lw_text_format(list, "%s\"%.100s\" (%.40s)", *count > 1 ? "; " : "", lw_layer_name(layer),
                   source[0] != '\0' ? source : lw_kind_name(lw_layer_kind(layer)));
    return true;
}

static void note_demands(const lw_encoder *encoder, survey *found) {
    const lw_network *network = encoder->scribe.network;
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        lw_demand demand = encoder->demands[id];
        found->opset = demand.opset > found->opset ? demand.opset : found->opset;
        if (demand.refusal != NULL && begin_entry(&found->refused, &found->refused_count, layer)) {
            lw_text_format(&found->refused, " has %s", demand.refusal);
        }
        if (demand.opset > encoder->scribe.opset &&
            begin_entry(&found->demanding, &found->demanding_count, layer)) {
            lw_text_format(&found->demanding, " needs %d", demand.opset);
        }
    }
}

static void clear(survey *found) {
    lw_text_free(&found->refused);
    lw_text_free(&found->demanding);
    *found = (survey){0};
}

static lw_status rehearse(const lw_network *network, const lw_export_options *options,
                          lw_opset_choice tried, survey *found, lw_error *error) {
    lw_encoder encoder = {
        .scribe = {.network = network,
                   .opset = tried.opset,
                   .is_literal = options->is_literal,
                   .is_rehearsal = true},
        .part = options->part,
        .repeats_source = tried.repeats_source,
    };
    clear(found);
    found->opset = tried.opset;
    lw_status status = lw_encode_graph(&encoder, error);
    if (status == LW_OK) {
        note_demands(&encoder, found);
    }
    lw_encoder_free(&encoder);
    return status;
}

static lw_status explain(const survey *found, int asked, int source, lw_error *error) {
    bool is_refused = found->refused_count > 0;
    size_t count = is_refused ? found->refused_count : found->demanding_count;
    if (count == 0) {
        return LW_OK;
    }
    lw_text message = {0};
    if (!is_refused) {
        lw_text_format(&message, "opset %d is too low; the model needs %d: ", asked, found->opset);
    } else if (source > 0 && asked > 0 && asked != source) {
        lw_text_format(&message, "the model can be written only in its own opset, %d: ", source);
    } else {
        lw_text_append(&message, "the model cannot be written as ONNX: ");
    }
    lw_text_append(&message, lw_text_string(is_refused ? &found->refused : &found->demanding));
    if (count > MOST_NAMED) {
        lw_text_format(&message, "; and %zu more layers", count - MOST_NAMED);
    }
    lw_error_set(error, LW_ERROR_UNSUPPORTED, "%s", lw_text_string(&message));
    lw_text_free(&message);
    return LW_ERROR_UNSUPPORTED;
}

static lw_status choose(const lw_network *network, const lw_export_options *options,
                        lw_opset_choice *choice, survey *found, lw_error *error) {
    int asked = options->opset;
    int source = lw_network_get_source(network)->opset;
    bool may_repeat = source > 0 && (asked == 0 || asked == source);
    /* A part is evidence of what a runtime does with the very operators of the file. */
    bool repeats = may_repeat && (options->part != NULL || asked == source);
    *choice = (lw_opset_choice){asked > 0 ? asked : LW_LOWEST_OPSET, false};
    if (!repeats) {
        LW_TRY(rehearse(network, options, *choice, found, error));
        while (asked == 0 && found->opset > choice->opset) {
            choice->opset = found->opset;
            LW_TRY(rehearse(network, options, *choice, found, error));
        }
        repeats = may_repeat && (found->refused_count > 0 ||
                                 (found->opset > source && source >= LW_LOWEST_OPSET));
    }
    if (repeats) {
        *choice = (lw_opset_choice){source, true};
        LW_TRY(rehearse(network, options, *choice, found, error));
    }
    return explain(found, asked, source, error);
}

lw_status lw_choose_opset(const lw_network *network, const lw_export_options *options,
                          lw_opset_choice *choice, lw_error *error) {
    int asked = options->opset;
    if (asked != 0 && asked != lw_network_get_source(network)->opset &&
        (asked < LW_LOWEST_OPSET || asked > LW_HIGHEST_OPSET)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the opset is %d; it must be from %d to %d", asked,
                       LW_LOWEST_OPSET, LW_HIGHEST_OPSET);
    }
    survey found = {0};
    lw_status status = choose(network, options, choice, &found, error);
    clear(&found);
    return status;
}
