/* The `reference` backend: its options, and the interpreter run on each sample. */
#include "backends/options.h"
#include "backends/reference/flush.h"
#include "backends/session.h"

enum {
    OPTION_PRECISION,
    OPTION_THREADS,
    OPTION_SEED,
    OPTION_COUNT,
};

static const lw_attribute default_options[OPTION_COUNT] = {
    [OPTION_PRECISION] = {"precision", "model"},
    [OPTION_THREADS] = {"threads", "0"},
    [OPTION_SEED] = {"seed", "0"},
};

static lw_status read_seed(const char *option, uint64_t *seed, lw_error *error) {
    int64_t number = 0;
    if (!lw_parse_int(option, &number) || number < 0 || number > INT32_MAX) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "seed is \"%s\"; it must be a whole number from 0 to %d", option, INT32_MAX);
    }
    *seed = (uint64_t)number;
    return LW_OK;
}

static lw_status read_numerics(const char *option, lw_numerics *numerics, lw_error *error) {
    LW_TRY(lw_parse_numerics(option, numerics, error));
    if (numerics->fast_convolution || numerics->skipped_roundings || numerics->floored_means ||
        numerics->int8) {
        return LW_FAIL(
            error, LW_ERROR_UNSUPPORTED,
            "precision is \"%s\", but the reference cannot compute with fast-convolution, "
            "skipped-roundings, floored-means or int8; they only describe other runs",
            option);
    }
    return LW_OK;
}

static lw_status configure(lw_session *session, lw_engine *engine) {
    lw_error *error = session->visit.error;
    lw_attribute *options =
        lw_arena_copy(&session->arena, default_options, OPTION_COUNT, sizeof *options);
    if (options == NULL) {
        return LW_NO_MEMORY(error);
    }
    int threads = 0;
    lw_status status = lw_options_merge(session->options, options, OPTION_COUNT, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "reference");
        return status;
    }
    LW_TRY(read_numerics(options[OPTION_PRECISION].value, &engine->numerics, error));
    LW_TRY(lw_parse_threads(options[OPTION_THREADS].value, &threads, error));
    LW_TRY(read_seed(options[OPTION_SEED].value, &engine->seed, error));
    engine->threads = threads > 0 ? threads : engine->threads;
    session->info.version = lw_version();
    session->info.options = (lw_attributes){options, OPTION_COUNT};
    session->info.numerics = engine->numerics;
    session->info.method = "every layer, as written";
    session->info.fidelity = LW_FIDELITY_EXACT;
    return LW_OK;
}

/* Says at once, and not after minutes of work, that a layer which is sure to run cannot. */
static lw_status check_kernels(const lw_graph *graph, lw_error *error) {
    for (size_t i = 0; i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        if (lw_op_of(layer->descriptor.kind)->run == NULL) {
            return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                           "layer \"%s\" (%s): the reference backend has no kernel for %s. To "
                           "judge the other layers, compare it with a runtime",
                           layer->name, lw_kind_name(layer->descriptor.kind),
                           layer->source_op[0] != '\0' ? layer->source_op : "it");
        }
    }
    return LW_OK;
}

static lw_status run_sample(lw_session *session, lw_interpreter *interpreter, lw_value *inputs,
                            lw_value *outputs) {
    const lw_graph *graph = session->network->main;
    lw_sample sample = {interpreter->sample, inputs, graph->inputs.count, NULL, 0};
    LW_TRY(lw_session_sample(session, sample.index, inputs));
    LW_TRY(lw_visit_begin_sample(&session->visit, &sample));
    for (size_t i = 0; i < sample.input_count; i++) {
        LW_TRY(lw_interpreter_set(interpreter, inputs[i].tensor, &inputs[i].array));
    }
    LW_TRY(lw_interpreter_run_graph(interpreter, graph));
    for (size_t i = 0; i < graph->output_names.count; i++) {
        const lw_tensor *tensor = graph->outputs[i];
        if (lw_interpreter_get(interpreter, tensor) != NULL) {
            outputs[sample.output_count++] = lw_interpreter_value(interpreter, tensor);
        }
    }
    sample.outputs = outputs;
    LW_TRY(lw_visit_end_sample(&session->visit, &sample));
    LW_TRY(session->feed->carries_state ? lw_interpreter_carry(interpreter) : LW_OK);
    lw_interpreter_release_graph(interpreter, graph);
    return LW_OK;
}

static lw_status run_samples(lw_session *session, lw_interpreter *interpreter) {
    lw_error *error = session->visit.error;
    const lw_graph *graph = session->network->main;
    LW_TRY(lw_interpreter_open(interpreter, session->network, error));
    LW_TRY(configure(session, &interpreter->engine));
    LW_TRY(session->feed->lend == NULL ? check_kernels(graph, error) : LW_OK);
    interpreter->feed = session->feed;
    if (interpreter->engine.numerics.flush_to_zero) {
        interpreter->interference = lw_flushing_interference();
    }
    interpreter->visit = &session->visit;
    lw_value *inputs = lw_arena_alloc(&session->arena, graph->inputs.count, sizeof *inputs);
    lw_value *outputs = lw_arena_alloc(&session->arena, graph->output_names.count, sizeof *outputs);
    if (inputs == NULL || outputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_visit_prepared(&session->visit, &session->info));
    for (; interpreter->sample < session->feed->sample_count; interpreter->sample++) {
        LW_TRY(run_sample(session, interpreter, inputs, outputs));
    }
    return LW_OK;
}

lw_status lw_reference_run(lw_session *session) {
    lw_interpreter interpreter;
    lw_status status = run_samples(session, &interpreter);
    lw_interpreter_close(&interpreter);
    return status;
}
