/* Comparing an input or an output with the claim of a C or C++ test. */
#include "claims.h"
#include "pattern.h"

#include <layerwalk/ports.h>

#include <math.h>
#include <string.h>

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

lw_status lw_judge_port_claim(lw_judge *judge, const lw_claim *claim, const lw_layer *layer,
                              lw_error *error) {
    lw_ports ports = {.layer = layer, .are_outputs = claim->type == LW_CLAIM_OUTPUT};
    port self = {judge,          lw_ports_word(ports),
                 claim->number,  lw_ports_tensor(ports, claim->number),
                 claim->members, 0};
    LW_TRY(lw_claim_read_members(claim, tensor_members, LW_COUNT(tensor_members), &self.stated,
                                 error));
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
