/* Takes an input through each parser, and on through whatever uses the result. */
#include "targets.h"

#include "backends/runner/host/scratch.h"
#include "trace/bundle.h"

#include <layerwalk/cost.h>
#include <layerwalk/draw.h>
#include <layerwalk/export.h>
#include <layerwalk/inputs.h>
#include <layerwalk/print.h>
#include <layerwalk/record.h>
#include <layerwalk/report.h>
#include <layerwalk/specification.h>

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    /* A run is stopped before work that is merely long. */
    MOST_STEPS = 1000,
    MOST_MULTIPLY_ADDS = 2000000,
    MOST_BYTES = 1 << 20,
    /* Layout takes most of the time, so only one input in so many gets it. */
    LAID_OUT = 8,
};

/* A model's weights follow this line, for the formats that keep them in a second file. */
static const char weights_mark[] = "\n--weights--\n";

static struct workplace {
    lw_arena arena;
    const char *folder;
    const char *format;
    FILE *sink;
    lw_network *fixture;
    lw_inputs *inputs;
    lw_error error;
} here;

static void require(bool condition) {
    if (!condition) {
        fprintf(stderr, "the fuzzer cannot work: %s\n", here.error.message);
        abort();
    }
}

static void ignore(lw_status status) {
    (void)status;
}

/* The name lasts until the next call but one. */
static const char *path_of(const char *name) {
    static char paths[2][4096];
    static size_t turn;
    char *path = paths[turn++ % 2];
    snprintf(path, sizeof *paths, "%s/%s", here.folder, name);
    return path;
}

static const char *save(const char *name, const void *data, size_t size) {
    const char *path = path_of(name);
    FILE *file = fopen(path, "wb");
    require(file != NULL && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

typedef struct budget {
    const lw_network *network;
    size_t steps;
} budget;

static lw_status spend(void *context, const lw_layer *layer, lw_error *error) {
    (void)error;
    budget *self = context;
    lw_cost cost = lw_layer_cost(self->network, layer);
    bool is_long = cost.multiply_adds > MOST_MULTIPLY_ADDS || cost.output_bytes > MOST_BYTES;
    return is_long || ++self->steps > MOST_STEPS ? LW_STOP : LW_OK;
}

static lw_status spend_on_graph(void *context, const lw_graph *graph, const lw_step *step,
                                lw_error *error) {
    (void)graph;
    (void)step;
    (void)error;
    return ++((budget *)context)->steps > MOST_STEPS ? LW_STOP : LW_OK;
}

static bool has_small_inputs(const lw_network *network) {
    const lw_graph *graph = lw_network_graph(network);
    double elements = 0;
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        const lw_shape *shape = lw_tensor_shape(lw_graph_input(graph, i));
        double count = 1;
        for (int axis = 0; axis < shape->rank; axis++) {
            count *= shape->dims[axis] > 0 ? (double)shape->dims[axis] : 1;
        }
        elements += count;
    }
    return elements * sizeof(float) <= MOST_BYTES;
}

static void use_model(const lw_network *network, bool lays_out) {
    static const lw_visitor thrifty = {.before_layer = spend, .graph_inputs = spend_on_graph};
    lw_draw_options picture = {.format = lays_out ? LW_PICTURE_SVG : LW_PICTURE_DOT};
    ignore(lw_print(network, here.sink, &here.error));
    ignore(lw_snapshot(network, NULL, here.sink, &here.error));
    ignore(lw_draw(network, &picture, here.sink, &here.error));
    picture.is_overview = true;
    ignore(lw_draw(network, &picture, here.sink, &here.error));
    ignore(lw_export(network, NULL, path_of("export.onnx"), &here.error));
    lw_inputs *inputs = NULL;
    if (has_small_inputs(network) &&
        lw_inputs_open(network, &(lw_input_options){0}, &inputs, &here.error) == LW_OK) {
        ignore(lw_run(network, "reference:threads=1", lw_inputs_feed(inputs), &thrifty,
                      &(budget){network, 0}, &here.error));
    }
    lw_inputs_free(inputs);
}

static bool fuzz_model(const uint8_t *data, size_t size) {
    const uint8_t *mark = memmem(data, size, weights_mark, strlen(weights_mark));
    size_t length = mark != NULL ? (size_t)(mark - data) : size;
    size_t start = mark != NULL ? length + strlen(weights_mark) : size;
    lw_load_options options = {.weights = mark != NULL ? save("weights", data + start, size - start)
                                                       : NULL};
    lw_network *network = NULL;
    if (lw_network_load(save("model", data, length), &options, &network, &here.error) != LW_OK) {
        return false;
    }
    bool is_wanted = strcmp(lw_network_format(network), here.format) == 0;
    use_model(network, XXH3_64bits(data, size) % LAID_OUT == 0);
    lw_network_free(network);
    return is_wanted;
}

static bool fuzz_array(const uint8_t *data, size_t size) {
    lw_bundle bundle = {0};
    bool was_read = false;
    if (lw_bundle_open(&bundle, save("arrays", data, size), &here.error) == LW_OK) {
        for (size_t i = 0; i < bundle.entries.count; i++) {
            lw_array array = {0};
            const lw_bundle_entry *entry = (const lw_bundle_entry *)bundle.entries.items + i;
            if (lw_bundle_read(&bundle, entry, &array, &here.error) == LW_OK) {
                lw_array_statistics(&array);
                was_read = true;
            }
            lw_array_free(&array);
        }
    }
    lw_bundle_close(&bundle);
    return was_read;
}

static void report(lw_status status, lw_diff *const *diff) {
    if (status == LW_OK) {
        ignore(lw_report_diff(*diff, true, here.sink, &here.error));
        ignore(lw_report_diff_json(*diff, here.sink, &here.error));
        lw_diff_free(*diff);
    }
}

/* Every run is taken to be of the fixture, whatever it says. */
static bool use_runs(lw_trace *trace) {
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    lw_recording *recordings[2] = {0};
    if (lw_trace_runs(trace, &runs, &count, &here.error) == LW_OK) {
        ignore(lw_report_runs(runs, count, here.sink, &here.error));
    }
    for (size_t i = 0; i < count && i < 2; i++) {
        ignore(lw_trace_load(trace, runs[i].name, &recordings[i], &here.error));
    }
    lw_diff *diff = NULL;
    bool has_run = recordings[0] != NULL;
    if (has_run) {
        lw_diff_options options = {.models = LW_NAMES(LW_FUZZ_FIXTURE)};
        report(lw_audit_run(recordings[0], &options, &diff, &here.error), &diff);
        report(lw_diff_runs(recordings[0], recordings[recordings[1] != NULL], &options, &diff,
                            &here.error),
               &diff);
        ignore(lw_recording_dump(recordings[0], 0, path_of("dump.npz"), &count, &here.error));
    }
    lw_recording_free(recordings[0]);
    lw_recording_free(recordings[1]);
    return has_run;
}

static bool fuzz_trace(const uint8_t *data, size_t size) {
    lw_trace *trace = NULL;
    const char *path = save("trace.db", data, size);
    bool has_run =
        lw_trace_open(path, LW_TRACE_READ, &trace, &here.error) == LW_OK && use_runs(trace);
    lw_trace_close(trace);
    if (has_run && lw_trace_open(NULL, LW_TRACE_APPEND, &trace, &here.error) == LW_OK) {
        ignore(lw_trace_merge(trace, (const char *[]){path_of("trace.db")}, 1, &here.error));
        lw_trace_close(trace);
    }
    return has_run;
}

static bool fuzz_stream(const uint8_t *data, size_t size) {
    save("stream", data, size);
    lw_recorder recorder = {0};
    require(lw_trace_open(NULL, LW_TRACE_APPEND, &recorder.trace, &here.error) == LW_OK);
    bool has_run = lw_run(here.fixture, "playback", lw_inputs_feed(here.inputs),
                          lw_record_visitor(), &recorder, &here.error) == LW_OK &&
                   use_runs(recorder.trace);
    lw_trace_close(recorder.trace);
    return has_run;
}

static void open_playback(void) {
    static const char script[] = "#!/bin/sh\nexec cat \"$LAYERWALK_RUNNER_PATH/stream\" >&3\n";
    require(chmod(save("layerwalk-runner-playback", script, strlen(script)), S_IRWXU) == 0);
    require(setenv("LAYERWALK_RUNNER_PATH", here.folder, 1) == 0);
    require(lw_network_load(LW_FUZZ_FIXTURE, NULL, &here.fixture, &here.error) == LW_OK);
    require(lw_inputs_open(here.fixture, &(lw_input_options){0}, &here.inputs, &here.error) ==
            LW_OK);
}

static void clean_up(void) {
    lw_scratch_remove(here.folder);
}

fuzz_target *fuzz_open(const char *name) {
    here.format = name;
    here.sink = fopen("/dev/null", "w");
    require(here.sink != NULL && lw_scratch_make(&here.arena, &here.folder, &here.error) == LW_OK);
    require(atexit(clean_up) == 0);
    if (strcmp(name, "stream") == 0) {
        open_playback();
        return fuzz_stream;
    }
    return strcmp(name, "array") == 0   ? fuzz_array
           : strcmp(name, "trace") == 0 ? fuzz_trace
                                        : fuzz_model;
}
