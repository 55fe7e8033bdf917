/* Laying out one piece with Graphviz's dot engine. It sees sizes and numbers, never a name. */
#include "layout.h"
#include "style.h"

#include <gvc.h>
#include <pthread.h>
#include <stdlib.h>

/* Graphviz does not free all that it allocates; those leaks are not ours to report. */
#ifdef LW_SANITISED
#include <sanitizer/lsan_interface.h>
#define IGNORE_LEAKS() __lsan_disable()
#define NOTICE_LEAKS() __lsan_enable()
#else
#define IGNORE_LEAKS()
#define NOTICE_LEAKS()
#endif

enum {
    MOST_SPANS = 5000,
    /* Pieces with more spans than this pay for them from one budget, of a second or two. */
    FREE_SPANS = 250,
    BUDGET = 20000,
    CROWD = 64, /* Each of their boxes costs one more for so many boxes in a mean rank. */
    MOST_BOXES = 1000,
    MOST_EDGES = 1200,
    SPINE_WEIGHT = 100,
    STRAIGHT_WEIGHT = 400, /* Above the 128 with which Graphviz narrows a cluster. */
    POINTS_PER_ARROW = 10,
};

struct lw_graphviz {
    GVC_t *context;
    agusererrf previous_reporter;
    lw_text number;
    size_t spent;
};

typedef struct vertex {
    Agnode_t *node;    /* NULL for an outline, */
    Agraph_t *cluster; /* which has this. */
    size_t depth;
    size_t outgoing;
    size_t incoming;
    double score;           /* Of the best path that ends here... */
    const lw_edge *arrival; /* ...by this edge. */
    bool is_on_spine;
    /* With respect to one joint: */
    ptrdiff_t distance;
    bool is_tied;   /* A path joins the two. */
    bool is_led_to; /* It has an edge on the joint's side, */
    bool leads_on;  /* and one on the other. */
    bool is_held;   /* A box that is led to leads to it, so it is two ranks away or more. */
    bool may_stray; /* A box that it leads to is not held, and may bring it level with the joint. */
} vertex;

static int stay_silent(char *message) {
    (void)message;
    return 0;
}

#ifdef LW_SELF_CONTAINED
extern gvplugin_library_t gvplugin_dot_layout_LTX_library;

/* With the one plug-in that is linked, and no search for others. */
static GVC_t *new_context(void) {
    static const lt_symlist_t plugins[] = {
        {"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library}, {NULL, NULL}};
    return gvContextPlugins(plugins, false);
}
#else
static GVC_t *new_context(void) {
    return gvContext();
}
#endif

/* Graphviz keeps its state in globals, so threads take turns. */
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

lw_graphviz *lw_graphviz_open(void) {
    lw_graphviz *self = calloc(1, sizeof *self);
    if (self != NULL) {
        pthread_mutex_lock(&turn);
        self->previous_reporter = agseterrf(stay_silent);
        IGNORE_LEAKS();
        self->context = new_context();
        NOTICE_LEAKS();
    }
    return self;
}

void lw_graphviz_close(lw_graphviz *graphviz) {
    gvFreeContext(graphviz->context);
    agseterrf(graphviz->previous_reporter);
    pthread_mutex_unlock(&turn);
    lw_text_free(&graphviz->number);
    free(graphviz);
}

static void measure_depths(const lw_piece *piece, vertex *vertices) {
    for (size_t i = 0; i < piece->edge_count; i++) {
        vertex *from = &vertices[lw_piece_index(piece, piece->edges[i].from)];
        vertex *to = &vertices[lw_piece_index(piece, piece->edges[i].to)];
        from->outgoing++;
        to->incoming++;
        to->depth = from->depth + 1 > to->depth ? from->depth + 1 : to->depth;
    }
}

/* The spine follows the data, so arithmetic on shapes and indices counts against a path. */
double lw_edge_worth(const lw_edge *edge) {
    lw_dtype dtype = lw_tensor_dtype(edge->tensor);
    if (edge->to->repeat != NULL && edge->to->repeat->entry == edge->tensor) {
        return MOST_BOXES / 10.0;
    }
    return dtype == LW_INT64 || dtype == LW_BOOL || edge->is_capture ? -0.25 : 1;
}

/* Marks the path that is kept straight: the longest, from joint to joint where there are any. */
static void find_spine(const lw_piece *piece, vertex *vertices) {
    vertices[0].score = piece->starts_at_joint ? MOST_BOXES : 0;
    vertex *last = &vertices[piece->box_count - 1];
    for (size_t i = 0; i < piece->edge_count; i++) {
        const lw_edge *edge = &piece->edges[i];
        vertex *to = &vertices[lw_piece_index(piece, edge->to)];
        double score = vertices[lw_piece_index(piece, edge->from)].score + lw_edge_worth(edge);
        if (to->arrival == NULL || score > to->score) {
            to->score = score;
            to->arrival = edge;
        }
    }
    for (size_t i = 0; !piece->ends_at_joint && i < piece->box_count; i++) {
        if (vertices[i].outgoing == 0 && vertices[i].score > last->score) {
            last = &vertices[i];
        }
    }
    while (last->arrival != NULL) {
        last->is_on_spine = true;
        last = &vertices[lw_piece_index(piece, last->arrival->from)];
    }
}

static char *spell(lw_graphviz *self, double number) {
    lw_text_clear(&self->number);
    lw_text_format(&self->number, "%.10g", number);
    return (char *)lw_text_string(&self->number);
}

/* The vertex at the end of an edge that is nearer to a joint, or further from it. */
static vertex *end_of(const lw_piece *piece, vertex *vertices, size_t edge, bool is_tail) {
    const lw_edge *found = &piece->edges[edge];
    return &vertices[lw_piece_index(piece, is_tail ? found->from : found->to)];
}

/* Gives each vertex the least distance in ranks that it will have from a joint. */
static void measure_distances(const lw_piece *piece, vertex *vertices, bool from_head) {
    size_t count = piece->edge_count;
    for (size_t i = 0; i < piece->box_count; i++) {
        vertices[i].distance = 0;
        vertices[i].is_tied = i == (from_head ? 0 : piece->box_count - 1);
        vertices[i].leads_on = vertices[i].is_led_to = false;
        vertices[i].is_held = vertices[i].may_stray = false;
    }
    for (size_t i = 0; i < count; i++) {
        const vertex *near = end_of(piece, vertices, from_head ? i : count - 1 - i, from_head);
        vertex *far = end_of(piece, vertices, from_head ? i : count - 1 - i, !from_head);
        far->is_led_to = true;
        far->is_held |= near->is_led_to;
        if (near->is_tied && (!far->is_tied || near->distance >= far->distance)) {
            far->is_tied = true;
            far->distance = near->distance + 1;
        }
    }
    for (size_t i = count; i-- > 0;) {
        vertex *near = end_of(piece, vertices, from_head ? i : count - 1 - i, from_head);
        const vertex *far = end_of(piece, vertices, from_head ? i : count - 1 - i, !from_head);
        near->may_stray |= !far->is_held;
        if (!near->is_tied && (!near->leads_on || far->distance <= near->distance)) {
            near->leads_on = true;
            near->distance = far->distance - 1;
        }
    }
}

/* Keeps a joint alone in its rank, by unseen edges to what would otherwise be level with it.
 * `rank=source` would do that, but crashes Graphviz 2.42 in about one layout of 255. */
static void keep_alone(Agraph_t *graph, const lw_piece *piece, vertex *vertices, bool at_head) {
    Agnode_t *joint = vertices[at_head ? 0 : piece->box_count - 1].node;
    measure_distances(piece, vertices, at_head);
    for (size_t i = 0; i < piece->box_count; i++) {
        const vertex *other = &vertices[i];
        if (!other->is_tied && !other->is_led_to && other->distance < 1 &&
            (other->may_stray || !other->leads_on)) {
            agset(agedge(graph, at_head ? joint : other->node, at_head ? other->node : joint, NULL,
                         1),
                  "weight", "0");
        }
    }
}

static pointf middle_of(const vertex *placed) {
    return placed->node != NULL ? ND_coord(placed->node) : (pointf){0, 0};
}

static bool joints_are_alone(const lw_piece *piece, const vertex *vertices) {
    double head = middle_of(&vertices[0]).y;
    double foot = middle_of(&vertices[piece->box_count - 1]).y;
    for (size_t i = 0; i < piece->box_count; i++) {
        double y = middle_of(&vertices[i]).y;
        if ((piece->starts_at_joint && i > 0 && y >= head) ||
            (piece->ends_at_joint && i + 1 < piece->box_count && y <= foot)) {
            return false;
        }
    }
    return true;
}

/* An outline's heading stays on top whichever way the picture flows, so Graphviz has to know. */
static bool goes_sideways(const lw_piece *piece) {
    bool has_outline = false;
    for (size_t i = 0; piece->is_turned && i < piece->box_count; i++) {
        has_outline |= piece->boxes[i]->role == LW_BOX_OUTLINE;
    }
    return has_outline;
}

static void declare_attributes(lw_graphviz *self, Agraph_t *graph, const lw_piece *piece,
                               bool is_tangled) {
    agattr(graph, AGRAPH, "ranksep", spell(self, lw_rank_gap(piece) / POINTS_PER_INCH));
    agattr(graph, AGRAPH, "rankdir", goes_sideways(piece) ? "LR" : "TB");
    agattr(graph, AGRAPH, "label", "");
    agattr(graph, AGRAPH, "margin", spell(self, LW_OUTLINE_PADDING));
    agattr(graph, AGRAPH, "nodesep", spell(self, (double)LW_BOX_GAP / POINTS_PER_INCH));
    if (is_tangled) {
        agattr(graph, AGRAPH, "nslimit", "3");
        agattr(graph, AGRAPH, "mclimit", "0.3");
    }
    agattr(graph, AGNODE, "shape", "box");
    agattr(graph, AGNODE, "label", "");
    agattr(graph, AGNODE, "fixedsize", "true");
    agattr(graph, AGNODE, "width", "1");
    agattr(graph, AGNODE, "height", "1");
    agattr(graph, AGEDGE, "weight", "1");
    agattr(graph, AGEDGE, "headport", "");
    agattr(graph, AGEDGE, "tailport", "");
    agattr(graph, AGEDGE, "arrowsize", spell(self, (double)LW_ARROW_LENGTH / POINTS_PER_ARROW));
}

static void meet_ports(const lw_edge *edge, Agedge_t *link) {
    if (edge->to->repeat != NULL && edge->to->repeat->entry == edge->tensor) {
        agset(link, "headport", "n");
    }
    if (edge->from->repeat != NULL && edge->from->repeat->last_exit == edge->tensor) {
        agset(link, "tailport", "s");
    }
}

/* An empty table keeps room for the heading, and needs no font. The spine may run down the middle,
 * so the heading must fit beside it. */
static Agraph_t *add_cluster(lw_graphviz *self, Agraph_t *parent, const lw_box *box,
                             bool is_sideways) {
    lw_text_clear(&self->number);
    lw_text_format(&self->number, "cluster%zu", box->position);
    Agraph_t *cluster = agsubg(parent, (char *)lw_text_string(&self->number), 1);
    lw_text_clear(&self->number);
    lw_text_format(
        &self->number,
        "<TABLE FIXEDSIZE=\"TRUE\" WIDTH=\"%.0f\" HEIGHT=\"%.0f\"><TR><TD></TD></TR></TABLE>",
        (is_sideways ? 1 : 2) * (box->heading.width + LW_PADDING),
        box->heading.height - LW_PADDING);
    char *label = agstrdup_html(cluster, (char *)lw_text_string(&self->number));
    agset(cluster, "label", label);
    agstrfree(cluster, label);
    return cluster;
}

static void add_boxes(lw_graphviz *self, Agraph_t *graph, const lw_piece *piece, vertex *vertices) {
    bool is_sideways = goes_sideways(piece);
    for (size_t i = 0; i < piece->box_count; i++) {
        const lw_box *box = piece->boxes[i];
        Agraph_t *parent =
            box->outline != NULL ? vertices[lw_piece_index(piece, box->outline)].cluster : graph;
        if (box->role == LW_BOX_OUTLINE) {
            vertices[i].cluster = add_cluster(self, parent, box, is_sideways);
            continue;
        }
        lw_area area = is_sideways ? lw_area_turned(box->area) : box->area;
        Agnode_t *node = vertices[i].node = agnode(parent, spell(self, (double)i), 1);
        agset(node, "width", spell(self, area.width / POINTS_PER_INCH));
        agset(node, "height", spell(self, area.height / POINTS_PER_INCH));
    }
}

static void fill_graph(lw_graphviz *self, Agraph_t *graph, const lw_piece *piece, vertex *vertices,
                       Agedge_t **links) {
    add_boxes(self, graph, piece, vertices);
    for (size_t i = 0; i < piece->edge_count; i++) {
        const vertex *from = &vertices[lw_piece_index(piece, piece->edges[i].from)];
        const vertex *to = &vertices[lw_piece_index(piece, piece->edges[i].to)];
        links[i] = agedge(graph, from->node, to->node, NULL, 1);
        meet_ports(&piece->edges[i], links[i]);
        if (piece->edges[i].is_straight) {
            agset(links[i], "weight", spell(self, STRAIGHT_WEIGHT));
        } else if (piece->edges[i].to->outline != piece->edges[i].from->outline) {
            continue; /* It comes into an outline from the side, and must not pull it askew. */
        } else if (to->is_on_spine && to->arrival == &piece->edges[i]) {
            agset(links[i], "weight", spell(self, SPINE_WEIGHT));
        } else if (from->outgoing == 1 && to->depth == from->depth + 1) {
            /* Side chains stay straight too, and leave the bends to the edges that skip ranks. */
            agset(links[i], "weight", spell(self, SPINE_WEIGHT / 10.0));
        } else if (to->incoming == 1) {
            /* A box on a long edge stays by its source, and does not float half way. */
            agset(links[i], "weight", "2");
        }
    }
    if (piece->starts_at_joint) {
        keep_alone(graph, piece, vertices, true);
    }
    if (piece->ends_at_joint) {
        keep_alone(graph, piece, vertices, false);
    }
}

/* With y growing downwards, and the flow too. */
static lw_point point_of(pointf point, bool is_sideways) {
    return is_sideways ? (lw_point){-point.y, point.x} : (lw_point){point.x, -point.y};
}

static lw_area area_of(const vertex *placed, lw_area area, bool is_sideways) {
    if (placed->cluster != NULL) {
        boxf corners = GD_bb(placed->cluster);
        lw_point first = point_of((pointf){corners.LL.x, corners.UR.y}, is_sideways);
        lw_point last = point_of((pointf){corners.UR.x, corners.LL.y}, is_sideways);
        return (lw_area){first.x, first.y, last.x - first.x, last.y - first.y};
    }
    lw_point middle = point_of(middle_of(placed), is_sideways);
    return (lw_area){middle.x - area.width / 2, middle.y - area.height / 2, area.width,
                     area.height};
}

/* Copies the layout, moved so that the first box stays. */
static lw_status read_layout(const lw_piece *piece, const vertex *vertices, Agedge_t **links,
                             lw_error *error) {
    for (size_t i = 0; i < piece->edge_count; i++) {
        if (ED_spl(links[i]) == NULL || ED_spl(links[i])->size != 1) {
            return LW_SKIP;
        }
    }
    if (!joints_are_alone(piece, vertices)) {
        return LW_SKIP;
    }
    bool is_sideways = goes_sideways(piece);
    lw_area first = piece->boxes[0]->area;
    lw_area found = area_of(&vertices[0], first, is_sideways);
    lw_point origin = {first.left - found.left, first.top - found.top};
    for (size_t i = 0; i < piece->box_count; i++) {
        lw_area *area = &piece->boxes[i]->area;
        *area = lw_area_moved(area_of(&vertices[i], *area, is_sideways), origin);
    }
    for (size_t i = 0; i < piece->edge_count; i++) {
        const bezier *curve = ED_spl(links[i])->list;
        for (size_t j = 0; j < (size_t)curve->size; j++) {
            lw_point point = point_of(curve->list[j], is_sideways);
            point = (lw_point){origin.x + point.x, origin.y + point.y};
            LW_TRY(lw_list_push(&piece->edges[i].curve, &point, sizeof point, error));
        }
    }
    return LW_OK;
}

static bool afford(lw_graphviz *self, const lw_piece *piece, lw_effort effort) {
    if (effort.spans > MOST_SPANS || piece->box_count > MOST_BOXES ||
        piece->edge_count > MOST_EDGES) {
        return false;
    }
    if (effort.spans <= FREE_SPANS) {
        return true;
    }
    if (self->spent > BUDGET) {
        return false;
    }
    /* Wide ranks are slow however short the edges are. */
    self->spent += effort.spans + piece->box_count * piece->box_count / (effort.ranks * CROWD);
    return true;
}

static lw_status place(lw_graphviz *self, const lw_piece *piece, vertex *vertices, Agedge_t **links,
                       lw_error *error) {
    lw_effort effort;
    LW_TRY(lw_estimate_effort(piece, &effort, error));
    if (!afford(self, piece, effort)) {
        return LW_SKIP;
    }
    measure_depths(piece, vertices);
    find_spine(piece, vertices);
    IGNORE_LEAKS();
    Agraph_t *graph = agopen("piece", Agdirected, NULL);
    declare_attributes(self, graph, piece, effort.spans > LW_EASY_SPANS);
    fill_graph(self, graph, piece, vertices, links);
    bool is_placed = gvLayout(self->context, graph, "dot") == 0;
    NOTICE_LEAKS();
    lw_status status = is_placed ? read_layout(piece, vertices, links, error)
                                 : LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                                           "Graphviz has no dot engine; install its plugins");
    gvFreeLayout(self->context, graph);
    agclose(graph);
    return self->number.failed ? LW_NO_MEMORY(error) : status;
}

lw_status lw_graphviz_place(lw_graphviz *graphviz, const lw_piece *piece, lw_error *error) {
    vertex *vertices = calloc(piece->box_count, sizeof *vertices);
    Agedge_t **links = calloc(piece->edge_count + 1, sizeof *links);
    lw_status status = vertices != NULL && links != NULL
                           ? place(graphviz, piece, vertices, links, error)
                           : LW_NO_MEMORY(error);
    free(vertices);
    free(links);
    return status;
}
