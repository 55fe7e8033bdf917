/* Running experiments on a sample, one for each thread at a time. */
#include "jobs/advise/study.h"

#include "diff/loss/loss.h"
#include "ops/support/view.h"

#include <math.h>
#include <stdatomic.h>

static bool is_asked_for(lw_names patterns, const lw_tensor *output) {
    bool is = false;
    for (size_t i = 0; i < patterns.count; i++) {
        is |= lw_name_matches(patterns.values[i], output->name);
    }
    return is;
}

static lw_status add_outputs(lw_study *self, lw_names patterns, bool with_caches) {
    const lw_graph *graph = self->options->network->main;
    for (size_t i = 0; i < graph->output_names.count; i++) {
        const lw_tensor *output = graph->outputs[i];
        bool is_cache = false;
        LW_TRY(with_caches ? LW_OK : lw_find_if_cache(output, &is_cache, self->error));
        bool counts = patterns.count > 0 ? is_asked_for(patterns, output)
                                         : lw_dtype_is_float(output->array.dtype) && !is_cache;
        if (counts) {
            self->outputs[self->output_count++] = output;
        }
    }
    return LW_OK;
}

static lw_status choose_outputs(lw_study *self) {
    size_t count = self->options->network->main->output_names.count;
    lw_names patterns = self->options->outputs;
    self->outputs = lw_arena_alloc(self->arena, count, sizeof *self->outputs);
    self->signals = lw_arena_alloc(self->arena, count, sizeof *self->signals);
    const char **names = lw_arena_alloc(self->arena, count, sizeof *names);
    if (self->outputs == NULL || self->signals == NULL || names == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < patterns.count; i++) {
        LW_TRY(add_outputs(self, (lw_names){&patterns.values[i], 1}, true));
        if (self->output_count == 0) {
            return LW_FAIL(self->error, LW_ERROR_INVALID, "the model has no output \"%s\"",
                           patterns.values[i]);
        }
        self->output_count = 0;
    }
    LW_TRY(add_outputs(self, patterns, false));
    LW_TRY(self->output_count == 0 ? add_outputs(self, patterns, true) : LW_OK);
    for (size_t i = 0; i < self->output_count; i++) {
        names[i] = self->outputs[i]->name;
    }
    self->advice->outputs = (lw_names){names, self->output_count};
    return self->output_count > 0
               ? LW_OK
               : LW_FAIL(self->error, LW_ERROR_UNSUPPORTED,
                         "the model has no output of floats, at which to measure an error");
}

lw_status lw_study_open(lw_study *self) {
    const lw_network *network = self->options->network;
    LW_TRY(choose_outputs(self));
    LW_TRY(lw_interpreter_open(&self->exact, network, self->error));
    size_t threads = lw_smaller(lw_usual_thread_count(), LW_MOST_SHARES);
    self->inputs = lw_arena_alloc(self->arena, network->main->inputs.count, sizeof *self->inputs);
    self->simulators = lw_arena_alloc(self->arena, threads, sizeof *self->simulators);
    LW_TRY(self->inputs != NULL && self->simulators != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    while (self->simulator_count < threads) {
        lw_simulator *simulator = &self->simulators[self->simulator_count++];
        if (lw_simulator_open(simulator, &self->scheme, &self->exact) != LW_OK) {
            return LW_NO_MEMORY(self->error);
        }
    }
    return LW_OK;
}

void lw_study_close(lw_study *self) {
    lw_crew_dismiss(&self->crew);
    for (size_t i = 0; i < self->simulator_count; i++) {
        lw_simulator_close(&self->simulators[i]);
    }
    lw_interpreter_close(&self->exact);
    lw_scheme_close(&self->scheme);
}

lw_status lw_study_sample(lw_study *self, size_t sample) {
    const lw_feed *feed = self->options->feed;
    const lw_graph *graph = self->options->network->main;
    LW_TRY(feed->sample(feed->self, sample, self->inputs, self->error));
    self->exact.sample = sample;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        LW_TRY(lw_interpreter_set(&self->exact, lw_graph_input(graph, i), &self->inputs[i]));
    }
    for (size_t i = 0; i < graph->layers.count; i++) {
        LW_TRY(lw_interpreter_execute(&self->exact, lw_graph_layer(graph, i)));
    }
    return LW_OK;
}

lw_status lw_new_experiments(lw_study *self, size_t count, lw_experiment **experiments) {
    *experiments = lw_arena_alloc(self->arena, count, sizeof **experiments);
    double *errors = lw_arena_alloc(self->arena, 2 * count * self->output_count, sizeof *errors);
    LW_TRY(*experiments != NULL && errors != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    for (size_t i = 0; i < count; i++) {
        (*experiments)[i].errors = errors + 2 * i * self->output_count;
        (*experiments)[i].requantised_errors = (*experiments)[i].errors + self->output_count;
    }
    return LW_OK;
}

/* An output of another size, such as a list of detections, counts as all zeros. */
double lw_squared_error(const lw_array *right, const lw_array *other) {
    size_t count = lw_array_count(right);
    bool is_lost = other == NULL || lw_array_count(other) != count;
    double sum = 0;
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        double wanted[LW_BLOCK];
        double given[LW_BLOCK] = {0};
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(right, start, length, wanted);
        if (!is_lost) {
            lw_array_read(other, start, length, given);
        }
        for (size_t i = 0; i < length; i++) {
            sum += isfinite(wanted[i]) ? (given[i] - wanted[i]) * (given[i] - wanted[i]) : 0;
        }
    }
    return isnan(sum) ? INFINITY : sum;
}

double lw_relative_square(const lw_study *self, const double *errors) {
    double sum = 0;
    for (size_t i = 0; i < self->output_count; i++) {
        sum += self->signals[i] > 0 ? errors[i] / self->signals[i] : 0;
    }
    return sum / (double)self->output_count;
}

typedef struct batch {
    lw_study *study;
    lw_experiment *experiments;
    size_t count;
    atomic_size_t next;
    atomic_size_t done;
    atomic_bool lacks_memory;
} batch;

static bool requantises_any(const lw_scheme *scheme, const bool *kept) {
    bool does = false;
    for (size_t id = 0; kept != NULL && id < scheme->network->layers.count; id++) {
        does |= lw_is_requantised(scheme, kept, lw_network_layer(scheme->network, id));
    }
    return does;
}

/* Roundings that make a layer fail have left no output. */
static void add_errors(batch *self, const lw_simulator *simulator, lw_status status,
                       double *errors) {
    const lw_study *study = self->study;
    if (status == LW_ERROR_MEMORY) {
        self->lacks_memory = true;
    }
    for (size_t i = 0; i < study->output_count; i++) {
        const lw_tensor *output = study->outputs[i];
        errors[i] += status == LW_OK ? lw_squared_error(lw_interpreter_get(&study->exact, output),
                                                        lw_simulated_output(simulator, output))
                                     : INFINITY;
    }
}

static void run_experiment(batch *self, lw_simulator *simulator, lw_experiment *experiment) {
    lw_selection selection = experiment->selection;
    lw_status status = lw_simulate(simulator, selection);
    add_errors(self, simulator, status, experiment->errors);
    if (selection.kept != NULL) {
        selection.requantises = requantises_any(simulator->scheme, selection.kept);
        status = selection.requantises ? lw_simulate(simulator, selection) : status;
        add_errors(self, simulator, status, experiment->requantised_errors);
    }
}

/* The last share is the caller's thread. */
static void run_share(void *context, lw_share share) {
    batch *self = context;
    const lw_progress *progress = &self->study->options->progress;
    bool reports = progress->report != NULL && share.number + 1 == self->study->simulator_count;
    for (size_t i; (i = self->next++) < self->count && !self->lacks_memory;) {
        if (self->experiments[i].is_idle ||
            lw_heed_stop(self->study->options->caller, NULL) != LW_OK) {
            continue;
        }
        if (reports) {
            double done = self->study->done + (double)self->done;
            progress->report(progress->self, done / fmax(self->study->planned, done + 1));
        }
        run_experiment(self, &self->study->simulators[share.number], &self->experiments[i]);
        self->done++;
    }
}

lw_status lw_run_experiments(lw_study *self, lw_experiment *experiments, size_t count) {
    batch work = {.study = self, .experiments = experiments, .count = count};
    lw_crew_share(&self->crew, self->simulator_count, self->simulator_count, run_share, &work);
    self->done += (double)work.done;
    return work.lacks_memory ? LW_NO_MEMORY(self->error)
                             : lw_heed_stop(self->options->caller, self->error);
}
