/* Descriptors that mean the same. Each function takes a draft that is in its frame. */
#include "canon/normalise.h"

#include <float.h>

static void pick_activation(lw_activation_descriptor *activation) {
    bool is_relu = (activation->function == LW_ACTIVATION_CLIP && activation->alpha == 0 &&
                    activation->beta >= FLT_MAX) ||
                   (activation->function == LW_ACTIVATION_LEAKY_RELU && activation->alpha == 0);
    if (is_relu || activation->function == LW_ACTIVATION_RELU) {
        *activation = (lw_activation_descriptor){.function = LW_ACTIVATION_RELU};
    }
}

static void make_global_pool(lw_node *draft, lw_pool_type type) {
    draft->descriptor = lw_descriptor_default(LW_KIND_GLOBAL_POOL);
    draft->descriptor.as.global_pool.type = type;
}

/* Pads never win a maximum, so those at the end need be only as many as the last window covers. */
static lw_status trim_max_pool(lw_outline *self, lw_node *draft, const lw_shape *input) {
    lw_pool_descriptor *pool = &draft->descriptor.as.pool;
    lw_shape output = lw_shape_in_frame(draft, draft->layer->outputs[0]);
    size_t spatial = pool->size.count;
    int64_t *pads = lw_arena_copy(&self->arena, pool->pads.values, 2 * spatial, sizeof *pads);
    for (size_t i = 0; pads != NULL && i < spatial; i++) {
        if (input->dims[i + 2] < 0 || output.rank != input->rank || output.dims[i + 2] < 0) {
            return LW_OK;
        }
        int64_t reach = (output.dims[i + 2] - 1) * pool->strides.values[i] +
                        (pool->size.values[i] - 1) * pool->dilations.values[i] + 1 - pads[i];
        pads[spatial + i] = reach > input->dims[i + 2] ? reach - input->dims[i + 2] : 0;
    }
    pool->pads.values = pads;
    pool->rounding = LW_ROUND_FLOOR;
    return pads != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

static lw_status pick_pool(lw_outline *self, lw_node *draft, const lw_shape *input) {
    lw_pool_descriptor *pool = &draft->descriptor.as.pool;
    size_t spatial = pool->size.count;
    if (pool->layout != LW_CHANNELS_FIRST || pool->padding != LW_PADDING_EXPLICIT ||
        input->rank != (int)spatial + 2 || pool->strides.count != spatial ||
        pool->dilations.count != spatial || pool->pads.count != 2 * spatial) {
        return LW_OK;
    }
    LW_TRY(pool->type == LW_POOL_MAX ? trim_max_pool(self, draft, input) : LW_OK);
    bool is_padded = false;
    bool fits = true;
    bool is_whole =
        pool->type != LW_POOL_LP && pool->divisor == 0 && draft->layer->output_count == 1;
    for (size_t i = 0; i < spatial; i++) {
        int64_t size = input->dims[i + 2];
        int64_t pads = pool->pads.values[i] + pool->pads.values[spatial + i];
        int64_t span = (pool->size.values[i] - 1) * pool->dilations.values[i] + 1;
        is_padded |= pool->pads.values[i] != 0 || pool->pads.values[spatial + i] != 0;
        fits = fits && size >= 0 && pool->strides.values[i] > 0 &&
               (size + pads - span) % pool->strides.values[i] == 0;
        is_whole = is_whole && size == pool->size.values[i] && span == size;
    }
    pool->rounding = fits ? LW_ROUND_FLOOR : pool->rounding;
    bool may_overhang = is_padded || pool->rounding == LW_ROUND_CEIL;
    pool->count_pads =
        pool->count_pads && may_overhang && pool->type != LW_POOL_MAX && pool->divisor == 0;
    if (is_whole && !is_padded) {
        make_global_pool(draft, pool->type);
    }
    return LW_OK;
}

static void pick_reduction(lw_node *draft, const lw_shape *input) {
    const lw_reduce_descriptor *reduce = &draft->descriptor.as.reduce;
    if (reduce->keep_dims && input->rank == 4 && reduce->axes.count == 2 &&
        reduce->axes.values[0] == 2 && reduce->axes.values[1] == 3 &&
        (reduce->operation == LW_REDUCE_MEAN || reduce->operation == LW_REDUCE_MAX)) {
        make_global_pool(draft,
                         reduce->operation == LW_REDUCE_MEAN ? LW_POOL_AVERAGE : LW_POOL_MAX);
    }
}

/* Whole factors are stated as scales, and only for the axes that change. */
static lw_status pick_resize(lw_outline *self, lw_node *draft, const lw_shape *input) {
    lw_resize_descriptor *resize = &draft->descriptor.as.resize;
    lw_resize_descriptor usual = lw_descriptor_default(LW_KIND_RESIZE).as.resize;
    resize->rounding = resize->method == LW_RESIZE_NEAREST ? resize->rounding : usual.rounding;
    if (resize->method != LW_RESIZE_CUBIC) {
        resize->cubic_coefficient = usual.cubic_coefficient;
    }
    size_t count = resize->axes.count;
    int64_t *axes = lw_arena_alloc(&self->arena, count, sizeof *axes);
    double *scales = lw_arena_alloc(&self->arena, count, sizeof *scales);
    if (axes == NULL || scales == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    if (resize->aspect != LW_ASPECT_STRETCH || resize->region.count != 0 ||
        resize->coordinates == LW_HALF_PIXEL_UNSHIFTED ||
        (resize->scales.count != count && resize->sizes.count != count)) {
        return LW_OK;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        axes[kept] = resize->axes.values[i];
        int64_t size = axes[kept] >= 0 && axes[kept] < input->rank ? input->dims[axes[kept]] : -1;
        if (resize->scales.count != count && (size <= 0 || resize->sizes.values[i] % size != 0)) {
            return LW_OK;
        }
        scales[kept] = resize->scales.count == count
                           ? resize->scales.values[i]
                           : (double)resize->sizes.values[i] / (double)size;
        kept += scales[kept] != 1;
    }
    if (kept > 0) {
        resize->axes = (lw_ints){axes, kept};
        resize->scales = (lw_floats){scales, kept};
        resize->sizes = (lw_ints){0};
    }
    return LW_OK;
}

static void put_weight_second(lw_node *draft) {
    if (lw_node_commutes(draft) && draft->operands[0].weight != NULL) {
        lw_operand weight = draft->operands[0];
        draft->operands[0] = draft->operands[1];
        draft->operands[1] = weight;
    }
}

lw_status lw_pick_synonym(lw_outline *self, lw_node *draft) {
    lw_descriptor *descriptor = &draft->descriptor;
    if (descriptor->runtime_fields != 0 || draft->input_count == 0 ||
        draft->operands[0].tensor == NULL) {
        return LW_OK;
    }
    lw_shape input = lw_shape_in_frame(draft, draft->operands[0].tensor);
    switch (descriptor->kind) {
    case LW_KIND_ACTIVATION:
        pick_activation(&descriptor->as.activation);
        return LW_OK;
    case LW_KIND_POOL:
        return pick_pool(self, draft, &input);
    case LW_KIND_REDUCE:
        pick_reduction(draft, &input);
        return LW_OK;
    case LW_KIND_RESIZE:
        return pick_resize(self, draft, &input);
    case LW_KIND_TOP_K:
        /* It is a freedom of the runtime, and the model's function is the same. */
        descriptor->as.top_k.any_tie_order = false;
        return LW_OK;
    case LW_KIND_GATHER:
        /* It only defines what is an error elsewhere. */
        descriptor->as.gather.zeros_outside = false;
        return LW_OK;
    case LW_KIND_ARITHMETIC:
        put_weight_second(draft);
        return LW_OK;
    default:
        return LW_OK;
    }
}
