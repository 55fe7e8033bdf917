/* Adding inputs and constants to the open graph. */
#include "graph/builder.h"
#include "graph/signature.h"

const lw_tensor *lw_builder_find_tensor(const lw_builder *builder, const char *name) {
    return lw_graph_find_tensor(builder->open, name);
}

lw_status lw_builder_new_tensor(lw_builder *builder, const char *name, lw_tensor_role role,
                                lw_tensor **tensor, lw_error *error) {
    lw_network *network = builder->network;
    if (!lw_name_is_given(name)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "a tensor has no name");
    }
    if (lw_map_get(&builder->open->tensors, name) != NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "tensor \"%s\" is defined twice", name);
    }
    const char *copy = lw_arena_string(&network->arena, name);
    *tensor = lw_arena_alloc(&network->arena, 1, sizeof **tensor);
    if (copy == NULL || *tensor == NULL) {
        return LW_NO_MEMORY(error);
    }
    **tensor = (lw_tensor){
        .id = network->tensors.count,
        .name = copy,
        .role = role,
        .array.shape.rank = LW_RANK_UNKNOWN,
        .graph = builder->open,
    };
    LW_TRY(lw_list_push(&network->tensors, tensor, sizeof *tensor, error));
    return lw_map_put(&builder->open->tensors, copy, *tensor, error);
}

static lw_status set_quantisation(lw_arena *arena, lw_tensor *tensor, lw_quantisation given,
                                  lw_error *error) {
    if (given.scales.count == 0) {
        return LW_OK;
    }
    if (given.zero_points.count != given.scales.count) {
        return LW_FAIL(error, LW_ERROR_INVALID, "tensor \"%s\" has %zu scales and %zu zero points",
                       tensor->name, given.scales.count, given.zero_points.count);
    }
    size_t count = given.scales.count;
    given.scales.values = lw_arena_copy(arena, given.scales.values, count, sizeof(double));
    given.zero_points.values =
        lw_arena_copy(arena, given.zero_points.values, count, sizeof(int64_t));
    if (given.scales.values == NULL || given.zero_points.values == NULL) {
        return LW_NO_MEMORY(error);
    }
    tensor->quantisation = given;
    return LW_OK;
}

static lw_status set_type(lw_builder *builder, lw_tensor *tensor, const lw_tensor_spec *spec,
                          lw_error *error) {
    if (spec->shape.rank > LW_MAX_RANK) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "tensor \"%s\" has rank %d; the limit is %d",
                       tensor->name, spec->shape.rank, LW_MAX_RANK);
    }
    lw_shape shape = {.rank = spec->shape.rank < 0 ? LW_RANK_UNKNOWN : spec->shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t dim = spec->shape.dims[axis];
        bool meaningful = dim >= 0 || lw_network_dim_name(builder->network, dim) != NULL;
        shape.dims[axis] = meaningful ? dim : LW_DIM_UNKNOWN;
    }
    tensor->array.dtype = spec->dtype;
    tensor->array.shape = shape;
    return set_quantisation(&builder->network->arena, tensor, spec->quantisation, error);
}

lw_status lw_builder_add_input(lw_builder *builder, const lw_tensor_spec *spec, lw_error *error) {
    lw_tensor *tensor = NULL;
    LW_TRY(lw_builder_new_tensor(builder, spec->name, LW_TENSOR_INPUT, &tensor, error));
    LW_TRY(set_type(builder, tensor, spec, error));
    return lw_list_push(&builder->open->inputs, &tensor, sizeof tensor, error);
}

lw_status lw_builder_add_constant(lw_builder *builder, const lw_tensor_spec *spec,
                                  lw_error *error) {
    lw_tensor *tensor = NULL;
    LW_TRY(lw_builder_new_tensor(builder, spec->name, LW_TENSOR_CONSTANT, &tensor, error));
    LW_TRY(set_type(builder, tensor, spec, error));
    lw_arena *arena = &builder->network->arena;
    if (spec->missing != NULL) {
        tensor->fingerprint = spec->fingerprint;
        tensor->missing = lw_arena_string(arena, spec->missing);
        return tensor->missing != NULL ? LW_OK : LW_NO_MEMORY(error);
    }
    size_t bytes = lw_array_bytes(&tensor->array);
    if (!lw_dtype_is_numeric(spec->dtype) || lw_shape_count(&tensor->array.shape) < 0 ||
        (spec->data == NULL && bytes > 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "constant \"%s\" needs a numeric type, a known shape and data", spec->name);
    }
    tensor->array.data =
        spec->borrow && bytes > 0 ? (void *)spec->data : lw_arena_copy(arena, spec->data, bytes, 1);
    return tensor->array.data != NULL ? LW_OK : LW_NO_MEMORY(error);
}

lw_status lw_builder_declare(lw_builder *builder, const lw_tensor_spec *spec, lw_error *error) {
    lw_tensor *tensor =
        lw_name_is_given(spec->name) ? lw_map_get(&builder->open->tensors, spec->name) : NULL;
    if (tensor == NULL || tensor->role != LW_TENSOR_RESULT) {
        return LW_OK;
    }
    LW_TRY(set_type(builder, tensor, spec, error));
    tensor->declared =
        lw_arena_copy(&builder->network->arena, &tensor->array.shape, 1, sizeof(lw_shape));
    return tensor->declared != NULL ? LW_OK : LW_NO_MEMORY(error);
}
