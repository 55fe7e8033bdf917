/* A lookup in a packed table as the lookup in real numbers that it stands for. */
#include "canon/normalise.h"
#include "ops/packed_gather.h"

#include <math.h>

enum {
    TABLE,
    INDICES,
    SCALES,
    ZERO_POINTS,
};

/* NULL unless the operand is a constant that is used as it is stored. */
static const lw_array *stored_array(const lw_node *draft, size_t index) {
    const lw_tensor *tensor = lw_layer_input(draft->layer, index);
    const lw_weight *weight = tensor != NULL ? draft->operands[index].weight : NULL;
    return weight != NULL && lw_weight_is_readable(weight) ? lw_tensor_constant(tensor) : NULL;
}

/* The view has a row for each block, since a weight's scales go by rows. */
static lw_status view_as_reals(lw_outline *self, const lw_packed_table *table,
                               lw_operand *operand) {
    size_t blocks = lw_array_count(table->scales);
    lw_quantisation *codes = lw_arena_alloc(&self->arena, 1, sizeof *codes);
    double *scales = lw_arena_alloc(&self->arena, blocks, sizeof *scales);
    int64_t *zeros = lw_arena_alloc(&self->arena, blocks, sizeof *zeros);
    if (codes == NULL || scales == NULL || zeros == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    lw_weight weight = lw_weight_of(operand->tensor, &table->codes);
    for (size_t i = 0; i < blocks; i++) {
        scales[i] = lw_packed_scale(table, i * table->block_size);
        zeros[i] = lw_packed_zero_point(table, i * table->block_size);
        weight.step = fmax(weight.step, fabs(scales[i]));
    }
    *codes = (lw_quantisation){{scales, blocks}, {zeros, blocks}, 0};
    weight.codes = codes;
    weight.array.shape = LW_SHAPE((int64_t)blocks, (int64_t)table->block_size);
    return lw_set_weight(self, operand, weight);
}

lw_status lw_restate_packed_gather(lw_outline *self, lw_node *draft) {
    if (draft->descriptor.kind != LW_KIND_PACKED_GATHER) {
        return LW_OK;
    }
    lw_packed_gather_descriptor fields = draft->descriptor.as.packed_gather;
    const lw_array *stored = stored_array(draft, TABLE);
    const lw_array *scales = stored_array(draft, SCALES);
    const lw_array *zeros = stored_array(draft, ZERO_POINTS);
    if (stored == NULL || scales == NULL || lw_array_count(scales) == 0 ||
        (zeros == NULL && lw_layer_input(draft->layer, ZERO_POINTS) != NULL) ||
        fields.block_axis != stored->shape.rank - 1) {
        return LW_OK;
    }
    lw_packed_table table = lw_packed_table_of(&fields, stored, scales, zeros);
    bool has_whole_blocks =
        lw_array_count(&table.codes) == lw_array_count(scales) * table.block_size;
    if (!has_whole_blocks) {
        return LW_OK;
    }
    LW_TRY(view_as_reals(self, &table, &draft->operands[TABLE]));
    draft->descriptor = lw_descriptor_default(LW_KIND_GATHER);
    draft->descriptor.as.gather.axis = fields.axis;
    draft->input_count = draft->operand_count = INDICES + 1;
    return LW_OK;
}
