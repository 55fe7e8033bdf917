/* All that a picture knows of a layer or a tensor, a fact to a line. */
#include "captions.h"

#include <layerwalk/ports.h>
#include <layerwalk/wording.h>

#include <string.h>

enum {
    LONGEST_LINE = 200,
    MOST_PORTS = 16,
};

/* Moves `line` to the end of `text`. */
static void add_line(lw_text *text, lw_text *line) {
    lw_make_printable(line);
    lw_shorten(line, LONGEST_LINE);
    lw_text_append(text, text->length > 0 ? "\n" : "");
    lw_text_append(text, lw_text_string(line));
    text->failed |= line->failed;
    lw_text_free(line);
}

static void append_tensor(lw_text *line, const lw_network *network, const lw_tensor *tensor) {
    lw_text_format(line, "%s, ", lw_tensor_name(tensor));
    lw_text_tensor_type(line, network, tensor);
}

void lw_tooltip_tensor(lw_text *text, const lw_network *network, const lw_tensor *tensor) {
    lw_text line = {0};
    lw_text_clear(text);
    append_tensor(&line, network, tensor);
    add_line(text, &line);
}

static void add_ports(lw_text *text, const lw_network *network, lw_ports ports) {
    lw_text line = {0};
    size_t count = lw_ports_count(ports);
    for (size_t i = 0; i < count && i < MOST_PORTS; i++) {
        if (lw_ports_tensor(ports, i) == NULL) {
            continue;
        }
        if (ports.are_outputs) {
            lw_text_append(&line, "output");
        } else {
            lw_text_input_role(&line, ports.layer, i);
        }
        lw_text_append(&line, ": ");
        append_tensor(&line, network, lw_ports_tensor(ports, i));
        add_line(text, &line);
    }
    if (count > MOST_PORTS) {
        lw_text_format(&line, "and %zu more", count - MOST_PORTS);
        add_line(text, &line);
    }
}

static void add_field(lw_text *text, const lw_descriptor *descriptor, const lw_field *field) {
    lw_text line = {0};
    if (field->type != LW_FIELD_ATTRIBUTES) {
        lw_text_format(&line, "%s = ", field->name);
        lw_text_field(&line, descriptor, field);
        add_line(text, &line);
    }
    lw_attributes attributes = lw_field_get(descriptor, field).attributes;
    for (size_t i = 0; i < attributes.count; i++) {
        lw_text_format(&line, "%s = ", attributes.values[i].name);
        lw_text_attribute(&line, &attributes.values[i]);
        add_line(text, &line);
    }
}

static void add_company(lw_text *text, const lw_plan *plan, const lw_box *box) {
    lw_text line = {0};
    size_t members = lw_member_count(box->within);
    if (members > 1) {
        lw_text_format(&line, "stands for %zu layers, up to %s", members,
                       lw_layer_label(lw_member(plan, box->within, box->layer, members - 1)));
        add_line(text, &line);
    }
    size_t count = 0;
    for (const lw_layer *tucked = lw_plan_of(plan, box->layer)->next_tucked; tucked != NULL;
         tucked = lw_plan_of(plan, tucked)->next_tucked) {
        if (++count <= MOST_PORTS) {
            lw_text_format(&line, "tucked in: %s (%s)", lw_layer_label(tucked),
                           lw_kind_name(lw_layer_kind(tucked)));
            add_line(text, &line);
        }
    }
    if (count > MOST_PORTS) {
        lw_text_format(&line, "and %zu more", count - MOST_PORTS);
        add_line(text, &line);
    }
}

static void describe_group(lw_text *text, const lw_plan *plan, const lw_box *box) {
    lw_text line = {0};
    const size_t *ids = box->members.items;
    lw_text_clear(text);
    lw_text_append(&line, box->title);
    add_line(text, &line);
    for (size_t i = 0; i < box->members.count && i < MOST_PORTS; i++) {
        const lw_layer *layer = lw_network_layer(plan->network, ids[i]);
        lw_text_format(&line, "%s (%s)", lw_layer_label(layer), lw_kind_name(lw_layer_kind(layer)));
        add_line(text, &line);
    }
    if (box->members.count > MOST_PORTS) {
        lw_text_format(&line, "and %zu more", box->members.count - MOST_PORTS);
        add_line(text, &line);
    }
}

static void add_origin(lw_text *text, const lw_layer *layer) {
    const lw_origin *origin = lw_layer_origin(layer);
    lw_text line = {0};
    if (strcmp(lw_layer_label(layer), origin->module) == 0) {
        lw_text_format(&line, "named %s", lw_layer_name(layer));
        add_line(text, &line);
    }
    if (origin->file[0] != '\0') {
        lw_text_source(&line, origin);
        add_line(text, &line);
    }
}

void lw_tooltip_box(lw_text *text, const lw_plan *plan, const lw_box *box) {
    const lw_network *network = plan->network;
    const lw_layer *layer = box->layer;
    if (box->repeat != NULL) {
        lw_text_clear(text);
        lw_text_format(text, "%zu blocks that differ only in names and weights",
                       box->repeat->count);
        return;
    }
    if (box->group != NULL) {
        describe_group(text, plan, box);
        return;
    }
    if (layer == NULL) {
        lw_tooltip_tensor(text, network, box->tensor);
        return;
    }
    const lw_kind_info *kind = lw_kind_describe(lw_layer_kind(layer));
    lw_text line = {0};
    lw_text_clear(text);
    lw_text_append(&line, lw_layer_label(layer));
    add_line(text, &line);
    lw_text_format(&line, "%s%s%s", kind->name,
                   lw_layer_source_op(layer)[0] != '\0' ? ", from " : "",
                   lw_layer_source_op(layer));
    add_line(text, &line);
    add_origin(text, layer);
    if (lw_layer_problem(layer) != NULL) {
        lw_text_format(&line, "problem: %s", lw_layer_problem(layer));
        add_line(text, &line);
    }
    for (size_t i = 0; i < kind->field_count; i++) {
        add_field(text, lw_layer_descriptor(layer), &kind->fields[i]);
    }
    if (box->role == LW_BOX_LAYER) {
        add_ports(text, network, (lw_ports){.layer = layer});
        add_ports(text, network, (lw_ports){.layer = layer, .are_outputs = true});
        add_company(text, plan, box);
    }
}
