/* Comparing a layer with the claims of a C or C++ test. */
#include "../ports.h"
#include "pattern.h"

#include <math.h>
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

/* Sets bit i of `stated` if the claim names `names[i]`. */
static lw_status read_stated(const lw_claim *claim, const char *const *names, size_t count,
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
    LW_TRY(read_stated(claim, names, kind->field_count, &stated, error));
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

/* The members of lw_tensor_claim. */
enum {
    NAME,
    FROM,
    TO,
    DTYPE,
    SHAPE,
    CONSTANT,
    QUANTISED,
    SCALES,
    ZERO_POINTS,
    AXIS,
    VALUES,
    ARRAY
};
static const char *const tensor_members[] = {
    "name",   "from",        "to",   "dtype",  "shape", "constant",  "quantised",
    "scales", "zero_points", "axis", "values", "array", "tolerance",
};

typedef struct port {
    lw_judge *judge;
    const char *word;
    size_t index;
    const lw_tensor *tensor;
    const lw_tensor_claim *claim;
    uint32_t stated;
} port;

/* Whether the member is stated. If so, the next verdict is about the port. */
static bool states(const port *self, int member) {
    if ((self->stated >> member & 1) != 0) {
        lw_text_format(&self->judge->field, "%s %zu ", self->word, self->index);
    }
    return (self->stated >> member & 1) != 0;
}

static void judge_shape(lw_judge *judge, const lw_shape *expected, const lw_shape *actual) {
    bool holds = expected->rank == actual->rank;
    lw_text_append(&judge->field, "shape");
    lw_text_append(&judge->expected, expected->rank < 0 ? "?" : "[");
    for (int i = 0; i < expected->rank && i < LW_MAX_RANK; i++) {
        int64_t dim = expected->dims[i];
        holds = holds && (dim == LW_DIM_ANY || dim == actual->dims[i] ||
                          (dim == LW_DIM_UNKNOWN && actual->dims[i] < 0));
        lw_text_append(&judge->expected, i > 0 ? ", " : "");
        if (dim < 0) {
            lw_text_append(&judge->expected, dim == LW_DIM_ANY ? "*" : "?");
        } else {
            lw_text_number(&judge->expected, (double)dim);
        }
    }
    lw_text_append(&judge->expected, expected->rank < 0 ? "" : "]");
    lw_text_shape(&judge->actual, NULL, actual);
    lw_judge_verdict(judge, holds);
}

static bool elements_agree(const lw_array *a, const lw_array *b, size_t index, double tolerance) {
    if (tolerance == 0 && lw_dtype_is_integer(a->dtype) && lw_dtype_is_integer(b->dtype)) {
        return lw_array_get_int(a, index) == lw_array_get_int(b, index);
    }
    double x = lw_array_get(a, index);
    double y = lw_array_get(b, index);
    return fabs(x - y) <= tolerance || (!lw_dtype_is_integer(b->dtype) && lw_number_equal(x, y));
}

/* Names the first element that differs, and counts the others. */
static void judge_elements(lw_judge *judge, const char *field, const lw_array *expected,
                           const lw_array *actual, double tolerance) {
    lw_text_append(&judge->field, field);
    size_t count = lw_array_count(expected);
    if (actual == NULL) {
        lw_judge_presence(judge, "", true, false);
        return;
    }
    if (count != lw_array_count(actual)) {
        lw_judge_number(judge, " count", (int64_t)count, (int64_t)lw_array_count(actual));
        return;
    }
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        if (!elements_agree(expected, actual, i, tolerance) && wrong++ == 0) {
            lw_text_format(&judge->field, "[%zu]", i);
            lw_text_number(&judge->expected, lw_array_get(expected, i));
            lw_text_number(&judge->actual, lw_array_get(actual, i));
        }
    }
    if (wrong > 1) {
        lw_text_format(&judge->field, ", the first of %zu that differ,", wrong);
    }
    lw_judge_verdict(judge, wrong == 0);
}

static void judge_user(lw_judge *judge, const char *expected, const lw_tensor *tensor) {
    const char *actual = NULL;
    for (size_t i = 0; i < lw_tensor_user_count(tensor); i++) {
        const char *name = lw_layer_name(lw_tensor_user(tensor, i));
        actual = i == 0 || (expected != NULL && strcmp(name, expected) == 0) ? name : actual;
    }
    lw_judge_name(judge, "to", expected, actual);
}

static void judge_flag(lw_judge *judge, const char *field, bool expected, bool actual) {
    lw_judge_word(judge, field, expected ? "true" : "false", actual ? "true" : "false");
}

static void judge_quantisation(const port *self) {
    const lw_tensor_claim *claim = self->claim;
    const lw_quantisation *found = lw_tensor_quantisation(self->tensor);
    lw_quantisation actual = found != NULL ? *found : (lw_quantisation){.axis = 0};
    if (states(self, QUANTISED)) {
        judge_flag(self->judge, "quantised", claim->quantised, found != NULL);
    }
    if (states(self, SCALES)) {
        lw_values expected = lw_values_of_reals(claim->scales.values, claim->scales.count);
        lw_values scales = lw_values_of_reals(actual.scales.values, actual.scales.count);
        judge_elements(self->judge, "scales", &expected.array, &scales.array, claim->tolerance);
    }
    if (states(self, ZERO_POINTS)) {
        lw_values expected = lw_values_of_ints(claim->zero_points.values, claim->zero_points.count);
        lw_values points = lw_values_of_ints(actual.zero_points.values, actual.zero_points.count);
        judge_elements(self->judge, "zero_points", &expected.array, &points.array, 0);
    }
    if (states(self, AXIS)) {
        if (found != NULL) {
            lw_judge_number(self->judge, "axis", claim->axis, actual.axis);
        } else {
            lw_judge_presence(self->judge, "axis", true, false);
        }
    }
}

static void judge_tensor(const port *self) {
    lw_judge *judge = self->judge;
    const lw_tensor_claim *claim = self->claim;
    const lw_tensor *tensor = self->tensor;
    const lw_layer *producer = lw_tensor_producer(tensor);
    const char *dtype = lw_dtype_name(lw_tensor_dtype(tensor));
    if (states(self, FROM)) {
        lw_judge_name(judge, "from", claim->from, producer ? lw_layer_name(producer) : NULL);
    }
    if (states(self, TO)) {
        judge_user(judge, claim->to, tensor);
    }
    if (states(self, DTYPE)) {
        lw_judge_word(judge, "dtype", lw_dtype_name(claim->dtype), dtype);
    }
    if (states(self, SHAPE)) {
        judge_shape(judge, &claim->shape, lw_tensor_shape(tensor));
    }
    if (states(self, CONSTANT)) {
        judge_flag(judge, "constant", claim->constant,
                   lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT);
    }
    judge_quantisation(self);
    if (states(self, VALUES)) {
        lw_values expected = lw_values_of_reals(claim->values.values, claim->values.count);
        judge_elements(judge, "values", &expected.array, lw_tensor_constant(tensor),
                       claim->tolerance);
    }
    if (states(self, ARRAY)) {
        lw_judge_word(judge, "dtype", lw_dtype_name(claim->array->dtype), dtype);
        states(self, ARRAY);
        judge_shape(judge, &claim->array->shape, lw_tensor_shape(tensor));
        states(self, ARRAY);
        judge_elements(judge, "values", claim->array, lw_tensor_constant(tensor), claim->tolerance);
    }
}

static lw_status judge_port(lw_judge *judge, const lw_claim *claim, const lw_layer *layer,
                            lw_error *error) {
    lw_ports ports = {.layer = layer, .are_outputs = claim->type == LW_CLAIM_OUTPUT};
    port self = {judge,          lw_ports_word(ports),
                 claim->number,  lw_ports_tensor(ports, claim->number),
                 claim->members, 0};
    LW_TRY(read_stated(claim, tensor_members, LW_COUNT(tensor_members), &self.stated, error));
    const lw_array *array = self.claim->array;
    if ((self.stated >> ARRAY & 1) != 0 &&
        (array == NULL || array->data == NULL || !lw_dtype_is_numeric(array->dtype))) {
        return LW_FAIL(error, LW_ERROR_INVALID, ".array holds no numbers");
    }
    if (states(&self, NAME)) {
        lw_judge_name(judge, "name", self.claim->name,
                      self.tensor != NULL ? lw_tensor_name(self.tensor) : NULL);
    }
    if (self.stated != 1U << NAME) {
        lw_text_format(&judge->field, "%s %zu", self.word, self.index);
        if (lw_judge_presence(judge, "", true, self.tensor != NULL)) {
            judge_tensor(&self);
        }
    }
    return LW_OK;
}

static lw_status judge_claim(lw_judge *judge, const lw_claim *claim, const lw_layer *layer,
                             lw_error *error) {
    int64_t number = (int64_t)claim->number;
    switch (claim->type) {
    case LW_CLAIM_DESCRIPTOR:
        return judge_descriptor(judge, claim, layer, error);
    case LW_CLAIM_INPUT:
    case LW_CLAIM_OUTPUT:
        return judge_port(judge, claim, layer, error);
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

static lw_status judge_claims(const char *name, const lw_layer *layer, lw_claims claims,
                              lw_findings *findings, lw_error *error) {
    if (claims.count == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "nothing is claimed of \"%s\"", name);
    }
    lw_judge judge = {.findings = findings};
    lw_status status = LW_OK;
    lw_judge_subject(&judge, name, layer);
    lw_judge_presence(&judge, "layer", true, layer != NULL);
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
    return judge_claims(name, lw_network_find_layer(network, name), claims, findings, error);
}

lw_status lw_expect_visited(const lw_layer *layer, lw_claims claims, lw_findings *findings,
                            lw_error *error) {
    return judge_claims(layer != NULL ? lw_layer_name(layer) : "NULL", layer, claims, findings,
                        error);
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
