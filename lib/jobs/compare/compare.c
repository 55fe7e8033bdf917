/* Tracing a model on two backends, diffing the runs, and looking for cures. */
#include "backends/clock.h"
#include "backends/validity.h"
#include "diff/result.h"
#include "jobs/compare/added.h"
#include "jobs/compare/bracket.h"
#include "jobs/compare/cures.h"
#include "jobs/compare/steps.h"
#include "jobs/inputs/rehearse.h"
#include "jobs/inputs/relay.h"
#include "trace/recording.h"

#include <layerwalk/changes.h>
#include <layerwalk/compare.h>
#include <layerwalk/record.h>

#include <string.h>

/* Each format's own runtime. */
static const lw_attribute runtimes[] = {
    {"armnn", "armnn"},   {"mnn", "mnn"},       {"onnx", "onnxruntime"}, {"openvino", "openvino"},
    {"paddle", "paddle"}, {"pytorch", "torch"}, {"tflite", "litert"},
};

typedef struct job {
    lw_compare_options options;
    lw_steps_feed steps;
    lw_relay relay;
    lw_trace *temporary;
    lw_defendant sides[2];
    lw_added added;
} job;

/* NULL if it has none. */
static const char *runtime_of(const lw_network *network) {
    for (size_t i = 0; i < LW_COUNT(runtimes); i++) {
        if (strcmp(runtimes[i].name, lw_network_format(network)) == 0) {
            return runtimes[i].value;
        }
    }
    return NULL;
}

static bool is_beyond_reference(const lw_network *network) {
    bool has = false;
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        has = has || lw_layer_descriptor(lw_network_layer(network, id))->kind == LW_KIND_OPAQUE;
    }
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        has = has || lw_tensor_dtype(lw_network_tensor(network, id)) == LW_STRING;
    }
    return has;
}

static lw_status fill_defaults(lw_compare_options *options, lw_error *error) {
    const lw_network *first = options->networks[LW_SIDE_A];
    if (options->networks[LW_SIDE_B] == NULL) {
        options->networks[LW_SIDE_B] = first;
    }
    /* Two files can be compared on their own runtimes, where the reference lacks a kernel. */
    if (options->backends[LW_SIDE_A] == NULL && options->networks[LW_SIDE_B] != first &&
        is_beyond_reference(first)) {
        options->backends[LW_SIDE_A] = runtime_of(first);
    }
    if (options->backends[LW_SIDE_A] == NULL) {
        options->backends[LW_SIDE_A] = "reference";
    }
    if (options->backends[LW_SIDE_B] == NULL) {
        options->backends[LW_SIDE_B] = runtime_of(options->networks[LW_SIDE_B]);
    }
    if (options->backends[LW_SIDE_B] == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "the network has no runtime of its own; name a backend");
    }
    return LW_OK;
}

static lw_status fetch_sample(void *context, size_t index, lw_array *inputs, lw_error *error) {
    lw_defendant *side = context;
    side->last_fetched = index;
    return side->feed.sample(side->feed.self, index, inputs, error);
}

static lw_status record(job *self, lw_defendant *side, lw_error *error) {
    const lw_compare_options *options = &self->options;
    lw_feed feed = side->feed;
    feed.sample = fetch_sample;
    feed.self = side;
    side->was_prepared = false;
    side->last_fetched = 0;
    lw_recorder recorder = {.trace = options->trace};
    lw_bound_visitor visitors[4] = {{lw_record_visitor(), &recorder}, lw_defendant_visitor(side)};
    lw_visitor_stack stack = {visitors, 2};
    if (side == self->steps.leader && options->step_count > 0) {
        visitors[stack.count++] = lw_steps_visitor(&self->steps);
    }
    if (options->observer.visitor != NULL) {
        visitors[stack.count++] = options->observer;
    }
    LW_TRY(lw_run_within(side->network, side->backend, side->limits, &feed, lw_stack_visitor(),
                         &stack, error));
    return lw_trace_load(options->trace, recorder.summary->name, &side->recording, error);
}

/* A problem inside a sub-graph makes the model invalid once a run is seen to reach it. */
static const lw_layer *find_reached_problem(lw_defendant *side) {
    size_t count = lw_graph_input_count(lw_network_graph(side->network));
    lw_array *arrays = lw_arena_alloc(&side->arena, count, sizeof *arrays);
    const lw_layer *failed = NULL;
    lw_error cause;
    bool is_reached =
        arrays != NULL && lw_has_problems(side->network) &&
        side->feed.sample(side->feed.self, side->last_fetched, arrays, &cause) == LW_OK &&
        lw_rehearse(side->network, arrays, &failed, &cause) == LW_ERROR_INVALID && failed != NULL &&
        lw_layer_problem(failed) != NULL;
    return is_reached ? failed : NULL;
}

/* Without two runs there is no verdict, but the files may show why one of them fails. A conversion
 * has many changes that mean nothing, so only a few are worth the reader's while. */
static void point_to_changes(const job *self, lw_error *error) {
    enum {
        FEW_CHANGES = 3
    };
    lw_changes *changes = NULL;
    lw_changes_options options = {.reading = LW_READ_NORMALISED, .allow_missing = true};
    if (lw_diff_networks(self->sides[0].network, self->sides[1].network, &options, &changes,
                         NULL) == LW_OK &&
        changes->change_count > 0 && changes->change_count <= FEW_CHANGES) {
        const lw_change *first = &changes->changes[0];
        lw_error cause = *error;
        lw_error_set(
            error, cause.status,
            "%s\nthe files differ, first at \"%s\" (%s); `layerwalk diff --normalise` says how",
            cause.message, first->names[first->names[LW_SIDE_A] == NULL], first->title);
    }
    lw_changes_free(changes);
}

static lw_status record_side(job *self, lw_side which, lw_error *error) {
    lw_defendant *side = &self->sides[which];
    lw_status status = LW_OK;
    double start = 0;
    do {
        start = lw_now();
        status = record(self, side, error);
        if (status == LW_OK) {
            return LW_OK;
        }
        error->status = status;
        status = lw_added_recover(&self->added, which, error);
    } while (status == LW_OK);
    /* Each run of a search would hang for as long again. */
    bool may_have_hung = side->was_prepared && lw_now() - start >= lw_timeout_of(side->limits);
    bool may_be_invalid = status == LW_ERROR_BACKEND || status == LW_ERROR_INVALID;
    const lw_layer *invalid = may_be_invalid ? find_reached_problem(side) : NULL;
    if (invalid != NULL) {
        status = lw_refuse_invalid(side->network, invalid, error);
    } else if (status == LW_ERROR_BACKEND && !may_have_hung && !side->feed.carries_state) {
        lw_cure_failure(side, error);
    }
    if (may_be_invalid && invalid == NULL && self->sides[0].network != self->sides[1].network) {
        point_to_changes(self, error);
    }
    lw_error_prefix(error, "side %s", lw_side_name(which));
    return status;
}

static lw_status lend(void *lender, size_t sample, const lw_tensor *tensor, lw_array *array,
                      lw_error *error) {
    const lw_recording *run = ((const lw_defendant *)lender)->recording;
    const lw_recorded_value *value =
        lw_recording_find(run, sample, lw_tensor_key(tensor), "", LW_VALUE_TRACED);
    value = value != NULL ? value : lw_recording_find_final(run, sample, lw_tensor_key(tensor), "");
    return value != NULL && !value->requantised ? lw_recording_read(run, value, array, error)
                                                : LW_OK;
}

static bool is_reference(const char *backend) {
    return strcmp(backend, "reference") == 0 || lw_name_matches("reference:*", backend);
}

/* Where the reference cannot compute a layer, it takes the results from the runtime, which then
 * runs first. Gives the side that does. */
static lw_side arrange_lending(job *self) {
    lw_side lender = is_reference(self->sides[LW_SIDE_A].backend) ? LW_SIDE_B : LW_SIDE_A;
    lw_defendant *borrower = &self->sides[!lender];
    if (self->sides[0].network != self->sides[1].network || !is_reference(borrower->backend) ||
        is_reference(self->sides[lender].backend) || !is_beyond_reference(borrower->network)) {
        return LW_SIDE_A;
    }
    borrower->feed.lend = lend;
    borrower->feed.lender = &self->sides[lender];
    return lender;
}

static lw_status open_sides(job *self, lw_error *error) {
    const lw_compare_options *options = &self->options;
    LW_TRY(lw_relay_open(&self->relay, options, error));
    for (lw_side which = LW_SIDE_A; which <= LW_SIDE_B; which++) {
        lw_defendant *side = &self->sides[which];
        *side = (lw_defendant){
            .network = options->networks[which],
            .backend = options->backends[which],
            .feed = which == options->feed_side ? *options->feed : self->relay.feed,
            .limits = options->limits,
        };
        LW_TRY(lw_check_valid(side->network, &side->feed, error));
    }
    self->added.sides = self->sides;
    return lw_added_screen(&self->added, error);
}

static lw_status open_steps(job *self, lw_error *error) {
    lw_compare_options *options = &self->options;
    if (options->step_count == 0 && options->feedback.count > 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--feedback needs --steps");
    }
    if (options->step_count > 0) {
        LW_TRY(lw_steps_open(&self->steps, options, error));
        options->feed = &self->steps.feed;
    }
    return LW_OK;
}

static lw_status compare(job *self, lw_diff **diff, lw_error *error) {
    lw_compare_options *options = &self->options;
    LW_TRY(fill_defaults(options, error));
    LW_TRY(open_steps(self, error));
    LW_TRY(open_sides(self, error));
    if (options->trace == NULL) {
        LW_TRY(lw_trace_open(NULL, LW_TRACE_APPEND, &self->temporary, error));
        options->trace = self->temporary;
    }
    lw_side first = arrange_lending(self);
    self->steps.leader = &self->sides[first];
    LW_TRY(record_side(self, first, error));
    LW_TRY(record_side(self, first == LW_SIDE_A ? LW_SIDE_B : LW_SIDE_A, error));
    lw_diff_options diffing = {
        .networks = {options->networks[LW_SIDE_A], options->networks[LW_SIDE_B]},
        .pairs = options->pairs,
        .tolerances = options->tolerances,
        .tolerance_count = options->tolerance_count,
        .progress = options->progress,
        .allow_unjudged = true,
        .no_explain = options->no_explain,
        .marks = options->marks,
        .caller = options->limits.caller,
    };
    LW_TRY(lw_diff_runs(self->sides[LW_SIDE_A].recording, self->sides[LW_SIDE_B].recording,
                        &diffing, diff, error));
    /* These run one sample again, which would then lack its state. */
    if (!options->feed->carries_state) {
        LW_TRY(lw_find_cures(self->sides, &diffing, *diff, error));
        LW_TRY(lw_bracket_hidden_faults(self->sides, &diffing, *diff, error));
    }
    LW_TRY(lw_added_report(&self->added, *diff, error));
    LW_TRY(lw_steps_report(&self->steps, self->sides, *diff, error));
    return options->allow_unjudged ? LW_OK : lw_require_judged(*diff, error);
}

lw_status lw_compare(const lw_compare_options *options, lw_diff **diff, lw_error *error) {
    *diff = NULL;
    job self = {.options = *options};
    lw_error unread;
    lw_status status = compare(&self, diff, error != NULL ? error : &unread);
    if (status != LW_OK) {
        lw_diff_free(*diff);
        *diff = NULL;
    }
    for (size_t i = 0; i < LW_COUNT(self.sides); i++) {
        lw_recording_free(self.sides[i].recording);
        lw_arena_free(&self.sides[i].arena);
    }
    lw_added_close(&self.added);
    lw_trace_close(self.temporary);
    lw_relay_close(&self.relay);
    lw_steps_close(&self.steps);
    return status;
}
