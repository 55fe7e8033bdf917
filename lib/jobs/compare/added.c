/* A model's own definition decides. A sample that it cannot run is dropped, and is a finding if the
 * other model runs those sizes. A sample that it can run, and its runtime cannot, is an error. */
#include "jobs/compare/added.h"

#include "diff/result.h"
#include "jobs/inputs/rehearse.h"
#include "ops/infer.h"
#include "trace/recording.h"

#include <math.h>
#include <string.h>

/* Runtimes that take only the sizes in the file, even where it leaves them open. */
static const char *const fixed_size_backends[] = {"armnn"};

/* One added sample, as one side gets it. */
typedef struct attempt {
    lw_defendant *side;
    size_t index;
    size_t count; /* Of inputs. */
    lw_array *arrays;
    lw_shape *shapes;
    const lw_tensor *resized; /* The first input whose shape is new, or NULL. */
    lw_shape new_shape;
    /* LW_OK if the model runs it, LW_ERROR_INVALID if it cannot, and else the reference cannot say.
     */
    lw_status status;
    const lw_layer *failed;
    lw_error cause;
} attempt;

static size_t first_added(const lw_added *self) {
    return self->sides[0].feed.sample_count - self->sides[0].feed.added_count;
}

/* The arrays last until either side's feed is next asked for a sample. */
static lw_status fetch(attempt *self, size_t index, lw_error *error) {
    return self->side->feed.sample(self->side->feed.self, index, self->arrays, error);
}

static lw_status open_attempt(lw_added *added, lw_side side, size_t index, attempt *self,
                              lw_error *error) {
    const lw_graph *graph = lw_network_graph(added->sides[side].network);
    size_t count = lw_graph_input_count(graph);
    *self = (attempt){
        .side = &added->sides[side],
        .index = index,
        .count = count,
        .arrays = lw_arena_alloc(&added->arena, count, sizeof(lw_array)),
        .shapes = lw_arena_alloc(&added->arena, count, sizeof(lw_shape)),
    };
    if (self->arrays == NULL || self->shapes == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(fetch(self, 0, error));
    for (size_t i = 0; i < count; i++) {
        self->shapes[i] = self->arrays[i].shape;
    }
    self->status = fetch(self, index, &self->cause);
    for (size_t i = 0; self->status == LW_OK && i < count; i++) {
        if (self->resized == NULL && !lw_shape_equal(&self->shapes[i], &self->arrays[i].shape)) {
            self->resized = lw_graph_input(graph, i);
            self->new_shape = self->arrays[i].shape;
        }
        self->shapes[i] = self->arrays[i].shape;
    }
    return LW_OK;
}

/* "x [2, 3], mask [2, 11]" */
static void append_sizes(lw_text *text, const attempt *self) {
    const lw_graph *graph = lw_network_graph(self->side->network);
    for (size_t i = 0; i < self->count; i++) {
        lw_text_format(text, "%s%s ", i > 0 ? ", " : "", lw_tensor_name(lw_graph_input(graph, i)));
        lw_text_shape(text, NULL, &self->shapes[i]);
    }
}

static void drop_from(lw_added *self, size_t index) {
    for (size_t side = 0; side < 2; side++) {
        lw_feed *feed = &self->sides[side].feed;
        feed->added_count -= feed->sample_count - index;
        feed->sample_count = index;
    }
    self->layer = NULL;
    lw_text_clear(&self->reason);
}

static void drop(lw_added *self, const attempt *tried, const char *cause) {
    drop_from(self, tried->index);
    lw_text_format(&self->reason, "The added sample was left out, since side %s cannot run it: %s",
                   lw_side_name((lw_side)(tried->side - self->sides)), cause);
}

static void try_shapes(attempt *self) {
    if (self->resized != NULL &&
        lw_network_try_shapes(self->side->network, self->shapes, &self->failed, &self->cause) ==
            LW_ERROR_INVALID) {
        self->status = LW_ERROR_INVALID;
    }
}

/* With zeros in place of the real numbers, a failure cannot be due to large ones. */
static lw_status rehearse(lw_added *added, attempt *self, bool with_zeros, lw_error *error) {
    LW_TRY(fetch(self, self->index, error));
    for (size_t i = 0; with_zeros && i < self->count; i++) {
        lw_array *array = &self->arrays[i];
        if (lw_dtype_is_float(array->dtype)) {
            array->data = lw_arena_alloc(&added->arena, lw_array_bytes(array), 1);
            LW_TRY(array->data != NULL ? LW_OK : LW_NO_MEMORY(error));
        }
    }
    self->status = lw_rehearse(self->side->network, self->arrays, &self->failed, &self->cause);
    return LW_OK;
}

static lw_status examine(lw_added *added, attempt *self, bool with_zeros, lw_error *error) {
    self->status = LW_OK;
    try_shapes(self);
    return self->status == LW_OK ? rehearse(added, self, with_zeros, error) : LW_OK;
}

/* Where the reference cannot say, the side's own backend does. */
static bool runs(const attempt *self) {
    const lw_defendant *side = self->side;
    size_t sample = lw_sample_number(side->feed.numbering, self->index);
    return self->status == LW_OK || (self->status != LW_ERROR_INVALID &&
                                     lw_trial_run(side, side->backend, (lw_repetition){sample, 1},
                                                  (lw_names){0}, NULL, NULL, NULL) == LW_OK);
}

/* Drops a sample that one model cannot run, and sees whether the other can run those sizes. */
static lw_status settle(lw_added *self, attempt *refused, attempt *other, lw_error *error) {
    drop(self, refused, refused->cause.message);
    if (refused->side->network == other->side->network || refused->resized == NULL) {
        return LW_OK;
    }
    LW_TRY(examine(self, refused, true, error));
    LW_TRY(examine(self, other, true, error));
    if (refused->status != LW_ERROR_INVALID || refused->failed == NULL || !runs(other)) {
        return LW_OK;
    }
    self->layer = refused->failed;
    self->side = (lw_side)(refused->side - self->sides);
    self->sample = lw_sample_number(refused->side->feed.numbering, refused->index);
    self->input = refused->resized;
    self->shape = refused->new_shape;
    lw_text_clear(&self->reason);
    lw_text_append(&self->reason, "Both models allow ");
    append_sizes(&self->reason, refused);
    lw_text_format(&self->reason, ", and only %s can run that. In %s, %s.",
                   lw_side_name((lw_side)(other->side - self->sides)), lw_side_name(self->side),
                   refused->cause.message);
    return LW_OK;
}

static bool can_resize(const char *backend) {
    size_t length = strcspn(backend, ":");
    for (size_t i = 0; i < LW_COUNT(fixed_size_backends); i++) {
        if (strlen(fixed_size_backends[i]) == length &&
            strncmp(fixed_size_backends[i], backend, length) == 0) {
            return false;
        }
    }
    return true;
}

static lw_status screen_sample(lw_added *self, size_t index, lw_error *error) {
    attempt tried[2];
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        LW_TRY(open_attempt(self, side, index, &tried[side], error));
        if (tried[side].status != LW_OK) {
            drop(self, &tried[side], tried[side].cause.message);
            return LW_OK;
        }
    }
    for (size_t side = 0; side < 2; side++) {
        try_shapes(&tried[side]);
        if (tried[side].status != LW_OK) {
            return settle(self, &tried[side], &tried[1 - side], error);
        }
    }
    for (size_t side = 0; side < 2; side++) {
        if (tried[side].resized != NULL && !can_resize(self->sides[side].backend)) {
            drop(self, &tried[side], "its runtime takes only the sizes in the file");
            break;
        }
    }
    return LW_OK;
}

lw_status lw_added_screen(lw_added *added, lw_error *error) {
    for (size_t i = first_added(added); i > 0 && i < added->sides[0].feed.sample_count; i++) {
        LW_TRY(screen_sample(added, i, error));
    }
    return LW_OK;
}

static bool runs_without_added(const lw_defendant *side) {
    lw_feed feed = side->feed;
    feed.sample_count -= feed.added_count;
    feed.added_count = 0;
    return lw_run_within(side->network, side->backend, side->limits, &feed, &(lw_visitor){0}, NULL,
                         NULL) == LW_OK;
}

static lw_status blame_runtime(const attempt *tried, lw_error *error) {
    lw_text sizes = {0};
    append_sizes(&sizes, tried);
    lw_error_prefix(error,
                    "it fails on the added sample (%s), which the reference runs and --samples 1 "
                    "leaves out",
                    lw_text_string(&sizes));
    lw_text_free(&sizes);
    return error->status;
}

lw_status lw_added_recover(lw_added *added, lw_side side, lw_error *error) {
    lw_defendant *failed = &added->sides[side];
    size_t index = failed->last_fetched;
    if (index == 0 || index < first_added(added) || error->status == LW_ERROR_IO) {
        return error->status;
    }
    if (!runs_without_added(failed)) {
        failed->last_fetched = 0;
        return error->status;
    }
    attempt own;
    attempt other;
    LW_TRY(open_attempt(added, side, index, &own, error));
    LW_TRY(open_attempt(added, side == LW_SIDE_A ? LW_SIDE_B : LW_SIDE_A, index, &other, error));
    LW_TRY(examine(added, &own, false, error));
    if (own.status == LW_ERROR_INVALID) {
        return settle(added, &own, &other, error);
    }
    if (own.status == LW_OK && error->status == LW_ERROR_BACKEND) {
        return blame_runtime(&own, error);
    }
    drop(added, &own, error->message);
    return LW_OK;
}

static lw_status add_finding(const lw_added *self, lw_diff_storage *storage, lw_text *fields,
                             lw_error *error) {
    const lw_recording *run = self->sides[self->side].recording;
    const lw_recorded_layer *layer = &run->layers[lw_layer_id(self->layer)];
    LW_TRY(lw_recording_describe_layer(run, layer, fields, error));
    lw_blamed_layer blamed = lw_diff_blamed(storage, layer, lw_text_string(fields), self->side);
    lw_dtype dtype = lw_tensor_dtype(self->input);
    lw_case found = {.layer_id = layer->id, .weight = -INFINITY, .is_added = true};
    found.culprit = (lw_culprit){
        .side = LW_SIDE_UNKNOWN,
        .cause = LW_CAUSE_MODELS_DIFFER,
        .layers = lw_arena_copy(&storage->arena, &blamed, 1, sizeof blamed),
        .layer_count = 1,
        .sample = self->sample,
        .iteration = "",
        .occurrences = 1,
        .effect = NAN,
        .measure = {dtype, dtype, self->shape, self->shape},
        .detail = lw_diff_string(storage, lw_text_string(&self->reason)),
    };
    storage->out_of_memory |= found.culprit.layers == NULL;
    lw_diff_add_name(storage, &found.culprit.tensors, lw_tensor_key(self->input));
    return lw_list_push(&storage->cases, &found, sizeof found, error);
}

static bool models_differ(const lw_diff *diff) {
    for (size_t i = 0; i < diff->culprit_count; i++) {
        if (diff->culprits[i].cause == LW_CAUSE_MODELS_DIFFER) {
            return true;
        }
    }
    return false;
}

lw_status lw_added_report(const lw_added *added, lw_diff *diff, lw_error *error) {
    lw_diff_storage *storage = (lw_diff_storage *)diff;
    LW_TRY(lw_text_status(&added->reason, error));
    /* A difference that is known already is most likely the cause of this failure too. */
    if (added->layer != NULL && !models_differ(diff)) {
        lw_text fields = {0};
        lw_status status = add_finding(added, storage, &fields, error);
        lw_text_free(&fields);
        LW_TRY(status);
    } else if (added->reason.length > 0) {
        lw_diff_note(storage, "%s", added->reason.data);
    }
    return lw_diff_publish(storage, error);
}

void lw_added_close(lw_added *added) {
    lw_text_free(&added->reason);
    lw_arena_free(&added->arena);
}
