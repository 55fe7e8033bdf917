/* Telling the inputs of a decoder apart, and working out those that follow from the others. */
#include "jobs/inputs/decoder.h"

#include <string.h>

/* Of two inputs that could have one role, the earlier row's has it: beside "decoder_input_ids",
 * "input_ids" is the encoder's. */
static const struct {
    const char *name;
    lw_decoder_role role;
} usual_names[] = {
    {"decoder_input_ids", LW_DECODER_TOKENS},
    {"input_ids", LW_DECODER_TOKENS},
    {"inputs_embeds", LW_DECODER_TOKENS},
    {"decoder_attention_mask", LW_DECODER_MASK},
    {"attention_mask", LW_DECODER_MASK},
    {"position_ids", LW_DECODER_POSITIONS},
    {"cache_position", LW_DECODER_CACHE_POSITIONS},
    {"past_sequence_length", LW_DECODER_PAST_LENGTH},
    {"past_seq_len", LW_DECODER_PAST_LENGTH},
    {"total_sequence_length", LW_DECODER_TOTAL_LENGTH},
    {"total_seq_len", LW_DECODER_TOTAL_LENGTH},
    {"seqlens_k", LW_DECODER_LAST_KEYS},
    {"use_cache_branch", LW_DECODER_HAS_PAST},
    {"beam_idx", LW_DECODER_BEAMS},
};

static size_t place_of_role(const lw_decoder *self, lw_decoder_role role) {
    for (size_t i = 0; i < self->count; i++) {
        if (self->inputs[i].role == role) {
            return i;
        }
    }
    return SIZE_MAX;
}

static bool suits(lw_decoder_role role, const lw_array *declared) {
    switch (role) {
    case LW_DECODER_TOKENS:
        return declared->shape.rank >= 2;
    case LW_DECODER_MASK:
        return declared->shape.rank == 2 && lw_dtype_is_numeric(declared->dtype);
    case LW_DECODER_POSITIONS:
    case LW_DECODER_CACHE_POSITIONS:
        return declared->shape.rank >= 1 && lw_dtype_is_integer(declared->dtype);
    default:
        return lw_dtype_is_integer(declared->dtype);
    }
}

static void find_by_names(lw_decoder *self, const lw_graph *graph) {
    for (size_t row = 0; row < LW_COUNT(usual_names); row++) {
        lw_decoder_role role = usual_names[row].role;
        for (size_t i = 0; i < self->count; i++) {
            const lw_tensor *input = lw_graph_input(graph, i);
            if (strcmp(input->name, usual_names[row].name) == 0 && suits(role, &input->array) &&
                place_of_role(self, role) == SIZE_MAX) {
                self->inputs[i].role = role;
            }
        }
    }
    for (size_t i = 0; i < self->count; i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        if (strncmp(input->name, "past", strlen("past")) == 0 && input->array.shape.rank >= 3) {
            bool is_encoders =
                strstr(input->name, "encoder") != NULL || strstr(input->name, "cross") != NULL;
            self->inputs[i].role = is_encoders ? LW_DECODER_ENCODER_CACHE : LW_DECODER_CACHE;
        }
    }
}

/* Under another name, the tokens are the first input that is left and has an open length. */
static void find_unnamed_tokens(lw_decoder *self, const lw_graph *graph) {
    for (size_t i = 0; i < self->count && place_of_role(self, LW_DECODER_TOKENS) == SIZE_MAX; i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        if (self->inputs[i].role == LW_DECODER_OTHER && input->array.shape.rank >= 2 &&
            input->array.shape.dims[1] < 0 && strstr(input->name, "encoder") == NULL &&
            strstr(input->name, "mask") == NULL) {
            self->inputs[i].role = LW_DECODER_TOKENS;
        }
    }
}

/* Most caches are [batch, heads, past, head size]. Some have the past before the heads, or last.
 * Negative for a state of a fixed size, as a convolution or a recurrence keeps. */
static int past_axis(const lw_network *network, const lw_shape *shape) {
    const int axes[] = {shape->rank - 2, shape->rank - 1, shape->rank - 3};
    for (size_t i = 0; i < LW_COUNT(axes); i++) {
        const char *name = lw_network_dim_name(network, shape->dims[axes[i]]);
        if (axes[i] > 0 && shape->dims[axes[i]] < 0 &&
            (name == NULL || strcasestr(name, "batch") == NULL)) {
            return axes[i];
        }
    }
    return -1;
}

static int64_t find_window(const lw_tensor *cache) {
    const lw_cached_attention_descriptor *attention =
        cache->user_count > 0 ? lw_as_cached_attention(&cache->users[0]->descriptor) : NULL;
    return attention != NULL && attention->evicts ? attention->window : 0;
}

/* Returns whether some cache can take more tokens. */
static bool mark_spans(lw_decoder *self, const lw_network *network) {
    bool grows = false;
    for (size_t i = 0; i < self->count; i++) {
        lw_decoder_input *input = &self->inputs[i];
        const lw_shape *shape = &lw_graph_input(network->main, i)->array.shape;
        if (input->role == LW_DECODER_TOKENS) {
            input->spans[1] = LW_SPAN_NEW;
        } else if (input->role == LW_DECODER_MASK) {
            input->spans[1] = LW_SPAN_TOTAL;
        } else if (input->role == LW_DECODER_POSITIONS ||
                   input->role == LW_DECODER_CACHE_POSITIONS) {
            input->spans[shape->rank - 1] = LW_SPAN_NEW;
        } else if (input->role == LW_DECODER_CACHE &&
                   find_window(lw_graph_input(network->main, i)) > 0) {
            input->window = find_window(lw_graph_input(network->main, i));
            grows = true;
        } else if (input->role == LW_DECODER_CACHE && past_axis(network, shape) > 0) {
            input->spans[past_axis(network, shape)] = LW_SPAN_PAST;
            grows = true;
        }
    }
    return grows;
}

static lw_span span_of_name(const lw_decoder *self, const lw_graph *graph, int64_t dim) {
    for (size_t i = 0; dim < LW_DIM_UNKNOWN && i < self->count; i++) {
        const lw_shape *shape = &lw_graph_input(graph, i)->array.shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] == dim && self->inputs[i].spans[axis] != LW_SPAN_NONE) {
                return self->inputs[i].spans[axis];
            }
        }
    }
    return LW_SPAN_NONE;
}

/* Other inputs, such as token types, count the same tokens where their axes have the same names. */
static void share_spans(lw_decoder *self, const lw_graph *graph) {
    for (size_t i = 0; i < self->count; i++) {
        const lw_shape *shape = &lw_graph_input(graph, i)->array.shape;
        for (int axis = 0; self->inputs[i].role == LW_DECODER_OTHER && axis < shape->rank; axis++) {
            self->inputs[i].spans[axis] = span_of_name(self, graph, shape->dims[axis]);
        }
    }
}

lw_status lw_decoder_find(const lw_network *network, lw_arena *arena, lw_decoder *decoder,
                          lw_error *error) {
    const lw_graph *graph = network->main;
    decoder->count = graph->inputs.count;
    decoder->inputs = lw_arena_alloc(arena, decoder->count, sizeof *decoder->inputs);
    if (decoder->inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    find_by_names(decoder, graph);
    decoder->holds_cache =
        network->has_state && place_of_role(decoder, LW_DECODER_TOKENS) != SIZE_MAX;
    find_unnamed_tokens(decoder, graph);
    if (place_of_role(decoder, LW_DECODER_TOKENS) != SIZE_MAX &&
        (mark_spans(decoder, network) || decoder->holds_cache)) {
        share_spans(decoder, graph);
    } else {
        memset(decoder->inputs, 0, decoder->count * sizeof *decoder->inputs);
    }
    decoder->tokens = place_of_role(decoder, LW_DECODER_TOKENS);
    decoder->mask = place_of_role(decoder, LW_DECODER_MASK);
    return LW_OK;
}

lw_spans lw_spans_unknown(void) {
    return (lw_spans){{-1, -1, -1, -1}};
}

void lw_spans_learn(lw_spans *spans, const lw_decoder_input *input, const lw_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (input->spans[axis] != LW_SPAN_NONE && spans->sizes[input->spans[axis]] < 0) {
            spans->sizes[input->spans[axis]] = shape->dims[axis];
        }
    }
}

bool lw_spans_complete(lw_spans *spans, int64_t preferred_new, int64_t preferred_past) {
    int64_t fresh = spans->sizes[LW_SPAN_NEW];
    int64_t past = spans->sizes[LW_SPAN_PAST];
    int64_t total = spans->sizes[LW_SPAN_TOTAL];
    if (total < 0) {
        fresh = fresh < 0 ? preferred_new : fresh;
        past = past < 0 ? preferred_past : past;
        if (__builtin_add_overflow(past, fresh, &total)) {
            return false;
        }
    }
    if (fresh < 0 && past < 0) {
        fresh = preferred_past == 0 ? total : preferred_new;
    }
    fresh = fresh < 0 ? total - past : fresh;
    if (fresh <= 0) {
        return false;
    }
    past = past < 0 ? total - fresh : past;
    *spans = (lw_spans){{[LW_SPAN_NEW] = fresh, [LW_SPAN_PAST] = past, [LW_SPAN_TOTAL] = total}};
    return past >= 0 && past == total - fresh;
}

void lw_spans_apply(const lw_spans *spans, const lw_decoder_input *input, const lw_shape *given,
                    lw_shape *shape) {
    for (int axis = 0; axis < given->rank; axis++) {
        if (input->spans[axis] != LW_SPAN_NONE && given->dims[axis] < 0) {
            shape->dims[axis] = spans->sizes[input->spans[axis]];
        }
    }
    if (input->window > 0 && given->rank > 1 && given->dims[given->rank - 2] < 0) {
        shape->dims[given->rank - 2] = input->window;
    }
}

bool lw_decoder_derives(lw_decoder_role role) {
    return role >= LW_DECODER_POSITIONS;
}

/* Whether a place holds a token and is no padding. Rows beyond the mask's start again from its
 * first, as those of positions with an axis before the batch do. */
static bool is_token(const lw_array *mask, size_t row, int64_t place) {
    if (mask == NULL || lw_array_count(mask) == 0 || place >= mask->shape.dims[1]) {
        return true;
    }
    size_t start = row % (size_t)mask->shape.dims[0] * (size_t)mask->shape.dims[1];
    return lw_array_get(mask, start + (size_t)place) != 0;
}

static int64_t count_tokens(const lw_array *mask, size_t row, int64_t end) {
    int64_t count = 0;
    for (int64_t place = 0; place < end; place++) {
        count += is_token(mask, row, place);
    }
    return count;
}

static void derive_positions(int64_t past, const lw_array *mask, lw_array *array) {
    size_t width = (size_t)array->shape.dims[array->shape.rank - 1];
    for (size_t row = 0; row * width < lw_array_count(array); row++) {
        int64_t position = count_tokens(mask, row, past);
        for (size_t i = 0; i < width; i++) {
            lw_array_set_int(array, row * width + i, position);
            position += is_token(mask, row, past + (int64_t)i);
        }
    }
}

void lw_decoder_derive(lw_decoder_role role, const lw_spans *spans, const lw_array *mask,
                       lw_array *array) {
    int64_t past = spans->sizes[LW_SPAN_PAST];
    int64_t total = spans->sizes[LW_SPAN_TOTAL];
    if (role == LW_DECODER_POSITIONS || role == LW_DECODER_CACHE_POSITIONS) {
        derive_positions(past, role == LW_DECODER_POSITIONS ? mask : NULL, array);
        return;
    }
    for (size_t i = 0; i < lw_array_count(array); i++) {
        if (role == LW_DECODER_LAST_KEYS) {
            lw_array_set_int(array, i, count_tokens(mask, i, total) - 1);
        } else if (role == LW_DECODER_BEAMS) {
            lw_array_set_int(array, i, (int64_t)i);
        } else if (role == LW_DECODER_HAS_PAST) {
            lw_array_set_int(array, i, past > 0);
        } else {
            lw_array_set_int(array, i, role == LW_DECODER_PAST_LENGTH ? past : total);
        }
    }
}
