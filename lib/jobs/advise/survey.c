/* What each source of error costs at the outputs, when all else is exact. Every source is measured
 * on the first sample. As the samples go on, only the costliest still are. */
#include "jobs/advise/study.h"

#include "base/arrays.h"
#include "ops/support/view.h"
#include "ops/work.h"
#include "replay/limits.h"

#include <math.h>

typedef struct survey {
    lw_study *study;
    size_t count;               /* Of sources. */
    lw_experiment *experiments; /* One for each source, and then one with all of them. */
    lw_experiment *twin;
    double *sorted; /* Room for the costs. */
    double *sums;   /* By output: of the errors of the sources that are still measured. */
} survey;

/* A layer's shapes may be open in the file. */
static double count_multiply_adds(const lw_study *study, const lw_layer *layer) {
    lw_tensor tensors[LW_CALL_SLOTS + 1];
    lw_tensor *ports[LW_CALL_SLOTS + 1] = {0};
    lw_layer sized = *layer;
    sized.input_count = lw_smaller(layer->input_count, LW_CALL_SLOTS);
    sized.outputs = ports;
    sized.inputs = ports + 1;
    for (size_t i = 0; i <= sized.input_count; i++) {
        const lw_tensor *own = i == 0 ? lw_layer_output(layer, 0) : layer->inputs[i - 1];
        const lw_array *value = own != NULL ? lw_interpreter_get(&study->exact, own) : NULL;
        if (value != NULL) {
            tensors[i] = *own;
            tensors[i].array.shape = value->shape;
            ports[i] = &tensors[i];
        }
    }
    double count = ports[0] != NULL ? lw_multiply_adds(study->options->network, &sized) : 0;
    return isnan(count) ? 0 : count;
}

static void take_in_sample(survey *self) {
    lw_study *study = self->study;
    const lw_graph *graph = study->options->network->main;
    for (size_t i = 0; i < study->output_count; i++) {
        study->signals[i] +=
            lw_squared_error(lw_interpreter_get(&study->exact, study->outputs[i]), NULL);
    }
    for (size_t i = 0; i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        study->multiply_adds[layer->id] += count_multiply_adds(study, layer);
    }
    for (size_t i = 0; i < self->count; i++) {
        const lw_tensor *tensor = study->scheme.sources[i].tensor;
        if (tensor != NULL &&
            lw_nears_overflow(&study->scheme, lw_interpreter_get(&study->exact, tensor))) {
            study->overflows[i] = true;
            self->experiments[i].is_idle = false;
        }
    }
}

/* A source that leaves no finite output costs all of it. */
static void update_costs(survey *self) {
    for (size_t i = 0; i < self->count; i++) {
        double cost = lw_relative_square(self->study, self->experiments[i].errors);
        self->study->costs[i] = isfinite(cost) ? cost : 1;
    }
}

/* With k samples behind, one in 2k. */
static size_t count_contenders(const survey *self, size_t sample) {
    size_t keep = self->study->options->keep;
    size_t least = LW_CONTENDERS * (keep > LW_USUAL_KEPT ? keep : LW_USUAL_KEPT);
    size_t count = sample == 0 ? self->count : self->count / (2 * sample);
    return lw_smaller(count > least ? count : least, self->count);
}

static void drop_the_cheapest(survey *self, size_t contenders) {
    const double *costs = self->study->costs;
    for (size_t i = 0; i < self->count; i++) {
        self->sorted[i] = self->study->overflows[i] ? 0 : costs[i];
    }
    lw_sort_reals(self->sorted, self->count);
    for (size_t i = 0; i < self->count; i++) {
        self->experiments[i].is_idle |= costs[i] < self->sorted[self->count - contenders];
    }
}

static double sum_contenders(const survey *self, size_t output) {
    double sum = 0;
    for (size_t i = 0; i < self->count; i++) {
        const lw_experiment *own = &self->experiments[i];
        sum += own->is_idle || self->study->overflows[i] ? 0 : own->errors[output];
    }
    return sum;
}

static lw_status sift_sources(survey *self) {
    LW_TRY(lw_sift_sources(self->study, self->experiments));
    LW_TRY(lw_run_experiments(self->study, &self->experiments[self->count], 1));
    update_costs(self);
    return LW_OK;
}

/* The errors of those that are no longer measured are taken to grow as the others' do. */
static lw_status measure_sources(survey *self) {
    lw_study *study = self->study;
    for (size_t output = 0; output < study->output_count; output++) {
        self->sums[output] = sum_contenders(self, output);
    }
    LW_TRY(lw_run_experiments(study, self->experiments, self->count + 1));
    for (size_t output = 0; output < study->output_count; output++) {
        double growth = sum_contenders(self, output) / self->sums[output];
        for (size_t i = 0; isfinite(growth) && i < self->count; i++) {
            self->experiments[i].errors[output] *= self->experiments[i].is_idle ? growth : 1;
        }
    }
    update_costs(self);
    return LW_OK;
}

static lw_status check_twin(survey *self) {
    lw_study *study = self->study;
    lw_advice *advice = study->advice;
    lw_status status = lw_measure_twin(study, self->twin->errors);
    self->twin->is_idle = status != LW_OK;
    if (status == LW_OK) {
        double own = sqrt(lw_relative_square(study, self->twin->errors));
        double simulated = sqrt(lw_relative_square(study, self->experiments[self->count].errors));
        advice->twin_error = own;
        advice->simulated_error = simulated;
        advice->doubts_simulation =
            fmax(own, simulated) > lw_simulation_slack * fmin(own, simulated);
    }
    return status == LW_SKIP ? LW_OK : status;
}

static lw_status begin(survey *self) {
    lw_study *study = self->study;
    lw_arena *arena = study->arena;
    LW_TRY(lw_new_experiments(study, self->count + 1, &self->experiments));
    LW_TRY(lw_new_experiments(study, 1, &self->twin));
    self->sorted = lw_arena_alloc(arena, self->count, sizeof(double));
    self->sums = lw_arena_alloc(arena, study->output_count, sizeof(double));
    study->costs = lw_arena_alloc(arena, self->count, sizeof(double));
    study->overflows = lw_arena_alloc(arena, self->count, sizeof(bool));
    study->multiply_adds =
        lw_arena_alloc(arena, study->options->network->layers.count, sizeof(double));
    if (self->sorted == NULL || self->sums == NULL || study->costs == NULL ||
        study->overflows == NULL || study->multiply_adds == NULL) {
        return LW_NO_MEMORY(study->error);
    }
    for (size_t i = 0; i < self->count; i++) {
        self->experiments[i].selection = (lw_selection){
            .only = &study->scheme.sources[i], .only_count = 1, .wants_headroom = true};
    }
    self->twin->is_idle = study->options->quantised == NULL;
    for (size_t sample = 0; sample < study->options->feed->sample_count; sample++) {
        size_t contenders = lw_smaller(count_contenders(self, sample), LW_MOST_SOURCES_ALONE);
        study->planned += (double)(contenders + LW_USUAL_KEPT * lw_count_rivals(sample));
    }
    return LW_OK;
}

lw_status lw_survey_sources(lw_study *study) {
    survey self = {.study = study, .count = study->scheme.source_count};
    LW_TRY(begin(&self));
    for (size_t sample = 0; sample < study->options->feed->sample_count; sample++) {
        drop_the_cheapest(&self, count_contenders(&self, sample));
        LW_TRY(lw_study_sample(study, sample));
        take_in_sample(&self);
        LW_TRY(sample == 0 && self.count > LW_MOST_SOURCES_ALONE ? sift_sources(&self)
                                                                 : measure_sources(&self));
        LW_TRY(sample < LW_TWIN_SAMPLES && !self.twin->is_idle ? check_twin(&self) : LW_OK);
    }
    /* An infinity in a mask does no harm. */
    double harmless = lw_limits_of(study->scheme.precision)->close;
    for (size_t i = 0; i < self.count; i++) {
        study->overflows[i] &= study->costs[i] > harmless * harmless;
    }
    study->advice->error_before =
        sqrt(lw_relative_square(study, self.experiments[self.count].errors));
    return LW_OK;
}
