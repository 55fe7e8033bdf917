/* The hashes by which groups are alike: in all that an overview says of them, or in all but sizes.
 */
#include "canon/groups/vertex.h"

#include <string.h>

static uint64_t mix_real(uint64_t hash, double real) {
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return lw_mix(hash, bits);
}

/* Fields that an overview does not show, or that follow from the sizes of tensors. */
static bool is_unsaid(const lw_group *group, const lw_field *field) {
    return field->type == LW_FIELD_FLOAT || field->type == LW_FIELD_FLOATS ||
           strcmp(field->name, "pads") == 0 || strcmp(field->name, "padding") == 0 ||
           (group->facts.is_depthwise && strcmp(field->name, "groups") == 0);
}

static bool shapes_window(const lw_field *field) {
    return strcmp(field->name, "kernel") == 0 || strcmp(field->name, "dilations") == 0 ||
           strcmp(field->name, "groups") == 0;
}

static void sign_layer(lw_vertex *vertex) {
    const lw_group *group = &vertex->group;
    const lw_kind_info *kind = lw_kind_describe(group->descriptor->kind);
    vertex->form = lw_mix(vertex->form, group->descriptor->kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        lw_field_value value = lw_field_get(group->descriptor, &kind->fields[i]);
        if (i == 0 && strstr(kind->title, "{}") != NULL) {
            vertex->form = lw_mix_text(lw_mix(vertex->form, (uint64_t)value.integer), value.text);
        }
        if (is_unsaid(group, &kind->fields[i])) {
            continue;
        }
        uint64_t hash = lw_mix(i, (uint64_t)value.integer);
        for (size_t j = 0; j < value.ints.count; j++) {
            hash = lw_mix(hash, (uint64_t)value.ints.values[j]);
        }
        vertex->group.signature = lw_mix(group->signature, hash);
        if (shapes_window(&kind->fields[i])) {
            vertex->form = lw_mix(vertex->form, hash);
        }
    }
}

/* Which of its siblings feed a child, by how far back they are. */
static uint64_t wiring_of(const lw_vertex *vertex, size_t index) {
    const lw_vertex *child = lw_vertex_child(vertex, index);
    uint64_t sum = 0;
    for (size_t i = 0; i < child->input_count; i++) {
        const lw_vertex *input = child->inputs[i];
        sum += input->group.parent == &vertex->group ? lw_mix(0, index - input->count) : 0;
    }
    return sum;
}

/* These are alike whichever layers spell them. */
static bool is_told_by_facts(lw_idiom idiom) {
    return idiom == LW_IDIOM_ACTIVATION || idiom == LW_IDIOM_NORM || idiom == LW_IDIOM_ROTARY ||
           idiom == LW_IDIOM_DENSE || idiom == LW_IDIOM_SHUFFLE || idiom == LW_IDIOM_ATTENTION ||
           idiom == LW_IDIOM_MLP || idiom == LW_IDIOM_GATED_MLP || idiom == LW_IDIOM_POSITIONS;
}

static void sign_children(lw_vertex *vertex) {
    for (size_t i = 0; i < vertex->group.child_count; i++) {
        lw_vertex *child = lw_vertex_child(vertex, i);
        lw_sign_vertex(child);
        child->count = i;
    }
    for (size_t i = 0; i < vertex->group.child_count; i++) {
        const lw_vertex *child = lw_vertex_child(vertex, i);
        bool is_detail = child->group.is_shortcut || (vertex->group.idiom == LW_IDIOM_INVERTED &&
                                                      child->group.idiom != LW_IDIOM_CONV);
        vertex->form = is_detail ? vertex->form : lw_mix(vertex->form, child->form);
        vertex->group.signature =
            lw_mix(lw_mix(vertex->group.signature, child->group.signature), wiring_of(vertex, i));
    }
}

void lw_sign_vertex(lw_vertex *vertex) {
    lw_group *group = &vertex->group;
    const lw_group_facts *facts = &group->facts;
    if (group->signature != 0) {
        return;
    }
    uint64_t flags = (uint64_t)facts->is_depthwise | (uint64_t)facts->is_cross << 1 |
                     (uint64_t)facts->has_cache << 2 | (uint64_t)facts->has_rotary << 3;
    vertex->form = lw_mix(lw_mix(group->idiom, flags), facts->activation.function);
    vertex->form =
        mix_real(mix_real(vertex->form, facts->activation.alpha), facts->activation.beta);
    vertex->form = lw_mix(vertex->form, facts->norm);
    if (group->idiom == LW_IDIOM_CONV ||
        (!is_told_by_facts(group->idiom) && vertex->node != NULL)) {
        sign_layer(vertex);
    } else if (!is_told_by_facts(group->idiom)) {
        sign_children(vertex);
    }
    /* An inverted block with a shortcut holds one without, and is of its form. */
    if (group->idiom == LW_IDIOM_INVERTED && facts->has_shortcut) {
        vertex->form = lw_vertex_child(vertex, 0)->form;
    }
    vertex->form = vertex->is_apart ? lw_mix(vertex->form, group->id + 1) : vertex->form;
    const int64_t sizes[] = {facts->input_width, facts->inner_width, facts->width,    facts->stride,
                             facts->heads,       facts->key_heads,   facts->head_size};
    for (size_t i = 0; i < LW_COUNT(sizes); i++) {
        group->signature = lw_mix(group->signature, (uint64_t)sizes[i]);
    }
    group->signature = lw_mix(group->signature, vertex->form) | 1;
}
