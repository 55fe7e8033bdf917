/* Giving each run its model. Unless the user named it, it is loaded only once a replay needs it. */
#include "diff/inquiry.h"
#include "diff/locate.h"

#include <string.h>

/* Layers are known by their ids, so the model must be read as it was when the run was recorded. */
static lw_status adopt(lw_inquiry *self, lw_party *party, const lw_network *network) {
    bool same = lw_network_layer_count(network) == party->recording->layer_count;
    for (size_t id = 0; same && id < party->recording->layer_count; id++) {
        same = strcmp(lw_layer_name(lw_network_layer(network, id)),
                      party->recording->layers[id].name) == 0;
    }
    if (!same) {
        return LW_FAIL(self->error, LW_ERROR_INVALID,
                       "the model's layers are not those of run \"%s\"",
                       party->recording->summary.name);
    }
    party->network = network;
    lw_party *other = &self->parties[party == self->parties];
    return other->recording != NULL && other->network == NULL && !self->models_differ
               ? adopt(self, other, network)
               : LW_OK;
}

static lw_status offer(lw_inquiry *self, const char *path) {
    bool taken = false;
    for (size_t side = 0; !taken && side < self->party_count; side++) {
        lw_party *party = &self->parties[side];
        lw_network *network = NULL;
        LW_TRY(lw_load_model_of(party->recording, path, &network, self->error));
        taken = network != NULL;
        if (taken && party->network == NULL) {
            party->loaded = network;
            return adopt(self, party, network);
        }
        lw_network_free(network);
    }
    return taken
               ? LW_OK
               : LW_FAIL(self->error, LW_ERROR_INVALID,
                         "%s is not the model that was run: its hash differs from the recorded one",
                         path);
}

lw_status lw_adopt_models(lw_inquiry *inquiry) {
    for (size_t side = 0; side < inquiry->party_count; side++) {
        const lw_network *given = inquiry->options.networks[side];
        LW_TRY(given != NULL ? adopt(inquiry, &inquiry->parties[side], given) : LW_OK);
    }
    for (size_t i = 0; i < inquiry->options.models.count; i++) {
        LW_TRY(offer(inquiry, inquiry->options.models.values[i]));
    }
    return LW_OK;
}

/* A diff can go on without the model; an audit cannot. */
static lw_status search(lw_inquiry *self, lw_party *party) {
    party->searched = true;
    lw_status status =
        lw_locate_model(party->recording, (lw_names){0}, &party->loaded, self->error);
    status = status == LW_OK ? adopt(self, party, party->loaded) : status;
    if (status != LW_OK && status != LW_ERROR_MEMORY && self->party_count == 2) {
        if (party->recording->summary.model_path[0] != '\0') {
            lw_diff_note(self->storage, "%s", self->error->message);
        }
        return LW_OK;
    }
    return status;
}

lw_status lw_party_replayer(lw_inquiry *inquiry, lw_side side, lw_replayer **replayer) {
    lw_party *party = &inquiry->parties[side];
    if (party->network == NULL && !party->searched) {
        LW_TRY(search(inquiry, party));
    }
    if (party->network != NULL && party->replayer == NULL) {
        LW_TRY(lw_replayer_new(party->network, party->recording,
                               inquiry->parties[side == LW_SIDE_A].recording, &inquiry->options,
                               &party->replayer, inquiry->error));
    }
    *replayer = party->replayer;
    return LW_OK;
}

bool lw_party_is_reference(const lw_party *party) {
    const lw_run_summary *run = &party->recording->summary;
    return lw_run_is_reference(run) && strcmp(run->version, lw_version()) == 0 &&
           lw_coarsest_of(run->numerics) == LW_DTYPE_UNKNOWN && !run->numerics.flush_to_zero;
}
