/* The hashes by which nodes are paired. They only suggest pairs: each pair is then compared in
 * full, so a collision can cost a false alarm, and never a false agreement. */
#include "canon/normalise.h"

#include <string.h>
#include <xxhash.h>

enum {
    LARGE_WEIGHT = 8, /* Elements, from which a weight tells its layer from others. */
};

uint64_t lw_mix(uint64_t hash, uint64_t more) {
    return XXH3_64bits_withSeed(&more, sizeof more, hash);
}

uint64_t lw_mix_text(uint64_t hash, const char *text) {
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t mix_real(uint64_t hash, double real) {
    float rounded = (float)real + 0.0F;
    return XXH3_64bits_withSeed(&rounded, sizeof rounded, hash);
}

static uint64_t mix_field(uint64_t hash, const lw_descriptor *descriptor, const lw_field *field) {
    lw_field_value value = lw_field_get(descriptor, field);
    hash = lw_mix_text(mix_real(lw_mix(hash, (uint64_t)value.integer), value.real), value.text);
    hash = XXH3_64bits_withSeed(value.ints.values, value.ints.count * sizeof(int64_t), hash);
    for (size_t i = 0; i < value.floats.count; i++) {
        hash = mix_real(hash, value.floats.values[i]);
    }
    for (size_t i = 0; i < value.attributes.count; i++) {
        hash = lw_mix_text(hash, value.attributes.values[i].name);
        hash = lw_mix_text(hash, value.attributes.values[i].value);
    }
    return hash;
}

static uint64_t mix_shape(uint64_t hash, lw_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++) {
        hash = lw_mix(hash, shape.dims[axis] < 0 ? UINT64_MAX : (uint64_t)shape.dims[axis]);
    }
    return hash;
}

static uint64_t slot_of(const lw_outline *self, const lw_node *node, size_t index) {
    return self->reading != LW_OUTLINE_LITERAL && lw_node_commutes(node) ? 0 : index;
}

/* `known` has the hashes of the file's constants by tensor id, since many layers may share one. */
static uint64_t hash_of(const lw_outline *self, const lw_weight *weight, uint64_t *known) {
    if (self->reading != LW_OUTLINE_LITERAL) {
        return lw_weight_hash(weight, true);
    }
    uint64_t *hash = &known[weight->tensor->id];
    *hash = *hash != 0 ? *hash : lw_weight_hash(weight, false);
    return *hash;
}

static void sign_node(const lw_outline *self, lw_node *node, uint64_t *known) {
    uint64_t *likeness = node->likeness;
    bool is_inner = node->graph->owner != NULL;
    uint64_t hash = lw_mix(node->role, node->role != LW_NODE_LAYER && is_inner);
    likeness[LW_ALIKE_IN_ROLE] = likeness[LW_ALIKE_IN_KIND] = likeness[LW_ALIKE_IN_TITLE] = hash;
    if (node->role == LW_NODE_LAYER) {
        const lw_kind_info *kind = lw_kind_describe(node->descriptor.kind);
        likeness[LW_ALIKE_IN_KIND] = likeness[LW_ALIKE_IN_TITLE] =
            lw_mix(hash, node->descriptor.kind);
        if (node->is_real && node->descriptor.kind == LW_KIND_DEQUANTISE) {
            /* It misreads its codes, and stands for no layer of another kind. */
            likeness[LW_ALIKE_IN_ROLE] = likeness[LW_ALIKE_IN_KIND];
        }
        hash = lw_mix(likeness[LW_ALIKE_IN_KIND], node->descriptor.runtime_fields);
        for (size_t i = 0; i < kind->field_count; i++) {
            hash = mix_field(hash, &node->descriptor, &kind->fields[i]);
            if (i == 0 && strstr(kind->title, "{}") != NULL) {
                likeness[LW_ALIKE_IN_TITLE] = hash;
            }
        }
    } else {
        hash = node->role == LW_NODE_INPUT && !is_inner
                   ? mix_shape(hash, lw_shape_in_frame(node, node->tensor))
                   : hash;
        hash = is_inner ? lw_mix(hash, node->position) : hash;
    }
    uint64_t contents = 0;
    hash = lw_mix_text(hash, self->reading != LW_OUTLINE_LITERAL ? "" : node->graph->role);
    for (size_t i = 0; i < node->input_count; i++) {
        const lw_weight *weight = node->operands[i].weight;
        if (weight != NULL) {
            hash = mix_shape(lw_mix(hash, i), lw_weight_shape(weight));
            contents = lw_mix(contents, hash_of(self, weight, known));
            node->has_large_weights |=
                weight->array.data != NULL && lw_array_count(&weight->array) >= LARGE_WEIGHT;
        }
    }
    likeness[LW_ALIKE_IN_FORM] = hash;
    likeness[LW_ALIKE_EXACTLY] = lw_mix(hash, contents);
}

static lw_status link_users(lw_outline *self) {
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < self->nodes.count; i++) {
            lw_node *node = lw_outline_node(self, i);
            if (round == 1) {
                node->users = lw_arena_alloc(&self->arena, node->user_count, sizeof *node->users);
                node->user_count = 0;
                LW_TRY(node->users != NULL ? LW_OK : LW_NO_MEMORY(self->error));
            }
            for (size_t j = 0; j < node->operand_count; j++) {
                lw_node *source = node->operands[j].node;
                if (source != NULL && round == 0) {
                    source->user_count++;
                } else if (source != NULL && (source->user_count == 0 ||
                                              source->users[source->user_count - 1] != node)) {
                    source->users[source->user_count++] = node;
                }
            }
        }
    }
    return LW_OK;
}

static uint64_t edge(const lw_outline *self, const lw_node *user, size_t index, uint64_t hash) {
    return lw_mix(hash, slot_of(self, user, index) << 32 | user->operands[index].output);
}

static void sign_paths(lw_outline *self, lw_likeness likeness) {
    for (size_t i = 0; i < self->nodes.count; i++) {
        lw_node *node = lw_outline_node(self, i);
        uint64_t sum = 0;
        for (size_t j = 0; j < node->operand_count; j++) {
            const lw_node *source = node->operands[j].node;
            sum += source != NULL ? edge(self, node, j, source->past[likeness]) : 0;
        }
        node->past[likeness] = lw_mix(node->likeness[likeness], sum);
    }
    for (size_t i = self->nodes.count; i-- > 0;) {
        lw_node *node = lw_outline_node(self, i);
        node->future[likeness] = lw_mix(node->likeness[likeness], node->future[likeness]);
        for (size_t j = 0; j < node->operand_count; j++) {
            if (node->operands[j].node != NULL) {
                node->operands[j].node->future[likeness] +=
                    edge(self, node, j, node->future[likeness]);
            }
        }
    }
}

lw_status lw_outline_sign(lw_outline *self) {
    uint64_t *known = lw_arena_alloc(&self->arena, self->network->tensors.count, sizeof *known);
    if (known == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < self->nodes.count; i++) {
        lw_outline_node(self, i)->index = i;
        sign_node(self, lw_outline_node(self, i), known);
    }
    sign_paths(self, LW_ALIKE_EXACTLY);
    sign_paths(self, LW_ALIKE_IN_FORM);
    return link_users(self);
}
