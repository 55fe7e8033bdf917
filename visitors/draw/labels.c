/* Finding room for shapes beside edges. Graphviz could, but takes several times as long. */
#include "layout.h"
#include "style.h"

#include <math.h>
#include <string.h>

enum {
    CLEARANCE = 3,
    EDGE_GAP = CLEARANCE + 2,
    MOST_ATTEMPTS = 12, /* Heights at which a label is tried, a few points apart. */
    ATTEMPT_GAP = 5,
    LONGEST_GAP = 130,
};

/* How far left and right an edge reaches between two heights; false if it is not there. */
static bool reach(const lw_edge *edge, double top, double bottom, double *left, double *right) {
    *left = INFINITY;
    *right = -INFINITY;
    if (edge->from->area.top > bottom || edge->to->area.top + edge->to->area.height < top) {
        return false;
    }
    lw_point a = lw_edge_point(edge, 0);
    for (size_t step = 1; step <= lw_edge_steps(edge); step++) {
        lw_point b = lw_edge_point(edge, step);
        if (fmax(a.y, b.y) >= top && fmin(a.y, b.y) <= bottom) {
            bool is_level = a.y == b.y;
            double enters = is_level ? 0 : fmax(0, fmin(1, (top - a.y) / (b.y - a.y)));
            double leaves = is_level ? 1 : fmax(0, fmin(1, (bottom - a.y) / (b.y - a.y)));
            *left = fmin(*left, a.x + fmin(enters * (b.x - a.x), leaves * (b.x - a.x)));
            *right = fmax(*right, a.x + fmax(enters * (b.x - a.x), leaves * (b.x - a.x)));
        }
        a = b;
    }
    return *left <= *right;
}

static bool is_free(const lw_piece *piece, const lw_edge *own, lw_area area) {
    lw_area padded = {area.left - CLEARANCE, area.top - 1, area.width + 2 * CLEARANCE,
                      area.height + 2};
    for (size_t i = 0; i < piece->box_count; i++) {
        if (lw_areas_overlap(padded, piece->boxes[i]->area)) {
            return false;
        }
    }
    for (size_t i = 0; i < piece->edge_count; i++) {
        const lw_edge *edge = &piece->edges[i];
        double left = 0;
        double right = 0;
        if (edge->label_area.width > 0 && lw_areas_overlap(padded, edge->label_area)) {
            return false;
        }
        if (edge != own && reach(edge, area.top, area.top + area.height, &left, &right) &&
            left < padded.left + padded.width && right > padded.left) {
            return false;
        }
    }
    return true;
}

/* In the gap below the edge's start, and on its right. */
static lw_area first_choice(const lw_edge *edge, bool is_turned) {
    double start = edge->from->area.top + edge->from->area.height;
    double height = LW_LABEL_SIZE + 1;
    if (is_turned) {
        return (lw_area){lw_edge_point(edge, 0).x - EDGE_GAP - height, start + EDGE_GAP, height,
                         lw_string_width(edge->label, LW_LABEL_SIZE, false)};
    }
    return (lw_area){
        .left = lw_edge_point(edge, 0).x + EDGE_GAP,
        .top = start + (LW_RANK_GAP - LW_ARROW_LENGTH - height) / 2 + 1,
        .width = lw_string_width(edge->label, LW_LABEL_SIZE, false),
        .height = height,
    };
}

double lw_rank_gap(const lw_piece *piece) {
    double gap = LW_RANK_GAP;
    for (size_t i = 0; piece->is_turned && i < piece->edge_count; i++) {
        const char *label = piece->edges[i].label != NULL ? piece->edges[i].label : "";
        double needed = ceil(lw_string_width(label, LW_LABEL_SIZE, false)) + 2 * EDGE_GAP + 4;
        gap = needed <= LONGEST_GAP ? fmax(gap, needed) : gap;
    }
    return gap;
}

void lw_label_upright(lw_edge *edge, bool is_turned) {
    if (edge->label != NULL &&
        first_choice(edge, is_turned).height < LONGEST_GAP - 2 * EDGE_GAP - 4) {
        edge->label_area = first_choice(edge, is_turned);
    }
}

/* Tries both sides of the edge, moving down from its start. */
static void find_room(const lw_piece *piece, lw_edge *edge) {
    lw_area area = first_choice(edge, piece->is_turned);
    double highest = area.top;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        double left = 0;
        double right = 0;
        area.top = highest + (double)attempt * ATTEMPT_GAP;
        if (area.top + area.height > edge->to->area.top ||
            !reach(edge, area.top, area.top + area.height, &left, &right)) {
            continue;
        }
        const double lefts[] = {right + EDGE_GAP, left - EDGE_GAP - area.width};
        for (size_t i = 0; i < LW_COUNT(lefts); i++) {
            area.left = lefts[piece->is_turned ? !i : i];
            if (is_free(piece, edge, area)) {
                edge->label_area = area;
                return;
            }
        }
    }
}

static bool is_said(const lw_piece *piece, const lw_edge *edge, const char *label) {
    for (size_t i = 0; i < piece->edge_count; i++) {
        const lw_edge *other = &piece->edges[i];
        if (other->from == edge->from && other->label != NULL && other->label_area.width > 0 &&
            strcmp(other->label, label) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_upright(const lw_edge *edge) {
    size_t steps = lw_edge_steps(edge);
    double x = lw_edge_point(edge, 0).x;
    return fabs(lw_edge_point(edge, steps / 2).x - x) + fabs(lw_edge_point(edge, steps).x - x) < 2;
}

void lw_place_labels(const lw_piece *piece) {
    /* Two rounds: upright edges have the first claim, so that shapes line up along the spine. */
    for (size_t i = 0; i < 2 * piece->edge_count; i++) {
        bool is_first_round = i < piece->edge_count;
        lw_edge *edge = &piece->edges[is_first_round ? i : i - piece->edge_count];
        if (edge->label != NULL && is_upright(edge) == is_first_round &&
            !is_said(piece, edge, edge->label)) {
            find_room(piece, edge);
        }
    }
}
