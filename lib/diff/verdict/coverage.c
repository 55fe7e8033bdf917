/* "Agree" is earned: every output must have been judged, and in an audit every layer. What is
 * random, and what the user left out, does not count, but is said. */
#include "diff/pairing/twins.h"

#include <stdlib.h>
#include <string.h>

enum {
    NAMES_SHOWN = 3,
};

/* A list of names, of which the first few are written out. */
typedef struct roll {
    const char *what;
    const char *why;
    lw_text names;
    size_t count;
} roll;

typedef enum omission {
    UNREPLAYED,
    UNCOMPUTED,
    UNPAIRED,
    MISNAMED,
    FIRST_EXCUSED,
    RANDOM = FIRST_EXCUSED,
    LEFT_OUT,
    STATISTICS,
    OMISSION_COUNT,
} omission;

static void enrol(roll *self, const char *name) {
    if (self->count++ < NAMES_SHOWN) {
        lw_text_format(&self->names, "%s\"%.60s\"", self->count > 1 ? ", " : "", name);
    }
}

/* As when one file joins the outputs that the other lists. */
static bool is_rearranged(const lw_party *party, const lw_recorded_tensor *tensor, int depth) {
    const lw_recorded_layer *layer = tensor->producer;
    if (tensor->is_constant || party->coverage[tensor - party->recording->tensors] == LW_COMPARED) {
        return true;
    }
    lw_family family =
        lw_kind_describe(layer != NULL ? lw_recorded_kind(layer) : LW_KIND_OPAQUE)->family;
    bool is = depth < LW_MAX_RANK && (family == LW_FAMILY_SHAPE || family == LW_FAMILY_MOVEMENT);
    for (size_t i = 0; is && i < layer->input_count; i++) {
        is = is_rearranged(party, &party->recording->tensors[layer->inputs[i]], depth + 1);
    }
    return is;
}

/* OMISSION_COUNT if nothing is amiss with an output that the run has. */
static omission classify_output(lw_inquiry *self, lw_side side, size_t id) {
    const lw_party *party = &self->parties[side];
    const lw_recorded_tensor *tensor = &party->recording->tensors[id];
    const lw_spot *spot = self->twins != NULL ? &self->twins->sides[side].spots[id] : NULL;
    bool is_paired = spot == NULL || (spot->shown != NULL && spot->shown->is_port);
    switch (party->coverage[id]) {
    case LW_UNPAIRED:
        break;
    case LW_BY_CHANCE:
        return side == LW_SIDE_A ? RANDOM : OMISSION_COUNT;
    case LW_NOT_COMPARED:
        return side == LW_SIDE_A && self->party_count == 2 ? UNPAIRED : OMISSION_COUNT;
    default:
        return OMISSION_COUNT;
    }
    if (is_paired || spot->is_barred) {
        return is_paired && self->parties[!side].recording->summary.unplaced_count > 0 ? MISNAMED
                                                                                       : LEFT_OUT;
    }
    if (!is_rearranged(party, tensor, 0)) {
        return UNPAIRED;
    }
    lw_diff_note(self->storage, "Only %s has output \"%s\", which rearranges what was compared.",
                 lw_side_name(side), tensor->name);
    return OMISSION_COUNT;
}

static void take_roll(lw_inquiry *self, lw_side side, roll *rolls) {
    const lw_party *party = &self->parties[side];
    const lw_recording *run = party->recording;
    for (size_t id = 0; id < run->tensor_count; id++) {
        const lw_recorded_tensor *tensor = &run->tensors[id];
        lw_coverage coverage = party->coverage[id];
        if (tensor->producer == NULL || coverage == LW_UNRECORDED) {
            continue;
        }
        rolls[STATISTICS].count += side == LW_SIDE_A && coverage == LW_BY_STATISTICS;
        if (self->party_count == 1 && coverage == LW_NOT_COMPARED &&
            !party->layer_replayed[tensor->producer->id]) {
            enrol(&rolls[UNREPLAYED], tensor->producer->name);
        }
        omission found = tensor->is_output && (self->party_count == 2 || coverage != LW_UNPAIRED)
                             ? classify_output(self, side, id)
                             : OMISSION_COUNT;
        if (found != OMISSION_COUNT) {
            enrol(&rolls[found], tensor->name);
        }
    }
}

/* A reference run that took a layer's results from the other run agrees with it by construction. */
static void enrol_uncomputed(const lw_party *party, roll *uncomputed, bool *is_lent) {
    const lw_recording *run = party->recording;
    for (size_t i = 0; i < lw_recording_value_count(run); i++) {
        const lw_recorded_value *value = lw_recording_value(run, i);
        const lw_recorded_layer *producer = run->tensors[value->tensor_id].producer;
        if (value->is_lent && producer != NULL) {
            is_lent[producer->id] = true;
        }
    }
    /* Neither run has the strings that a layer gives. */
    for (size_t id = 0; id < run->tensor_count; id++) {
        if (run->tensors[id].dtype == LW_STRING && run->tensors[id].producer != NULL) {
            is_lent[run->tensors[id].producer->id] = true;
        }
    }
    for (const lw_recorded_layer *layer = run->layers; layer < run->layers + run->layer_count;
         layer++) {
        if (is_lent[layer->id] ||
            (layer->owner == NULL && lw_recorded_kind(layer) == LW_KIND_OPAQUE)) {
            enrol(uncomputed, layer->label);
        }
    }
}

static void take_roll_of_reference(lw_inquiry *self, const lw_party *party, roll *uncomputed) {
    if (self->party_count < 2 || strcmp(party->recording->summary.backend, "reference") != 0) {
        return;
    }
    bool *is_lent = calloc(party->recording->layer_count + 1, sizeof *is_lent);
    self->storage->out_of_memory |= is_lent == NULL;
    if (is_lent != NULL) {
        enrol_uncomputed(party, uncomputed, is_lent);
    }
    free(is_lent);
}

static const char *read_out(lw_diff_storage *storage, const roll *rolls, size_t count) {
    lw_text text = {0};
    for (const roll *next = rolls; next < rolls + count; next++) {
        if (next->count == 0) {
            continue;
        }
        lw_text_append(&text, text.length > 0 ? "; " : "");
        if (next->names.length == 0) {
            lw_text_format(&text, "%zu ", next->count);
        }
        lw_text_format(&text, "%s%s%s%s", next->what, next->count > 1 ? "s" : "",
                       next->names.length > 0 ? " " : "", lw_text_string(&next->names));
        if (next->names.length > 0 && next->count > NAMES_SHOWN) {
            lw_text_format(&text, " and %zu more", next->count - NAMES_SHOWN);
        }
        lw_text_format(&text, " (%s)", next->why);
    }
    const char *result = text.length > 0 ? lw_diff_string(storage, lw_text_string(&text)) : NULL;
    storage->out_of_memory |= text.failed;
    lw_text_free(&text);
    return result;
}

static lw_coverage coverage_of(const lw_inquiry *self, const lw_pair *pair) {
    const lw_comparison *comparison = lw_comparison_of(self, pair);
    const lw_recorded_layer *producer = lw_producer_of(&self->parties[0], pair->values[0]);
    bool is_drawn = pair->after_random || (producer != NULL && producer->is_random);
    if (comparison->outcome != LW_OUTCOME_NOT_COMPARABLE) {
        bool may_differ =
            is_drawn && !pair->is_unordered && comparison->is_output && self->party_count == 2;
        return may_differ && comparison->outcome > LW_OUTCOME_CLOSE ? LW_BY_CHANCE : LW_COMPARED;
    }
    if (!pair->values[0]->has_elements ||
        (pair->values[1] != NULL && !pair->values[1]->has_elements)) {
        return LW_BY_STATISTICS;
    }
    return is_drawn ? LW_BY_CHANCE : LW_NOT_COMPARED;
}

void lw_note_coverage(lw_inquiry *self) {
    for (size_t side = 0; side < self->party_count; side++) {
        const lw_party *party = &self->parties[side];
        for (size_t i = party->first_value; i < party->end_value; i++) {
            size_t pair = party->pair_of[i];
            lw_coverage coverage =
                pair > 0 ? coverage_of(self, lw_pair_at(self, pair - 1)) : LW_UNPAIRED;
            lw_coverage *known =
                &party->coverage[lw_recording_value(party->recording, i)->tensor_id];
            *known = coverage > *known ? coverage : *known;
        }
    }
}

void lw_state_coverage(lw_inquiry *self) {
    roll rolls[OMISSION_COUNT] = {
        [UNREPLAYED] = {.what = "layer", .why = "the reference cannot replay that"},
        [UNCOMPUTED] = {.what = "layer", .why = "the reference cannot compute that"},
        [UNPAIRED] = {.what = "output",
                      .why = "nothing of the other run could be compared with that"},
        [MISNAMED] =
            {.what = "output",
             .why = "the other run lacks that, and its import had arrays that matched no tensor"},
        [RANDOM] = {.what = "output", .why = "random"},
        [LEFT_OUT] = {.what = "output", .why = "left out of one run"},
        [STATISTICS] = {.what = "tensor", .why = "only statistics were recorded"},
    };
    for (size_t side = 0; side < self->party_count; side++) {
        take_roll(self, (lw_side)side, rolls);
        take_roll_of_reference(self, &self->parties[side], &rolls[UNCOMPUTED]);
    }
    self->storage->diff.unjudged = read_out(self->storage, rolls, FIRST_EXCUSED);
    self->storage->diff.left_out =
        read_out(self->storage, rolls + FIRST_EXCUSED, OMISSION_COUNT - FIRST_EXCUSED);
    for (size_t i = 0; i < OMISSION_COUNT; i++) {
        lw_text_free(&rolls[i].names);
    }
}

lw_status lw_require_judged(const lw_diff *diff, lw_error *error) {
    if (diff->differ || diff->unjudged == NULL) {
        return LW_OK;
    }
    return LW_FAIL(
        error, LW_ERROR_INVALID,
        "no verdict: %zu tensor%s, but this was not judged: %s\n--allow-unjudged accepts that",
        diff->compared, diff->compared == 1 ? " agrees" : "s agree", diff->unjudged);
}
