/* Accessors of tensors. */
#include "graph/network.h"

size_t lw_tensor_id(const lw_tensor *tensor) {
    return tensor->id;
}

const char *lw_tensor_name(const lw_tensor *tensor) {
    return tensor->name;
}

const char *lw_tensor_key(const lw_tensor *tensor) {
    return tensor->key;
}

lw_tensor_role lw_tensor_get_role(const lw_tensor *tensor) {
    return tensor->role;
}

lw_dtype lw_tensor_dtype(const lw_tensor *tensor) {
    return tensor->array.dtype;
}

const lw_shape *lw_tensor_shape(const lw_tensor *tensor) {
    return &tensor->array.shape;
}

const lw_quantisation *lw_tensor_quantisation(const lw_tensor *tensor) {
    return tensor->quantisation.scales.count > 0 ? &tensor->quantisation : NULL;
}

const lw_array *lw_tensor_constant(const lw_tensor *tensor) {
    return tensor->array.data != NULL ? &tensor->array : NULL;
}

const char *lw_tensor_missing(const lw_tensor *tensor) {
    return tensor->missing;
}

uint64_t lw_tensor_fingerprint(const lw_tensor *tensor) {
    return tensor->fingerprint;
}

lw_encoding lw_tensor_encoding(const lw_tensor *tensor) {
    return tensor->encoding;
}

const lw_graph *lw_tensor_graph(const lw_tensor *tensor) {
    return tensor->graph;
}

const lw_layer *lw_tensor_producer(const lw_tensor *tensor) {
    return tensor->producer;
}

size_t lw_tensor_user_count(const lw_tensor *tensor) {
    return tensor->user_count;
}

const lw_layer *lw_tensor_user(const lw_tensor *tensor, size_t index) {
    return index < tensor->user_count ? tensor->users[index] : NULL;
}

bool lw_tensor_is_output(const lw_tensor *tensor) {
    return tensor->is_output;
}
