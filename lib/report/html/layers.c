/* What the page knows of a model and of each layer. It has no weight's elements. */
#include "report/html/page.h"

#include <layerwalk/cost.h>
#include <layerwalk/ports.h>
#include <layerwalk/wording.h>

#include <stdlib.h>

enum {
    LONGEST_VALUE = 160,
};

/* Takes over the items. */
static json_t *tuple(json_t *const *items, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        list = lw_json_push(list, items[i]);
    }
    return list;
}

static json_t *push_pair(json_t *list, const char *name, lw_text *value) {
    json_t *items[] = {lw_page_name(name), lw_page_text(value, LONGEST_VALUE)};
    return lw_json_push(list, tuple(items, LW_COUNT(items)));
}

/* [name, value, whether it is not the default] */
static json_t *push_field(json_t *list, const char *name, lw_text *value, bool is_stated) {
    json_t *items[] = {lw_page_name(name), lw_page_text(value, LONGEST_VALUE),
                       json_integer(is_stated)};
    return lw_json_push(list, tuple(items, LW_COUNT(items)));
}

static json_t *fields_json(const lw_page_model *model, const lw_descriptor *descriptor,
                           lw_text *text) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    json_t *list = json_array();
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        if (field->type == LW_FIELD_ATTRIBUTES) {
            lw_attributes attributes = lw_field_get(descriptor, field).attributes;
            for (size_t j = 0; j < attributes.count; j++) {
                lw_text_attribute(text, &attributes.values[j]);
                list = push_field(list, attributes.values[j].name, text, true);
            }
        } else if (!model->is_outline) {
            lw_text_field(text, descriptor, field);
            list = push_field(list, field->name, text, !lw_field_is_default(descriptor, field));
        }
    }
    return list;
}

/* [role, name, type, the id of the layer that makes it or -1] */
static json_t *ports_json(const lw_page_model *model, lw_ports ports, lw_text *text) {
    json_t *list = json_array();
    for (size_t i = 0; i < lw_ports_count(ports); i++) {
        const lw_tensor *tensor = lw_ports_tensor(ports, i);
        if (tensor == NULL) {
            continue;
        }
        if (ports.layer != NULL && !ports.are_outputs && !model->is_outline) {
            lw_text_input_role(text, ports.layer, i);
        }
        json_t *role = lw_page_text(text, LONGEST_VALUE);
        const lw_layer *producer = lw_tensor_producer(tensor);
        lw_text_tensor_type(text, model->network, tensor);
        lw_text_append(text, lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT ? ", constant" : "");
        json_t *items[] = {role, lw_page_name(lw_tensor_key(tensor)),
                           lw_page_text(text, LONGEST_VALUE),
                           json_integer(producer != NULL ? (json_int_t)lw_layer_id(producer) : -1)};
        list = lw_json_push(list, tuple(items, LW_COUNT(items)));
    }
    return list;
}

static json_t *push_figure(json_t *list, const char *name, double figure,
                           void (*spell)(lw_text *text, double figure), lw_text *text) {
    if (!(figure > 0)) {
        return list;
    }
    spell(text, figure);
    return push_pair(list, name, text);
}

static json_t *push_cost(json_t *list, lw_cost cost, lw_text *text) {
    list = push_figure(list, "parameters", cost.parameters, lw_text_quantity, text);
    return push_figure(list, "multiply-adds", cost.multiply_adds, lw_text_quantity, text);
}

json_t *lw_page_layer(const lw_page_model *model, const lw_layer *layer) {
    lw_text text = {0};
    lw_text_title(&text, lw_layer_descriptor(layer));
    json_t *title = lw_page_text(&text, LONGEST_VALUE);
    json_t *facts = json_array();
    if (lw_layer_problem(layer) != NULL) {
        lw_text_append(&text, lw_layer_problem(layer));
        facts = push_pair(facts, "problem", &text);
    }
    lw_cost cost = lw_layer_cost(model->network, layer);
    facts = push_cost(facts, cost, &text);
    lw_text_source(&text, lw_layer_origin(layer));
    json_t *source = lw_page_text(&text, SIZE_MAX);
    /* Each of these leaves the text empty, so their order does not matter. */
    const lw_json_member members[] = {
        {"name", lw_page_name(lw_layer_name(layer))},
        {"module", lw_page_name(lw_layer_origin(layer)->module)},
        {"source", source},
        {"title", title},
        {"op", lw_page_name(lw_layer_source_op(layer))},
        {"fields", fields_json(model, lw_layer_descriptor(layer), &text)},
        {"inputs", ports_json(model, (lw_ports){.layer = layer}, &text)},
        {"outputs", ports_json(model, (lw_ports){.layer = layer, .are_outputs = true}, &text)},
        {"facts", facts},
        {"parameters", lw_json_number(cost.parameters)},
        {"work", lw_json_number(cost.multiply_adds)},
    };
    lw_text_free(&text);
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *totals_json(const lw_page_model *model, lw_text *text) {
    lw_network_cost *cost = malloc(sizeof *cost);
    json_t *list = NULL;
    if (cost != NULL && lw_network_get_cost(model->network, cost, NULL) == LW_OK) {
        lw_text_format(text, "%zu", cost->total.layers);
        list = push_cost(push_pair(json_array(), "layers", text), cost->total, text);
        list = push_figure(list, "of weights", cost->total.parameter_bytes, lw_text_bytes, text);
        list =
            push_figure(list, "peak activations", cost->peak_activation_bytes, lw_text_bytes, text);
    }
    free(cost);
    return list;
}

json_t *lw_page_model_facts(const lw_page *page, const lw_page_model *model) {
    const lw_graph *graph = lw_network_graph(model->network);
    lw_attributes properties = lw_network_properties(model->network);
    lw_text text = {0};
    json_t *stated = json_array();
    for (size_t i = 0; i < properties.count; i++) {
        lw_page_hide_paths(page, &text, properties.values[i].value);
        stated = push_pair(stated, properties.values[i].name, &text);
    }
    const lw_json_member members[] = {
        {"name", lw_page_name(lw_page_file_name(model->path))},
        {"format", lw_page_name(lw_network_format(model->network))},
        {"side", json_string(lw_side_name(model->side))},
        {"outline", json_boolean(model->is_outline)},
        {"properties", stated},
        {"totals", totals_json(model, &text)},
        {"inputs", ports_json(model, (lw_ports){.graph = graph}, &text)},
        {"outputs", ports_json(model, (lw_ports){.graph = graph, .are_outputs = true}, &text)},
    };
    lw_text_free(&text);
    return lw_json_object(members, LW_COUNT(members));
}
