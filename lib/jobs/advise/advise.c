/* lw_advise(): a scheme, a survey of its sources of error, and a choice of layers. */
#include "jobs/advise/study.h"

#include "ops/rounding/behaviour.h"

#include <math.h>
#include <stdlib.h>

typedef struct stored_advice {
    lw_advice advice; /* First, so that it leads to the rest. */
    lw_arena arena;
} stored_advice;

static lw_status check_options(const lw_advice_options *options, lw_error *error) {
    bool is_half = options->precision == LW_FLOAT16 || options->precision == LW_BFLOAT16;
    if (options->quantised != NULL ? options->precision != LW_DTYPE_UNKNOWN : !is_half) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "advice needs either a quantised model or a precision, fp16 or bf16");
    }
    if (options->feed->sample_count == 0 || !(options->target_error >= 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "advice needs a sample, and a target error that is not negative");
    }
    const lw_network *network = options->network;
    for (size_t id = 0; id < network->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        const lw_tensor *input = lw_layer_input(layer, 0);
        if (lw_multiplies(layer->descriptor.kind) && input != NULL && options->quantised != NULL &&
            lw_steps_of(input).scale > 0) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "the first model is quantised, at \"%s\"; give the float model first",
                           layer->name);
        }
    }
    return LW_OK;
}

static lw_status make_scheme(lw_study *self) {
    const lw_advice_options *options = self->options;
    lw_scheme *scheme = &self->scheme;
    if (options->quantised == NULL) {
        LW_TRY(lw_scheme_of_precision(scheme, options->network, options->precision, self->error));
    } else {
        LW_TRY(lw_scheme_of_twin(scheme, options->network, options->quantised, self->error));
    }
    bool has_choice = false;
    for (size_t i = 0; i < scheme->source_count; i++) {
        has_choice |= scheme->sources[i].holders.count > 0;
    }
    if (has_choice) {
        return LW_OK;
    }
    return LW_FAIL(
        self->error, LW_ERROR_INVALID, "%s",
        options->quantised == NULL
            ? "no layer of the model's main graph computes in float32"
            : "no layer of the first model's main graph is quantised in the second. Give "
              "the float model first; for half precision, give it alone, with a precision");
}

static lw_status advise(lw_study *self) {
    LW_TRY(check_options(self->options, self->error));
    LW_TRY(make_scheme(self));
    LW_TRY(lw_study_open(self));
    LW_TRY(lw_survey_sources(self));
    return lw_choose_layers(self);
}

lw_status lw_advise(const lw_advice_options *options, lw_advice **advice, lw_error *error) {
    stored_advice *stored = calloc(1, sizeof *stored);
    *advice = NULL;
    if (stored == NULL) {
        return LW_NO_MEMORY(error);
    }
    stored->advice = (lw_advice){
        .network = options->network,
        .precision = options->precision,
        .sample_count = options->feed->sample_count,
        .has_generated_inputs = options->has_generated_inputs,
        .target_error = options->target_error,
        .twin_error = NAN,
        .simulated_error = NAN,
        .skips_subgraphs = options->network->graphs.count > 1,
    };
    lw_study study = {options, &stored->advice, .arena = &stored->arena, .error = error};
    lw_status status = advise(&study);
    lw_study_close(&study);
    if (options->progress.report != NULL) {
        options->progress.report(options->progress.self, 1);
    }
    if (status == LW_OK) {
        *advice = &stored->advice;
    } else {
        lw_advice_free(&stored->advice);
    }
    return status;
}

void lw_advice_free(lw_advice *advice) {
    if (advice != NULL) {
        lw_arena_free(&((stored_advice *)advice)->arena);
        free(advice);
    }
}
