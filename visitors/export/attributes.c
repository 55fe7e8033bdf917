/* Encoding a node's attributes. */
#include "scribe.h"
#include "wire.h"

/* The number of each AttributeProto type, and of the field that holds its value. */
typedef struct form {
    unsigned type;
    unsigned field;
} form;

static const form one_float = {1, 2};
static const form one_int = {2, 3};
static const form one_string = {3, 4};
static const form one_tensor = {4, 5};
static const form one_graph = {5, 6};
static const form many_floats = {6, 7};
static const form many_ints = {7, 8};
static const form many_strings = {8, 9};

/* Completes and frees `value`. */
static void attach(lw_text *node, const char *name, form kind, lw_text *value) {
    const unsigned name_field = 1;
    const unsigned type_field = 20;
    if (node != NULL && (value->length > 0 || value->failed)) {
        lw_pb_put_string(value, name_field, name);
        lw_pb_put_number(value, type_field, kind.type);
        lw_pb_put_message(node, LW_NODE_ATTRIBUTE, value);
    }
    lw_text_free(value);
}

static void set_ints(lw_scribe *self, const char *name, form kind, lw_ints values) {
    lw_text value = {0};
    for (size_t i = 0; i < values.count; i++) {
        lw_pb_put_number(&value, kind.field, (uint64_t)values.values[i]);
    }
    attach(lw_last_attributes(self), name, kind, &value);
}

static void set_floats(lw_scribe *self, const char *name, form kind, lw_floats values) {
    lw_text value = {0};
    for (size_t i = 0; i < values.count; i++) {
        lw_pb_put_float(&value, kind.field, (float)values.values[i]);
    }
    attach(lw_last_attributes(self), name, kind, &value);
}

static void set_strings(lw_scribe *self, const char *name, form kind, lw_names values) {
    lw_text value = {0};
    for (size_t i = 0; i < values.count; i++) {
        lw_pb_put_string(&value, kind.field, values.values[i]);
    }
    attach(lw_last_attributes(self), name, kind, &value);
}

void lw_set_int(lw_scribe *self, const char *name, int64_t value) {
    set_ints(self, name, one_int, LW_INTS(value));
}

void lw_set_new_int(lw_scribe *self, int opset, const char *name, int64_t value, int64_t usual) {
    if (value != usual) {
        lw_need(self, opset);
        lw_set_int(self, name, value);
    }
}

void lw_set_ints(lw_scribe *self, const char *name, lw_ints values) {
    set_ints(self, name, many_ints, values);
}

void lw_set_float(lw_scribe *self, const char *name, double value) {
    set_floats(self, name, one_float, LW_FLOATS(value));
}

void lw_set_floats(lw_scribe *self, const char *name, lw_floats values) {
    set_floats(self, name, many_floats, values);
}

void lw_set_string(lw_scribe *self, const char *name, const char *value) {
    set_strings(self, name, one_string, LW_NAMES(value));
}

void lw_set_strings(lw_scribe *self, const char *name, lw_names values) {
    set_strings(self, name, many_strings, values);
}

void lw_set_tensor(lw_scribe *self, const char *name, const lw_array *value) {
    lw_text tensor = {0};
    lw_text attribute = {0};
    lw_wire_tensor_start(&tensor, name, value);
    lw_text_append_bytes(&tensor, value->data, lw_array_bytes(value));
    lw_pb_put_message(&attribute, one_tensor.field, &tensor);
    attach(lw_last_attributes(self), name, one_tensor, &attribute);
}

void lw_attach_graph(lw_text *node, const char *name, lw_text *fields) {
    lw_text attribute = {0};
    lw_pb_put_message(&attribute, one_graph.field, fields);
    attach(node, name, one_graph, &attribute);
}
