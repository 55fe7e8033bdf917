/* Computing the layers of either twin on the same values. A link lends its values to both of its
 * tensors, each in its own layout and type. */
#include "base/arrays.h"
#include "canon/boundary.h"
#include "diff/pairing/twins.h"

lw_status lw_read_real(const lw_twins *self, const lw_twin *twin, const lw_recorded_value *value,
                       lw_array *array) {
    LW_TRY(lw_recording_read(twin->party->recording, value, array, self->error));
    return lw_decode(array, &twin->spots[value->tensor_id].steps, self->error);
}

static lw_axis_order order_to(const lw_twins *self, const lw_link *link, lw_side side) {
    return side == self->host->side ? link->order : lw_order_inverse(link->order);
}

/* Gives the other side's array the layout and the shape of this side's. A link's order is of the
 * guest's axes, which the host may have split or joined. */
static lw_status lay_out(const lw_twins *self, const lw_link *link, lw_side side,
                         const lw_shape *shape, lw_array *array, lw_error *error) {
    if (side == self->guest->side && link->order.rank == shape->rank &&
        lw_shape_count(shape) == lw_shape_count(&array->shape)) {
        array->shape = lw_ordered_shape(link->order, shape);
    }
    return lw_reorder(array, order_to(self, link, side), shape, error);
}

/* Formats differ in the types that they give indices and masks. */
lw_status lw_make_comparable(const lw_twins *self, const lw_link *link, lw_array arrays[2]) {
    lw_axis_order order = order_to(self, link, LW_SIDE_A);
    lw_shape ordered = lw_ordered_shape(order, &arrays[1].shape);
    bool fits = lw_array_count(&arrays[0]) == lw_array_count(&arrays[1]);
    if (link->is_strict) {
        fits = lw_shape_equal(&ordered, &arrays[0].shape);
    } else if (link->is_port && ordered.rank == arrays[0].shape.rank) {
        fits = lw_order_fits(order, &arrays[1].shape, &arrays[0].shape);
    }
    if (fits) {
        LW_TRY(lay_out(self, link, LW_SIDE_A, &arrays[0].shape, &arrays[1], self->error));
    }
    if (!self->has_models && !link->spots[LW_SIDE_A]->recorded->is_output) {
        lw_equate_lowest(arrays);
    }
    if (arrays[0].dtype == arrays[1].dtype || arrays[0].dtype == LW_STRING ||
        arrays[1].dtype == LW_STRING ||
        (lw_is_precision(arrays[0].dtype) && lw_is_precision(arrays[1].dtype))) {
        return LW_OK;
    }
    bool are_whole = lw_dtype_is_integer(arrays[0].dtype) && lw_dtype_is_integer(arrays[1].dtype);
    for (size_t side = 0; side < 2; side++) {
        LW_TRY(lw_retype(&arrays[side], are_whole ? LW_INT64 : LW_FLOAT32, self->error));
    }
    return LW_OK;
}

lw_status lw_lay_out_as_a(const lw_twins *self, const lw_link *link, lw_side side,
                          const lw_shape *shape, lw_array *array) {
    if (array->data == NULL || lw_shape_count(&array->shape) != lw_shape_count(shape)) {
        lw_array_free(array);
        return LW_OK;
    }
    return side == LW_SIDE_A ? lw_reorder(array, (lw_axis_order){0}, shape, self->error)
                             : lay_out(self, link, LW_SIDE_A, shape, array, self->error);
}

lw_status lw_read_pair(const lw_twins *self, const lw_link *link,
                       const lw_recorded_value *const values[2], lw_array arrays[2]) {
    arrays[0] = arrays[1] = (lw_array){0};
    LW_TRY(lw_read_real(self, &self->sides[0], values[0], &arrays[0]));
    LW_TRY(lw_read_real(self, &self->sides[1], values[1], &arrays[1]));
    return lw_make_comparable(self, link, arrays);
}

/* What lies outside the stretch, and what follows from shapes, is the run's own. */
static const lw_recorded_value *find_lent(void *context, const char *tensor) {
    const lw_twin *twin = context;
    const lw_spot *spot = lw_find_spot(twin, tensor);
    if (spot == NULL || spot->lender != NULL) {
        return spot != NULL ? &spot->lent : NULL;
    }
    return spot->seen != twin->search || !spot->is_data ? spot->value : NULL;
}

static lw_status adapt_loan(const lw_twin *twin, const lw_spot *spot, lw_array *array,
                            lw_error *error) {
    const lw_link *link = spot->lender;
    LW_TRY(lw_array_convert(&link->loan, link->loan.dtype, array, error));
    if (link->loan_side != twin->side) {
        LW_TRY(lay_out(twin->twins, link, twin->side, &spot->lent.shape, array, error));
    }
    LW_TRY(lw_encode(array, &spot->steps, spot->lent.dtype, error));
    return lw_retype(array, spot->lent.dtype, error);
}

static lw_status read_lent(void *context, const lw_recorded_value *value, lw_array *array,
                           lw_error *error) {
    const lw_twin *twin = context;
    const lw_spot *spot = &twin->spots[value->tensor_id];
    if (value != &spot->lent) {
        return lw_recording_read(twin->party->recording, value, array, error);
    }
    lw_status status = adapt_loan(twin, spot, array, error);
    if (status != LW_OK) {
        lw_array_free(array);
    }
    return status;
}

lw_status lw_view_open(lw_twins *self, lw_twin *twin) {
    twin->view = (lw_recording){.lender = {find_lent, read_lent, twin}};
    twin->view.summary.precision =
        self->precision != LW_FLOAT32 ? self->precision : LW_DTYPE_UNKNOWN;
    return twin->party->network == NULL
               ? LW_OK
               : lw_replayer_new(twin->party->network, &twin->view, NULL, &self->inquiry->options,
                                 &twin->replayer, self->error);
}

/* A value for a tensor, whether or not the run has one. */
static lw_recorded_value stand_in(const lw_twins *self, const lw_twin *twin, const lw_spot *spot) {
    return (lw_recorded_value){
        .tensor_id = (size_t)(spot - twin->spots),
        .tensor = spot->recorded->name,
        .sample = self->inquiry->sample,
        .iteration = "",
        .role = LW_VALUE_TRACED,
        .dtype = spot->recorded->dtype != LW_DTYPE_UNKNOWN || spot->value == NULL
                     ? spot->recorded->dtype
                     : spot->value->dtype,
        .has_elements = true,
    };
}

/* False if the loan does not fit the tensor. */
static bool lend(const lw_twins *self, const lw_twin *twin, const lw_link *link) {
    lw_spot *spot = link->spots[twin->side];
    const lw_array *loan = &link->loan;
    spot->lender = link;
    spot->lent = stand_in(self, twin, spot);
    spot->lent.statistics = lw_array_statistics(loan);
    spot->lent.shape = loan->shape;
    if (spot->lent.dtype == LW_DTYPE_UNKNOWN ||
        (lw_is_precision(spot->lent.dtype) && lw_is_precision(loan->dtype))) {
        spot->lent.dtype = loan->dtype;
    }
    if (link->loan_side != twin->side && spot->value != NULL) {
        spot->lent.shape = spot->value->shape;
    } else if (link->loan_side != twin->side && spot->declared != NULL) {
        spot->lent.shape = lw_boundary_shape(order_to(self, link, twin->side), &loan->shape,
                                             &spot->declared->array.shape);
    }
    return lw_shape_count(&spot->lent.shape) == lw_shape_count(&loan->shape);
}

static lw_status compute_on(lw_twins *self, lw_replayer *replayer, const lw_twin *twin,
                            const lw_spot *spot, lw_array *array) {
    lw_recorded_value value = stand_in(self, twin, spot);
    *array = (lw_array){0};
    if (replayer == NULL) {
        return LW_OK;
    }
    LW_TRY(lw_region_find(&replayer->region, &value, LW_FROM_NEAREST, self->error));
    LW_TRY(replayer->region.is_random ? LW_OK
                                      : lw_replayer_compute(replayer, &value, array, self->error));
    return array->data != NULL ? lw_decode(array, &spot->steps, self->error) : LW_OK;
}

lw_status lw_compute(lw_twins *self, lw_twin *twin, lw_spot *spot, lw_array *array) {
    return compute_on(self, twin->replayer, twin, spot, array);
}

lw_status lw_compute_onward(lw_twins *self, lw_link *link, const lw_array *value,
                            const lw_link *later, lw_array *array) {
    lw_twin *host = self->host;
    lw_spot *start = link->spots[host->side];
    start->seen = ++host->search;
    for (size_t place = start->place + 1; place < host->count; place++) {
        const lw_recorded_layer *layer = host->order[place]->recorded->producer;
        for (size_t i = 0; layer != NULL && i < layer->input_count; i++) {
            if (host->spots[layer->inputs[i]].seen == host->search) {
                host->order[place]->seen = host->search;
            }
        }
    }
    link->loan = *value;
    link->loan_side = LW_SIDE_A;
    *array = (lw_array){0};
    lw_status status =
        lend(self, host, link) ? lw_compute(self, host, later->spots[host->side], array) : LW_OK;
    link->loan = (lw_array){0};
    start->lender = NULL;
    return status;
}

/* As the guest recorded it, or else the host, or else as it follows from what the guest did. */
static lw_status fetch_loan(lw_twins *self, lw_link *link) {
    const lw_twin *twin =
        lw_guest_of(self, link)->value != NULL || lw_host_of(self, link)->value == NULL
            ? self->guest
            : self->host;
    const lw_spot *spot = link->spots[twin->side];
    link->loan_side = twin->side;
    return spot->value != NULL ? lw_read_real(self, twin, spot->value, &link->loan)
                               : compute_on(self, twin->party->replayer, twin, spot, &link->loan);
}

/* A quantised guest's results are the recorded ones, so it cannot be lent another shape. */
static bool has_other_shapes(const lw_twins *self, const lw_link *link) {
    const lw_recorded_value *a = link->spots[LW_SIDE_A]->value;
    const lw_recorded_value *b = link->spots[LW_SIDE_B]->value;
    if (!self->is_quantised || !link->is_strict || a == NULL || b == NULL) {
        return false;
    }
    lw_shape ordered = lw_ordered_shape(order_to(self, link, LW_SIDE_A), &b->shape);
    return !lw_shape_equal(&ordered, &a->shape);
}

lw_status lw_lend_sources(lw_twins *self, lw_stretch *stretch, bool *is_lent) {
    *is_lent = true;
    for (size_t i = 0; *is_lent && i < stretch->sources.count; i++) {
        lw_link *source = lw_link_in(&stretch->sources, i);
        LW_TRY(fetch_loan(self, source));
        *is_lent = source->loan.data != NULL && !has_other_shapes(self, source) &&
                   lend(self, self->host, source) && lend(self, self->guest, source);
        stretch->is_misshapen = source->loan.data != NULL && !*is_lent;
    }
    return LW_OK;
}

void lw_take_back_sources(const lw_stretch *stretch) {
    for (size_t i = 0; i < stretch->sources.count; i++) {
        lw_link *source = lw_link_in(&stretch->sources, i);
        lw_array_free(&source->loan);
        source->spots[0]->lender = source->spots[1]->lender = NULL;
    }
}

lw_status lw_replay_link(lw_twins *self, lw_twin *twin, lw_link *link, const lw_array *result,
                         lw_replay *replay) {
    lw_spot *spot = link->spots[twin->side];
    link->loan = *result;
    link->loan_side = LW_SIDE_A;
    lw_status status = LW_OK;
    replay->judgement = LW_REPLAY_FAULT;
    if (lend(self, twin, link)) {
        status = lw_region_find(&twin->replayer->region, &spot->lent, LW_FROM_NEAREST, self->error);
        status = status == LW_OK
                     ? lw_replay_region(twin->replayer, &spot->lent, replay, self->error)
                     : status;
    }
    link->loan = (lw_array){0};
    spot->lender = NULL;
    return status;
}
