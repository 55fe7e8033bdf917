/* Splitting sequences among heads, joining them again, and rotating them. */
#include "ops/support/heads.h"

#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

lw_status lw_heads_shape(lw_call *call, const char *what, const lw_array *array, int64_t heads,
                         lw_shape *shape) {
    LW_TRY(lw_require_float(call, what, array));
    LW_TRY(lw_require_rank(call, what, array, 3, LW_HEADS_RANK));
    LW_TRY(lw_require_range(call, "the number of heads", LW_INTS(heads), array->shape.rank == 3));
    if (array->shape.rank != 3) {
        *shape = lw_shape_or_open(&array->shape, LW_HEADS_RANK);
        return LW_OK;
    }
    const int64_t *dims = array->shape.dims;
    if (dims[2] >= 0 && dims[2] % heads != 0) {
        return LW_REJECT(call, "%s has %" PRId64 " features, which %" PRId64 " heads cannot share",
                         what, dims[2], heads);
    }
    *shape = LW_SHAPE(dims[0], heads, dims[1], dims[2] >= 0 ? dims[2] / heads : LW_DIM_UNKNOWN);
    return LW_OK;
}

lw_shape lw_heads_merged(const lw_shape *shape) {
    const int64_t *dims = shape->dims;
    return LW_SHAPE(dims[LW_BATCH], dims[LW_TOKEN],
                    lw_dim_multiply(dims[LW_HEAD], dims[LW_FEATURE]));
}

lw_status lw_require_head_groups(lw_call *call, int64_t heads, int64_t key_heads) {
    if (key_heads == 0 || (heads >= 0 && key_heads > 0 && heads % key_heads != 0)) {
        return LW_REJECT(call, "%" PRId64 " query heads cannot share %" PRId64 " key heads evenly",
                         heads, key_heads);
    }
    return LW_OK;
}

lw_status lw_heads_read(lw_call *call, lw_heads_source source, lw_shape shape, lw_array *heads) {
    if (source.array->shape.rank == LW_HEADS_RANK) {
        return lw_working_copy(call, source.array, LW_FLOAT64, heads);
    }
    *heads = (lw_array){LW_FLOAT64, shape, NULL};
    LW_TRY(lw_scratch_array(call, heads));
    int64_t width = source.array->shape.dims[2];
    int64_t size = shape.dims[LW_FEATURE];
    lw_view view = {source.column, {shape.dims[LW_TOKEN] * width, size, width, 1}};
    lw_view_copy(heads, &shape, source.array, view);
    if (source.bias == NULL) {
        return LW_OK;
    }
    lw_array bias = {LW_FLOAT64, LW_SHAPE(shape.dims[LW_HEAD], 1, size), NULL};
    LW_TRY(lw_scratch_array(call, &bias));
    lw_array_copy(&bias, 0, source.bias, (size_t)source.bias_start, lw_array_count(&bias));
    return lw_apply(call, heads, LW_ARITHMETIC_ADD, &bias);
}

void lw_heads_write(lw_array *target, const lw_array *heads) {
    static const int64_t tokens_first[] = {LW_BATCH, LW_TOKEN, LW_HEAD, LW_FEATURE};
    if (target->data != NULL && target->shape.rank == 3) {
        lw_permute(target, heads, tokens_first);
    } else if (target->data != NULL) {
        lw_array_copy(target, 0, heads, 0, lw_array_count(heads));
    }
}

lw_status lw_heads_prepend(lw_call *call, const lw_array *past, lw_array *heads) {
    if (past == NULL) {
        return LW_OK;
    }
    lw_descriptor concat = lw_descriptor_default(LW_KIND_CONCAT);
    concat.as.concat.axis = LW_TOKEN;
    lw_array joined = {0};
    LW_TRY(lw_nested_run(call, concat, LW_OPERANDS(past, heads), &joined));
    *heads = joined;
    return LW_OK;
}

static void rotate_token(const lw_rotation *rotation, size_t row_start, double *features) {
    size_t pairs = (size_t)rotation->pairs;
    for (size_t pair = 0; pair < pairs; pair++) {
        double *first = &features[rotation->interleaved ? 2 * pair : pair];
        double *second = first + (rotation->interleaved ? 1 : pairs);
        double cosine = lw_array_get(rotation->cos, row_start + pair);
        double sine = lw_array_get(rotation->sin, row_start + pair);
        double x = *first;
        double y = *second;
        *first = cosine * x - sine * y;
        *second = sine * x + cosine * y;
    }
}

lw_status lw_heads_rotate(lw_call *call, const lw_rotation *rotation, lw_array *heads) {
    const int64_t *dims = heads->shape.dims;
    const lw_shape *table = &rotation->cos->shape;
    int64_t columns = table->dims[table->rank - 1];
    int64_t rows = lw_dim_product(table, 0, table->rank - 1);
    if (rotation->pairs > columns || 2 * rotation->pairs > dims[LW_FEATURE]) {
        return LW_REJECT(call,
                         "%" PRId64 " pairs do not fit %" PRId64 " features and %" PRId64 " angles",
                         rotation->pairs, dims[LW_FEATURE], columns);
    }
    for (int64_t i = 0; i < dims[LW_BATCH] * dims[LW_TOKEN]; i++) {
        int64_t position = rotation->positions[i];
        if (position < 0 || position >= rows) {
            return LW_REJECT(call, "position %" PRId64 " is not among the table's %" PRId64,
                             position, rows);
        }
        for (int64_t head = 0; head < dims[LW_HEAD]; head++) {
            rotate_token(rotation, (size_t)(position * columns),
                         lw_heads_at(heads, i / dims[LW_TOKEN], head, i % dims[LW_TOKEN]));
        }
    }
    return LW_OK;
}
