/* Making an overview: it tries ever coarser cuts, and for each ever more columns, until one fits.
 */
#include "overview.h"

#include "../style.h"

#include <math.h>
#include <stdlib.h>

enum {
    LONGEST_SIDE = 1700,
    PAGE_LENGTH = 842, /* A4's. A picture that is no longer gets margins, and is not wrapped. */
    LONG_PAGE = 1200,
    MOST_PINS = 12,
};

/* The most boxes in each try, without pills and outlines. */
static const size_t budgets[] = {36, 28, 22, 16, 12, 8, 5, 3, 1};

/* Puts a heading at the left of its outline, or at the right if fewer edges pass there. */
static void place_heading(const lw_diagram *diagram, lw_box *box) {
    lw_area places[2] = {box->heading, box->heading};
    size_t crossings[2] = {0, 0};
    places[0].left = box->area.left + LW_PADDING;
    places[1].left = box->area.left + box->area.width - LW_PADDING - box->heading.width;
    for (size_t side = 0; side < 2; side++) {
        places[side].top = box->area.top + LW_ROW_MARGIN + 2;
        places[side].height -= LW_ROW_MARGIN;
        for (size_t i = 0; i < diagram->edges.count; i++) {
            const lw_edge *edge = lw_diagram_edge(diagram, i);
            for (size_t step = 0; step < lw_edge_steps(edge); step++) {
                lw_point a = lw_edge_point(edge, step);
                lw_point b = lw_edge_point(edge, step + 1);
                lw_area line = {fmin(a.x, b.x), fmin(a.y, b.y), fabs(a.x - b.x), fabs(a.y - b.y)};
                crossings[side] += lw_areas_overlap(line, places[side]);
            }
        }
    }
    box->heading = places[crossings[1] < crossings[0]];
}

/* No columns are an hourglass, whose U goes both down and right. Otherwise a picture that flows
 * right is turned for the time of its layout. */
static lw_status place(const lw_overview *self, size_t columns) {
    lw_diagram *diagram = self->scene->diagram;
    bool turns = columns > 0 && lw_plan_is_turned(self->plan);
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_diagram_edge(diagram, i)->curve.count = 0;
        lw_diagram_edge(diagram, i)->label_area = (lw_area){0};
    }
    if (turns) {
        lw_diagram_turn(diagram);
    }
    lw_status status = columns == 0 ? lw_place_hourglass(self) : lw_place_columns(self, columns);
    if (turns) {
        lw_diagram_turn(diagram);
    }
    if (status == LW_OK) {
        diagram->bounds = (lw_area){.top = floor(lw_diagram_box(diagram, 0)->area.top)};
        lw_measure_bounds(diagram);
    }
    return status;
}

/* Takes the first layout that fits a page as it is, or with modest margins. Failing that, it takes
 * the shortest, if that is short enough. */
static lw_status place_best(const lw_overview *self) {
    const double modest = 1.35;     /* The page's area over that of the picture. */
    const double column_cost = 0.1; /* A further column must take this share off the length. */
    double least = INFINITY;
    size_t best = 0;
    for (size_t columns = 0; columns <= LW_MOST_COLUMNS; columns++) {
        lw_status status = place(self, columns);
        LW_TRY(status != LW_SKIP ? status : LW_OK);
        lw_area extent = lw_scene_extent(self->scene);
        lw_area page = lw_scene_page(self->scene);
        double length = fmax(page.width, page.height);
        if (status == LW_SKIP || length > LONGEST_SIDE) {
            continue;
        }
        double cost = length * (1 + column_cost * (double)columns);
        bool fits = length <= PAGE_LENGTH || columns == 0 ||
                    (length <= LONG_PAGE &&
                     page.width * page.height <= modest * extent.width * extent.height);
        if (fits && cost < least) {
            return LW_OK;
        }
        best = cost < least ? columns : best;
        least = fmin(least, cost);
    }
    return isfinite(least) ? place(self, best) : LW_SKIP;
}

/* A reader can follow about three edges for two boxes. */
static bool is_tangled(const lw_diagram *diagram) {
    return 2 * diagram->edges.count > 3 * diagram->boxes.count + 4;
}

/* LW_SKIP if the cut does not fit. The last try is taken as it comes. */
static lw_status try_cut(lw_overview *self, bool is_last) {
    lw_scene *scene = self->scene;
    lw_diagram_free(scene->diagram);
    scene->diagram = calloc(1, sizeof *scene->diagram);
    if (scene->diagram == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    lw_diagram *diagram = scene->diagram;
    diagram->graph = self->plan->root;
    LW_TRY(lw_add_overview_boxes(self));
    LW_TRY(diagram->boxes.count <= LW_MOST_OVERVIEW_BOXES ? lw_link_overview(self) : LW_SKIP);
    if (diagram->boxes.count > LW_MOST_OVERVIEW_BOXES || (!is_last && is_tangled(diagram))) {
        return LW_SKIP;
    }
    LW_TRY(lw_caption_overview(self));
    lw_status status = diagram->boxes.count > 0 ? place_best(self) : LW_OK;
    LW_TRY(status == LW_SKIP && is_last ? place(self, 1) : status);
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        if (lw_diagram_box(diagram, i)->role == LW_BOX_OUTLINE) {
            place_heading(diagram, lw_diagram_box(diagram, i));
        }
    }
    return LW_OK;
}

static lw_status try_cuts(lw_overview *self) {
    lw_status status = LW_SKIP;
    size_t tried = SIZE_MAX;
    lw_survey_groups(self);
    lw_trace_origins(self);
    for (size_t i = 0; status == LW_SKIP && i < LW_COUNT(budgets); i++) {
        bool is_last = self->pins == NULL && i + 1 == LW_COUNT(budgets);
        size_t boxes = lw_choose_cut(self, budgets[i]);
        if (is_last || (boxes != tried && boxes <= LW_MOST_OVERVIEW_BOXES)) {
            status = try_cut(self, is_last);
        }
        tried = boxes;
    }
    return status;
}

static lw_status attempt(lw_scene *scene, const bool *pins, lw_error *error) {
    const lw_network *network = scene->plan.network;
    lw_grouping_free(scene->grouping);
    LW_TRY(lw_group_network(network, pins, &scene->grouping, error));
    lw_overview self = {
        .scene = scene,
        .plan = &scene->plan,
        .grouping = scene->grouping,
        .pins = pins,
        .groups = calloc(lw_grouping_count(scene->grouping) + 1, sizeof *self.groups),
        .origins = calloc(lw_network_tensor_count(network) + 1, sizeof *self.origins),
        .boxes = calloc(lw_network_layer_count(network) + 1, sizeof *self.boxes),
        .graphviz = lw_graphviz_open(),
        .error = error,
    };
    bool has_room =
        self.groups != NULL && self.origins != NULL && self.boxes != NULL && self.graphviz != NULL;
    lw_status status = has_room ? try_cuts(&self) : LW_NO_MEMORY(error);
    if (self.graphviz != NULL) {
        lw_graphviz_close(self.graphviz);
    }
    free(self.groups);
    free(self.origins);
    free(self.boxes);
    return status;
}

/* Tagged layers get boxes of their own. If they are too many for a page, the boxes that hold them
 * are tagged instead. */
lw_status lw_scene_overview(lw_scene *scene, lw_error *error) {
    const lw_plan *plan = &scene->plan;
    size_t count = lw_network_layer_count(plan->network);
    bool has_absent = plan->absent != NULL;
    size_t pinned = 0;
    for (size_t id = 0; id < count; id++) {
        has_absent |= plan->layers[id].absent != NULL;
        pinned += plan->layers[id].is_pinned;
    }
    if (lw_plan_is_part(plan) || has_absent) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "an overview is of one whole network, so it takes no %s",
                       has_absent ? "absent layers" : "--from, --to or --around");
    }
    lw_status status = LW_SKIP;
    if (pinned > 0 && pinned <= MOST_PINS) {
        bool *pins = calloc(count, sizeof *pins);
        for (size_t id = 0; pins != NULL && id < count; id++) {
            pins[id] = plan->layers[id].is_pinned;
        }
        status = pins != NULL ? attempt(scene, pins, error) : LW_NO_MEMORY(error);
        free(pins);
    }
    status = status == LW_SKIP ? attempt(scene, NULL, error) : status;
    return status == LW_SKIP ? LW_FAIL(error, LW_ERROR_LIMIT, "the overview cannot be laid out")
                             : status;
}
