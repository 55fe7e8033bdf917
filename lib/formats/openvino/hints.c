/* The attributes that a converter may leave unread. Any other makes its layer opaque. */
#include "formats/openvino/node.h"

#include <string.h>

#define WINDOWS                                                                                    \
    "AvgPool Convolution ConvolutionBackpropData DeformableConvolution GroupConvolution "          \
    "GroupConvolutionBackpropData MaxPool"
#define CELLS "GRUCell GRUSequence LSTMCell LSTMSequence RNNCell RNNSequence"

static const struct hint {
    const char *types;
    const char *attributes;
} hints[] = {
    /* These repeat the type or the number of the results. */
    {"AdaptiveMaxPool MaxPool", "index_element_type"},
    {"Multinomial", "convert_type"},
    {"NonZero RandomUniform Range", "output_type"},
    {"ReadValue", "variable_shape variable_type"},
    {"Split", "num_splits"},
    {"DetectionOutput", "num_classes"},
    {"ROIPooling", "output_roi output_size"},

    /* These count only in some modes, in which the converter reads them or declines. */
    {WINDOWS, "pads_begin pads_end"},
    {"MaxPool", "axis"},
    {CELLS, "activations_alpha activations_beta"},
    {"DetectionOutput", "input_height input_width objectness_score"},
    {"Divide", "m_pythondiv"},
    {"Interpolate", "antialias coordinate_transformation_mode cube_coeff nearest_mode"},
    {"PriorBox", "fixed_ratio"},
    {"ScatterElementsUpdate", "use_init_val"},

    /* No two backends draw the same numbers. A variable's name only pairs its two layers. */
    {"Multinomial RandomUniform", "alignment global_seed"},
    {"Assign ReadValue", "variable_id"},

    /* The Model Optimizer copied these from Caffe and others. OpenVINO does not read them. */
    {"Convolution GroupConvolution", "output_padding"},
    {"AvgPool MaxPool", "exclude-pad pool-method"},
    {"DetectionOutput",
     "eta height height_scale interp_mode label_map_file name_size_file num_test_image "
     "output_directory output_format output_name_prefix pad_mode pad_value prob resize_mode "
     "save_file visualize visualize_threshold width width_scale"},
    {"PriorBox", "img_h img_size img_w step_h step_w"},
    {"PriorBoxClustered", "flip img_h img_size img_w"},
};

static bool is_hint(const lw_ir_node *node, const char *name) {
    for (size_t i = 0; i < LW_COUNT(hints); i++) {
        if (lw_is_listed(node->layer->type, hints[i].types) &&
            lw_is_listed(name, hints[i].attributes)) {
            return true;
        }
    }
    return false;
}

bool lw_ir_has_unread(const lw_ir_node *node) {
    const xmlAttr *first = node->data != NULL ? node->data->properties : NULL;
    for (const xmlAttr *attribute = first; attribute != NULL; attribute = attribute->next) {
        if (attribute->_private == NULL && !is_hint(node, (const char *)attribute->name)) {
            return true;
        }
    }
    return false;
}
