/* Activations. */
#include "formats/openvino/convert/tables.h"

#include <math.h>

static void convert_plain(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.activation.function = (lw_activation)variant;
}

static void convert_clamp(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.activation =
        (lw_activation_descriptor){LW_ACTIVATION_CLIP, lw_ir_float(node, "min", -INFINITY),
                                   lw_ir_float(node, "max", INFINITY)};
    if (lw_dtype_is_integer(lw_ir_input_port(node, 0)->dtype)) {
        node->draft.descriptor.as.activation.alpha =
            ceil(node->draft.descriptor.as.activation.alpha);
        node->draft.descriptor.as.activation.beta =
            floor(node->draft.descriptor.as.activation.beta);
    }
}

static void convert_elu(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.activation =
        (lw_activation_descriptor){LW_ACTIVATION_ELU, lw_ir_float(node, "alpha", 1), 0};
}

static void convert_gelu(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option modes[] = {{"erf", LW_ACTIVATION_GELU},
                                         {"tanh", LW_ACTIVATION_GELU_TANH}};
    node->draft.descriptor.as.activation.function = LW_IR_CHOICE(node, "approximation_mode", modes);
}

static void convert_fixed_hard_sigmoid(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.activation =
        (lw_activation_descriptor){LW_ACTIVATION_HARD_SIGMOID, 1.0 / 6, 0.5};
}

/* Further inputs are the parameters. */
static void convert_parametric(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.activation = (lw_activation_descriptor){(lw_activation)variant, 1, 0};
    lw_draft_bind(&node->draft, "alpha", 1);
    lw_draft_bind(&node->draft, "beta", 2);
}

/* A list of slopes is for the channels, if it is as long as they are. */
static void convert_prelu(lw_ir_node *node, int variant) {
    (void)variant;
    int64_t slopes = lw_ir_input_dim(node, 1, 0);
    int64_t channels = lw_ir_input_dim(node, 0, 1);
    if (lw_ir_input_port(node, 1)->shape.rank != 1 || slopes == 1 ||
        lw_ir_input_port(node, 0)->shape.rank < 3) {
        return;
    }
    int64_t last = lw_ir_input_dim(node, 0, -1);
    lw_draft_require(&node->draft, slopes >= 0 && (channels >= 0 || (last >= 0 && last != slopes)));
    node->draft.descriptor.as.prelu.broadcast_axis = channels == slopes || channels < 0 ? 1 : -1;
}

static void convert_softmax(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.softmax.function = (lw_softmax_function)variant;
    node->draft.descriptor.as.softmax.axis = lw_ir_int(node, "axis", 1);
}

static const lw_ir_operator rows[] = {
    {{"Clamp", LW_KIND_ACTIVATION}, convert_clamp, 0},
    {{"Elu", LW_KIND_ACTIVATION}, convert_elu, 0},
    {{"Gelu", LW_KIND_ACTIVATION}, convert_gelu, 0},
    {{"HardSigmoid", LW_KIND_ACTIVATION}, convert_parametric, LW_ACTIVATION_HARD_SIGMOID},
    {{"HSigmoid", LW_KIND_ACTIVATION}, convert_fixed_hard_sigmoid, 0},
    {{"HSwish", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_HARD_SWISH},
    {{"LogSoftmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_LOG},
    {{"Mish", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_MISH},
    {{"PReLU", LW_KIND_PRELU}, convert_prelu, 0},
    {{"ReLU", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_RELU},
    {{"Selu", LW_KIND_ACTIVATION}, convert_parametric, LW_ACTIVATION_SELU},
    {{"Sigmoid", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_SIGMOID},
    {{"SoftMax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_PLAIN},
    {{"SoftPlus", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_SOFTPLUS},
    {{"SoftSign", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_SOFTSIGN},
    {{"Swish", LW_KIND_ACTIVATION}, convert_parametric, LW_ACTIVATION_SWISH},
    {{"Tanh", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_TANH},
};

const lw_operator_table lw_ir_activation_table = LW_OPERATOR_TABLE(rows);
