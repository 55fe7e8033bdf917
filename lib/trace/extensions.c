/* Storing a value as what it adds to an earlier one, and putting it together again. */
#include "trace/extensions.h"

#include "base/rows.h"
#include "trace/chunks.h"
#include "trace/provenance.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    LEAST_SHARED_BYTES = 2048, /* Less would save little more than the row that says so takes. */
};

typedef struct extension {
    lw_recorded_value base;
    int axis;
    int64_t kept;            /* How much of the base it starts with, along the axis. */
    lw_recorded_value added; /* The rest, which its chunks hold. */
    lw_hash_text seal;
} extension;

#define BASE_COLUMNS                                                                               \
    "b.id, b.sample, b.dtype, b.shape, b.hash, b.id IN (SELECT value FROM extensions)"

static lw_status read_base(void *context, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    lw_recorded_value *base = &((extension *)context)->base;
    base->id = sqlite3_column_int64(row, 0);
    base->sample = (size_t)sqlite3_column_int64(row, 1);
    base->dtype = lw_parse_shape(lw_sql_text(row, 3), &base->shape)
                      ? lw_dtype_from_name(lw_sql_text(row, 2))
                      : LW_DTYPE_UNKNOWN;
    base->hash = lw_sql_hash(row, 4);
    base->is_extension = sqlite3_column_int(row, 5) != 0;
    return LW_OK;
}

static lw_status read_extension(void *context, sqlite3_stmt *row, lw_error *error) {
    extension *self = context;
    self->kept = sqlite3_column_int64(row, 6);
    self->added.hash = lw_sql_hash(row, 7);
    self->seal = lw_sql_hash(row, 8);
    return read_base(context, row, error);
}

static lw_array outline_of(const lw_recorded_value *value) {
    return (lw_array){value->dtype, value->shape, NULL};
}

static size_t base_sample_of(size_t sample) {
    return sample & (sample - 1);
}

/* Each part is checked against its own hash. This ties the parts to the value. */
static lw_hash_text seal_of(const lw_recorded_value *value, const extension *self) {
    char text[4 * sizeof(lw_hash_text)];
    int length = snprintf(text, sizeof text, "%s %s %s %" PRId64, value->hash.digits,
                          self->base.hash.digits, self->added.hash.digits, self->kept);
    return lw_hash_to_text(XXH3_128bits(text, (size_t)length));
}

static lw_status load(lw_trace *trace, const lw_recorded_value *value, extension *self,
                      lw_error *error) {
    *self = (extension){.base.tensor = value->tensor, .added = *value};
    LW_TRY(lw_sql_each(trace,
                       "SELECT " BASE_COLUMNS ", e.kept, e.hash, e.seal FROM extensions e"
                       " JOIN tensor_values b ON b.id = e.base WHERE e.value = ?",
                       SQL_VALUES(SQL_INT(value->id)), read_extension, self, error));
    lw_array base = outline_of(&self->base);
    lw_array whole = outline_of(value);
    self->axis = lw_grown_axis(&base, &whole);
    if (self->axis < 0 || value->sample == 0 ||
        self->base.sample != base_sample_of(value->sample) || self->kept < 1 ||
        self->kept > base.shape.dims[self->axis] ||
        strcmp(seal_of(value, self).digits, self->seal.digits) != 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "%s is damaged: the value that \"%s\" extends is missing, or is another",
                       trace->path, value->tensor);
    }
    self->added.shape.dims[self->axis] -= self->kept;
    self->added.is_extension = false;
    return LW_OK;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t element_size(lw_dtype dtype) {
    return (size_t)lw_dtype_describe(dtype)->bits / 8;
}

/* Allocates a flat array that has the elements from `first` up to `end`, and perhaps more around
 * them. `start` is the index of its own first. */
static lw_status read_around(lw_trace *trace, const lw_recorded_value *value, size_t first,
                             size_t end, lw_array *part, size_t *start, lw_error *error) {
    *start = first;
    if (!value->is_extension && first < end) {
        *start = first - first % LW_CHUNK_ELEMENTS;
        size_t chunks = (end + LW_CHUNK_ELEMENTS - 1) / LW_CHUNK_ELEMENTS;
        end = least(chunks * LW_CHUNK_ELEMENTS, (size_t)lw_shape_count(&value->shape));
    }
    *part = (lw_array){value->dtype, LW_SHAPE((int64_t)(end - *start)), NULL};
    LW_TRY(lw_array_allocate(part, error));
    if (value->is_extension) {
        return lw_extension_read(trace, value, first, end - first, part->data, error);
    }
    for (size_t next = *start; next < end; next += LW_CHUNK_ELEMENTS) {
        lw_array chunk;
        char *place = (char *)part->data + (next - *start) * element_size(value->dtype);
        LW_TRY(lw_chunk_read(trace, value, next / LW_CHUNK_ELEMENTS, place, &chunk, error));
    }
    return LW_OK;
}

/* What one of the two parts gives to each row of a value, in elements. */
typedef struct share {
    const lw_recorded_value *part;
    size_t offset;
    size_t length;
    size_t part_row; /* The length of the part's own rows. */
} share;

/* The index in the part of the first element that it gives at or after an index in the value. */
static size_t index_in_part(const share *self, size_t row, size_t index) {
    size_t within = index % row > self->offset ? index % row - self->offset : 0;
    return index / row * self->part_row + least(within, self->length);
}

static lw_status read_share(lw_trace *trace, const share *self, size_t row, size_t first,
                            size_t end, char *buffer, lw_error *error) {
    size_t size = element_size(self->part->dtype);
    size_t start = 0;
    lw_array part = {0};
    lw_status status = read_around(trace, self->part, index_in_part(self, row, first),
                                   index_in_part(self, row, end), &part, &start, error);
    for (size_t next = first - first % row; status == LW_OK && next < end; next += row) {
        size_t from = next + self->offset > first ? next + self->offset : first;
        size_t to = least(next + self->offset + self->length, end);
        if (from < to) {
            const char *source =
                (char *)part.data + (index_in_part(self, row, from) - start) * size;
            memcpy(buffer + (from - first) * size, source, (to - from) * size);
        }
    }
    lw_array_free(&part);
    return status;
}

lw_status lw_extension_read(lw_trace *trace, const lw_recorded_value *value, size_t first,
                            size_t count, void *buffer, lw_error *error) {
    extension self;
    LW_TRY(load(trace, value, &self, error));
    size_t stride = lw_axis_stride(&value->shape, self.axis);
    size_t row = (size_t)value->shape.dims[self.axis] * stride;
    size_t kept = (size_t)self.kept * stride;
    share base = {&self.base, 0, kept, (size_t)self.base.shape.dims[self.axis] * stride};
    share added = {&self.added, kept, row - kept, row - kept};
    LW_TRY(read_share(trace, &base, row, first, first + count, buffer, error));
    return read_share(trace, &added, row, first, first + count, buffer, error);
}

/* Leaves `kept` at 0 if the value has no base that is worth naming. */
static lw_status find_base(lw_trace *trace, const lw_recorded_value *value, const lw_array *array,
                           extension *self, lw_error *error) {
    if (value->sample == 0 || lw_array_bytes(array) < LEAST_SHARED_BYTES) {
        return LW_OK;
    }
    LW_TRY(lw_sql_each(trace,
                       "SELECT " BASE_COLUMNS " FROM tensor_values b WHERE run = ? AND sample = ?"
                       " AND tensor = ? AND iteration = '' AND role = ? AND has_elements",
                       SQL_VALUES(SQL_INT(trace->run), SQL_INT(base_sample_of(value->sample)),
                                  SQL_INT(value->tensor_id),
                                  SQL_TEXT(lw_value_role_names[value->role])),
                       read_base, self, error));
    lw_array base = outline_of(&self->base);
    self->axis = lw_grown_axis(&base, array);
    if (self->axis < 0 || lw_array_bytes(&base) < LEAST_SHARED_BYTES) {
        return LW_OK;
    }
    LW_TRY(lw_value_read(trace, &self->base, &base, error));
    int64_t shared = lw_shared_length(&base, array, self->axis);
    size_t bytes = lw_array_bytes(&base) / (size_t)base.shape.dims[self->axis] * (size_t)shared;
    self->kept = bytes >= LEAST_SHARED_BYTES ? shared : 0;
    lw_array_free(&base);
    return LW_OK;
}

lw_status lw_elements_write(lw_trace *trace, lw_recorded_value *value, const lw_array *array,
                            lw_error *error) {
    extension self = {.base.tensor = value->tensor};
    LW_TRY(find_base(trace, value, array, &self, error));
    LW_TRY(lw_chunks_write(trace, self.kept == 0 ? value->id : 0, array, &value->hash, error));
    if (self.kept == 0) {
        return LW_OK;
    }
    lw_array added;
    LW_TRY(lw_array_part(array, self.axis, self.kept, array->shape.dims[self.axis], &added, error));
    lw_status status = lw_chunks_write(trace, value->id, &added, &self.added.hash, error);
    lw_array_free(&added);
    LW_TRY(status);
    self.seal = seal_of(value, &self);
    return lw_sql_run(trace, "INSERT INTO extensions VALUES (?, ?, ?, ?, ?)",
                      SQL_VALUES(SQL_INT(value->id), SQL_INT(self.base.id), SQL_INT(self.kept),
                                 SQL_TEXT(self.added.hash.digits), SQL_TEXT(self.seal.digits)),
                      error);
}
