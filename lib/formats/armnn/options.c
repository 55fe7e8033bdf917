/* What converters use to read a layer's descriptor and weights. */
#include "formats/armnn/node.h"

enum {
    LAYER_WEIGHTS = 2,
    LAYER_BIAS = 3,
};

int64_t armnn_count(const armnn_node *node, unsigned place, int64_t fallback) {
    return lw_fb_int(node->options, place, LW_UINT32, fallback);
}

int64_t armnn_signed(const armnn_node *node, unsigned place, int64_t fallback) {
    return lw_fb_int(node->options, place, LW_INT32, fallback);
}

int64_t armnn_byte(const armnn_node *node, unsigned place, int64_t fallback) {
    return lw_fb_int(node->options, place, LW_UINT8, fallback);
}

double armnn_float(const armnn_node *node, unsigned place, double fallback) {
    return lw_fb_float(node->options, place, fallback);
}

lw_ints armnn_list(armnn_node *node, unsigned place) {
    lw_array list = lw_fb_array(node->options, place, LW_INT32);
    return lw_draft_read_ints(&node->draft, &list);
}

int64_t armnn_choose(armnn_node *node, unsigned place, lw_ints options) {
    size_t number = (size_t)armnn_byte(node, place, 0);
    node->draft.declined |= number >= options.count;
    return options.values[number < options.count ? number : 0];
}

lw_layout armnn_layout(armnn_node *node, unsigned place, lw_layout fallback) {
    return lw_fb_has(node->options, place)
               ? (lw_layout)armnn_choose(node, place, LW_INTS(LW_CHANNELS_LAST, LW_CHANNELS_FIRST))
               : fallback;
}

lw_tensor_spec armnn_constant(armnn_node *node, lw_fb_table table, unsigned place) {
    lw_draft *draft = &node->draft;
    lw_tensor_spec spec = {0};
    if (lw_fb_has(table, place) && draft->status == LW_OK) {
        draft->status =
            armnn_read_constant(lw_fb_child(table, place), draft->scratch, &spec, draft->error);
    }
    return draft->status == LW_OK ? spec : (lw_tensor_spec){0};
}

const char *armnn_add_weight(armnn_node *node, unsigned place, const char *role) {
    lw_tensor_spec spec = armnn_constant(node, node->layer->table, place);
    node->draft.declined |= spec.data == NULL;
    return node->draft.declined ? NULL : lw_draft_add_constant(&node->draft, role, spec);
}

void armnn_take_weights(armnn_node *node, bool has_bias) {
    if (node->layer->input_count > 1) {
        node->draft.declined |= node->layer->input_count != (has_bias ? 3 : 2);
        return;
    }
    const char *weights = armnn_add_weight(node, LAYER_WEIGHTS, "weights");
    const char *bias = has_bias ? armnn_add_weight(node, LAYER_BIAS, "bias") : NULL;
    lw_draft_set_inputs(&node->draft, LW_NAMES(node->draft.inputs.values[0], weights, bias));
}
