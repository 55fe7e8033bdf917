/* Prints a run layer by layer. */
#include <layerwalk/trace.h>
#include <layerwalk/verbose.h>
#include <layerwalk/wording.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    VALUES_SHOWN = 32,
    VALUES_IN_A_ROW = 8,
    LONGEST_FIELD = 120,
    LONGEST_FUSION = 64,
};

static lw_status flush(lw_verbose *self, lw_error *error) {
    fputs(lw_text_string(&self->text), self->stream);
    fflush(self->stream);
    lw_text_clear(&self->text);
    return lw_text_status(&self->text, error);
}

static void append_typed_name(lw_verbose *self, const char *label, const lw_tensor *tensor) {
    const lw_array *type = &self->types[lw_tensor_id(tensor)];
    lw_text line = {0};
    lw_text_format(&line, "  %-8s%s: %s ", label, lw_tensor_key(tensor),
                   lw_dtype_name(type->dtype));
    lw_text_shape(&line, self->network, &type->shape);
    lw_text_append(&self->text, lw_make_printable(&line));
    self->text.failed |= line.failed;
    lw_text_free(&line);
}

static void append_elements(lw_text *text, const lw_array *array) {
    size_t count = lw_array_count(array);
    for (size_t i = 0; i < count && i < VALUES_SHOWN; i++) {
        lw_text_append(text, i % VALUES_IN_A_ROW == 0 ? "\n         " : "");
        if (array->dtype == LW_UINT64) {
            lw_text_format(text, " %11" PRIu64, (uint64_t)lw_array_get_int(array, i));
        } else if (lw_dtype_is_integer(array->dtype)) {
            lw_text_format(text, " %11" PRId64, lw_array_get_int(array, i));
        } else {
            lw_text_format(text, " %11.5g", lw_array_get(array, i));
        }
    }
    lw_text_append(text, count > VALUES_SHOWN ? " ...\n" : "\n");
}

static void append_value(lw_verbose *self, const char *label, const lw_value *value) {
    lw_text *text = &self->text;
    self->types[lw_tensor_id(value->tensor)] =
        (lw_array){value->array.dtype, value->array.shape, NULL};
    append_typed_name(self, label, value->tensor);
    if (value->executed_layout != NULL) {
        lw_text_append(text, ", held as ");
        lw_text_printable(text, value->executed_layout);
    }
    if (!lw_dtype_is_numeric(value->array.dtype)) {
        lw_text_append(text, "\n");
        return;
    }
    lw_statistics statistics = lw_array_statistics(&value->array);
    if (lw_array_count(&value->array) > 0) {
        lw_text_format(text, "\n          min %.6g, max %.6g, mean %.6g, NaN %zu, infinite %zu",
                       statistics.min, statistics.max, statistics.mean, statistics.nan_count,
                       statistics.infinity_count);
    }
    append_elements(text, &value->array);
}

static lw_status begin(void *state, const lw_network *network, lw_error *error) {
    lw_verbose *self = state;
    self->network = network;
    self->types = calloc(lw_network_tensor_count(network) + 1, sizeof *self->types);
    self->printed = calloc(lw_network_layer_count(network) + 1, sizeof *self->printed);
    if (self->types == NULL || self->printed == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        self->types[id] = (lw_array){lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
    }
    return LW_OK;
}

static lw_status prepared(void *state, const lw_run_info *info, lw_error *error) {
    lw_verbose *self = state;
    self->info = info;
    lw_text_format(&self->text, "%s %s: %s", info->backend, info->version, info->method);
    lw_make_printable(&self->text);
    lw_text_append(&self->text, "\n");
    return flush(self, error);
}

static lw_status begin_sample(void *state, const lw_sample *sample, lw_error *error) {
    lw_verbose *self = state;
    memset(self->printed, 0, lw_network_layer_count(self->network) * sizeof *self->printed);
    lw_text_format(&self->text, "\nsample %zu\n",
                   lw_sample_number(self->info->numbering, sample->index));
    for (size_t i = 0; i < sample->input_count; i++) {
        append_value(self, "input", &sample->inputs[i]);
    }
    return flush(self, error);
}

static lw_status graph_inputs(void *state, const lw_graph *graph, const lw_step *step,
                              lw_error *error) {
    (void)graph;
    (void)error;
    lw_verbose *self = state;
    for (size_t i = 0; i < step->output_count; i++) {
        const lw_value *value = &step->outputs[i];
        self->types[lw_tensor_id(value->tensor)] =
            (lw_array){value->array.dtype, value->array.shape, NULL};
    }
    return LW_OK;
}

static void append_heading(lw_text *text, const lw_layer *layer, const lw_step *step) {
    lw_text_append(text, "\n");
    lw_text_printable(text, lw_layer_name(layer));
    lw_text_format(text, " (%s)", lw_kind_name(lw_layer_kind(layer)));
    if (step == NULL) {
        lw_text_append(text, ", fused or folded by the backend\n");
        return;
    }
    for (size_t i = 0; i < step->iteration.count; i++) {
        lw_text_format(text, "%s%" PRId64, i == 0 ? ", iteration " : ".",
                       step->iteration.values[i]);
    }
    if (step->seconds >= 0) {
        lw_text_format(text, ", %.3f ms", step->seconds * 1e3);
    }
    if (step->bytes_alive >= 0) {
        lw_text_append(text, ", ");
        lw_text_bytes(text, (double)step->bytes_alive);
        lw_text_append(text, " alive");
    }
    lw_text_append(text, "\n");
}

static void append_fields(lw_text *text, const lw_descriptor *descriptor) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    size_t before = text->length;
    lw_text value = {0};
    for (size_t i = 0; i < kind->field_count; i++) {
        if (!lw_field_is_default(descriptor, &kind->fields[i])) {
            lw_text_clear(&value);
            lw_text_field(&value, descriptor, &kind->fields[i]);
            lw_make_printable(&value);
            lw_shorten(&value, LONGEST_FIELD);
            lw_text_format(text, "%s %s=%s", text->length == before ? "  fields " : "",
                           kind->fields[i].name, lw_text_string(&value));
        }
    }
    lw_text_append(text, text->length > before ? "\n" : "");
    text->failed |= value.failed;
    lw_text_free(&value);
}

/* The layers that a backend merged into this one have no step, and are listed before it. */
static void append_layer(lw_verbose *self, const lw_layer *layer, const lw_step *step, int depth) {
    self->printed[lw_layer_id(layer)] = true;
    for (size_t i = 0; i < lw_layer_input_count(layer) && depth < LONGEST_FUSION; i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        const lw_layer *producer = input != NULL ? lw_tensor_producer(input) : NULL;
        if (producer != NULL && !self->printed[lw_layer_id(producer)]) {
            append_layer(self, producer, NULL, depth + 1);
        }
    }
    append_heading(&self->text, layer, step);
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        if (input != NULL) {
            append_typed_name(
                self, lw_tensor_get_role(input) == LW_TENSOR_CONSTANT ? "weight" : "input", input);
            lw_text_append(&self->text, "\n");
        }
    }
    append_fields(&self->text, lw_layer_descriptor(layer));
}

static lw_status print_layer(void *state, const lw_layer *layer, lw_error *error) {
    lw_verbose *self = state;
    const lw_step *step = lw_layer_step(layer);
    if (step == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "a walk has no values to print; use lw_run()");
    }
    append_layer(self, layer, step, 0);
    for (size_t i = 0; i < step->output_count; i++) {
        append_value(self, "output", &step->outputs[i]);
    }
    return flush(self, error);
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    (void)outcome;
    (void)error;
    lw_verbose *self = state;
    free(self->types);
    free(self->printed);
    lw_text_free(&self->text);
    *self = (lw_verbose){.stream = self->stream};
    return LW_OK;
}

const lw_visitor *lw_verbose_visitor(void) {
    static const lw_visitor visitor = {
        .begin = begin,
        .layer = print_layer,
        .end = end,
        .prepared = prepared,
        .begin_sample = begin_sample,
        .graph_inputs = graph_inputs,
    };
    return &visitor;
}
