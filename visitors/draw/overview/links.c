/* The edges of an overview. One edge stands for all the tensors between two boxes, and one pill for
 * many inputs or outputs that go to the same boxes, as those of a cache do. */
#include "overview.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEW_PORTS = 4, /* Up to this many inputs, or outputs, each has a pill. */
    /* Beyond that, those whose names differ only in numbers share one; and if that leaves more than
     * this many, so do all that have the same boxes. */
    MOST_FAMILIES = 7,
};

static const lw_tensor *origin_of(const lw_overview *self, const lw_tensor *tensor) {
    return tensor != NULL ? self->origins[lw_tensor_id(tensor)] : NULL;
}

/* What a tucked layer hands on. Arithmetic on shapes hands on only what a pinned part of it gave.
 */
static const lw_tensor *passed_on(const lw_overview *self, const lw_layer *layer) {
    bool prepares = lw_membership_of(self->grouping, layer) == LW_MEMBER_PREPARES;
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *origin = origin_of(self, lw_layer_operand(layer, i));
        const lw_layer *maker = origin != NULL ? lw_tensor_producer(origin) : NULL;
        if (origin != NULL &&
            (!prepares ||
             (maker != NULL && lw_membership_of(self->grouping, maker) == LW_MEMBER_PREPARES))) {
            return origin;
        }
    }
    return NULL;
}

/* A sub-graph's inputs stand for its layer's, counted from the last. */
static const lw_tensor *inner_input(const lw_layer *layer, const lw_graph *graph, size_t index) {
    size_t after = lw_layer_data_input_count(layer) - index;
    return index < lw_layer_data_input_count(layer) && after <= lw_graph_input_count(graph)
               ? lw_graph_input(graph, lw_graph_input_count(graph) - after)
               : NULL;
}

void lw_trace_origins(lw_overview *self) {
    const lw_network *network = self->plan->network;
    for (size_t i = 0; i < lw_graph_input_count(lw_network_graph(network)); i++) {
        const lw_tensor *input = lw_graph_input(lw_network_graph(network), i);
        self->origins[lw_tensor_id(input)] = input;
    }
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        const lw_tensor *passed = lw_is_boxed(self, layer) ? NULL : passed_on(self, layer);
        for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
            const lw_tensor *output = lw_layer_output(layer, i);
            if (output != NULL) {
                self->origins[lw_tensor_id(output)] =
                    lw_is_boxed(self, layer) ? output : (i == 0 ? passed : NULL);
            }
        }
        for (size_t i = 0; i < lw_layer_subgraph_count(layer); i++) {
            for (size_t j = 0; j < lw_layer_data_input_count(layer); j++) {
                const lw_tensor *inner = inner_input(layer, lw_layer_subgraph(layer, i), j);
                if (inner != NULL) {
                    self->origins[lw_tensor_id(inner)] = origin_of(self, lw_layer_input(layer, j));
                }
            }
        }
    }
}

/* An input or an output. */
typedef struct port {
    const lw_tensor *tensor;
    size_t place;   /* Among its graph's. */
    uint64_t boxes; /* A bit for the position of each box that it is joined to. */
} port;

typedef struct linker {
    lw_overview *overview;
    lw_diagram *diagram;
    size_t box_count; /* Without the pills. */
    /* By the positions of its ends: 1 + the index of an edge, or 0. */
    uint16_t (*joined)[LW_MOST_OVERVIEW_BOXES];
    port *inputs; /* The `slot` of an input's plan is its place. */
} linker;

static lw_status add_edge(const linker *self, lw_box *from, lw_box *to, const lw_tensor *tensor,
                          size_t operand) {
    lw_edge edge = {.from = from, .to = to, .tensor = tensor, .operand = operand};
    return lw_diagram_add_edge(self->diagram, edge, self->overview->error);
}

/* An edge that would point backwards joins two copies in a repeat. */
static lw_status join(const linker *self, const lw_tensor *tensor, lw_box *to, size_t operand) {
    const lw_tensor *origin = origin_of(self->overview, tensor);
    if (origin == NULL) {
        return LW_OK;
    }
    const lw_layer *maker = lw_tensor_producer(origin);
    if (maker == NULL) {
        size_t place = lw_plan_of_tensor(self->overview->plan, origin)->slot;
        self->inputs[place].boxes |= UINT64_C(1) << to->position;
        return LW_OK;
    }
    lw_box *from = self->overview->boxes[lw_layer_id(maker)];
    if (from == NULL || from->position >= to->position) {
        return LW_OK;
    }
    uint16_t *joined = &self->joined[from->position][to->position];
    if (*joined > 0) {
        lw_edge *edge = lw_diagram_edge(self->diagram, *joined - 1U);
        edge->bundled += edge->tensor != origin;
        return LW_OK;
    }
    *joined = (uint16_t)(self->diagram->edges.count + 1);
    return add_edge(self, from, to, origin, operand);
}

/* What a sub-graph takes goes straight to its layers, and what it gives goes to its owner. */
static lw_status join_layer(const linker *self, const lw_layer *layer, lw_box *box) {
    const lw_graph *body = lw_layer_subgraph(layer, 0);
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        const lw_tensor *inner = body != NULL ? inner_input(layer, body, i) : NULL;
        if (inner == NULL || lw_tensor_user_count(inner) == 0) {
            LW_TRY(join(self, lw_layer_input(layer, i), box, i));
        }
    }
    for (size_t i = 0; i < lw_layer_subgraph_count(layer); i++) {
        const lw_graph *graph = lw_layer_subgraph(layer, i);
        for (size_t j = 0; j < lw_graph_output_count(graph); j++) {
            LW_TRY(join(self, lw_graph_output(graph, j), box, 0));
        }
    }
    return LW_OK;
}

/* The position of the last box within the same outline at the top level. */
static size_t end_of_outermost(const linker *self, lw_box *box) {
    size_t last = box->position;
    while (last + 1 < self->box_count &&
           lw_outermost(lw_diagram_box(self->diagram, last + 1)) == lw_outermost(box)) {
        last++;
    }
    return last;
}

/* Orders two names by all but their digits. */
static int compare_stems(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || *a == '\0') {
            return (unsigned char)*a - (unsigned char)*b;
        }
    }
}

static int compare_families(const port *a, const port *b) {
    if (a->boxes != b->boxes) {
        return a->boxes < b->boxes ? -1 : 1;
    }
    return compare_stems(lw_tensor_name(a->tensor), lw_tensor_name(b->tensor));
}

static int compare_ports(const void *first, const void *second) {
    const port *a = first;
    const port *b = second;
    int order = compare_families(a, b);
    return order != 0 ? order : (a->place > b->place) - (a->place < b->place);
}

static lw_status add_pill(const linker *self, lw_box_role role, const port *ports, size_t count) {
    lw_box model = {role, .tensor = ports[0].tensor, .twin = ports[count - 1].tensor,
                    .layer_count = count, .side = role == LW_BOX_INPUT ? -1 : 1};
    lw_box *pill = NULL;
    model.twin = compare_families(&ports[0], &ports[count - 1]) == 0 ? model.twin : NULL;
    LW_TRY(lw_diagram_add_blank(self->diagram, model, &pill, self->overview->error));
    for (size_t i = self->box_count; i-- > 0;) {
        lw_box *box = lw_diagram_box(self->diagram, i);
        if ((ports[0].boxes >> i & 1) == 0) {
            continue;
        }
        bool is_input = role == LW_BOX_INPUT;
        pill->next_position = is_input ? lw_outermost(box)->position : end_of_outermost(self, box);
        LW_TRY(add_edge(self, is_input ? pill : box, is_input ? box : pill, model.tensor, 0));
    }
    return LW_OK;
}

static lw_status add_pills(const linker *self, lw_box_role role, port *ports, size_t count) {
    size_t families = count > 0;
    if (count > FEW_PORTS) {
        qsort(ports, count, sizeof *ports, compare_ports);
    }
    for (size_t i = 1; i < count; i++) {
        families += compare_families(&ports[i - 1], &ports[i]) != 0;
    }
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (count > FEW_PORTS && end < count && ports[end].boxes == ports[start].boxes &&
               (families > MOST_FAMILIES || compare_families(&ports[start], &ports[end]) == 0)) {
            end++;
        }
        if (ports[start].boxes == 0) {
            self->overview->scene->unused_ports += end - start;
        } else {
            LW_TRY(add_pill(self, role, ports + start, end - start));
        }
    }
    return LW_OK;
}

/* The outermost repeat's outline that an edge enters, or NULL. */
static lw_box *entered_by(const lw_edge *edge) {
    lw_box *found = NULL;
    for (lw_box *outline = edge->to->outline; outline != NULL; outline = outline->outline) {
        for (const lw_box *own = edge->from->outline; own != NULL; own = own->outline) {
            if (own == outline) {
                return found;
            }
        }
        found = outline->group->idiom == LW_IDIOM_REPEAT ? outline : found;
    }
    return found;
}

/* In a repeat, what feeds the first box and a shortcut is each block's own input, and not one that
 * they share. So those edges part at a dot inside the outline. */
static lw_status add_fork(const linker *self, size_t index) {
    lw_edge first = *lw_diagram_edge(self->diagram, index);
    lw_box *outline = entered_by(&first);
    size_t count = 0;
    bool is_head = outline != NULL;
    for (size_t i = is_head ? outline->position : 0; is_head && i < first.to->position; i++) {
        is_head = lw_diagram_box(self->diagram, i)->role == LW_BOX_OUTLINE;
    }
    for (size_t i = 0; is_head && i < self->diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(self->diagram, i);
        count += edge->from == first.from && entered_by(edge) == outline;
    }
    if (count < 2) {
        return LW_OK;
    }
    lw_box model = {LW_BOX_PORT, .tensor = first.tensor, .outline = outline, .side = 1};
    lw_box *fork = NULL;
    LW_TRY(lw_diagram_add_blank(self->diagram, model, &fork, self->overview->error));
    fork->next_position = outline->position;
    for (size_t i = 0; i < self->diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(self->diagram, i);
        edge->from = edge->from == first.from && entered_by(edge) == outline ? fork : edge->from;
    }
    return add_edge(self, first.from, fork, first.tensor, 0);
}

/* Boxes that follow one another in a block stand in line, and so do those on either side of it. */
static void straighten(const lw_diagram *diagram) {
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        size_t next = edge->from->position + 1;
        while (lw_diagram_box(diagram, next)->role == LW_BOX_OUTLINE) {
            next++;
        }
        bool is_framed = edge->from->outline != NULL || edge->to->outline != NULL;
        edge->is_straight = is_framed && next == edge->to->position &&
                            edge->from->role != LW_BOX_INPUT && edge->to->role != LW_BOX_OUTPUT;
        edge->is_straight |= edge->to->role == LW_BOX_PORT;
    }
}

static lw_status link_all(const linker *self, port *outputs) {
    const lw_overview *overview = self->overview;
    const lw_graph *graph = lw_network_graph(overview->plan->network);
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        self->inputs[i] = (port){lw_graph_input(graph, i), .place = i};
        lw_plan_of_tensor(overview->plan, self->inputs[i].tensor)->slot = i;
    }
    for (size_t id = 0; id < lw_network_layer_count(overview->plan->network); id++) {
        if (overview->boxes[id] != NULL) {
            LW_TRY(join_layer(self, lw_network_layer(overview->plan->network, id),
                              overview->boxes[id]));
        }
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        const lw_tensor *origin = origin_of(overview, lw_graph_output(graph, i));
        const lw_layer *maker = origin != NULL ? lw_tensor_producer(origin) : NULL;
        const lw_box *box = maker != NULL ? overview->boxes[lw_layer_id(maker)] : NULL;
        outputs[i] =
            (port){lw_graph_output(graph, i), i, box != NULL ? UINT64_C(1) << box->position : 0};
    }
    overview->scene->unused_ports = 0;
    LW_TRY(add_pills(self, LW_BOX_INPUT, self->inputs, lw_graph_input_count(graph)));
    LW_TRY(add_pills(self, LW_BOX_OUTPUT, outputs, lw_graph_output_count(graph)));
    for (size_t i = 0, count = self->diagram->edges.count; i < count; i++) {
        LW_TRY(add_fork(self, i));
    }
    return LW_OK;
}

lw_status lw_link_overview(lw_overview *self) {
    const lw_graph *graph = lw_network_graph(self->plan->network);
    size_t inputs = lw_graph_input_count(graph);
    uint16_t joined[LW_MOST_OVERVIEW_BOXES][LW_MOST_OVERVIEW_BOXES] = {{0}};
    linker links = {self, self->scene->diagram, self->scene->diagram->boxes.count, joined,
                    calloc(inputs + lw_graph_output_count(graph) + 1, sizeof *links.inputs)};
    lw_status status =
        links.inputs != NULL ? link_all(&links, links.inputs + inputs) : LW_NO_MEMORY(self->error);
    free(links.inputs);
    lw_diagram_sort(links.diagram);
    straighten(links.diagram);
    return status;
}
