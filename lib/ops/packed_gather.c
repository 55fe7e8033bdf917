/* Looking up slices of a table that is stored as codes of a few bits. */
#include "ops/packed_gather.h"

#include "ops/support/rule.h"

enum {
    TABLE,
    INDICES,
    SCALES,
    ZERO_POINTS,
};

static int64_t divide_up(int64_t count, int64_t size) {
    return count < 0 ? LW_DIM_UNKNOWN : count / size + (count % size != 0);
}

static int64_t codes_per_element(const lw_packed_gather_descriptor *fields,
                                 const lw_array *stored) {
    return stored->dtype == LW_UINT8 ? 8 / fields->bits : 1;
}

/* The table or its zero points, with one element for each code. */
static lw_array as_codes(const lw_packed_gather_descriptor *fields, const lw_array *stored) {
    lw_array codes = *stored;
    int64_t packing = codes_per_element(fields, stored);
    if (packing > 1) {
        int64_t *last = &codes.shape.dims[codes.shape.rank - 1];
        *last = lw_dim_multiply(*last, packing);
        codes.dtype = packing == 2 ? LW_UINT4 : LW_UINT2;
    }
    return codes;
}

static lw_status check_blocks(lw_call *call, const lw_shape *table) {
    const lw_packed_gather_descriptor *fields = &call->descriptor.as.packed_gather;
    int64_t packing = codes_per_element(fields, call->inputs[TABLE]);
    if (packing > 1 && fields->block_axis != table->rank - 1) {
        return LW_REJECT(call, "block_axis must be the last where a byte holds several codes");
    }
    lw_shape blocks = *table;
    int64_t *count = &blocks.dims[fields->block_axis];
    *count = divide_up(*count, fields->block_size);
    LW_TRY(lw_require_shape(call, "scales", call->inputs[SCALES], blocks));
    /* The zero points of one row fill whole bytes. */
    *count = divide_up(*count, packing);
    return lw_require_shape(call, "zero_points", call->inputs[ZERO_POINTS], blocks);
}

static lw_status check_types(lw_call *call) {
    int64_t bits = call->descriptor.as.packed_gather.bits;
    lw_dtype stored = call->inputs[TABLE]->dtype;
    const lw_array *zeros = call->inputs[ZERO_POINTS];
    if (bits != 2 && bits != 4 && bits != 8) {
        return LW_REJECT(call, "bits is %" PRId64 "; it must be 2, 4 or 8", bits);
    }
    if (stored != LW_UINT8 && stored != LW_UINT4 && stored != LW_INT4 &&
        stored != LW_DTYPE_UNKNOWN) {
        return LW_REJECT(call, "table is %s, and must be uint8, uint4 or int4",
                         lw_dtype_name(stored));
    }
    LW_TRY(zeros != NULL ? lw_require_like(call, "zero_points", zeros, call->inputs[TABLE])
                         : LW_OK);
    LW_TRY(lw_require_integer(call, "indices", call->inputs[INDICES]));
    return lw_require_float(call, "scales", call->inputs[SCALES]);
}

static lw_status infer_packed_gather(lw_call *call) {
    lw_packed_gather_descriptor *fields = &call->descriptor.as.packed_gather;
    const lw_array *stored = call->inputs[TABLE];
    const lw_shape *indices = &call->inputs[INDICES]->shape;
    LW_TRY(check_types(call));
    LW_TRY(lw_require_range(call, "block_size", LW_INTS(fields->block_size), 1));
    LW_TRY(lw_require_rank(call, "table", stored, 1, LW_MAX_RANK));
    call->outputs[0].dtype = call->inputs[SCALES]->dtype;
    if (stored->shape.rank < 0 || stored->dtype == LW_DTYPE_UNKNOWN) {
        return LW_OK;
    }
    lw_shape table = as_codes(fields, stored).shape;
    LW_TRY(lw_resolve_axis(call, "axis", &fields->axis, table.rank));
    LW_TRY(lw_resolve_axis(call, "block_axis", &fields->block_axis, table.rank));
    LW_TRY(check_blocks(call, &table));
    if (indices->rank < 0) {
        return LW_OK;
    }
    lw_shape *result = &call->outputs[0].shape;
    LW_TRY(lw_set_rank(call, result, (size_t)table.rank - 1 + (size_t)indices->rank));
    for (int i = 0; i < result->rank; i++) {
        if (i < fields->axis) {
            result->dims[i] = table.dims[i];
        } else if (i < fields->axis + indices->rank) {
            result->dims[i] = indices->dims[i - fields->axis];
        } else {
            result->dims[i] = table.dims[i - indices->rank + 1];
        }
    }
    return LW_OK;
}

/* Where the scale or the zero point for a code lies. */
static size_t place_of_block(const lw_packed_table *table, const lw_array *blocks, size_t code) {
    size_t length = (size_t)table->codes.shape.dims[table->block_axis];
    size_t row = code / table->stride / length;
    size_t block = code / table->stride % length / table->block_size;
    return (row * (size_t)blocks->shape.dims[table->block_axis] + block) * table->stride +
           code % table->stride;
}

double lw_packed_scale(const lw_packed_table *table, size_t code) {
    return lw_array_get(table->scales, place_of_block(table, table->scales, code));
}

int64_t lw_packed_zero_point(const lw_packed_table *table, size_t code) {
    return table->zeros.data != NULL
               ? lw_array_get_int(&table->zeros, place_of_block(table, &table->zeros, code))
               : table->usual_zero;
}

static double real_number(const lw_packed_table *table, size_t code) {
    int64_t steps = lw_array_get_int(&table->codes, code) - lw_packed_zero_point(table, code);
    return (double)steps * lw_packed_scale(table, code);
}

lw_packed_table lw_packed_table_of(const lw_packed_gather_descriptor *fields, const lw_array *table,
                                   const lw_array *scales, const lw_array *zeros) {
    lw_array codes = as_codes(fields, table);
    return (lw_packed_table){
        .codes = codes,
        .scales = scales,
        .zeros = zeros != NULL ? as_codes(fields, zeros) : (lw_array){0},
        .usual_zero = table->dtype == LW_UINT8 ? 1 << (fields->bits - 1) : 0,
        .block_axis = (int)fields->block_axis,
        .block_size = (size_t)fields->block_size,
        .stride =
            (size_t)lw_dim_product(&codes.shape, (int)fields->block_axis + 1, codes.shape.rank),
    };
}

static lw_status run_packed_gather(lw_call *call) {
    lw_packed_table table =
        lw_packed_table_of(&call->descriptor.as.packed_gather, call->inputs[TABLE],
                           call->inputs[SCALES], call->inputs[ZERO_POINTS]);
    const lw_shape *shape = &table.codes.shape;
    int axis = (int)call->descriptor.as.packed_gather.axis;
    int64_t size = shape->dims[axis];
    size_t slice = (size_t)lw_dim_product(shape, axis + 1, shape->rank);
    size_t index_count = lw_array_count(call->inputs[INDICES]);
    size_t slice_count = lw_array_count(&call->outputs[0]) / slice;
    for (size_t i = 0; i < slice_count; i++) {
        int64_t index = lw_array_get_int(call->inputs[INDICES], i % index_count);
        if (index < -size || index >= size) {
            return LW_REJECT(call, "index %" PRId64 " is outside an axis of size %" PRId64, index,
                             size);
        }
        size_t row = i / index_count * (size_t)size + (size_t)(index < 0 ? index + size : index);
        for (size_t j = 0; j < slice; j++) {
            lw_array_set(&call->outputs[0], i * slice + j, real_number(&table, row * slice + j));
        }
    }
    return LW_OK;
}

const lw_op lw_op_packed_gather = {infer_packed_gather, run_packed_gather, 0};
