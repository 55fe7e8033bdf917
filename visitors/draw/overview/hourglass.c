/* The U of a U-Net. A chain whose skips lie one inside another goes down the left and up the right,
 * and each skip runs straight across. */
#include "../style.h"
#include "overview.h"

#include <math.h>

enum {
    LEAST_SKIPS = 2,
    INDENT = 36, /* Of each level, inwards. */
    SHORTEST_SKIP = 60,
};

typedef struct hourglass {
    lw_diagram *diagram;
    /* The positions of the pairs of boxes that stand level, from the top to the foot. */
    size_t pairs[LW_MOST_OVERVIEW_BOXES][2];
    size_t pair_count;
} hourglass;

/* Edges are in the order of their heads, so the outermost skip is the last. */
static bool find_pairs(hourglass *self) {
    size_t links = 0;
    for (size_t i = self->diagram->edges.count; i-- > 0;) {
        const lw_edge *edge = lw_diagram_edge(self->diagram, i);
        size_t from = edge->from->position;
        size_t to = edge->to->position;
        const size_t *outer = self->pair_count > 0 ? self->pairs[self->pair_count - 1] : NULL;
        if (to == from + 1) {
            links++;
        } else if (outer != NULL && (from <= outer[0] || to >= outer[1])) {
            return false;
        } else {
            self->pairs[self->pair_count][0] = from;
            self->pairs[self->pair_count++][1] = to;
        }
    }
    if (self->pair_count < LEAST_SKIPS || links + 1 != self->diagram->boxes.count) {
        return false;
    }
    const size_t *inner = self->pairs[self->pair_count - 1];
    size_t turn = (inner[0] + inner[1]) / 2;
    self->pairs[self->pair_count][0] = turn;
    self->pairs[self->pair_count++][1] = turn + 1;
    return turn + 1 < inner[1];
}

static lw_area *area_at(const hourglass *self, size_t position) {
    return &lw_diagram_box(self->diagram, position)->area;
}

/* Stacks the boxes of one side from `first` down to `last`, whose middle is at `level`. Gives how
 * far they reach above that. */
static double stack(const hourglass *self, size_t first, size_t last, double level, double x) {
    double y = level + area_at(self, last)->height / 2;
    for (size_t position = last;; position += first > last ? 1 : (size_t)-1) {
        lw_area *area = area_at(self, position);
        area->left = x - area->width / 2;
        area->top = y - area->height;
        y = area->top - LW_RANK_GAP;
        if (position == first) {
            return level - area->top;
        }
    }
}

static void place_boxes(const hourglass *self) {
    double widest[2] = {0, 0};
    size_t turn = self->pairs[self->pair_count - 1][0];
    for (size_t i = 0; i < self->diagram->boxes.count; i++) {
        widest[i > turn] = fmax(widest[i > turn], area_at(self, i)->width);
    }
    double apart = (widest[0] + widest[1]) / 2 + SHORTEST_SKIP;
    size_t firsts[2] = {0, self->diagram->boxes.count - 1};
    double top = 0;
    for (size_t i = 0; i < self->pair_count; i++) {
        const size_t *pair = self->pairs[i];
        double outwards = INDENT * (double)(self->pair_count - 1 - i);
        double level = top + fmax(stack(self, firsts[0], pair[0], 0, 0),
                                  stack(self, firsts[1], pair[1], 0, 0));
        stack(self, firsts[0], pair[0], level, -outwards);
        stack(self, firsts[1], pair[1], level, apart + outwards);
        top = level + fmax(area_at(self, pair[0])->height, area_at(self, pair[1])->height) / 2 +
              LW_RANK_GAP;
        firsts[0] = pair[0] + 1;
        firsts[1] = pair[1] - 1;
    }
}

static lw_status route(const hourglass *self, lw_edge *edge, lw_error *error) {
    size_t turn = self->pairs[self->pair_count - 1][0];
    lw_area from = edge->from->area;
    lw_area to = edge->to->area;
    if (edge->from->position <= turn && edge->to->position > turn) {
        double y = from.top + from.height / 2;
        return lw_route_edge(edge, (lw_point[]){{from.left + from.width, y}, {to.left, y}}, 2,
                             error);
    }
    /* Upright, and as near to the middle of the narrower box as the wider one allows. */
    lw_area narrower = from.width < to.width ? from : to;
    lw_area wider = from.width < to.width ? to : from;
    double x = fmax(wider.left + LW_PADDING, fmin(wider.left + wider.width - LW_PADDING,
                                                  narrower.left + narrower.width / 2));
    bool falls = edge->to->position <= turn;
    lw_point ends[] = {{x, from.top + (falls ? from.height : 0)},
                       {x, to.top + (falls ? 0 : to.height)}};
    LW_TRY(lw_route_edge(edge, ends, LW_COUNT(ends), error));
    lw_label_upright(edge, false);
    if (!falls) {
        edge->label_area.top -= from.height + LW_RANK_GAP;
    }
    return LW_OK;
}

lw_status lw_place_hourglass(const lw_overview *self) {
    lw_diagram *diagram = self->scene->diagram;
    hourglass shape = {.diagram = diagram};
    if (!find_pairs(&shape)) {
        return LW_SKIP;
    }
    place_boxes(&shape);
    for (size_t i = 0; i < diagram->edges.count; i++) {
        LW_TRY(route(&shape, lw_diagram_edge(diagram, i), self->error));
    }
    return LW_OK;
}
