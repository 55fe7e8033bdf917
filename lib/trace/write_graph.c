/* Storing the model's graph with a run, so that a trace can be read without its model. */
#include "trace/write.h"

static const char *const tensor_role_names[] = {
    [LW_TENSOR_INPUT] = "input",
    [LW_TENSOR_CONSTANT] = "constant",
    [LW_TENSOR_RESULT] = "result",
};

static lw_sql_value id_or_null(const lw_layer *layer) {
    return layer != NULL ? SQL_INT(lw_layer_id(layer)) : SQL_NULL;
}

void lw_text_quantisation(lw_text *text, const lw_quantisation *quantisation) {
    lw_text_append(text, "{\"scales\": ");
    lw_text_floats(text, quantisation->scales);
    lw_text_append(text, ", \"zero_points\": ");
    lw_text_ints(text, quantisation->zero_points);
    lw_text_format(text, ", \"axis\": %d}", quantisation->axis);
}

static bool is_model_output(const lw_network *network, const lw_tensor *tensor) {
    const lw_graph *graph = lw_network_graph(network);
    return lw_tensor_is_output(tensor) && lw_tensor_graph(tensor) == graph;
}

static lw_status add_tensor(lw_trace *trace, const lw_network *network, const lw_tensor *tensor,
                            lw_error *error) {
    const lw_quantisation *quantisation = lw_tensor_quantisation(tensor);
    lw_text_clear(&trace->text);
    lw_text_shape(&trace->text, network, lw_tensor_shape(tensor));
    size_t parameters = lw_trace_start_string(trace);
    if (quantisation != NULL) {
        lw_text_quantisation(&trace->text, quantisation);
    }
    LW_TRY(lw_text_status(&trace->text, error));
    return lw_sql_run(
        trace, "INSERT INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''))",
        SQL_VALUES(
            SQL_INT(trace->run), SQL_INT(lw_tensor_id(tensor)), SQL_TEXT(lw_tensor_key(tensor)),
            SQL_TEXT(tensor_role_names[lw_tensor_get_role(tensor)]),
            SQL_TEXT(lw_dtype_name(lw_tensor_dtype(tensor))), SQL_TEXT(lw_trace_string(trace, 0)),
            id_or_null(lw_tensor_producer(tensor)), SQL_INT(is_model_output(network, tensor)),
            SQL_TEXT(lw_trace_string(trace, parameters))),
        error);
}

lw_status lw_trace_add_tensors(lw_trace *trace, const lw_network *network, lw_error *error) {
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        LW_TRY(add_tensor(trace, network, lw_network_tensor(network, id), error));
    }
    return LW_OK;
}

static lw_status add_fields(lw_trace *trace, const lw_layer *layer, lw_error *error) {
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        lw_text_clear(&trace->text);
        lw_text_field(&trace->text, descriptor, field);
        LW_TRY(lw_text_status(&trace->text, error));
        LW_TRY(lw_sql_run(trace, "INSERT INTO fields VALUES (?, ?, ?, ?, ?, ?)",
                          SQL_VALUES(SQL_INT(trace->run), SQL_INT(lw_layer_id(layer)), SQL_INT(i),
                                     SQL_TEXT(field->name), SQL_TEXT(lw_text_string(&trace->text)),
                                     SQL_INT(lw_field_is_default(descriptor, field))),
                          error));
    }
    return LW_OK;
}

static lw_status add_inputs(lw_trace *trace, const lw_layer *layer, lw_error *error) {
    size_t inputs = lw_layer_input_count(layer);
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *tensor = lw_layer_operand(layer, i);
        if (tensor == NULL) {
            continue;
        }
        lw_text_clear(&trace->text);
        lw_text_input_role(&trace->text, layer, i);
        LW_TRY(lw_text_status(&trace->text, error));
        LW_TRY(
            lw_sql_run(trace, "INSERT INTO layer_inputs VALUES (?, ?, ?, ?, ?)",
                       SQL_VALUES(SQL_INT(trace->run), SQL_INT(lw_layer_id(layer)), SQL_INT(i),
                                  SQL_INT(lw_tensor_id(tensor)),
                                  SQL_TEXT(i < inputs ? lw_text_string(&trace->text) : "capture")),
                       error));
    }
    return LW_OK;
}

static lw_status add_origin(lw_trace *trace, const lw_layer *layer, lw_error *error) {
    const lw_origin *origin = lw_layer_origin(layer);
    if (origin->module[0] == '\0' && origin->file[0] == '\0') {
        return LW_OK;
    }
    return lw_sql_run(trace, "INSERT INTO origins VALUES (?, ?, ?, ?, ?, ?, ?)",
                      SQL_VALUES(SQL_INT(trace->run), SQL_INT(lw_layer_id(layer)),
                                 SQL_TEXT(lw_layer_label(layer)), SQL_TEXT(origin->module),
                                 SQL_TEXT(origin->file), SQL_INT(origin->line),
                                 SQL_TEXT(origin->code)),
                      error);
}

lw_status lw_trace_add_layer(lw_trace *trace, const lw_layer *layer, lw_error *error) {
    LW_TRY(lw_trace_require_run(trace, error));
    const lw_graph *graph = lw_layer_graph(layer);
    lw_text_clear(&trace->text);
    lw_text_title(&trace->text, lw_layer_descriptor(layer));
    LW_TRY(lw_text_status(&trace->text, error));
    LW_TRY(lw_sql_run(
        trace, "INSERT INTO layers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(SQL_INT(trace->run), SQL_INT(lw_layer_id(layer)), SQL_TEXT(lw_layer_name(layer)),
                   SQL_TEXT(lw_kind_name(lw_layer_kind(layer))),
                   SQL_TEXT(lw_text_string(&trace->text)), SQL_TEXT(lw_layer_source_op(layer)),
                   id_or_null(lw_graph_owner(graph)), SQL_TEXT(lw_graph_role(graph)),
                   SQL_INT(lw_layer_is_random(layer))),
        error));
    LW_TRY(add_origin(trace, layer, error));
    LW_TRY(add_fields(trace, layer, error));
    return add_inputs(trace, layer, error);
}
