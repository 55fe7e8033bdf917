/* The guest's values under the host's names, in its layouts and its types. */
#include "diff/twins/twins.h"
#include "replay/arrays.h"

lw_status lw_read_real(lw_twins *self, const lw_twin *twin, const lw_spot *spot, lw_array *array) {
    const lw_recording *run = twin->stand_in != NULL ? twin->stand_in : twin->party->recording;
    LW_TRY(lw_recording_read(run, spot->value, array, self->error));
    return lw_dtype_is_integer(array->dtype) ? lw_decode(array, &spot->steps, self->error) : LW_OK;
}

lw_status lw_read_partner(lw_twins *self, const lw_spot *host, lw_array *array) {
    LW_TRY(lw_read_real(self, &self->guest, host->partner, array));
    return host->is_misshapen ? LW_OK
                              : lw_reorder(array, &host->order, &host->value->shape, self->error);
}

/* Formats differ in the types that they give indices and masks. */
lw_status lw_read_pair(lw_twins *self, const lw_spot *host, lw_array arrays[2]) {
    lw_array *own = &arrays[self->host.side];
    lw_array *other = &arrays[self->guest.side];
    *own = *other = (lw_array){0};
    LW_TRY(lw_read_real(self, &self->host, host, own));
    if (self->host.side == LW_SIDE_A) {
        LW_TRY(lw_read_partner(self, host, other));
    } else {
        LW_TRY(lw_read_real(self, &self->guest, host->partner, other));
        LW_TRY(host->is_misshapen ? LW_OK
                                  : lw_reorder_back(own, &host->order, &other->shape, self->error));
    }
    if (lw_is_precision(own->dtype) && lw_is_precision(other->dtype)) {
        return LW_OK;
    }
    lw_dtype common = lw_dtype_is_integer(own->dtype) && lw_dtype_is_integer(other->dtype)
                          ? LW_INT64
                          : LW_FLOAT32;
    LW_TRY(lw_retype(own, common, self->error));
    return lw_retype(other, common, self->error);
}

static const lw_recorded_value *find_lent(void *context, const char *tensor) {
    const lw_twins *self = context;
    const lw_recording *run = self->host.party->recording;
    const lw_recorded_tensor *known = lw_map_get(&run->tensors_by_name, tensor);
    const lw_spot *spot = known != NULL ? &self->host.spots[known - run->tensors] : NULL;
    return spot != NULL && spot->partner != NULL && !spot->is_misshapen
               ? &self->lent[known - run->tensors]
               : NULL;
}

static lw_status read_lent(void *context, const lw_recorded_value *value, lw_array *array,
                           lw_error *error) {
    lw_twins *self = context;
    const lw_spot *host = &self->host.spots[value->tensor_id];
    lw_status status = lw_read_partner(self, host, array);
    if (status == LW_OK && host->steps.holds_codes) {
        status = lw_encode(array, &host->steps, value->dtype, error);
    }
    status = status == LW_OK ? lw_retype(array, value->dtype, error) : status;
    if (status != LW_OK) {
        lw_array_free(array);
    }
    return status;
}

lw_status lw_view_open(lw_twins *self) {
    lw_inquiry *inquiry = self->inquiry;
    const lw_party *host = self->host.party;
    self->view = (lw_recording){
        .summary = self->guest.party->recording->summary,
        .lender = {find_lent, read_lent, self},
    };
    self->view.summary.precision =
        self->precision != LW_FLOAT32 ? self->precision : LW_DTYPE_UNKNOWN;
    self->lent = lw_arena_alloc(&inquiry->arena, host->recording->tensor_count, sizeof *self->lent);
    if (self->lent == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    return host->network == NULL ? LW_OK
                                 : lw_replayer_new(host->network, &self->view, host->recording,
                                                   &inquiry->options, &inquiry->cross, self->error);
}

void lw_unlink(lw_spot *spot) {
    if (spot->partner != NULL) {
        spot->partner->partner = NULL;
        spot->partner = NULL;
    }
}

void lw_link(lw_twins *self, lw_spot *host, lw_spot *guest, const lw_order *order,
             lw_pairing pairing) {
    lw_unlink(host);
    lw_unlink(guest);
    host->partner = guest;
    guest->partner = host;
    host->order = *order;
    host->pairing = guest->pairing = pairing;
    host->is_misshapen =
        lw_shape_count(&host->value->shape) != lw_shape_count(&guest->value->shape);
    lw_recorded_value *lent = &self->lent[host->value->tensor_id];
    *lent = *host->value;
    lent->statistics = guest->value->statistics;
    if (lw_is_precision(lent->dtype) && lw_is_precision(guest->value->dtype)) {
        lent->dtype = guest->value->dtype;
    }
}

lw_status lw_predict(lw_twins *self, const lw_spot *host, lw_array *array) {
    lw_replayer *cross = self->inquiry->cross;
    *array = (lw_array){0};
    if (cross == NULL) {
        return LW_OK;
    }
    LW_TRY(lw_region_find(&cross->region, host->value, LW_FROM_NEAREST, self->error));
    if (cross->region.is_random) {
        return LW_OK;
    }
    LW_TRY(lw_replayer_compute(cross, host->value, array, self->error));
    bool may_be_codes = array->data != NULL && lw_dtype_is_integer(array->dtype);
    return may_be_codes ? lw_decode(array, &host->steps, self->error) : LW_OK;
}
