/* Cutting a diagram into pieces, and the stubs that make that possible. */
#include "layout.h"

#include <stdlib.h>

enum {
    SMALLEST_PIECE = 60, /* In boxes. */
    LARGEST_PIECE = 400, /* Before stubs are added. */
    WIDELY_USED = 3,     /* A tensor with this many users... */
    FAR_APART = 120,     /* ...of which the first and last are this many layers apart... */
    NEARBY = 30,         /* ...keeps only the edges that span at most this many boxes. */
    MANY_GATHERED = 6,   /* Edges into one layer... */
    MANY_RANKS = 8,      /* ...that each span more than this. */
};

static bool is_far_shared(const lw_edge *edge) {
    size_t count = lw_tensor_user_count(edge->tensor);
    if (count < WIDELY_USED || edge->from->role == LW_BOX_PORT ||
        edge->to->position - edge->from->position <= NEARBY) {
        return false;
    }
    size_t first = lw_layer_id(lw_tensor_user(edge->tensor, 0));
    return lw_layer_id(lw_tensor_user(edge->tensor, count - 1)) - first >= FAR_APART;
}

static bool becomes_stub(const lw_edge *edge, bool is_hard) {
    return edge->is_remote || (is_hard && is_far_shared(edge));
}

/* For each box, how many edges pass it by, of those that stay whole. The caller frees the list. */
static ptrdiff_t *count_passing(const lw_diagram *diagram, bool is_hard) {
    ptrdiff_t *passing = calloc(diagram->boxes.count + 1, sizeof *passing);
    for (size_t i = 0; passing != NULL && i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        if (!becomes_stub(edge, is_hard)) {
            passing[edge->from->position + 1]++;
            passing[edge->to->position]--;
        }
    }
    for (size_t i = 1; passing != NULL && i < diagram->boxes.count; i++) {
        passing[i] += passing[i - 1];
    }
    return passing;
}

/* The first joint that makes a piece large enough, else the box that the fewest edges pass. */
static size_t choose_joint(const ptrdiff_t *passing, size_t count, size_t start) {
    size_t best = start + LARGEST_PIECE / 2;
    for (size_t i = start + SMALLEST_PIECE; i < start + LARGEST_PIECE; i++) {
        if (i + 1 >= count || passing[i] == 0) {
            return i + 1 >= count ? count - 1 : i;
        }
        if (i > best && passing[i] < passing[best]) {
            best = i;
        }
    }
    return best;
}

/* Gives each box the position of the next joint. */
static lw_status plan_joints(const lw_diagram *diagram, bool is_hard, size_t *next_joint,
                             lw_error *error) {
    ptrdiff_t *passing = count_passing(diagram, is_hard);
    if (passing == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t start = 0; start + 1 < diagram->boxes.count;) {
        size_t joint = choose_joint(passing, diagram->boxes.count, start);
        while (start < joint) {
            next_joint[start++] = joint;
        }
    }
    free(passing);
    return LW_OK;
}

/* A stub that stands for several tensors is named after the edge's and `last`. */
static lw_status add_stub(const lw_plan *plan, lw_diagram *diagram, const lw_edge *edge,
                          const lw_tensor *last, int side, lw_box **stub, lw_error *error) {
    lw_box model = {.role = LW_BOX_REFERENCE, .tensor = edge->tensor, .twin = last, .side = side};
    LW_TRY(lw_diagram_add_box(diagram, plan, model, stub, error));
    (*stub)->next_position = (side < 0 ? edge->to : edge->from)->position;
    return LW_OK;
}

static int compare_sources(const void *first, const void *second) {
    const lw_edge *a = first;
    const lw_edge *b = second;
    size_t left = a->from != b->from ? a->from->position : lw_tensor_id(a->tensor);
    size_t right = a->from != b->from ? b->from->position : lw_tensor_id(b->tensor);
    return (left > right) - (left < right);
}

/* Makes `edge` stand for the cut edges from `start` on that have its tensor or, if it leaves a
 * block, for those that leave it too. Bundles may overlap, so they stay apart. Returns where they
 * end. */
static size_t gather(lw_edge *edge, const lw_list *cut, size_t start) {
    const lw_edge *edges = cut->items;
    size_t end = start + 1;
    for (; end < cut->count && edges[end].from == edge->from; end++) {
        if (edges[end].tensor != edges[end - 1].tensor) {
            if (edge->from->role != LW_BOX_BLOCK || edges[start].bundled + edges[end].bundled > 0) {
                break;
            }
            edge->bundled++;
        }
    }
    return end;
}

/* One stub names each cut tensor where a layer makes it. Any other source shows its name anyway. */
static lw_status name_sources(const lw_plan *plan, lw_diagram *diagram, lw_list *cut,
                              lw_error *error) {
    lw_edge *edges = cut->items;
    if (cut->count > 1) {
        qsort(edges, cut->count, sizeof *edges, compare_sources);
    }
    for (size_t i = 0; i < cut->count;) {
        lw_edge edge = {
            .from = edges[i].from, .tensor = edges[i].tensor, .bundled = edges[i].bundled};
        i = gather(&edge, cut, i);
        if (edge.from->tensor == NULL) {
            LW_TRY(add_stub(plan, diagram, &edge, edges[i - 1].tensor, 1, &edge.to, error));
            LW_TRY(lw_diagram_add_edge(diagram, edge, error));
        }
    }
    return LW_OK;
}

static lw_status cut_edges(const lw_plan *plan, lw_diagram *diagram, bool is_hard,
                           const size_t *next_joint, lw_list *cut, lw_error *error) {
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        if (becomes_stub(edge, is_hard) || edge->to->position > next_joint[edge->from->position]) {
            LW_TRY(lw_list_push(cut, edge, sizeof *edge, error));
            LW_TRY(add_stub(plan, diagram, edge, NULL, -1, &edge->from, error));
        }
    }
    return name_sources(plan, diagram, cut, error);
}

/* `depths` has the most boxes on a path to each, by position. */
static bool comes_from_afar(const lw_edge *edge, const size_t *depths) {
    return edge->to->role == LW_BOX_LAYER && edge->from->tensor == NULL &&
           lw_tensor_user_count(edge->tensor) == 1 &&
           depths[edge->to->position] - depths[edge->from->position] > MANY_RANKS;
}

/* Those of one layer's edges that come from afar end in stubs, and one stub stands for them all. */
static lw_status gather_by_name(const lw_plan *plan, lw_diagram *diagram, const size_t *depths,
                                size_t start, size_t end, lw_error *error) {
    lw_edge all = {0};
    const lw_tensor *last = NULL;
    for (size_t i = start; i < end; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        if (comes_from_afar(edge, depths)) {
            all.bundled += edge->bundled + (last != NULL);
            all.tensor = last != NULL ? all.tensor : edge->tensor;
            all.to = edge->to;
            last = edge->tensor;
            LW_TRY(add_stub(plan, diagram, edge, NULL, 1, &edge->to, error));
        }
    }
    LW_TRY(all.to != NULL ? add_stub(plan, diagram, &all, last, -1, &all.from, error) : LW_OK);
    return lw_diagram_add_edge(diagram, all, error);
}

/* A streaming model joins a cache from each of its blocks, and those edges would fill the page. */
static lw_status cut_gathers(const lw_plan *plan, lw_diagram *diagram, lw_error *error) {
    size_t count = diagram->edges.count;
    size_t *depths = calloc(diagram->boxes.count + 1, sizeof *depths);
    lw_status status = depths != NULL ? LW_OK : LW_NO_MEMORY(error);
    for (size_t i = 0; depths != NULL && i < count; i++) {
        size_t depth = depths[lw_diagram_edge(diagram, i)->from->position] + 1;
        size_t *own = &depths[lw_diagram_edge(diagram, i)->to->position];
        *own = depth > *own ? depth : *own;
    }
    for (size_t start = 0, end = 0; status == LW_OK && start < count; start = end) {
        const lw_box *gatherer = lw_diagram_edge(diagram, start)->to;
        size_t far = 0;
        for (; end < count && lw_diagram_edge(diagram, end)->to == gatherer; end++) {
            far += comes_from_afar(lw_diagram_edge(diagram, end), depths);
        }
        status =
            far >= MANY_GATHERED ? gather_by_name(plan, diagram, depths, start, end, error) : LW_OK;
    }
    free(depths);
    if (status == LW_OK && diagram->edges.count > count) {
        lw_diagram_sort(diagram);
    }
    return status;
}

static lw_status list_pieces(const lw_plan *plan, lw_diagram *diagram, const lw_list *joints,
                             lw_list *pieces, lw_error *error) {
    size_t first_box = 0;
    size_t first_edge = 0;
    for (size_t i = 0; i <= joints->count; i++) {
        size_t last_box =
            i < joints->count ? ((lw_box **)joints->items)[i]->position : diagram->boxes.count - 1;
        size_t end = first_edge;
        while (end < diagram->edges.count &&
               lw_diagram_edge(diagram, end)->to->position <= last_box) {
            end++;
        }
        lw_piece piece = {
            .boxes = (lw_box **)diagram->boxes.items + first_box,
            .box_count = last_box - first_box + 1,
            .edges = end > first_edge ? lw_diagram_edge(diagram, first_edge) : NULL,
            .edge_count = end - first_edge,
            .starts_at_joint = i > 0 || diagram->has_ports,
            .ends_at_joint = i < joints->count || diagram->has_ports,
            .is_turned = lw_plan_is_turned(plan),
        };
        LW_TRY(lw_list_push(pieces, &piece, sizeof piece, error));
        first_box = last_box;
        first_edge = end;
    }
    return LW_OK;
}

lw_status lw_cut_diagram(const lw_plan *plan, lw_diagram *diagram, lw_list *pieces,
                         lw_error *error) {
    LW_TRY(plan->folds ? cut_gathers(plan, diagram, error) : LW_OK);
    size_t count = diagram->boxes.count;
    if (count == 0) {
        return LW_OK;
    }
    lw_piece whole = {
        .boxes = diagram->boxes.items,
        .box_count = count,
        .edges = diagram->edges.items,
        .edge_count = diagram->edges.count,
    };
    lw_effort effort = {0};
    LW_TRY(count <= LARGEST_PIECE ? lw_estimate_effort(&whole, &effort, error) : LW_OK);
    bool is_hard = count > LARGEST_PIECE || effort.spans > LW_EASY_SPANS;
    size_t *next_joint = calloc(count, sizeof *next_joint);
    if (next_joint == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_list joints = {0};
    lw_list cut = {0};
    lw_status status = plan_joints(diagram, is_hard, next_joint, error);
    for (size_t i = next_joint[0]; status == LW_OK && i + 1 < count; i = next_joint[i]) {
        lw_box *joint = lw_diagram_box(diagram, i);
        status = lw_list_push(&joints, &joint, sizeof joint, error);
    }
    if (status == LW_OK) {
        status = cut_edges(plan, diagram, is_hard, next_joint, &cut, error);
    }
    if (status == LW_OK) {
        lw_diagram_sort(diagram);
        status = list_pieces(plan, diagram, &joints, pieces, error);
    }
    free(next_joint);
    lw_list_free(&joints);
    lw_list_free(&cut);
    return status;
}
