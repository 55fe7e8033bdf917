/* Holding a converter to everything that the file says of its operator. */
#include "formats/draft.h"

#include "graph/signature.h"

void lw_draft_begin(lw_draft *draft, lw_kind kind) {
    draft->start = lw_builder_mark_now(draft->builder);
    draft->input_was_read = lw_draft_scratch(draft, draft->inputs.count, sizeof(bool));
    lw_draft_open(draft, kind);
}

void lw_draft_absorb(lw_draft *draft, lw_ints places) {
    for (size_t i = 0; draft->input_was_read != NULL && i < places.count; i++) {
        if ((size_t)places.values[i] < draft->inputs.count) {
            draft->input_was_read[places.values[i]] = true;
        }
    }
}

/* Names are compared as pointers, so that one tensor in two places counts as two inputs where the
 * file spells it twice. */
static bool takes(const lw_layer_spec *spec, const char *name, size_t likely_place) {
    for (size_t i = 0; i < spec->inputs.count; i++) {
        if (spec->inputs.values[(likely_place + i) % spec->inputs.count] == name) {
            return true;
        }
    }
    for (size_t i = 0; i < spec->field_input_count; i++) {
        if (spec->field_inputs[i].tensor == name) {
            return true;
        }
    }
    return false;
}

void lw_draft_note_taken(lw_draft *draft, const lw_layer_spec *spec) {
    for (size_t i = 0; draft->input_was_read != NULL && i < draft->inputs.count; i++) {
        if (!draft->input_was_read[i] && lw_draft_has_input(draft, i)) {
            draft->input_was_read[i] = takes(spec, draft->inputs.values[i], i);
        }
    }
}

static bool has_unread_input(lw_draft *draft, const lw_layer_spec *spec) {
    /* A call is handed every input, whether or not a step of its body takes it. */
    if (!draft->has_body) {
        lw_draft_note_taken(draft, spec);
    }
    for (size_t i = 0; draft->input_was_read != NULL && i < draft->inputs.count; i++) {
        if (lw_draft_has_input(draft, i) && !draft->input_was_read[i]) {
            return true;
        }
    }
    return false;
}

bool lw_draft_finish(lw_draft *draft) {
    if (lw_draft_is_well(draft)) {
        lw_layer_spec spec = lw_draft_spec(draft);
        const lw_kind_info *kind = lw_kind_describe(spec.descriptor.kind);
        draft->declined = has_unread_input(draft, &spec) || lw_fb_has_unread(&draft->options) ||
                          !lw_signature_has_room(kind->inputs, spec.inputs) ||
                          !lw_signature_has_room(kind->outputs, spec.outputs);
    }
    if (draft->declined && draft->status == LW_OK) {
        lw_builder_rewind(draft->builder, draft->start);
        draft->subgraph_count = 0;
    }
    return draft->declined;
}
