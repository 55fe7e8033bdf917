/* Expanding a sparse weight. It is stored as a tree with a level for each axis and then for each
 * axis of a block. A level either has every index, or lists those that each of its parents has. */
#include "formats/tflite/reader.h"

enum {
    SPARSITY_ORDER = 0,
    SPARSITY_BLOCK_AXES = 1,
    SPARSITY_LEVELS = 2,
    LEVEL_IS_LISTED = 0,
    LEVEL_SIZE = 1,
    LEVEL_SEGMENTS = 2,
    LEVEL_INDICES = 4,
    MOST_LEVELS = 2 * LW_MAX_RANK,
};

typedef struct level {
    bool is_listed;
    int64_t size;
    int64_t stride; /* In the dense array. */
    lw_array segments;
    lw_array indices;
} level;

typedef struct tree {
    level levels[MOST_LEVELS];
    size_t depth;
    lw_array values;
    size_t value_count;
    lw_array *dense;
} tree;

static lw_array read_list(lw_fb_table table, unsigned field) {
    static const lw_dtype types[] = {LW_INT32, LW_INT32, LW_UINT16, LW_UINT8};
    size_t type = (size_t)lw_fb_int(table, field, LW_UINT8, 0);
    return lw_fb_array(lw_fb_child(table, field + 1), 0, types[type % LW_COUNT(types)]);
}

/* From the last level up, so that a block's size is known when its axis is met. */
static bool read_levels(lw_fb_table sparsity, tree *self) {
    lw_array order = lw_fb_array(sparsity, SPARSITY_ORDER, LW_INT32);
    lw_array block_axes = lw_fb_array(sparsity, SPARSITY_BLOCK_AXES, LW_INT32);
    lw_shape left = self->dense->shape;
    self->depth = lw_array_count(&order);
    if (self->depth > MOST_LEVELS ||
        self->depth != (size_t)left.rank + lw_array_count(&block_axes) ||
        self->depth != lw_fb_count(sparsity, SPARSITY_LEVELS)) {
        return false;
    }
    int64_t strides[LW_MAX_RANK] = {0};
    for (int64_t axis = left.rank - 1, stride = 1; axis >= 0; stride *= left.dims[axis--]) {
        strides[axis] = stride;
    }
    for (size_t i = self->depth; i-- > 0;) {
        lw_fb_table table = lw_fb_child_at(sparsity, SPARSITY_LEVELS, i);
        int64_t axis = lw_array_get_int(&order, i);
        bool in_block = axis >= left.rank && (size_t)axis < self->depth;
        axis = in_block ? lw_array_get_int(&block_axes, (size_t)(axis - left.rank)) : axis;
        if (axis < 0 || axis >= left.rank) {
            return false;
        }
        int64_t size = in_block ? lw_fb_int(table, LEVEL_SIZE, LW_INT32, 0) : left.dims[axis];
        if (size < 1 || left.dims[axis] % size != 0) {
            return false;
        }
        self->levels[i] =
            (level){lw_fb_int(table, LEVEL_IS_LISTED, LW_INT8, 0) != 0, size, strides[axis],
                    read_list(table, LEVEL_SEGMENTS), read_list(table, LEVEL_INDICES)};
        strides[axis] *= size;
        left.dims[axis] /= size;
    }
    return true;
}

/* `node` counts the nodes of a level, and `place` is a flat index of the dense array. */
static bool descend(const tree *self, size_t depth, size_t node, int64_t place) {
    if (depth == self->depth) {
        if (node < self->value_count) {
            lw_array_copy(self->dense, (size_t)place, &self->values, node, 1);
        }
        return node < self->value_count;
    }
    const level *here = &self->levels[depth];
    int64_t first = (int64_t)node * here->size;
    int64_t end = first + here->size;
    if (here->is_listed) {
        if (node + 1 >= lw_array_count(&here->segments)) {
            return false;
        }
        first = lw_array_get_int(&here->segments, node);
        end = lw_array_get_int(&here->segments, node + 1);
        if (first < 0 || end - first > here->size ||
            end > (int64_t)lw_array_count(&here->indices)) {
            return false;
        }
    }
    for (int64_t child = first; child < end; child++) {
        int64_t index =
            here->is_listed ? lw_array_get_int(&here->indices, (size_t)child) : child - first;
        if (index < 0 || index >= here->size ||
            !descend(self, depth + 1, (size_t)child, place + index * here->stride)) {
            return false;
        }
    }
    return true;
}

lw_status tflite_expand(lw_fb_table sparsity, lw_bytes values, lw_array *dense, lw_error *error) {
    tree self = {
        .values = {.dtype = dense->dtype, .data = (void *)values.data},
        .value_count = values.size * 8 / (size_t)lw_dtype_describe(dense->dtype)->bits,
        .dense = dense,
    };
    if (lw_array_count(dense) > 0 && !(read_levels(sparsity, &self) && descend(&self, 0, 0, 0))) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the file is damaged: the indices of its sparse elements do not fit its "
                       "shape or its data");
    }
    return LW_OK;
}
