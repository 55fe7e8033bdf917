/* The visitor that asserts descriptors in a program's own tests. */
#include "findings.h"

#include <string.h>

static uint32_t bit_of(const lw_kind_info *kind, const char *name, size_t length) {
    for (size_t i = 0; i < kind->field_count; i++) {
        if (strlen(kind->fields[i].name) == length &&
            strncmp(kind->fields[i].name, name, length) == 0) {
            return UINT32_C(1) << i;
        }
    }
    return 0;
}

static lw_status stated_fields(const lw_expected_layer *expected, uint32_t *stated,
                               lw_error *error) {
    const lw_kind_info *kind = lw_kind_describe(expected->descriptor.kind);
    if (expected->name == NULL || kind == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "an expected layer needs a name and a kind");
    }
    *stated = expected->fields == NULL ? UINT32_MAX : 0;
    const char *next = expected->fields != NULL ? expected->fields : "";
    while (*(next += strspn(next, " ")) != '\0') {
        size_t length = strcspn(next, " ");
        uint32_t bit = bit_of(kind, next, length);
        if (bit == 0) {
            return LW_FAIL(error, LW_ERROR_INVALID, "%s: %s has no field \"%.*s\"", expected->name,
                           kind->name, (int)length, next);
        }
        *stated |= bit;
        next += length;
    }
    return LW_OK;
}

static lw_status compare(lw_expectations *self, const lw_expected_layer *expected,
                         const lw_network *network, const lw_layer *layer, lw_error *error) {
    uint32_t stated = 0;
    LW_TRY(stated_fields(expected, &stated, error));
    lw_judge judge = {.findings = &self->findings};
    lw_judge_layer(&judge, expected->name, layer, network);
    if (layer != NULL) {
        lw_judge_descriptor(&judge, &expected->descriptor, stated, lw_layer_descriptor(layer));
    }
    return lw_judge_finish(&judge, error);
}

static lw_status find_absent(void *state, const lw_network *network, lw_error *error) {
    lw_expectations *self = state;
    if (self->count == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "there are no expectations to compare");
    }
    for (size_t i = 0; i < self->count; i++) {
        const lw_expected_layer *expected = &self->layers[i];
        if (expected->name == NULL || lw_network_find_layer(network, expected->name) == NULL) {
            LW_TRY(compare(self, expected, network, NULL, error));
        }
    }
    return LW_OK;
}

static lw_status compare_layer(void *state, const lw_layer *layer, lw_error *error) {
    lw_expectations *self = state;
    for (size_t i = 0; i < self->count; i++) {
        if (strcmp(self->layers[i].name, lw_layer_name(layer)) == 0) {
            LW_TRY(compare(self, &self->layers[i], NULL, layer, error));
        }
    }
    return LW_OK;
}

const lw_visitor *lw_expect_visitor(void) {
    static const lw_visitor visitor = {.begin = find_absent, .layer = compare_layer};
    return &visitor;
}
