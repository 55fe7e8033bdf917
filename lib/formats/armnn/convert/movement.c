/* Layers that move elements, or that make them from shapes. */
#include "formats/armnn/node.h"

static lw_ints read_pairs(armnn_node *node, unsigned place) {
    return lw_draft_unzip(&node->draft, armnn_list(node, place));
}

static void convert_reshape(armnn_node *node) {
    ARMNN_FIELDS(node, reshape)->shape = armnn_list(node, 0);
}

static void convert_transpose(armnn_node *node) {
    ARMNN_FIELDS(node, permute)->order = armnn_list(node, 0);
}

/* This one lists where each of the input's axes goes. */
static void convert_permute(armnn_node *node) {
    lw_ints places = armnn_list(node, 0);
    int64_t order[LW_MAX_RANK] = {0};
    for (size_t i = 0; i < places.count; i++) {
        if (places.count > LW_MAX_RANK || (size_t)places.values[i] >= places.count) {
            lw_draft_decline(&node->draft);
            return;
        }
        order[places.values[i]] = (int64_t)i;
    }
    ARMNN_FIELDS(node, permute)->order =
        lw_draft_ints(&node->draft, (lw_ints){order, places.count});
}

/* Inputs are joined, or results cut, at any origins. Gives the axis along which these follow one
 * another and fill `whole`, and declines if there is none. The stated axis is often left at 1. */
static int64_t find_axis(armnn_node *node, lw_fb_table origins, lw_shape whole, bool joins,
                         int64_t *sizes) {
    enum {
        STATED_AXIS = 0,
        COUNT,
        RANK,
        ORIGINS
    };
    LW_FB_IGNORE(origins, COUNT, RANK);
    size_t count = joins ? node->layer->input_count : node->layer->result_count;
    int64_t stated = lw_fb_int(origins, STATED_AXIS, LW_UINT32, 0);
    for (int64_t turn = 0; lw_fb_count(origins, ORIGINS) == count && turn < whole.rank; turn++) {
        int64_t axis = (stated + turn) % whole.rank;
        int64_t next = 0;
        bool fits = true;
        for (size_t i = 0; fits && i < count; i++) {
            lw_tensor_spec part;
            lw_fb_table info = joins ? node->layer->inputs[i]->info : node->layer->results[i].info;
            lw_array origin = lw_fb_array(lw_fb_child_at(origins, ORIGINS, i), 0, LW_UINT32);
            fits = lw_draft_try(&node->draft, armnn_describe(info, node->draft.scratch, &part,
                                                             node->draft.error)) &&
                   part.shape.rank == whole.rank && lw_array_count(&origin) == (size_t)whole.rank;
            for (int other = 0; fits && other < whole.rank; other++) {
                fits = lw_array_get_int(&origin, (size_t)other) == (other == axis ? next : 0) &&
                       (other == axis || part.shape.dims[other] == whole.dims[other]);
            }
            sizes[i] = fits ? part.shape.dims[axis] : 0;
            next += sizes[i];
        }
        if (fits && next == whole.dims[axis]) {
            return axis;
        }
    }
    lw_draft_decline(&node->draft);
    return 0;
}

static void convert_concat(armnn_node *node) {
    int64_t *sizes = lw_draft_scratch(&node->draft, node->layer->input_count, sizeof *sizes);
    if (sizes != NULL) {
        ARMNN_FIELDS(node, concat)->axis =
            find_axis(node, node->options, node->result.shape, true, sizes);
    }
}

static void convert_split(armnn_node *node) {
    size_t count = node->layer->result_count;
    int64_t *sizes = lw_draft_scratch(&node->draft, count, sizeof *sizes);
    if (sizes != NULL) {
        ARMNN_FIELDS(node, split)->axis =
            find_axis(node, lw_fb_child(node->options, 0), node->input.shape, false, sizes);
        ARMNN_FIELDS(node, split)->sizes = (lw_ints){sizes, count};
    }
    LW_FB_IGNORE(node->options, 1, 2,
                 3); /* The sizes and the axis, which the results' shapes repeat. */
}

static void convert_stack(armnn_node *node) {
    ARMNN_FIELDS(node, stack)->axis = armnn_count(node, 0, 0);
    LW_FB_IGNORE(node->options, 1, 2); /* The number and the shape of the inputs. */
}

/* The variant tells whether the second list holds ends, and not sizes. */
static void convert_slice(armnn_node *node) {
    enum {
        BEGIN,
        END,
        STEPS,
        BEGIN_MASK,
        END_MASK,
        SHRINK_MASK,
        ELLIPSIS_MASK,
        NEW_AXIS_MASK,
        LAYOUT
    };
    LW_FB_IGNORE(node->options, LAYOUT); /* The lists have an entry for each axis as it lies. */
    lw_ints begin = armnn_list(node, BEGIN);
    lw_ints end = armnn_list(node, END);
    lw_ints steps = armnn_list(node, STEPS);
    /* Arm NN stores the last two masks, but does not apply them. */
    if (begin.count == 0 || begin.count > LW_MAX_RANK || end.count != begin.count ||
        steps.count != (node->variant ? begin.count : 0) ||
        armnn_count(node, ELLIPSIS_MASK, 0) != 0 || armnn_count(node, NEW_AXIS_MASK, 0) != 0) {
        lw_draft_decline(&node->draft);
        return;
    }
    lw_ranges ranges = {.count = begin.count};
    for (size_t i = 0; i < begin.count; i++) {
        ranges.begin[i] = begin.values[i];
        ranges.end[i] = end.values[i] + (node->variant ? 0 : begin.values[i]);
        ranges.steps[i] = node->variant ? steps.values[i] : 1;
    }
    lw_ranges_open(&ranges, (uint64_t)armnn_count(node, BEGIN_MASK, 0),
                   (uint64_t)armnn_count(node, END_MASK, 0));
    lw_draft_set_ranges(&node->draft, ranges, node->input.shape,
                        (uint64_t)armnn_count(node, SHRINK_MASK, 0));
}

/* The value that pads a quantised tensor is a code. */
static void convert_pad(armnn_node *node) {
    lw_pad_descriptor *pad = ARMNN_FIELDS(node, pad);
    const lw_quantisation *steps = &node->result.quantisation;
    pad->pads = read_pairs(node, 0);
    pad->value = armnn_float(node, 1, 0);
    if (steps->scales.count > 0) {
        pad->value = (pad->value - (double)steps->zero_points.values[0]) * steps->scales.values[0];
    }
}

static void convert_gather(armnn_node *node) {
    ARMNN_FIELDS(node, gather)->axis = armnn_signed(node, 0, 0);
}

static void convert_space_to_batch(armnn_node *node) {
    ARMNN_FIELDS(node, space_to_batch)->block_shape = armnn_list(node, 0);
    ARMNN_FIELDS(node, space_to_batch)->pads = read_pairs(node, 1);
    ARMNN_FIELDS(node, space_to_batch)->layout = armnn_layout(node, 2, LW_CHANNELS_LAST);
}

static void convert_batch_to_space(armnn_node *node) {
    ARMNN_FIELDS(node, batch_to_space)->block_shape = armnn_list(node, 0);
    ARMNN_FIELDS(node, batch_to_space)->crops = read_pairs(node, 1);
    ARMNN_FIELDS(node, batch_to_space)->layout = armnn_layout(node, 2, LW_CHANNELS_LAST);
}

static void convert_space_to_depth(armnn_node *node) {
    ARMNN_FIELDS(node, space_to_depth)->block_size = armnn_count(node, 0, 0);
    ARMNN_FIELDS(node, space_to_depth)->layout = armnn_layout(node, 1, LW_CHANNELS_LAST);
}

static void convert_depth_to_space(armnn_node *node) {
    ARMNN_FIELDS(node, depth_to_space)->block_size = armnn_count(node, 0, 0);
    ARMNN_FIELDS(node, depth_to_space)->layout = armnn_layout(node, 1, LW_CHANNELS_LAST);
}

/* Arm NN goes by the result's stated shape, whatever the input holds. */
static void fill_result(armnn_node *node, double value, lw_dtype dtype) {
    const lw_shape *shape = &node->result.shape;
    ARMNN_FIELDS(node, fill)->shape = (lw_ints){shape->dims, (size_t)shape->rank};
    ARMNN_FIELDS(node, fill)->value = value;
    ARMNN_FIELDS(node, fill)->dtype = dtype;
    lw_draft_absorb(&node->draft, LW_INTS(0));
    node->draft.layer_input_count = 0;
}

static void convert_fill(armnn_node *node) {
    lw_shape *shape = &node->result.shape;
    node->draft.declined |= lw_shape_count(shape) < 0 || node->result.quantisation.scales.count > 0;
    if (!node->draft.declined) {
        fill_result(node, armnn_float(node, 0, 0), node->result.dtype);
    }
}

static void convert_rank(armnn_node *node) {
    lw_shape *shape = &node->result.shape;
    node->draft.declined |= node->input.shape.rank < 0 || lw_shape_count(shape) != 1;
    if (!node->draft.declined) {
        fill_result(node, node->input.shape.rank, LW_INT32);
    }
}

static void convert_shape(armnn_node *node) {
    ARMNN_FIELDS(node, shape)->dtype = LW_INT32;
}

static const armnn_converter rows[] = {
    {{"ReshapeLayer", LW_KIND_RESHAPE}, 14, 1, convert_reshape, 0},
    {{"TransposeLayer", LW_KIND_PERMUTE}, 56, 1, convert_transpose, 0},
    {{"PermuteLayer", LW_KIND_PERMUTE}, 12, 1, convert_permute, 0},
    {{"ConcatLayer", LW_KIND_CONCAT}, 41, 1, convert_concat, 0},
    {{"MergerLayer", LW_KIND_CONCAT}, 31, 1, convert_concat, 0},
    {{"SplitterLayer", LW_KIND_SPLIT}, 33, 1, convert_split, 0},
    {{"StackLayer", LW_KIND_STACK}, 46, 1, convert_stack, 0},
    {{"SliceLayer", LW_KIND_STRIDED_SLICE}, 49, 1, convert_slice, false},
    {{"StridedSliceLayer", LW_KIND_STRIDED_SLICE}, 28, 1, convert_slice, true},
    {{"PadLayer", LW_KIND_PAD}, 22, 1, convert_pad, 0},
    {{"GatherLayer", LW_KIND_GATHER}, 29, 2, convert_gather, 0},
    {{"SpaceToBatchNdLayer", LW_KIND_SPACE_TO_BATCH}, 16, 1, convert_space_to_batch, 0},
    {{"BatchToSpaceNdLayer", LW_KIND_BATCH_TO_SPACE}, 3, 1, convert_batch_to_space, 0},
    {{"SpaceToDepthLayer", LW_KIND_SPACE_TO_DEPTH}, 42, 1, convert_space_to_depth, 0},
    {{"DepthToSpaceLayer", LW_KIND_DEPTH_TO_SPACE}, 50, 1, convert_depth_to_space, 0},
    {{"FillLayer", LW_KIND_FILL}, 58, 1, convert_fill, 0},
    {{"RankLayer", LW_KIND_FILL}, 59, 1, convert_rank, 0},
    {{"ShapeLayer", LW_KIND_SHAPE}, 63, 1, convert_shape, 0},
};

const lw_operator_table armnn_movement_table = LW_OPERATOR_TABLE(rows);
