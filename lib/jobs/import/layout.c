/* The table of layouts, and the place of an element in each. */
#include "jobs/import/layout.h"

#include <strings.h>

static const lw_memory_layout layouts[] = {
    {"nchw", 1, false, false},    {"nhwc", 1, true, false},     {"nhwc4", 4, true, false},
    {"nhwc8", 8, true, false},    {"nhwc16", 16, true, false},  {"nhwc32", 32, true, false},
    {"nchw4c", 4, false, true},   {"nchw8c", 8, false, true},   {"nchw16c", 16, false, true},
    {"nchw32c", 32, false, true}, {"nchw4", 4, false, false},   {"nchw8", 8, false, false},
    {"nchw16", 16, false, false}, {"nchw32", 32, false, false},
};

const lw_memory_layout *lw_memory_layout_at(size_t index) {
    return index < LW_COUNT(layouts) ? &layouts[index] : NULL;
}

const lw_memory_layout *lw_plain_layout(bool channels_last) {
    return &layouts[channels_last];
}

const lw_memory_layout *lw_layout_of_network(const lw_network *network) {
    for (size_t id = 0; id < network->layers.count; id++) {
        const lw_descriptor *descriptor = &lw_network_layer(network, id)->descriptor;
        const lw_field *field = lw_kind_find_field(descriptor->kind, "layout");
        if (field != NULL && lw_kind_describe(descriptor->kind)->family == LW_FAMILY_CONVOLUTION) {
            return lw_plain_layout(lw_field_get(descriptor, field).integer == LW_CHANNELS_LAST);
        }
    }
    return lw_plain_layout(false);
}

lw_status lw_parse_memory_layout(const char *name, const lw_memory_layout **layout,
                                 lw_error *error) {
    for (size_t i = 0; i < LW_COUNT(layouts); i++) {
        if (strcasecmp(name, layouts[i].name) == 0) {
            *layout = &layouts[i];
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "layout is \"%s\"; it can be nchw or nhwc, either with channels padded as in "
                   "nhwc8, or in blocks as in nchw8c, where the number is 4, 8, 16 or 32",
                   name);
}

bool lw_is_rearranged(const lw_arrangement *arrangement) {
    return arrangement->shape.rank == 4 && arrangement->in_file != arrangement->in_model;
}

static int64_t round_up(int64_t count, int64_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

lw_shape lw_shape_in_file(const lw_arrangement *arrangement) {
    if (!lw_is_rearranged(arrangement)) {
        return arrangement->shape;
    }
    const lw_memory_layout *layout = arrangement->in_file;
    const int64_t *dims = arrangement->shape.dims;
    bool is_last = arrangement->in_model->channels_last;
    int64_t channels = round_up(dims[is_last ? 3 : 1], layout->multiple);
    int64_t height = dims[is_last ? 1 : 2];
    int64_t width = dims[is_last ? 2 : 3];
    if (layout->in_blocks) {
        return LW_SHAPE(dims[0], channels / layout->multiple, height, width, layout->multiple);
    }
    return layout->channels_last ? LW_SHAPE(dims[0], height, width, channels)
                                 : LW_SHAPE(dims[0], channels, height, width);
}

size_t lw_index_in_file(const lw_arrangement *arrangement, size_t index) {
    if (!lw_is_rearranged(arrangement)) {
        return index;
    }
    const lw_memory_layout *layout = arrangement->in_file;
    const int64_t *dims = arrangement->shape.dims;
    bool is_last = arrangement->in_model->channels_last;
    size_t channels = (size_t)dims[is_last ? 3 : 1];
    size_t pixels = (size_t)(dims[2] * dims[is_last ? 1 : 3]);
    size_t image = index / (channels * pixels);
    size_t channel = is_last ? index % channels : index / pixels % channels;
    size_t pixel = is_last ? index / channels % pixels : index % pixels;

    /* Channels first is blocks of one channel, and channels last is one block of them all. */
    size_t padded = (size_t)round_up((int64_t)channels, layout->multiple);
    size_t block = layout->in_blocks ? (size_t)layout->multiple : 1;
    block = layout->channels_last ? padded : block;
    return image * padded * pixels + (channel / block * pixels + pixel) * block + channel % block;
}
