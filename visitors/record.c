/* Records a run: the model's graph when the backend is ready, then each value as it comes. */
#include <layerwalk/nearest.h>
#include <layerwalk/record.h>

static bool is_selected(const lw_tensor *tensor, const char *pattern) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    return lw_name_matches(pattern, lw_tensor_key(tensor)) ||
           (producer != NULL && lw_layer_matches(producer, pattern));
}

static bool is_model_output(const lw_tensor *tensor) {
    return lw_tensor_is_output(tensor) && lw_graph_owner(lw_tensor_graph(tensor)) == NULL;
}

static bool is_wanted(const lw_recorder *recorder, const lw_tensor *tensor) {
    bool wanted = recorder->only.count == 0 || is_model_output(tensor);
    for (size_t i = 0; !wanted && i < recorder->only.count; i++) {
        wanted = is_selected(tensor, recorder->only.values[i]);
    }
    return wanted;
}

static bool wants(void *self, const lw_tensor *tensor) {
    return is_wanted(self, tensor);
}

static lw_status check_pattern(const lw_network *network, const char *pattern, lw_error *error) {
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        if (lw_tensor_get_role(tensor) != LW_TENSOR_CONSTANT && is_selected(tensor, pattern)) {
            return LW_OK;
        }
    }
    lw_nearest_name nearest = {.given = pattern};
    lw_offer_network(&nearest, network);
    lw_error_set(error, LW_ERROR_INVALID, "\"%s\" matches no layer and no tensor", pattern);
    return lw_suggest_nearest(&nearest, error);
}

static lw_status begin(void *self, const lw_network *network, lw_error *error) {
    lw_recorder *recorder = self;
    recorder->network = network;
    recorder->info = NULL;
    recorder->summary = NULL;
    for (size_t i = 0; i < recorder->only.count; i++) {
        LW_TRY(check_pattern(network, recorder->only.values[i], error));
    }
    return LW_OK;
}

static lw_status store_layer(void *trace, const lw_layer *layer, lw_error *error) {
    return lw_trace_add_layer(trace, layer, error);
}

static lw_status prepared(void *self, const lw_run_info *info, lw_error *error) {
    lw_recorder *recorder = self;
    LW_TRY(lw_trace_begin_run(recorder->trace, recorder->run_name, recorder->network, info, error));
    recorder->info = info;
    return lw_walk(recorder->network, &(lw_visitor){.layer = store_layer}, recorder->trace, error);
}

static lw_status store_values(const lw_recorder *recorder, lw_value_key key, const lw_value *values,
                              size_t count, lw_error *error) {
    key.sample = lw_sample_number(recorder->info->numbering, key.sample);
    for (size_t i = 0; i < count; i++) {
        /* A model may list one tensor as two of its outputs. */
        bool repeated = false;
        for (size_t j = 0; j < i; j++) {
            repeated = repeated || values[j].tensor == values[i].tensor;
        }
        bool is_inner = key.role == LW_VALUE_TRACED && !is_model_output(values[i].tensor);
        /* Complex numbers are judged by the real ones that follow from them. */
        bool is_complex = is_inner && values[i].array.dtype == LW_COMPLEX64;
        if (!repeated && !is_complex && (!is_inner || is_wanted(recorder, values[i].tensor))) {
            LW_TRY(lw_trace_add_value(recorder->trace, &key, &values[i],
                                      !is_inner || !recorder->statistics_only, error));
        }
    }
    return LW_OK;
}

static lw_status begin_sample(void *self, const lw_sample *sample, lw_error *error) {
    lw_value_key key = {.sample = sample->index, .role = LW_VALUE_INPUT};
    return store_values(self, key, sample->inputs, sample->input_count, error);
}

static lw_status end_sample(void *self, const lw_sample *sample, lw_error *error) {
    lw_value_key key = {.sample = sample->index, .role = LW_VALUE_OUTPUT};
    return store_values(self, key, sample->outputs, sample->output_count, error);
}

static lw_status record_layer(void *self, const lw_layer *layer, lw_error *error) {
    const lw_recorder *recorder = self;
    const lw_step *step = lw_layer_step(layer);
    if (step == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "a walk has no values to record; use lw_run()");
    }
    lw_value_key key = {step->sample, step->iteration, LW_VALUE_TRACED};
    lw_step numbered = *step;
    numbered.sample = lw_sample_number(recorder->info->numbering, step->sample);
    LW_TRY(lw_trace_add_timing(recorder->trace, layer, &numbered, error));
    return store_values(recorder, key, step->outputs, step->output_count, error);
}

static lw_status graph_inputs(void *self, const lw_graph *graph, const lw_step *step,
                              lw_error *error) {
    (void)graph;
    lw_value_key key = {step->sample, step->iteration, LW_VALUE_TRACED};
    return store_values(self, key, step->outputs, step->output_count, error);
}

static lw_status end(void *self, lw_status outcome, lw_error *error) {
    lw_recorder *recorder = self;
    if (recorder->info == NULL) {
        return LW_OK;
    }
    lw_status status = LW_OK;
    if (outcome == LW_OK) {
        status = lw_trace_commit_run(recorder->trace, recorder->info, &recorder->summary, error);
    }
    if (outcome != LW_OK || status != LW_OK) {
        lw_trace_abandon_run(recorder->trace);
        recorder->summary = NULL;
    }
    recorder->info = NULL;
    return status;
}

const lw_visitor *lw_record_visitor(void) {
    static const lw_visitor visitor = {
        .begin = begin,
        .layer = record_layer,
        .end = end,
        .prepared = prepared,
        .begin_sample = begin_sample,
        .graph_inputs = graph_inputs,
        .end_sample = end_sample,
        .wants = wants,
    };
    return &visitor;
}
