/* One of the file's layers on its way to becoming one of ours, and what converters use. The fields
 * of a descriptor are known by their places in its table. */
#ifndef LW_FORMATS_ARMNN_NODE_H
#define LW_FORMATS_ARMNN_NODE_H

#include "formats/armnn/index.h"
#include "formats/steps.h"

typedef struct armnn_node {
    lw_draft draft;
    const armnn_index *index;
    const armnn_layer *layer;
    lw_fb_table options;
    lw_tensor_spec input; /* What the file states of the first input, and of the first result. */
    lw_tensor_spec result;
    int variant;
} armnn_node;

typedef struct armnn_converter {
    lw_operator operator;
    int code;
    unsigned inputs;                   /* The fewest that it has. */
    void (*convert)(armnn_node *node); /* NULL if the kind's defaults are right. */
    int variant;
} armnn_converter;

#define ARMNN_FIELDS(node, kind) (&(node)->draft.descriptor.as.kind)

extern const lw_operator_table armnn_elementwise_table;
extern const lw_operator_table armnn_movement_table;
extern const lw_operator_table armnn_recurrent_table;
extern const lw_operator_table armnn_statistics_table;
extern const lw_operator_table armnn_window_table;

/* tensor.c */

/* The type, shape and quantisation that a TensorInfo states. */
LW_MUST_USE lw_status armnn_describe(lw_fb_table info, lw_arena *scratch, lw_tensor_spec *spec,
                                     lw_error *error);
/* The same for a ConstTensor, with its data borrowed. */
LW_MUST_USE lw_status armnn_read_constant(lw_fb_table constant, lw_arena *scratch,
                                          lw_tensor_spec *spec, lw_error *error);

/* node.c */

LW_MUST_USE lw_status armnn_read_layer(lw_builder *builder, const armnn_index *index,
                                       const armnn_layer *layer, lw_arena *scratch,
                                       lw_error *error);

/* options.c */

int64_t armnn_count(const armnn_node *node, unsigned place, int64_t fallback);
int64_t armnn_signed(const armnn_node *node, unsigned place, int64_t fallback);
/* An enum or a bool. */
int64_t armnn_byte(const armnn_node *node, unsigned place, int64_t fallback);
double armnn_float(const armnn_node *node, unsigned place, double fallback);
lw_ints armnn_list(armnn_node *node, unsigned place);
/* The entry of `options` that an enum numbers. Declines if there is none. */
int64_t armnn_choose(armnn_node *node, unsigned place, lw_ints options);
lw_layout armnn_layout(armnn_node *node, unsigned place, lw_layout fallback);

/* The ConstTensor at this place of a table. Its data is NULL if it is absent. */
lw_tensor_spec armnn_constant(armnn_node *node, lw_fb_table table, unsigned place);
/* Adds a weight that the layer holds, and gives its name. Declines if it is absent. */
const char *armnn_add_weight(armnn_node *node, unsigned place, const char *role);
/* Makes the inputs those of a product. Older files hold its weights and bias in the layer. */
void armnn_take_weights(armnn_node *node, bool has_bias);

#endif
