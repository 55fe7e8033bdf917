/* Comparing a layer with the claims of a C or C++ test. */
#include "claims.h"

#include <string.h>

/* The end of the initialiser that starts at `next`: a comma outside brackets and quotes. */
static const char *skip_initialiser(const char *next) {
    for (int depth = 0; *next != '\0' && (depth > 0 || *next != ','); next++) {
        depth += (strchr("([{", *next) != NULL) - (strchr(")]}", *next) != NULL);
        /* C++ may write 1'000. */
        bool is_character =
            next[0] == '\'' && next[1] != '\0' && (next[1] == '\\' || next[2] == '\'');
        if (*next == '"' || is_character) {
            for (char quote = *next++; next[0] != quote && next[0] != '\0' && next[1] != '\0';) {
                next += next[0] == '\\' ? 2 : 1;
            }
            next -= *next == '\0';
        }
    }
    return next;
}

lw_status lw_claim_read_members(const lw_claim *claim, const char *const *names, size_t count,
                                uint32_t *stated, lw_error *error) {
    *stated = 0;
    const char *next = claim->initialisers;
    while (*(next += strspn(next, " ,")) != '\0') {
        const char *name = next + 1 + strspn(next + 1, " ");
        size_t length = strcspn(name, " .=[{");
        size_t i = 0;
        while (i < count && (strncmp(names[i], name, length) != 0 || names[i][length] != '\0')) {
            i++;
        }
        const char *end = skip_initialiser(next);
        if (*next != '.' || i == count) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "\"%.*s\" names no member; write each as .member = value",
                           (int)(end - next), next);
        }
        *stated |= UINT32_C(1) << i;
        next = end;
    }
    return LW_OK;
}

/* Copies the one member, since the claim's struct is smaller than an lw_descriptor. */
static void copy_field(lw_descriptor *descriptor, const lw_field *field, const void *members) {
    static const size_t sizes[] = {
        [LW_FIELD_BOOL] = sizeof(bool),        [LW_FIELD_INT] = sizeof(int64_t),
        [LW_FIELD_FLOAT] = sizeof(double),     [LW_FIELD_INTS] = sizeof(lw_ints),
        [LW_FIELD_FLOATS] = sizeof(lw_floats), [LW_FIELD_TEXT] = sizeof(char *),
        [LW_FIELD_DTYPE] = sizeof(lw_dtype),   [LW_FIELD_CHOICE] = sizeof(int),
        [LW_FIELD_CHOICES] = sizeof(lw_ints),  [LW_FIELD_ATTRIBUTES] = sizeof(lw_attributes),
    };
    memcpy((char *)&descriptor->as + field->offset, (const char *)members + field->offset,
           sizes[field->type]);
}

static lw_status judge_descriptor(lw_judge *judge, const lw_claim *claim, const lw_layer *layer,
                                  lw_error *error) {
    lw_descriptor expected = {0};
    if (!lw_kind_from_name(claim->text, &expected.kind)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "there is no kind \"%s\"", claim->text);
    }
    const lw_kind_info *kind = lw_kind_describe(expected.kind);
    const char *names[32];
    for (size_t i = 0; i < kind->field_count; i++) {
        names[i] = kind->fields[i].name;
        copy_field(&expected, &kind->fields[i], claim->members);
    }
    uint32_t stated = 0;
    LW_TRY(lw_claim_read_members(claim, names, kind->field_count, &stated, error));
    lw_judge_descriptor(judge, &expected, stated, lw_layer_descriptor(layer));
    return LW_OK;
}

static void judge_runtime(lw_judge *judge, const char *name, const lw_layer *layer) {
    const lw_field *field = lw_kind_find_field(lw_layer_kind(layer), name);
    lw_text_append(&judge->field, name);
    lw_text_append(&judge->expected, "runtime");
    if (field != NULL) {
        lw_text_field(&judge->actual, lw_layer_descriptor(layer), field);
    } else {
        lw_text_append(&judge->actual, "absent");
    }
    lw_judge_verdict(judge, field != NULL && lw_layer_field_input(layer, field) != NULL);
}

static void judge_identity(lw_judge *judge, const lw_layer *expected, const lw_layer *layer) {
    lw_text_append(&judge->field, "identity");
    lw_text_format(&judge->actual, "layer %zu", lw_layer_id(layer));
    if (expected == NULL) {
        lw_text_append(&judge->expected, "no layer");
    } else {
        lw_text_format(&judge->expected, "layer %zu, \"%s\"%s", lw_layer_id(expected),
                       lw_layer_name(expected),
                       lw_layer_id(expected) == lw_layer_id(layer) ? ", of another network" : "");
    }
    /* In a run, a visitor is given a copy. */
    lw_judge_verdict(judge, expected != NULL && lw_layer_graph(expected) == lw_layer_graph(layer) &&
                                lw_layer_id(expected) == lw_layer_id(layer));
}

static lw_status judge_claim(lw_judge *judge, const lw_claim *claim, const lw_layer *layer,
                             lw_error *error) {
    int64_t number = (int64_t)claim->number;
    switch (claim->type) {
    case LW_CLAIM_DESCRIPTOR:
        return judge_descriptor(judge, claim, layer, error);
    case LW_CLAIM_INPUT:
    case LW_CLAIM_OUTPUT:
        return lw_judge_port_claim(judge, claim, layer, error);
    case LW_CLAIM_RUNTIME:
        judge_runtime(judge, claim->text, layer);
        return LW_OK;
    case LW_CLAIM_NAME:
        lw_judge_name(judge, "name", claim->text,
                      lw_layer_is_named(layer) ? lw_layer_name(layer) : NULL);
        return LW_OK;
    case LW_CLAIM_SOURCE_OP:
        lw_judge_name(judge, "source operator", claim->text, lw_layer_source_op(layer));
        return LW_OK;
    case LW_CLAIM_ID:
        lw_judge_number(judge, "id", number, (int64_t)lw_layer_id(layer));
        return LW_OK;
    case LW_CLAIM_SAME:
        judge_identity(judge, claim->members, layer);
        return LW_OK;
    case LW_CLAIM_INPUT_COUNT:
        lw_judge_number(judge, "input count", number, (int64_t)lw_layer_input_count(layer));
        return LW_OK;
    case LW_CLAIM_OUTPUT_COUNT:
        lw_judge_number(judge, "output count", number, (int64_t)lw_layer_output_count(layer));
        return LW_OK;
    }
    return LW_FAIL(error, LW_ERROR_INVALID, "%d is not a type of claim", (int)claim->type);
}

static lw_status judge_claims(const lw_network *network, const char *name, const lw_layer *layer,
                              lw_claims claims, lw_findings *findings, lw_error *error) {
    if (claims.count == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "nothing is claimed of \"%s\"", name);
    }
    lw_judge judge = {.findings = findings};
    lw_status status = LW_OK;
    lw_judge_layer(&judge, name, layer, network);
    for (size_t i = 0; layer != NULL && status == LW_OK && i < claims.count; i++) {
        status = judge_claim(&judge, &claims.values[i], layer, error);
    }
    lw_status finished = lw_judge_finish(&judge, status == LW_OK ? error : NULL);
    return status != LW_OK ? status : finished;
}

lw_status lw_expect_layer(const lw_network *network, const char *name, lw_claims claims,
                          lw_findings *findings, lw_error *error) {
    if (network == NULL || name == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is NULL",
                       network == NULL ? "the network" : "the layer's name");
    }
    return judge_claims(network, name, lw_network_find_layer(network, name), claims, findings,
                        error);
}

lw_status lw_expect_visited(const lw_layer *layer, lw_claims claims, lw_findings *findings,
                            lw_error *error) {
    return judge_claims(NULL, layer != NULL ? lw_layer_name(layer) : "NULL", layer, claims,
                        findings, error);
}

bool lw_layer_holds(const lw_network *network, const char *name, lw_claims claims,
                    lw_text *report) {
    lw_findings findings = {0};
    lw_error error;
    lw_status status = lw_expect_layer(network, name, claims, &findings, &error);
    return lw_findings_conclude(&findings, status, &error, report);
}

bool lw_visited_holds(const lw_layer *layer, lw_claims claims, lw_text *report) {
    lw_findings findings = {0};
    lw_error error;
    lw_status status = lw_expect_visited(layer, claims, &findings, &error);
    return lw_findings_conclude(&findings, status, &error, report);
}
