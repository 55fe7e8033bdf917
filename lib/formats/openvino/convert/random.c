/* Operations that draw random numbers. */
#include "formats/openvino/convert/tables.h"

static void convert_multinomial(lw_ir_node *node, int variant) {
    (void)variant;
    lw_multinomial_descriptor *draw = &node->draft.descriptor.as.multinomial;
    draw->dtype = lw_ir_output_port(node, 0)->dtype;
    draw->seed = lw_ir_float(node, "op_seed", 0);
    lw_draft_require(&node->draft, lw_ir_bool(node, "log_probs", false) &&
                                       lw_ir_bool(node, "with_replacement", false));
    lw_draft_bind(&node->draft, "samples", 1);
}

static void convert_uniform(lw_ir_node *node, int variant) {
    (void)variant;
    lw_random_descriptor *draw = &node->draft.descriptor.as.random;
    draw->distribution = LW_DISTRIBUTION_UNIFORM;
    draw->dtype = lw_ir_output_port(node, 0)->dtype;
    draw->seed = lw_ir_float(node, "op_seed", 0);
    lw_draft_require(&node->draft, lw_dtype_is_float(draw->dtype));
    lw_draft_bind(&node->draft, "shape", 0);
    lw_draft_bind(&node->draft, "low", 1);
    lw_draft_bind(&node->draft, "high", 2);
}

static const lw_ir_operator rows[] = {
    {{"Multinomial", LW_KIND_MULTINOMIAL}, convert_multinomial, 0},
    {{"RandomUniform", LW_KIND_RANDOM}, convert_uniform, 0},
};

const lw_operator_table lw_ir_random_table = LW_OPERATOR_TABLE(rows);
