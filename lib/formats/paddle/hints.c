/* The attributes that a converter may leave unread. Any other makes its layer opaque. */
#include "formats/paddle/reader.h"

#include <string.h>

/* Whatever their values, these do not change what an operator computes in inference. */
static const char hints[] =
    /* Where it came from. */
    "op_callstack op_device op_namescope op_role op_role_var struct_name "
    /* Which kernel runs it, and where. */
    "exhaustive_search force_cpu force_fp32_output im2col_step mkldnn_data_type onednn_data_type "
    "place place_type use_addto use_cudnn use_mkldnn use_onednn use_quantizer workspace_size_MB "
    /* How it trains. */
    "dropout_prob epmap fix_seed grad_inplace height_sections is_distributed is_sparse is_test "
    "momentum persistable remote_prefetch seed slot sparse stop_gradient table_names trainer_id "
    /* What its tensors state too. */
    "dtype in_dtype infer_flags input_size out_dtype "
    /* What a quantiser noted of a float operator. */
    "out_threshold skip_quant with_quant_attr";

/* These have no bearing at 0 or empty, or at 1. They belong to the fused and int8 forms of oneDNN.
 */
static const char idle_at_zero[] =
    "fuse_activation fuse_alpha fuse_beta fuse_brelu fuse_relu fuse_relu_before_depthwise_conv "
    "fuse_residual_connection fuse_with_relu fused_reshape_Out fused_reshape_X fused_reshape_Y "
    "fused_transpose_Out fused_transpose_X fused_transpose_Y x_data_format y_data_format "
    "allow_out_of_range str_value";
static const char idle_at_one[] = "Scale_in Scale_in_eltwise Scale_out Scale_weights Scale_x "
                                  "Scale_y head_number scale_out scale_x scale_y y_num_col_dims";

#define CONVOLUTIONS "conv2d conv3d depthwise_conv2d"
#define POOLS "max_pool2d_with_index pool2d pool3d"
#define RESIZES                                                                                    \
    "bicubic_interp bicubic_interp_v2 bilinear_interp bilinear_interp_v2 linear_interp "           \
    "linear_interp_v2 nearest_interp nearest_interp_v2 trilinear_interp trilinear_interp_v2"

/* The converter reads these where they count: not if a tensor or another attribute overrides them.
 */
static const struct conditional {
    const char *types;
    const char *attributes;
} conditionals[] = {
    {CONVOLUTIONS, "dilations fuse_brelu_threshold"},
    {POOLS, "ceil_mode exclusive global_pooling ksize padding_algorithm paddings strides"},
    {RESIZES, "align_mode interp_method out_d out_h out_w scale"},
    {"arg_max arg_min argmax argmin", "axis keepdims"},
    {"argsort", "stable"},
    {"batch_norm batch_norm_", "trainable_statistics use_global_stats"},
    {"clip", "max min"},
    {"concat gather", "axis"},
    {"expand_as expand_as_v2", "target_shape"},
    {"expand_v2 fill_constant reshape2 set_value", "shape value values"},
    {"one_hot_v2", "depth"},
    {"p_norm", "axis epsilon"},
    {"prelu softmax transpose2", "data_format"},
    {"put_along_axis", "Include_self include_self"},
    {"reduce_all reduce_amax reduce_amin reduce_any reduce_max reduce_mean reduce_min reduce_prod "
     "reduce_sum",
     "dim"},
    {"scale", "scale"},
    {"set_value slice strided_slice", "ends starts steps strides"},
    {"split split_with_num unstack", "axis num sections"},
    {"squeeze2 unsqueeze2", "axes"},
    {"tile", "repeat_times"},
    {"top_k_v2", "k"},
    {"pad3d", "paddings"},
    {"yolo_box", "iou_aware_factor"},
};

static bool is_all(const lw_paddle_attribute *attribute, double value) {
    bool is =
        attribute->text == NULL || attribute->text[0] == '\0' || strcmp(attribute->text, "[]") == 0;
    for (size_t i = 0; i < attribute->floats.count; i++) {
        is = is && attribute->floats.values[i] == value;
    }
    return is;
}

static bool may_go_unread(const char *type, const lw_paddle_attribute *attribute) {
    const char *name = attribute->name;
    bool may = lw_is_listed(name, hints) ||
               (is_all(attribute, 0) && lw_is_listed(name, idle_at_zero)) ||
               (is_all(attribute, 1) && lw_is_listed(name, idle_at_one));
    for (size_t i = 0; !may && i < LW_COUNT(conditionals); i++) {
        may = lw_is_listed(type, conditionals[i].types) &&
              lw_is_listed(name, conditionals[i].attributes);
    }
    return may;
}

bool lw_paddle_is_all_read(const lw_paddle_node *node) {
    const char *dot = strchr(node->type, '.'); /* After the dialect of a JSON program. */
    const char *type = dot != NULL ? dot + 1 : node->type;
    for (size_t i = 0; i < node->attribute_count; i++) {
        const lw_paddle_attribute *attribute = &node->attributes[i];
        if (attribute->is_undecoded || (!attribute->was_read && !may_go_unread(type, attribute))) {
            return false;
        }
    }
    return true;
}
