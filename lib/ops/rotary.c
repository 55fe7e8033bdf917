/* Rotary position embedding. */
#include "ops/support/heads.h"
#include "ops/support/rule.h"

enum {
    INPUT,
    COS,
    SIN,
    POSITION_IDS,
};

/* If nothing else tells how many heads there are, each is as wide as the tables allow. */
static lw_status find_heads(lw_call *call, lw_shape *shape) {
    const lw_shape *input = &call->inputs[INPUT]->shape;
    const lw_shape *table = &call->inputs[COS]->shape;
    int64_t heads = call->descriptor.as.rotary.heads;
    if (heads == 0 && input->rank == 3) {
        int64_t pairs = table->rank > 0 ? table->dims[table->rank - 1] : LW_DIM_UNKNOWN;
        heads = pairs > 0 && input->dims[2] > 0 ? input->dims[2] / 2 / pairs : 1;
    }
    return lw_heads_shape(call, "input", call->inputs[INPUT], heads, shape);
}

static lw_status infer_rotary(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    const lw_array *ids = inputs[POSITION_IDS];
    int table_rank = ids != NULL ? 2 : 3;
    lw_shape shape;
    LW_TRY(lw_require_range(call, "size", LW_INTS(call->descriptor.as.rotary.size), 0));
    LW_TRY(lw_require_rank(call, "cos", inputs[COS], table_rank, table_rank));
    LW_TRY(lw_require_shape(call, "sin", inputs[SIN], inputs[COS]->shape));
    LW_TRY(find_heads(call, &shape));
    lw_shape tokens = LW_SHAPE(shape.dims[LW_BATCH], shape.dims[LW_TOKEN]);
    if (ids == NULL) {
        LW_TRY(lw_require_shape(call, "cos", inputs[COS],
                                LW_SHAPE(tokens.dims[0], tokens.dims[1], LW_DIM_UNKNOWN)));
    } else if (ids->shape.rank < 2) {
        LW_TRY(lw_require_count(call, "position_ids", ids, 1));
    } else {
        LW_TRY(lw_require_shape(call, "position_ids", ids, tokens));
    }
    return lw_infer_same(call);
}

static int64_t position_of(const lw_array *ids, int64_t index, int64_t length) {
    if (ids == NULL) {
        return index;
    }
    if (ids->shape.rank == 2) {
        return lw_array_get_int(ids, (size_t)index);
    }
    return lw_dim_add(lw_array_get_int(ids, 0), index % length);
}

static lw_status run_rotary(lw_call *call) {
    const lw_rotary_descriptor *fields = &call->descriptor.as.rotary;
    lw_shape shape;
    lw_array heads;
    LW_TRY(find_heads(call, &shape));
    LW_TRY(lw_heads_read(call, (lw_heads_source){.array = call->inputs[INPUT]}, shape, &heads));
    int64_t count = shape.dims[LW_BATCH] * shape.dims[LW_TOKEN];
    int64_t *positions = NULL;
    LW_SCRATCH(call, positions, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        positions[i] = position_of(call->inputs[POSITION_IDS], i, shape.dims[LW_TOKEN]);
    }
    int64_t size = fields->size > 0 ? fields->size : shape.dims[LW_FEATURE];
    lw_rotation rotation = {call->inputs[COS], call->inputs[SIN], positions, size / 2,
                            fields->interleaved};
    LW_TRY(lw_heads_rotate(call, &rotation, &heads));
    lw_heads_write(&call->outputs[0], &heads);
    return LW_OK;
}

const lw_op lw_op_rotary = {infer_rotary, run_rotary, 0};
