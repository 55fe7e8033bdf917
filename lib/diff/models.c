/* Finding the model that a run was recorded on. It is loaded only once a replay needs it. */
#include "diff/inquiry.h"

#include <string.h>

static bool is_model_of(const lw_party *party, const lw_network *network,
                        const lw_hash_text *hash) {
    return strcmp(hash->digits, party->recording->summary.model_hash) == 0 &&
           lw_network_layer_count(network) == party->recording->layer_count;
}

/* Gives the model at `path` to each party that lacks it and was run on it. */
static lw_status offer(lw_inquiry *self, const char *path, bool *taken, lw_error *error) {
    lw_network *network = NULL;
    lw_hash_text hash;
    LW_TRY(lw_network_load(path, NULL, &network, error));
    lw_status status = lw_network_hash(network, &hash, error);
    lw_network *unowned = network;
    for (size_t side = 0; status == LW_OK && side < self->party_count; side++) {
        lw_party *party = &self->parties[side];
        *taken = *taken || is_model_of(party, network, &hash);
        if (party->network == NULL && is_model_of(party, network, &hash)) {
            party->network = network;
            party->loaded = unowned;
            unowned = NULL;
        }
    }
    lw_network_free(unowned);
    return status;
}

lw_status lw_adopt_models(lw_inquiry *inquiry) {
    for (size_t side = 0; side < inquiry->party_count; side++) {
        const lw_network *given = inquiry->options.networks[side];
        if (given != NULL &&
            lw_network_layer_count(given) != inquiry->parties[side].recording->layer_count) {
            return LW_FAIL(inquiry->error, LW_ERROR_INVALID,
                           "run %s was not of the network given for it",
                           lw_side_name((lw_side)side));
        }
        inquiry->parties[side].network = given;
    }
    for (size_t i = 0; i < inquiry->options.models.count; i++) {
        const char *path = inquiry->options.models.values[i];
        bool taken = false;
        LW_TRY(offer(inquiry, path, &taken, inquiry->error));
        if (!taken) {
            return LW_FAIL(
                inquiry->error, LW_ERROR_INVALID,
                "%s is not the model that was run: its hash differs from the recorded one", path);
        }
    }
    return LW_OK;
}

/* Where it was when the run was recorded, or else beside the trace. */
static lw_status search(lw_inquiry *self, lw_party *party) {
    const char *recorded = party->recording->summary.model_path;
    const char *trace = party->recording->trace->path;
    const char *model_slash = strrchr(recorded, '/');
    const char *trace_slash = strrchr(trace, '/');
    const char *beside = lw_arena_format(&self->arena, "%.*s%s",
                                         trace_slash != NULL ? (int)(trace_slash - trace) + 1 : 0,
                                         trace, model_slash != NULL ? model_slash + 1 : recorded);
    if (beside == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    lw_error why = {0};
    bool taken = false;
    if (offer(self, recorded, &taken, &why) == LW_OK && party->network == NULL) {
        lw_error_set(&why, LW_ERROR_INVALID, "%s has changed since the run", recorded);
    }
    if (party->network == NULL && offer(self, beside, &taken, NULL) == LW_ERROR_MEMORY) {
        return LW_NO_MEMORY(self->error);
    }
    const char *cause = recorded[0] != '\0' ? why.message : "the network came from no file";
    if (party->network == NULL && self->party_count == 1) {
        return LW_FAIL(self->error, LW_ERROR_IO,
                       "an audit needs the model; give it with --model\n%s", cause);
    }
    if (party->network == NULL) {
        lw_diff_note(self->storage, "Replay needs the model; give it with --model. %s.", cause);
    }
    return LW_OK;
}

lw_status lw_party_replayer(lw_inquiry *inquiry, lw_side side, lw_replayer **replayer) {
    lw_party *party = &inquiry->parties[side];
    if (party->network == NULL && !party->searched) {
        party->searched = true;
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
    return strcmp(run->backend, "reference") == 0 && strcmp(run->version, lw_version()) == 0 &&
           run->precision == LW_DTYPE_UNKNOWN;
}
