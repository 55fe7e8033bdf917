/* Wrapping an overview into columns. Graphviz lays out each, and the edges from one to another are
 * then led through the gutters between them. */
#include "../style.h"
#include "overview.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_CROSSING = 5, /* Sources whose edges pass one gutter. */
    LANE = 9,
    GUTTER = 20, /* Beside the lanes. */
    CORNER = 8,
    CROSSING_COST = 150, /* As the length of a column, for each edge after the first. */
};

typedef struct wrapper {
    const lw_overview *overview;
    lw_diagram *diagram;
    size_t count;
    size_t starts[LW_MOST_COLUMNS + 1]; /* Positions. */
    lw_area bounds[LW_MOST_COLUMNS];
} wrapper;

static lw_point towards(lw_point from, lw_point to, double length) {
    double whole = fmax(hypot(to.x - from.x, to.y - from.y), 1e-9);
    double share = fmin(length, whole / 2) / whole;
    return (lw_point){from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share};
}

lw_status lw_route_edge(lw_edge *edge, const lw_point *points, size_t count, lw_error *error) {
    lw_point last = points[0];
    LW_TRY(lw_list_push(&edge->curve, &last, sizeof last, error));
    for (size_t i = 1; i < count; i++) {
        bool is_end = i + 1 == count;
        lw_point before = towards(points[i], points[i - 1], is_end ? LW_ARROW_LENGTH : CORNER);
        lw_point after = is_end ? before : towards(points[i], points[i + 1], CORNER);
        const lw_point controls[] = {towards(last, before, 1),
                                     towards(before, last, 1),
                                     before,
                                     points[i],
                                     points[i],
                                     after};
        for (size_t j = 0; j < (is_end ? 3 : 6); j++) {
            LW_TRY(lw_list_push(&edge->curve, &controls[j], sizeof *controls, error));
        }
        last = after;
    }
    return LW_OK;
}

/* The longest path among some boxes, which is about how long their column will be. */
static double length_of(const lw_diagram *diagram, size_t start, size_t end) {
    double ends[LW_MOST_OVERVIEW_BOXES] = {0};
    double longest = 0;
    size_t next = 0;
    for (size_t position = start; position < end; position++) {
        const lw_box *box = lw_diagram_box(diagram, position);
        for (; next < diagram->edges.count &&
               lw_diagram_edge(diagram, next)->to->position <= position;
             next++) {
            const lw_edge *edge = lw_diagram_edge(diagram, next);
            bool enters = edge->to->outline != NULL && edge->to->outline != edge->from->outline;
            double reach =
                ends[edge->from->position] + (enters ? LW_BLOCK_HEADING + LW_RANK_GAP : 0);
            ends[position] = edge->to == box ? fmax(ends[position], reach) : ends[position];
        }
        ends[position] += box->role != LW_BOX_OUTLINE ? box->area.height + LW_RANK_GAP : 0;
        longest = fmax(longest, ends[position]);
    }
    return longest;
}

/* What it costs to begin a column at a box; infinite if that would part an outline, or a pill from
 * its layer. */
static double cost_of_cut(const lw_diagram *diagram, size_t position) {
    const lw_box *box = lw_diagram_box(diagram, position);
    uint64_t sources = 0;
    for (size_t i = 0; i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        if (edge->from->position < position && edge->to->position >= position) {
            sources |= UINT64_C(1) << edge->from->position;
        }
    }
    int count = __builtin_popcountll(sources);
    bool is_allowed = box->outline == NULL && box->role != LW_BOX_OUTPUT &&
                      count <= MOST_CROSSING &&
                      lw_diagram_box(diagram, position - 1)->role != LW_BOX_INPUT;
    return is_allowed ? CROSSING_COST * fmax(count - 1, 0) : INFINITY;
}

/* Evens out the columns, by the least sum of the squares of their lengths and the costs of cuts. */
static bool choose_cuts(wrapper *self) {
    size_t total = self->diagram->boxes.count;
    double costs[LW_MOST_COLUMNS + 1][LW_MOST_OVERVIEW_BOXES + 1] = {{0}};
    size_t starts[LW_MOST_COLUMNS + 1][LW_MOST_OVERVIEW_BOXES + 1] = {{0}};
    for (size_t end = 1; end <= total; end++) {
        costs[1][end] = pow(length_of(self->diagram, 0, end), 2);
        for (size_t count = 2; count <= self->count; count++) {
            costs[count][end] = INFINITY;
        }
        for (size_t start = 1; start < end && self->count > 1; start++) {
            double own = pow(length_of(self->diagram, start, end), 2) +
                         cost_of_cut(self->diagram, start) * length_of(self->diagram, 0, total) /
                             (double)self->count;
            for (size_t count = 2; count <= self->count; count++) {
                if (costs[count - 1][start] + own < costs[count][end]) {
                    costs[count][end] = costs[count - 1][start] + own;
                    starts[count][end] = start;
                }
            }
        }
    }
    self->starts[self->count] = total;
    for (size_t count = self->count; count > 0; count--) {
        self->starts[count - 1] = starts[count][self->starts[count]];
    }
    return isfinite(costs[self->count][total]);
}

static size_t column_of(const wrapper *self, const lw_box *box) {
    size_t column = 0;
    while (box->position >= self->starts[column + 1]) {
        column++;
    }
    return column;
}

static bool lies_in(const wrapper *self, const lw_edge *edge, size_t column) {
    return column_of(self, edge->from) == column && column_of(self, edge->to) == column;
}

/* Moves a column's boxes and edges, so that its bounds have their corner here. */
static void move_column(lw_diagram *part, lw_point corner) {
    lw_point shift = {corner.x - part->bounds.left, corner.y - part->bounds.top};
    for (size_t i = 0; i < part->boxes.count; i++) {
        lw_diagram_box(part, i)->area = lw_area_moved(lw_diagram_box(part, i)->area, shift);
    }
    for (size_t i = 0; i < part->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(part, i);
        lw_point *points = edge->curve.items;
        for (size_t j = 0; j < edge->curve.count; j++) {
            points[j] = (lw_point){points[j].x + shift.x, points[j].y + shift.y};
        }
        edge->label_area = lw_area_moved(edge->label_area, shift);
    }
    part->bounds = lw_area_moved(part->bounds, shift);
}

/* A piece's edges must lie together, so it works on copies of them. */
static lw_status place_column(wrapper *self, size_t column, double left, lw_edge *copies) {
    lw_piece piece = {
        .boxes = (lw_box **)self->diagram->boxes.items + self->starts[column],
        .box_count = self->starts[column + 1] - self->starts[column],
        .edges = copies,
        .is_turned = lw_plan_is_turned(self->overview->plan),
    };
    for (size_t i = 0; i < self->diagram->edges.count; i++) {
        if (lies_in(self, lw_diagram_edge(self->diagram, i), column)) {
            copies[piece.edge_count++] = *lw_diagram_edge(self->diagram, i);
        }
    }
    piece.boxes[0]->area.left = piece.boxes[0]->area.top = 0;
    lw_status status = lw_graphviz_place(self->overview->graphviz, &piece, self->overview->error);
    if (status == LW_OK) {
        lw_diagram part = {.boxes = {piece.boxes, piece.box_count},
                           .edges = {copies, piece.edge_count}};
        lw_place_labels(&piece);
        lw_measure_bounds(&part);
        move_column(&part, (lw_point){left, 0});
        self->bounds[column] = part.bounds;
    }
    for (size_t i = 0, next = 0; i < self->diagram->edges.count; i++) {
        if (lies_in(self, lw_diagram_edge(self->diagram, i), column)) {
            *lw_diagram_edge(self->diagram, i) = copies[next++];
        }
    }
    return status;
}

/* Whether a line from a box to the edge of its column meets no other box. */
static bool is_clear(const wrapper *self, const lw_box *box, lw_point way) {
    const double far = 1e6;
    lw_area own = box->area;
    lw_point middle = {own.left + own.width / 2, own.top + own.height / 2};
    lw_area line = {fmin(middle.x, middle.x + way.x * far) - 2,
                    fmin(middle.y, middle.y + way.y * far) - 2, fabs(way.x) * far + 4,
                    fabs(way.y) * far + 4};
    size_t column = column_of(self, box);
    for (size_t i = self->starts[column]; i < self->starts[column + 1]; i++) {
        const lw_box *other = lw_diagram_box(self->diagram, i);
        if (other != box && other->role != LW_BOX_OUTLINE && lw_areas_overlap(line, other->area)) {
            return false;
        }
    }
    return true;
}

/* The sources whose edges leave or enter a column by the gutter after `column`, a bit for each. */
static uint64_t sources_in_gutter(const wrapper *self, size_t column) {
    uint64_t sources = 0;
    for (size_t i = 0; i < self->diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(self->diagram, i);
        if (column_of(self, edge->from) <= column && column_of(self, edge->to) > column) {
            sources |= UINT64_C(1) << edge->from->position;
        }
    }
    return sources;
}

/* The edges of one source share a lane, in the gutters from `first` to `last`. Earlier sources have
 * the nearer lanes. */
static double lane_of(const wrapper *self, size_t first, size_t last, const lw_box *source) {
    uint64_t sources = 0;
    for (size_t column = first; column <= last; column++) {
        sources |= sources_in_gutter(self, column);
    }
    return LANE * __builtin_popcountll(sources & ((UINT64_C(1) << source->position) - 1));
}

static double gutter_at(const wrapper *self, size_t column, const lw_box *source) {
    return self->bounds[column].left + self->bounds[column].width + GUTTER +
           lane_of(self, column, column, source);
}

/* It leaves by the foot or the right side, and enters by the head or the left side. */
static lw_status route_across(const wrapper *self, lw_edge *edge) {
    size_t first = column_of(self, edge->from);
    size_t last = column_of(self, edge->to);
    lw_area from = edge->from->area;
    lw_area to = edge->to->area;
    bool is_turned = lw_plan_is_turned(self->overview->plan);
    lw_point points[8];
    size_t count = 0;
    double above = -GUTTER - lane_of(self, first, last - 1, edge->from);
    double y = from.top + from.height / 2;
    bool by_foot = is_clear(self, edge->from, (lw_point){0, 1}) &&
                   (self->bounds[first].height - from.top - from.height < 2 * LW_BLOCK_HEADING ||
                    !is_clear(self, edge->from, (lw_point){1, 0}));
    if (by_foot) {
        lw_piece own = {.edges = edge, .edge_count = 1, .is_turned = is_turned};
        y = self->bounds[first].height + lw_rank_gap(&own) - 4 +
            lane_of(self, first, first, edge->from);
        points[count++] = (lw_point){from.left + from.width / 2, from.top + from.height};
        points[count++] = (lw_point){from.left + from.width / 2, y};
    } else if (is_clear(self, edge->from, (lw_point){1, 0})) {
        points[count++] = (lw_point){from.left + from.width, y};
    } else {
        return LW_SKIP;
    }
    points[count++] = (lw_point){gutter_at(self, first, edge->from), y};
    bool by_head = is_clear(self, edge->to, (lw_point){0, -1}) &&
                   (to.top < 2 * LW_BLOCK_HEADING || !is_clear(self, edge->to, (lw_point){-1, 0}));
    if (by_head || last > first + 1) {
        points[count++] = (lw_point){gutter_at(self, first, edge->from), above};
    }
    if (by_head) {
        points[count++] = (lw_point){to.left + to.width / 2, above};
        points[count++] = (lw_point){to.left + to.width / 2, to.top};
    } else if (is_clear(self, edge->to, (lw_point){-1, 0})) {
        double x = gutter_at(self, last - 1, edge->from);
        if (last > first + 1) {
            points[count++] = (lw_point){x, above};
        }
        points[count++] = (lw_point){x, to.top + to.height / 2};
        points[count++] = (lw_point){to.left, to.top + to.height / 2};
    } else {
        return LW_SKIP;
    }
    LW_TRY(lw_route_edge(edge, points, count, self->overview->error));
    if (by_foot && edge->from->outline == NULL) {
        lw_label_upright(edge, is_turned);
    }
    return LW_OK;
}

lw_status lw_place_columns(const lw_overview *self, size_t count) {
    wrapper wrap = {self, self->scene->diagram, .count = count};
    if (!choose_cuts(&wrap)) {
        return LW_SKIP;
    }
    lw_edge *copies = calloc(wrap.diagram->edges.count + 1, sizeof *copies);
    lw_status status = copies != NULL ? LW_OK : LW_NO_MEMORY(self->error);
    double left = 0;
    for (size_t column = 0; status == LW_OK && column < count; column++) {
        status = place_column(&wrap, column, left, copies);
        int lanes = __builtin_popcountll(sources_in_gutter(&wrap, column));
        left += wrap.bounds[column].width + 2 * GUTTER + LANE * (lanes > 0 ? lanes - 1 : 0);
    }
    free(copies);
    for (size_t i = 0; status == LW_OK && i < wrap.diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(wrap.diagram, i);
        status = edge->curve.count == 0 ? route_across(&wrap, edge) : LW_OK;
    }
    return status;
}
