/* A network as JSON, written a layer at a time so that its size does not matter. */
#include <layerwalk/cost.h>
#include <layerwalk/print.h>
#include <layerwalk/visitor.h>

#include <float.h>
#include <jansson.h>
#include <math.h>

typedef struct printer {
    const lw_network *network;
    FILE *stream;
    lw_text text;
    int digits; /* As many as the numbers gathered since the last write need. */
    bool failed;
} printer;

static void append(printer *self, json_t *array, json_t *item) {
    self->failed |= json_array_append_new(array, item) != 0;
}

static void set(printer *self, json_t *object, const char *key, json_t *value) {
    self->failed |= json_object_set_new(object, key, value) != 0;
}

/* Exactly the name, unless it is not UTF-8. */
static json_t *name_json(printer *self, const char *name) {
    json_t *exact = json_string(name);
    if (exact != NULL) {
        return exact;
    }
    lw_text_clear(&self->text);
    lw_text_printable(&self->text, name);
    return json_string(lw_text_string(&self->text));
}

static void set_named(printer *self, json_t *object, const char *name, json_t *value) {
    json_t *key = name_json(self, name);
    set(self, object, json_string_value(key), value);
    json_decref(key);
}

/* JSON has no infinities and no NaN, so they are the strings "inf", "-inf" and "nan". */
static json_t *number_json(printer *self, double value) {
    lw_text_clear(&self->text);
    lw_text_number(&self->text, value);
    if (!isfinite(value) || !lw_parse_double(lw_text_string(&self->text), &value)) {
        return json_string(lw_text_string(&self->text));
    }
    double rounded = 0;
    lw_text_clear(&self->text);
    lw_text_format(&self->text, "%.*g", DBL_DIG, value);
    if (!lw_parse_double(lw_text_string(&self->text), &rounded) || rounded != value) {
        self->digits = DBL_DECIMAL_DIG;
    }
    return json_real(value);
}

static json_t *list_json(printer *self, const lw_field *field, lw_field_value value) {
    json_t *list = json_array();
    for (size_t i = 0; i < value.ints.count; i++) {
        int64_t item = value.ints.values[i];
        append(self, list,
               field->words != NULL ? json_string(field->words[item]) : json_integer(item));
    }
    for (size_t i = 0; i < value.floats.count; i++) {
        append(self, list, number_json(self, value.floats.values[i]));
    }
    return list;
}

static json_t *attributes_json(printer *self, lw_attributes attributes) {
    json_t *object = json_object();
    for (size_t i = 0; i < attributes.count; i++) {
        set_named(self, object, attributes.values[i].name,
                  name_json(self, attributes.values[i].value));
    }
    return object;
}

static json_t *key_json(printer *self, const lw_tensor *tensor) {
    return tensor != NULL ? name_json(self, lw_tensor_key(tensor)) : json_null();
}

static json_t *field_json(printer *self, const lw_layer *layer, const lw_field *field) {
    if (lw_field_is_runtime(lw_layer_descriptor(layer), field)) {
        return json_pack("{so}", "runtime", key_json(self, lw_layer_field_input(layer, field)));
    }
    lw_field_value value = lw_field_get(lw_layer_descriptor(layer), field);
    switch (field->type) {
    case LW_FIELD_BOOL:
        return json_boolean(value.integer != 0);
    case LW_FIELD_INT:
        return json_integer(value.integer);
    case LW_FIELD_FLOAT:
        return number_json(self, value.real);
    case LW_FIELD_TEXT:
        return name_json(self, value.text);
    case LW_FIELD_DTYPE:
        return json_string(lw_dtype_name((lw_dtype)value.integer));
    case LW_FIELD_CHOICE:
        return json_string(field->words[value.integer]);
    case LW_FIELD_ATTRIBUTES:
        return attributes_json(self, value.attributes);
    default:
        return list_json(self, field, value);
    }
}

static json_t *shape_json(printer *self, const lw_shape *shape) {
    json_t *dims = shape->rank == LW_RANK_UNKNOWN ? json_null() : json_array();
    for (int i = 0; i < shape->rank; i++) {
        const char *name = lw_network_dim_name(self->network, shape->dims[i]);
        if (shape->dims[i] >= 0) {
            append(self, dims, json_integer(shape->dims[i]));
        } else {
            append(self, dims, name != NULL ? name_json(self, name) : json_null());
        }
    }
    return dims;
}

static json_t *tensor_json(printer *self, const lw_tensor *tensor) {
    if (tensor == NULL) {
        return json_null();
    }
    json_t *object = json_object();
    set(self, object, "name", key_json(self, tensor));
    set(self, object, "dtype", json_string(lw_dtype_name(lw_tensor_dtype(tensor))));
    set(self, object, "shape", shape_json(self, lw_tensor_shape(tensor)));
    return object;
}

static json_t *figure_json(double figure) {
    return figure < 0x1p63 ? json_integer((json_int_t)figure) : json_null();
}

static json_t *with_cost(printer *self, json_t *object, lw_cost cost) {
    set(self, object, "parameters", figure_json(cost.parameters));
    set(self, object, "parameter_bytes", figure_json(cost.parameter_bytes));
    set(self, object, "multiply_adds", figure_json(cost.multiply_adds));
    set(self, object, "output_bytes", figure_json(cost.output_bytes));
    return object;
}

static json_t *total_json(printer *self, lw_cost cost) {
    return with_cost(self, json_pack("{sI}", "layers", (json_int_t)cost.layers), cost);
}

static json_t *totals_json(printer *self, const lw_network_cost *cost) {
    json_t *by_kind = json_object();
    for (int kind = 0; kind < LW_KIND_COUNT; kind++) {
        if (cost->by_kind[kind].layers > 0) {
            set(self, by_kind, lw_kind_name((lw_kind)kind), total_json(self, cost->by_kind[kind]));
        }
    }
    json_t *totals = total_json(self, cost->total);
    set(self, totals, "peak_activation_bytes", figure_json(cost->peak_activation_bytes));
    set(self, totals, "assumes_batch_of_one", json_boolean(cost->assumes_batch_of_one));
    set(self, totals, "by_kind", by_kind);
    return totals;
}

static void add_connections(printer *self, json_t *object, const lw_layer *layer) {
    json_t *inputs = json_array();
    json_t *outputs = json_array();
    json_t *results = json_array();
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        append(self, inputs, key_json(self, lw_layer_input(layer, i)));
    }
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        append(self, outputs, key_json(self, lw_layer_output(layer, i)));
        append(self, results, tensor_json(self, lw_layer_output(layer, i)));
    }
    set(self, object, "inputs", inputs);
    set(self, object, "outputs", outputs);
    set(self, object, "output_tensors", results);
}

/* Writes `value` after `prefix`, and releases it. */
static lw_status write_value(printer *self, const char *prefix, json_t *value, lw_error *error) {
    size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(self->digits);
    fputs(prefix, self->stream);
    self->failed |= json_dumpf(value, self->stream, flags) != 0 && ferror(self->stream) == 0;
    json_decref(value);
    self->digits = DBL_DIG;
    return self->failed ? LW_NO_MEMORY(error) : lw_text_status(&self->text, error);
}

static void add_origin(printer *self, json_t *object, const lw_layer *layer) {
    const lw_origin *origin = lw_layer_origin(layer);
    if (origin->module[0] != '\0') {
        set(self, object, "label", name_json(self, lw_layer_label(layer)));
        set(self, object, "module", name_json(self, origin->module));
    }
    if (origin->file[0] != '\0') {
        set(self, object, "file", name_json(self, origin->file));
        set(self, object, "line", json_integer(origin->line));
        set(self, object, "code", name_json(self, origin->code));
    }
}

static lw_status write_layer(void *state, const lw_layer *layer, lw_error *error) {
    printer *self = state;
    const lw_kind_info *kind = lw_kind_describe(lw_layer_kind(layer));
    json_t *descriptor = json_object();
    for (size_t i = 0; i < kind->field_count; i++) {
        set(self, descriptor, kind->fields[i].name, field_json(self, layer, &kind->fields[i]));
    }
    json_t *object = json_object();
    set(self, object, "name", name_json(self, lw_layer_name(layer)));
    set(self, object, "kind", json_string(kind->name));
    set(self, object, "source_op", name_json(self, lw_layer_source_op(layer)));
    add_origin(self, object, layer);
    add_connections(self, object, layer);
    set(self, object, "descriptor", descriptor);
    with_cost(self, object, lw_layer_cost(self->network, layer));
    const lw_graph *graph = lw_layer_graph(layer);
    if (lw_graph_owner(graph) != NULL) {
        set(self, object, "parent", name_json(self, lw_layer_name(lw_graph_owner(graph))));
        set(self, object, "graph", name_json(self, lw_graph_role(graph)));
    }
    if (lw_layer_problem(layer) != NULL) {
        set(self, object, "problem", name_json(self, lw_layer_problem(layer)));
    }
    return write_value(self, lw_layer_id(layer) > 0 ? ",\n    " : "\n    ", object, error);
}

static json_t *tensors_json(printer *self, size_t count,
                            const lw_tensor *(*tensor_at)(const lw_graph *, size_t)) {
    json_t *tensors = json_array();
    for (size_t i = 0; i < count; i++) {
        append(self, tensors, tensor_json(self, tensor_at(lw_network_graph(self->network), i)));
    }
    return tensors;
}

static json_t *source_ops_json(printer *self) {
    json_t *object = json_object();
    for (size_t i = 0; i < lw_network_source_op_count(self->network); i++) {
        const lw_source_op *source_op = lw_network_source_op(self->network, i);
        set_named(self, object, source_op->name, json_integer((json_int_t)source_op->count));
    }
    return object;
}

static lw_status write_head(void *state, const lw_network *network, lw_error *error) {
    printer *self = state;
    const lw_graph *graph = lw_network_graph(network);
    LW_TRY(write_value(self, "{\n  \"format\": ", json_string(lw_network_format(network)), error));
    json_t *properties = attributes_json(self, lw_network_properties(network));
    LW_TRY(write_value(self, ",\n  \"properties\": ", properties, error));
    json_t *inputs = tensors_json(self, lw_graph_input_count(graph), lw_graph_input);
    LW_TRY(write_value(self, ",\n  \"inputs\": ", inputs, error));
    json_t *outputs = tensors_json(self, lw_graph_output_count(graph), lw_graph_output);
    LW_TRY(write_value(self, ",\n  \"outputs\": ", outputs, error));
    LW_TRY(write_value(self, ",\n  \"source_ops\": ", source_ops_json(self), error));
    lw_network_cost cost;
    LW_TRY(lw_network_get_cost(network, &cost, error));
    LW_TRY(write_value(self, ",\n  \"totals\": ", totals_json(self, &cost), error));
    fputs(",\n  \"layers\": [", self->stream);
    return LW_OK;
}

static lw_status write_tail(void *state, lw_status outcome, lw_error *error) {
    (void)error;
    printer *self = state;
    if (outcome == LW_OK) {
        fputs("\n  ]\n}\n", self->stream);
    }
    lw_text_free(&self->text);
    return LW_OK;
}

lw_status lw_print_json(const lw_network *network, FILE *stream, lw_error *error) {
    static const lw_visitor visitor = {
        .begin = write_head,
        .layer = write_layer,
        .end = write_tail,
    };
    printer self = {.network = network, .stream = stream, .digits = DBL_DIG};
    return lw_walk(network, &visitor, &self, error);
}
