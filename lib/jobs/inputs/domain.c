/* Finding which elements are valid for an input, by following it to the layers that use it. */
#include "jobs/inputs/inputs.h"
#include "ops/op.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FARTHEST = 8, /* Layers between an input and its use. */
    MOST_USES = 4096,
    SMALL = 4, /* The largest value that is made for a count or a size. */
};

typedef struct search {
    lw_input_domain domain;
    bool is_scalar;
    bool is_operand; /* A layer takes it as indices or as lengths, which settles its range. */
    size_t uses;
    size_t scalings; /* Uses in which it multiplies or divides a larger tensor. */
    size_t other_uses;
} search;

static void narrow(search *self, int64_t lowest, int64_t highest) {
    lw_input_domain *domain = &self->domain;
    if (!domain->is_range || highest < domain->highest) {
        domain->highest = highest;
    }
    if (!domain->is_range || lowest > domain->lowest) {
        domain->lowest = lowest;
    }
    domain->lowest = domain->lowest < domain->highest ? domain->lowest : domain->highest;
    domain->is_range = true;
}

/* How many rows the layer's table has, along the axis that it looks up. 1 if that is not known. */
static int64_t table_size(const lw_layer *layer) {
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, "axis");
    const lw_shape *table = &layer->inputs[0]->array.shape;
    int64_t size = INT64_MAX;
    for (int axis = 0; axis < table->rank; axis++) {
        if (field == NULL || lw_field_get(&layer->descriptor, field).integer == axis) {
            size = table->dims[axis] < size ? table->dims[axis] : size;
        }
    }
    return size > 0 && size < INT64_MAX ? size : 1;
}

/* The rows of the table that goes with some ids: "word_table" for "word_ids". 2 if none does. */
static int64_t id_count(const lw_layer *layer, const char *role) {
    size_t stem = strlen(role) - strlen("ids");
    int64_t count = 2;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        lw_text text = {0};
        lw_text_input_role(&text, layer, i);
        const char *other = lw_text_string(&text);
        if (layer->inputs[i] != NULL && strncmp(other, role, stem) == 0 &&
            strcmp(other + stem, "table") == 0) {
            const lw_shape *table = &layer->inputs[i]->array.shape;
            count = table->rank > 0 && table->dims[0] > 0 ? table->dims[0] : 1;
        }
        lw_text_free(&text);
    }
    return count;
}

/* A setting such as a sample rate is best given the value that the model tests it for. */
static void adopt_tested_value(search *self, const lw_layer *layer) {
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_array *constant = lw_tensor_constant(layer->inputs[i]);
        if (constant != NULL && lw_array_count(constant) == 1 && !self->domain.is_range) {
            narrow(self, lw_array_get_int(constant, 0), lw_array_get_int(constant, 0));
        }
    }
}

static bool scales_larger(const lw_layer *layer, size_t position) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&layer->descriptor);
    if (arithmetic == NULL || layer->input_count != 2 ||
        (arithmetic->operation != LW_ARITHMETIC_MULTIPLY &&
         (arithmetic->operation != LW_ARITHMETIC_DIVIDE || position == 0))) {
        return false;
    }
    const lw_tensor *other = layer->inputs[1 - position];
    return lw_shape_count(&layer->inputs[position]->array.shape) == 1 &&
           other->role != LW_TENSOR_CONSTANT && lw_shape_count(&other->array.shape) != 1;
}

/* Such as "input_lengths" and "x_lens". A limit, or the length of something else, is not. */
static bool is_named_lengths(const char *name) {
    static const char *const endings[] = {"len", "lens", "length", "lengths"};
    static const char *const others[] = {"max", "min", "past", "total", "cache"};
    size_t length = strlen(name);
    bool is_named = false;
    for (size_t i = 0; i < LW_COUNT(endings); i++) {
        size_t ending = strlen(endings[i]);
        is_named |= length >= ending && strcasecmp(name + length - ending, endings[i]) == 0;
    }
    for (size_t i = 0; i < LW_COUNT(others); i++) {
        is_named &= strcasestr(name, others[i]) == NULL;
    }
    return is_named;
}

/* The places that an arg max or a top k finds among real numbers say nothing of their range. */
static bool carries_numbers(const lw_layer *layer, const lw_tensor *input,
                            const lw_tensor *output) {
    return output != NULL &&
           (layer->descriptor.kind == LW_KIND_CAST || lw_dtype_is_integer(input->array.dtype) ||
            !(lw_dtype_is_integer(output->array.dtype) ||
              (output->array.dtype == LW_BOOL && input->array.dtype != LW_BOOL)));
}

static void follow(search *self, const lw_tensor *tensor, int distance);

static void consider_use(search *self, const lw_layer *layer, size_t position, int distance) {
    lw_text text = {0};
    lw_text_input_role(&text, layer, position);
    bool is_index = strcmp(lw_text_string(&text), "indices") == 0 && position > 0;
    bool is_mask = strstr(lw_text_string(&text), "mask") != NULL;
    bool is_length = strstr(lw_text_string(&text), "length") != NULL;
    bool is_count =
        is_length || position >= lw_layer_data_input_count(layer) || layer->subgraph_count > 0;
    bool is_id = strstr(lw_text_string(&text), "_ids") != NULL;
    int64_t ids = is_id ? id_count(layer, lw_text_string(&text)) : 2;
    lw_text_free(&text);
    bool is_integer = lw_dtype_is_integer(layer->inputs[position]->array.dtype);
    lw_kind kind = layer->descriptor.kind;
    self->is_operand |= is_index || is_length;
    if (is_integer && is_mask) {
        self->domain.is_mask = true;
    } else if (is_integer && is_index) {
        narrow(self, 0, table_size(layer) - 1);
    } else if (is_integer && (is_id || kind == LW_KIND_OPAQUE)) {
        narrow(self, 0, ids - 1);
    } else if (is_integer && is_count) {
        narrow(self, 1, SMALL);
    } else if (is_integer && self->is_scalar && kind == LW_KIND_COMPARE) {
        adopt_tested_value(self, layer);
    } else if ((lw_op_of(kind)->traits & LW_OP_READS_SHAPES) == 0 &&
               (is_integer ||
                (kind != LW_KIND_CALL && (lw_op_of(kind)->traits & LW_OP_EXACT) != 0) ||
                kind == LW_KIND_CAST)) {
        for (size_t i = 0; i < layer->output_count; i++) {
            if (carries_numbers(layer, layer->inputs[position], layer->outputs[i])) {
                follow(self, layer->outputs[i], distance + 1);
            } else {
                self->other_uses += layer->outputs[i] != NULL;
            }
        }
    } else if (scales_larger(layer, position)) {
        self->scalings++;
    } else {
        self->other_uses++;
    }
}

static void follow(search *self, const lw_tensor *tensor, int distance) {
    for (size_t i = 0; tensor != NULL && distance < FARTHEST && i < tensor->user_count; i++) {
        const lw_layer *user = tensor->users[i];
        for (size_t position = 0; position < user->input_count; position++) {
            if (user->inputs[position] == tensor && self->uses++ < MOST_USES) {
                consider_use(self, user, position, distance);
            }
        }
    }
}

lw_input_domain lw_input_find_domain(const lw_tensor *input) {
    search self = {.is_scalar = lw_shape_count(&input->array.shape) == 1};
    if (lw_tensor_quantisation(input) != NULL) {
        /* Its codes stand for real numbers, and any of them will do. */
        const lw_dtype_info *type = lw_dtype_describe(input->array.dtype);
        narrow(&self, (int64_t)fmax(type->lowest, INT16_MIN),
               (int64_t)fmin(type->highest, INT16_MAX));
        return self.domain;
    }
    follow(&self, input, 0);
    /* Nothing but its name tells a mask from other numbers that are multiplied or added. */
    self.domain.is_mask = self.domain.is_mask || strcasestr(input->name, "mask") != NULL;
    self.domain.is_factor =
        lw_dtype_is_float(input->array.dtype) && self.scalings > 0 && self.other_uses == 0;
    if (lw_dtype_is_integer(input->array.dtype) && !self.is_operand &&
        is_named_lengths(input->name)) {
        self.domain.is_lengths = input->array.shape.rank == 1;
        if (!self.domain.is_range) {
            narrow(&self, 1, SMALL);
        }
    }
    if (input->array.dtype == LW_BOOL && self.is_scalar) {
        self.domain = (lw_input_domain){.is_range = true, .lowest = 1, .highest = 1};
    }
    double highest = lw_dtype_describe(input->array.dtype)->highest;
    if (self.domain.is_range && (double)self.domain.highest > highest) {
        narrow(&self, self.domain.lowest, (int64_t)highest);
    }
    return self.domain;
}

/* Marks the operands whose numbers decide a field at run time, such as a size or a count of
 * repeats, if the layer has such a field or if its own results decide one. */
static void mark_deciders(const lw_layer *layer, bool *decides) {
    bool passes_on = false;
    for (size_t i = 0; i < layer->output_count; i++) {
        passes_on |= layer->outputs[i] != NULL && decides[layer->outputs[i]->id];
    }
    passes_on &= (lw_op_of(layer->descriptor.kind)->traits & LW_OP_READS_SHAPES) == 0;
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_tensor *input = layer->inputs[i];
        if (input != NULL && (passes_on || i >= lw_layer_data_input_count(layer))) {
            decides[input->id] = true;
        }
    }
}

lw_status lw_inputs_find_data(lw_inputs *self, lw_error *error) {
    const lw_network *network = self->network;
    bool *decides = calloc(network->tensors.count + 1, sizeof *decides);
    if (decides == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t id = network->layers.count; id-- > 0;) {
        mark_deciders(lw_network_layer(network, id), decides);
    }
    for (lw_input *input = self->inputs; input < self->inputs + self->count; input++) {
        lw_input_domain *domain = &input->domain;
        /* A cache holds what the model itself computed, so large values there would be unfair. */
        bool is_cache = self->decoder.inputs[input - self->inputs].role == LW_DECODER_CACHE;
        domain->is_data = !is_cache && lw_dtype_is_float(input->tensor->array.dtype) &&
                          !domain->is_mask && !domain->is_range && !domain->is_factor &&
                          !decides[input->tensor->id];
    }
    free(decides);
    return LW_OK;
}
