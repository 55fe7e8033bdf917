/* Operators that copy or convert a tensor, and assertions, which become no layer. */
#include "formats/pytorch/convert/tables.h"

static void pass_on(lw_torch_op *op, lw_torch_item given) {
    lw_dtype dtype = lw_torch_item_dtype(given);
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_COPY);
    if (dtype != op->result->dtype) {
        descriptor = lw_descriptor_default(LW_KIND_CAST);
        descriptor.as.cast.to = op->result->dtype;
        descriptor.as.cast.saturate = lw_dtype_describe(op->result->dtype)->bits != 8 ||
                                      !lw_dtype_is_float(op->result->dtype);
    }
    lw_torch_become(op, descriptor, LW_NAMES(lw_torch_as(op, given, dtype)));
}

static void convert_conversion(lw_torch_op *op) {
    lw_torch_ignore(op, "dtype other copy");
    pass_on(op, lw_torch_item_of(op, LW_TORCH_SELF));
}

/* The first operand gives only the shape. */
static void convert_overwriting(lw_torch_op *op) {
    lw_torch_item target = lw_torch_item_of(op, LW_TORCH_SELF);
    lw_torch_item source = lw_torch_item_of(op, "src value");
    lw_shape given = lw_torch_shape_of(source);
    if (lw_shape_count(&given) >= 0 && lw_shape_equal(&given, &op->result->shape)) {
        pass_on(op, source);
        return;
    }
    lw_torch_become(op, lw_descriptor_default(LW_KIND_EXPAND),
                    LW_NAMES(lw_torch_as(op, source, op->result->dtype)));
    lw_torch_set_list(op, "shape", lw_torch_sizes(op, target));
}

static const lw_torch_converter rows[] = {
    {{"aten.to", LW_KIND_CAST}, convert_conversion, 0},
    {{"aten._to_copy", LW_KIND_CAST}, convert_conversion, 0},
    {{"aten.type_as", LW_KIND_CAST}, convert_conversion, 0},
    {{"prims.convert_element_type", LW_KIND_CAST}, convert_conversion, 0},
    {{"torch.sym_float", LW_KIND_CAST}, convert_conversion, 0},
    {{"torch.sym_int", LW_KIND_CAST}, convert_conversion, 0},
    {{"math.trunc", LW_KIND_CAST}, convert_conversion, 0},
    {{"aten.clone", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.contiguous", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.alias", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.detach", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.lift_fresh", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.lift_fresh_copy", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.resolve_conj", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.resolve_neg", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.positive", LW_KIND_COPY}, convert_conversion, 0},
    {{"aten.copy", LW_KIND_COPY}, convert_overwriting, 0},
    {{"aten.fill", LW_KIND_EXPAND}, convert_overwriting, 0},
    {{"aten.item", LW_KIND_SQUEEZE}, lw_torch_take_operand, 0},
    {{"aten._local_scalar_dense", LW_KIND_SQUEEZE}, lw_torch_take_operand, 0},
    {{"aten._assert_tensor_metadata", LW_KIND_COUNT}, NULL, 0},
    {{"aten._assert_scalar", LW_KIND_COUNT}, NULL, 0},
    {{"aten._assert_async", LW_KIND_COUNT}, NULL, 0},
    {{"aten.sym_constrain_range", LW_KIND_COUNT}, NULL, 0},
    {{"aten.sym_constrain_range_for_size", LW_KIND_COUNT}, NULL, 0},
};

const lw_operator_table lw_torch_copies = LW_OPERATOR_TABLE(rows);
