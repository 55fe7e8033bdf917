/* An exercise from start to finish: each case is made, run, and if it fails cut down and filed. */
#include "report/exercise.h"
#include "jobs/exercise/generate.h"
#include "jobs/exercise/ledger.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_CASE_COUNT = 1000,
    USUAL_TIMEOUT = 30,
    /* A backend that has refused this many cases, and run none, is not going to. */
    MOST_FIRST_REFUSALS = 1000,
    CHAINS = LW_KIND_COUNT,
};

typedef struct job {
    lw_workshop workshop;
    lw_harness harness;
    lw_ledger *ledger;

    /* The case at hand. */
    lw_sketch sketch;
    lw_specimen specimen;
    lw_attempt attempt;
    lw_arena arena;
} job;

static lw_status generate(job *self, size_t number) {
    return lw_generate_case(&self->workshop, number, &self->arena, &self->sketch, &self->specimen);
}

static bool has_failed(const lw_attempt *attempt) {
    return attempt->result == LW_CASE_WRONG || attempt->result == LW_CASE_CRASHED;
}

/* If the case fails as it did, the new attempt takes the place of the old. */
static lw_status repeat(job *self, bool *repeats) {
    lw_attempt again = {0};
    lw_status status =
        lw_attempt_outputs(&self->workshop, &self->specimen, LW_WAIT_IN_FULL, &again);
    *repeats = status == LW_OK && lw_fails_alike(&again, &self->attempt);
    lw_diff_free(*repeats ? self->attempt.diff : again.diff);
    self->attempt = *repeats ? again : self->attempt;
    return status;
}

static lw_status follow_up(job *self, size_t number) {
    lw_workshop *workshop = &self->workshop;
    lw_attempt *attempt = &self->attempt;
    bool is_known = false;
    bool repeats = false;
    LW_TRY(lw_shrink(workshop, attempt, &self->arena, &self->sketch, &self->specimen));
    LW_TRY(
        lw_count_known_fault(self->ledger, &self->specimen, attempt, &is_known, workshop->error));
    if (is_known) {
        return LW_OK;
    }
    LW_TRY(repeat(self, &repeats));
    /* The first attempt was of the whole case, which is then what is kept. */
    LW_TRY(repeats ? LW_OK : generate(self, number));
    if (!repeats && attempt->has_hung) {
        /* It may only have been slow. */
        LW_TRY(lw_attempt_outputs(workshop, &self->specimen, LW_WAIT_IN_FULL, attempt));
        repeats = attempt->has_hung;
        LW_TRY(has_failed(attempt) && !repeats ? repeat(self, &repeats) : LW_OK);
    }
    return has_failed(attempt)
               ? lw_file_fault(self->ledger, workshop, &self->specimen, number, repeats, attempt)
               : LW_OK;
}

static lw_status count_in(job *self, lw_exercise_row *row) {
    row->counts[self->attempt.result]++;
    if (self->attempt.result != LW_CASE_REFUSED || row->refusal != NULL) {
        return LW_OK;
    }
    row->refusal = lw_arena_string(&self->ledger->arena, self->attempt.reason.message);
    return row->refusal != NULL ? LW_OK : LW_NO_MEMORY(self->workshop.error);
}

static lw_status run_case(job *self, size_t number) {
    lw_attempt *attempt = &self->attempt;
    lw_exercise_result *result = &self->ledger->result;
    LW_TRY(lw_heed_stop(self->workshop.options->caller, self->workshop.error));
    LW_TRY(generate(self, number));
    LW_TRY(lw_attempt_outputs(&self->workshop, &self->specimen, LW_WAIT_BRIEFLY, attempt));
    LW_TRY(has_failed(attempt) ? follow_up(self, number) : LW_OK);
    if (attempt->result == LW_CASE_UNJUDGED && result->unjudged == NULL) {
        result->unjudged =
            lw_arena_format(&self->ledger->arena, "case %zu: %s", number, attempt->reason.message);
        LW_TRY(result->unjudged != NULL ? LW_OK : LW_NO_MEMORY(self->workshop.error));
    }
    size_t row = self->sketch.layer_count == 1 ? self->sketch.layers[0].descriptor.kind : CHAINS;
    LW_TRY(count_in(self, &self->ledger->rows[row]));
    return count_in(self, &result->total);
}

static size_t count_cases(const lw_exercise_row *row) {
    size_t count = 0;
    for (size_t i = 0; i < LW_CASE_RESULT_COUNT; i++) {
        count += row->counts[i];
    }
    return count;
}

static bool refuses_all(const lw_exercise_row *total) {
    return total->counts[LW_CASE_REFUSED] == count_cases(total);
}

static lw_status run_cases(job *self) {
    const lw_exercise_options *options = self->workshop.options;
    const lw_exercise_row *total = &self->ledger->result.total;
    size_t count = options->case_count > 0 ? options->case_count : USUAL_CASE_COUNT;
    size_t step = options->shard_count > 0 ? options->shard_count : 1;
    if (options->shard >= step || options->shard >= count) {
        return LW_FAIL(self->workshop.error, LW_ERROR_INVALID,
                       "shard %zu of %zu has none of the %zu cases", options->shard + 1, step,
                       count);
    }
    for (size_t index = options->shard; index < count; index += step) {
        if (options->progress.report != NULL) {
            options->progress.report(options->progress.self, (double)index / (double)count);
        }
        LW_TRY(run_case(self, options->first_case + index));
        if (refuses_all(total) && count_cases(total) == MOST_FIRST_REFUSALS) {
            break;
        }
    }
    return LW_OK;
}

static int by_kind(const void *a, const void *b) {
    return strcmp(((const lw_exercise_row *)a)->kind, ((const lw_exercise_row *)b)->kind);
}

static void publish(lw_ledger *ledger) {
    size_t count = 0;
    for (size_t row = 0; row <= CHAINS; row++) {
        if (row == CHAINS) {
            qsort(ledger->rows, count, sizeof *ledger->rows, by_kind);
        }
        if (count_cases(&ledger->rows[row]) > 0) {
            ledger->rows[count] = ledger->rows[row];
            ledger->rows[count++].kind = row == CHAINS ? "chains" : lw_kind_name((lw_kind)row);
        }
    }
    ledger->result.total.kind = "all";
    ledger->result.rows = ledger->rows;
    ledger->result.row_count = count;
    ledger->result.faults = ledger->faults.items;
    ledger->result.fault_count = ledger->faults.count;
}

static lw_status exercise(job *self) {
    lw_workshop *workshop = &self->workshop;
    const lw_exercise_options *options = workshop->options;
    lw_exercise_result *result = &self->ledger->result;
    lw_error *error = workshop->error;
    if ((options->backend == NULL) == (options->own == NULL)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "one of `backend` and `own` must be set");
    }
    const char *own_name = options->own != NULL ? options->own->name : NULL;
    bool is_plain_name = own_name != NULL && strchr(own_name, ':') == NULL &&
                         strcmp(own_name, "reference") != 0 && own_name[0] != '\0';
    workshop->backend = options->own == NULL ? options->backend : is_plain_name ? own_name : "own";
    workshop->limits.timeout = options->timeout > 0 ? options->timeout : USUAL_TIMEOUT;
    workshop->limits.harness = &self->harness;
    workshop->limits.caller = options->caller;
    self->harness.own = options->own;
    LW_TRY(lw_prepare_folder(options, error));
    LW_TRY(lw_harness_open(&self->harness, error));
    workshop->path = lw_arena_format(&self->ledger->arena, "%s/model.onnx", self->harness.folder);
    LW_TRY(workshop->path != NULL ? run_cases(self) : LW_NO_MEMORY(error));
    publish(self->ledger);
    result->seed = options->seed;
    result->backend = lw_arena_string(&self->ledger->arena, workshop->backend);
    result->version = lw_arena_string(&self->ledger->arena, workshop->version);
    LW_TRY(result->backend != NULL && result->version != NULL ? LW_OK : LW_NO_MEMORY(error));
    size_t unjudged = result->total.counts[LW_CASE_UNJUDGED];
    if (unjudged > 0 && result->fault_count == 0 && !options->allow_unjudged) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "no fault was found, but %zu of %zu cases could not be judged, which "
                       "--allow-unjudged accepts; %s",
                       unjudged, count_cases(&result->total), result->unjudged);
    }
    return LW_OK;
}

/* The caller frees the result, also after a failure. */
static lw_status run_job(const lw_exercise_options *options, lw_exercise_result **result,
                         lw_error *error) {
    job *self = calloc(1, sizeof *self);
    lw_ledger *ledger = calloc(1, sizeof *ledger);
    *result = (lw_exercise_result *)ledger;
    if (self == NULL || ledger == NULL) {
        free(self);
        return LW_NO_MEMORY(error);
    }
    self->ledger = ledger;
    self->workshop = (lw_workshop){.options = options, .error = error};
    lw_status status = exercise(self);
    if (options->progress.report != NULL) {
        options->progress.report(options->progress.self, 1);
    }
    lw_diff_free(self->attempt.diff);
    lw_specimen_close(&self->specimen);
    lw_harness_close(&self->harness);
    lw_arena_free(&self->arena);
    free(self);
    return status;
}

lw_status lw_exercise(const lw_exercise_options *options, lw_exercise_result **result,
                      lw_error *error) {
    lw_error unread;
    lw_status status = run_job(options, result, error != NULL ? error : &unread);
    if (status == LW_OK && refuses_all(&(*result)->total)) {
        status = LW_FAIL(error, LW_ERROR_BACKEND, "all %zu cases were refused, the first with: %s",
                         count_cases(&(*result)->total), (*result)->total.refusal);
    }
    if (status != LW_OK) {
        lw_exercise_free(*result);
        *result = NULL;
    }
    return status;
}

void lw_exercise_free(lw_exercise_result *result) {
    lw_ledger *ledger = (lw_ledger *)result;
    if (ledger == NULL) {
        return;
    }
    for (size_t i = 0; i < ledger->faults.count; i++) {
        lw_diff_free((lw_diff *)((lw_exercise_fault *)ledger->faults.items)[i].diff);
    }
    lw_list_free(&ledger->faults);
    lw_list_free(&ledger->sightings);
    lw_arena_free(&ledger->arena);
    free(ledger);
}

bool lw_case_holds(const lw_exercise_options *options, size_t number, lw_text *report) {
    lw_exercise_options one = *options;
    one.first_case = number;
    one.case_count = 1;
    one.shard = 0;
    /* The cases of a loop share a folder, as shards do. */
    one.shard_count = 2;
    lw_exercise_result *result = NULL;
    lw_error error;
    bool holds = run_job(&one, &result, &error) == LW_OK;
    if (!holds) {
        lw_text_printable(report, error.message);
    } else if (result->fault_count > 0) {
        lw_text_fault(report, &result->faults[0]);
        holds = false;
    }
    lw_exercise_free(result);
    return holds;
}
