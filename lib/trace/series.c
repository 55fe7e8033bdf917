/* Gathering a loop's later values and timings, and parting the values again. */
#include "trace/series.h"

#include "trace/chunks.h"
#include "trace/write.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Consecutive iterations of one tensor or layer. */
typedef struct stretch {
    size_t count;
    size_t sample;
    int64_t iteration[LW_MAX_NESTING]; /* Of the first. */
    size_t depth;
    /* Of values. Ids give the order in which values were recorded, so they must be evenly spaced.
     */
    lw_value_row first;
    int64_t id_step;
    lw_text elements;
    lw_arena names;
    /* Of timings. */
    double seconds;
    int64_t bytes_alive;
} stretch;

static bool is_late(lw_ints iteration) {
    return iteration.count > 0 && iteration.count <= LW_MAX_NESTING &&
           iteration.values[iteration.count - 1] >= LW_SINGLE_ITERATIONS;
}

/* `stretches` holds a pointer for each id. */
static lw_status find_stretch(lw_list *stretches, size_t id, stretch **found, lw_error *error) {
    *found = NULL;
    while (stretches->count <= id) {
        LW_TRY(lw_list_push(stretches, found, sizeof *found, error));
    }
    stretch **place = (stretch **)stretches->items + id;
    *place = *place != NULL ? *place : calloc(1, sizeof **place);
    *found = *place;
    return *found != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static void start(stretch *self, size_t sample, lw_ints iteration) {
    self->sample = sample;
    self->depth = iteration.count;
    memcpy(self->iteration, iteration.values, iteration.count * sizeof *iteration.values);
}

static bool comes_next(const stretch *self, size_t sample, lw_ints iteration) {
    size_t last = iteration.count - 1;
    return sample == self->sample && iteration.count == self->depth &&
           memcmp(iteration.values, self->iteration, last * sizeof *iteration.values) == 0 &&
           iteration.values[last] - self->iteration[last] == (int64_t)self->count;
}

static bool are_same_text(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool continues(const stretch *self, const lw_value_row *row) {
    const lw_value *first = &self->first.value;
    const lw_value *next = &row->value;
    return self->count < LW_LONGEST_SERIES &&
           comes_next(self, row->key.sample, row->key.iteration) &&
           (self->count == 1 || row->id == self->first.id + self->id_step * (int64_t)self->count) &&
           next->array.dtype == first->array.dtype &&
           lw_shape_equal(&next->array.shape, &first->array.shape) &&
           are_same_text(next->executed_name, first->executed_name) &&
           are_same_text(next->executed_layout, first->executed_layout);
}

static lw_status write_values(lw_trace *trace, stretch *self, lw_error *error) {
    lw_value_row row = self->first;
    size_t count = self->count;
    self->count = 0;
    if (count == 0) {
        return LW_OK;
    }
    LW_TRY(lw_text_status(&self->elements, error));
    row.key.iteration = (lw_ints){self->iteration, self->depth};
    row.value.array.data = self->elements.data;
    if (count > 1) {
        lw_shape *shape = &row.value.array.shape;
        memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
        shape->dims[0] = (int64_t)count;
        LW_TRY(lw_sql_run(trace, "INSERT INTO series VALUES (?, ?, ?)",
                          SQL_VALUES(SQL_INT(row.id), SQL_INT(count), SQL_INT(self->id_step)),
                          error));
    }
    return lw_trace_write_value(trace, &row, true, error);
}

static lw_status start_values(stretch *self, const lw_value_row *row, lw_error *error) {
    start(self, row->key.sample, row->key.iteration);
    self->first = *row;
    lw_text_clear(&self->elements);
    lw_arena_free(&self->names);
    const char **names[] = {&self->first.value.executed_name, &self->first.value.executed_layout};
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        if (*names[i] != NULL) {
            *names[i] = lw_arena_string(&self->names, *names[i]);
            LW_TRY(*names[i] != NULL ? LW_OK : LW_NO_MEMORY(error));
        }
    }
    return LW_OK;
}

static bool can_be_member(const lw_array *array) {
    size_t bytes = lw_array_bytes(array);
    return bytes > 0 && bytes <= LW_LARGEST_MEMBER && array->shape.rank < LW_MAX_RANK &&
           lw_dtype_describe(array->dtype)->bits % 8 == 0;
}

lw_status lw_series_add_value(lw_trace *trace, const lw_value_row *row, bool *taken,
                              lw_error *error) {
    const lw_array *array = &row->value.array;
    *taken = is_late(row->key.iteration) && row->key.role == LW_VALUE_TRACED &&
             row->value.quantisation == NULL && can_be_member(array);
    if (!*taken) {
        return LW_OK;
    }
    stretch *self = NULL;
    LW_TRY(find_stretch(&trace->value_series, lw_tensor_id(row->value.tensor), &self, error));
    if (self->count == 0 || !continues(self, row)) {
        LW_TRY(write_values(trace, self, error));
        LW_TRY(start_values(self, row, error));
    }
    self->id_step = self->count == 1 ? row->id - self->first.id : self->id_step;
    self->count++;
    lw_text_append_bytes(&self->elements, array->data, lw_array_bytes(array));
    return LW_OK;
}

static lw_status write_timing(lw_trace *trace, size_t layer, stretch *self, lw_error *error) {
    lw_step sum = {.sample = self->sample,
                   .iteration = {self->iteration, self->depth},
                   .seconds = self->seconds,
                   .bytes_alive = self->bytes_alive};
    bool is_empty = self->count == 0;
    self->count = 0;
    return is_empty ? LW_OK : lw_trace_write_timing(trace, layer, &sum, error);
}

lw_status lw_series_add_timing(lw_trace *trace, size_t layer, const lw_step *step, bool *taken,
                               lw_error *error) {
    *taken = is_late(step->iteration);
    if (!*taken) {
        return LW_OK;
    }
    stretch *self = NULL;
    LW_TRY(find_stretch(&trace->timing_series, layer, &self, error));
    if (self->count == 0 || !comes_next(self, step->sample, step->iteration)) {
        LW_TRY(write_timing(trace, layer, self, error));
        start(self, step->sample, step->iteration);
        self->seconds = -1;
        self->bytes_alive = -1;
    }
    self->count++;
    self->seconds = step->seconds >= 0 ? fmax(self->seconds, 0) + step->seconds : self->seconds;
    self->bytes_alive =
        step->bytes_alive > self->bytes_alive ? step->bytes_alive : self->bytes_alive;
    return LW_OK;
}

lw_status lw_series_write_all(lw_trace *trace, lw_error *error) {
    for (size_t id = 0; id < trace->value_series.count; id++) {
        stretch *self = ((stretch **)trace->value_series.items)[id];
        LW_TRY(self != NULL ? write_values(trace, self, error) : LW_OK);
    }
    for (size_t id = 0; id < trace->timing_series.count; id++) {
        stretch *self = ((stretch **)trace->timing_series.items)[id];
        LW_TRY(self != NULL ? write_timing(trace, id, self, error) : LW_OK);
    }
    return LW_OK;
}

static void free_stretches(lw_list *stretches) {
    for (size_t id = 0; id < stretches->count; id++) {
        stretch *self = ((stretch **)stretches->items)[id];
        if (self != NULL) {
            lw_text_free(&self->elements);
            lw_arena_free(&self->names);
            free(self);
        }
    }
    lw_list_free(stretches);
}

void lw_series_forget(lw_trace *trace) {
    free_stretches(&trace->value_series);
    free_stretches(&trace->timing_series);
}

static lw_status add_members(lw_recording *recording, const lw_recorded_value *series,
                             int64_t id_step, lw_array member, lw_error *error) {
    const char *dot = strrchr(series->iteration, '.');
    int outer_length = dot != NULL ? (int)(dot + 1 - series->iteration) : 0;
    uint64_t first = strtoull(series->iteration + outer_length, NULL, 10);
    for (uint64_t i = 0; i < (uint64_t)series->shape.dims[0]; i++) {
        lw_recorded_value value = *series;
        value.id = (int64_t)((uint64_t)series->id + i * (uint64_t)id_step);
        value.iteration = lw_arena_format(&recording->arena, "%.*s%" PRIu64, outer_length,
                                          series->iteration, first + i);
        value.shape = member.shape;
        value.statistics = lw_array_statistics(&member);
        value.elements = member.data;
        LW_TRY(value.iteration != NULL ? LW_OK : LW_NO_MEMORY(error));
        LW_TRY(lw_chunks_write(recording->trace, 0, &member, &value.hash, error));
        LW_TRY(lw_list_push(&recording->values, &value, sizeof value, error));
        member.data = (char *)member.data + lw_array_bytes(&member);
    }
    return LW_OK;
}

lw_status lw_series_load(lw_recording *recording, const lw_recorded_value *series, int64_t id_step,
                         lw_error *error) {
    lw_array member = {.dtype = series->dtype};
    for (int axis = 1; axis < series->shape.rank; axis++) {
        member.shape.dims[member.shape.rank++] = series->shape.dims[axis];
    }
    if (series->shape.rank == 0 || series->shape.dims[0] < 1 ||
        series->shape.dims[0] > LW_LONGEST_SERIES || !can_be_member(&member)) {
        return lw_trace_damaged(recording->trace, "a series has no valid shape", error);
    }
    lw_array stack;
    LW_TRY(lw_value_read(recording->trace, series, &stack, error));
    member.data = lw_arena_copy(&recording->arena, stack.data, lw_array_bytes(&stack), 1);
    lw_array_free(&stack);
    return member.data != NULL ? add_members(recording, series, id_step, member, error)
                               : LW_NO_MEMORY(error);
}
