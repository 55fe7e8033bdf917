/* Counting a layer's multiply-adds from its shapes. */
#include "ops/work.h"

#include "graph/signature.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

bool lw_is_batch(const lw_network *network, int64_t dim) {
    for (size_t i = 0; dim < LW_DIM_UNKNOWN && i < network->main->inputs.count; i++) {
        const lw_shape *shape = &lw_graph_input(network->main, i)->array.shape;
        if (shape->rank > 1 && shape->dims[0] == dim) {
            return true;
        }
    }
    return false;
}

/* A negative axis counts from the end. */
static double size_of(const lw_network *network, const lw_tensor *tensor, int axis) {
    int rank = tensor != NULL ? tensor->array.shape.rank : 0;
    axis = axis < 0 ? axis + rank : axis;
    if (axis < 0 || axis >= rank) {
        return NAN;
    }
    int64_t dim = tensor->array.shape.dims[axis];
    if (dim >= 0) {
        return (double)dim;
    }
    return lw_is_batch(network, dim) ? 1 : NAN;
}

double lw_count_of(const lw_network *network, const lw_tensor *tensor) {
    if (tensor == NULL || tensor->array.shape.rank < 0) {
        return NAN;
    }
    double count = 1;
    for (int axis = 0; axis < tensor->array.shape.rank; axis++) {
        count *= size_of(network, tensor, axis);
    }
    return count;
}

static const lw_tensor *input_called(const lw_layer *layer, const char *role) {
    const char *signature = lw_kind_describe(layer->descriptor.kind)->inputs;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        lw_slot slot = lw_signature_slot(signature, i);
        if (slot.name_length == strlen(role) && strncmp(slot.name, role, slot.name_length) == 0) {
            return layer->inputs[i];
        }
    }
    return NULL;
}

/* Every weight is used once for each position: of the output, or of the input if transposed. */
static double convolution_work(const lw_network *network, const lw_layer *layer) {
    const lw_tensor *weights = input_called(layer, "weights");
    const lw_tensor *image =
        layer->descriptor.kind == LW_KIND_CONV_TRANSPOSE ? layer->inputs[0] : layer->outputs[0];
    double channels =
        size_of(network, image,
                lw_field_named(&layer->descriptor, "layout").integer == LW_CHANNELS_LAST ? -1 : 1);
    return weights != NULL && channels != 0
               ? lw_count_of(network, image) / channels * lw_count_of(network, weights)
               : 0;
}

static double product_work(const lw_network *network, const lw_layer *layer) {
    bool transposed = lw_field_named(&layer->descriptor, "transpose_a").integer != 0 ||
                      lw_field_named(&layer->descriptor, "transpose_input").integer != 0;
    bool is_vector = layer->inputs[0]->array.shape.rank == 1;
    return lw_count_of(network, layer->outputs[0]) *
           size_of(network, layer->inputs[0], transposed && !is_vector ? -2 : -1);
}

static double recurrent_work(const lw_network *network, const lw_layer *layer) {
    double steps = size_of(network, layer->inputs[0], 0) * size_of(network, layer->inputs[0], 1);
    return steps * (lw_count_of(network, input_called(layer, "weights")) +
                    lw_count_of(network, input_called(layer, "recurrence")));
}

/* The size of the axis that a letter of one of the equation's terms stands for. */
static double letter_size(const lw_network *network, const lw_layer *layer, const char *equation,
                          const char *letter) {
    size_t input = 0;
    int before = 0; /* Letters of its own term. */
    bool follows_ellipsis = false;
    for (const char *next = equation; next < letter; next++) {
        input += *next == ',';
        before = *next == ',' ? 0 : before + (isalpha((unsigned char)*next) != 0);
        follows_ellipsis = *next != ',' && (follows_ellipsis || *next == '.');
    }
    int from_end = 0;
    for (const char *next = letter; strchr(",-", *next) == NULL; next++) {
        from_end += isalpha((unsigned char)*next) != 0;
    }
    return size_of(network, lw_layer_input(layer, input), follows_ellipsis ? -from_end : before);
}

/* Each result sums over the letters that the output lacks. */
static double einsum_work(const lw_network *network, const lw_layer *layer) {
    const char *equation = layer->descriptor.as.einsum.equation;
    const char *arrow = strstr(equation, "->");
    double work = layer->input_count > 1 ? lw_count_of(network, layer->outputs[0]) : 0;
    for (const char *letter = equation; *letter != '\0' && letter != arrow; letter++) {
        bool is_summed =
            arrow != NULL ? strchr(arrow, *letter) == NULL : strchr(letter + 1, *letter) != NULL;
        if (isalpha((unsigned char)*letter) && strchr(equation, *letter) == letter && is_summed) {
            work *= letter_size(network, layer, equation, letter);
        }
    }
    return work;
}

/* Sequences are [batch, tokens, features], or have their tokens second to last, as caches do. */
static double tokens_in(const lw_network *network, const lw_tensor *tensor) {
    return tensor != NULL ? size_of(network, tensor, -2) : 0;
}

/* Each element of the query meets every key, and each of the result gathers every value. */
static double attention_work(const lw_network *network, const lw_layer *layer) {
    const lw_tensor *key = input_called(layer, "key");
    const lw_tensor *weights = input_called(layer, "weights");
    const lw_tensor *query = key != NULL ? layer->inputs[0] : layer->outputs[0];
    double keys = tokens_in(network, key != NULL ? key : layer->inputs[0]) +
                  tokens_in(network, input_called(layer, "past_key")) +
                  tokens_in(network, input_called(layer, "past"));
    double tokens = size_of(network, layer->inputs[0], 0) * tokens_in(network, layer->inputs[0]);
    double projection = weights != NULL ? tokens * lw_count_of(network, weights) : 0;
    return projection +
           keys * (lw_count_of(network, query) + lw_count_of(network, layer->outputs[0]));
}

/* Each token writes its state once and reads it once. A head's state is its keys by its values. */
static double linear_attention_work(const lw_network *network, const lw_layer *layer) {
    double value_size = size_of(network, input_called(layer, "value"), -1) /
                        (double)layer->descriptor.as.linear_attention.key_heads;
    return 2 * lw_count_of(network, input_called(layer, "key")) * value_size;
}

static double experts_work(const lw_network *network, const lw_layer *layer) {
    const lw_experts_descriptor *fields = &layer->descriptor.as.experts;
    double wide = size_of(network, input_called(layer, "up_weights"), 1);
    double inner = fields->gating != LW_GATING_NONE ? wide / 2 : wide;
    return lw_count_of(network, layer->outputs[0]) * (double)fields->k * (wide + inner);
}

double lw_multiply_adds(const lw_network *network, const lw_layer *layer) {
    switch (layer->descriptor.kind) {
    case LW_KIND_DENSE:
    case LW_KIND_MATMUL:
    case LW_KIND_QUANTISED_MATMUL:
    case LW_KIND_PACKED_MATMUL:
        return product_work(network, layer);
    case LW_KIND_EXPERTS:
        return experts_work(network, layer);
    case LW_KIND_EINSUM:
        return einsum_work(network, layer);
    case LW_KIND_RECURRENT:
    case LW_KIND_QUANTISED_LSTM:
        return recurrent_work(network, layer);
    case LW_KIND_ATTENTION:
    case LW_KIND_SELF_ATTENTION:
    case LW_KIND_CACHED_ATTENTION:
        return attention_work(network, layer);
    case LW_KIND_LINEAR_ATTENTION:
        return linear_attention_work(network, layer);
    default:
        return lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_CONVOLUTION
                   ? convolution_work(network, layer)
                   : 0;
    }
}
