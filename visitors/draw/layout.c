/* Laying out diagrams from the innermost outwards, a piece at a time. */
#include "layout.h"

#include "captions.h"
#include "style.h"

#include <math.h>
#include <string.h>

typedef struct layout {
    const lw_plan *plan;
    lw_graphviz *graphviz;
    lw_memory memory;
    lw_error *error;
} layout;

size_t lw_edge_steps(const lw_edge *edge) {
    return (edge->curve.count - 1) / 3 * LW_CURVE_STEPS;
}

lw_point lw_edge_point(const lw_edge *edge, size_t step) {
    const lw_point *controls = (const lw_point *)edge->curve.items + step / LW_CURVE_STEPS * 3;
    if (step % LW_CURVE_STEPS == 0) {
        return controls[0];
    }
    double along = (double)(step % LW_CURVE_STEPS) / LW_CURVE_STEPS;
    double rest = 1 - along;
    double shares[] = {rest * rest * rest, 3 * rest * rest * along, 3 * rest * along * along,
                       along * along * along};
    lw_point point = {0};
    for (size_t i = 0; i < LW_COUNT(shares); i++) {
        point.x += shares[i] * controls[i].x;
        point.y += shares[i] * controls[i].y;
    }
    return point;
}

/* An edge that skips boxes runs down a lane on their left: the more it skips, the further out. */
static lw_status route_in_column(lw_edge *edge, double left, lw_error *error) {
    lw_area from = edge->from->area;
    lw_area to = edge->to->area;
    double skipped = (double)(edge->to->position - edge->from->position - 1);
    double lane = left - LW_BOX_GAP * log2(1 + skipped) - (double)(edge->serial % 4) * 2;
    double top = from.top + from.height / 2;
    double bottom = to.top + to.height / 2;
    double middle = from.left + from.width / 2;
    lw_point start = {middle, from.top + from.height};
    lw_point end = {middle, to.top - LW_ARROW_LENGTH};
    const lw_point straight[] = {start, start, end, end};
    const lw_point around[] = {
        {from.left, top},
        {lane, top},
        {lane, top},
        {lane, top + LW_RANK_GAP},
        {lane, top + LW_RANK_GAP},
        {lane, bottom - LW_RANK_GAP},
        {lane, bottom - LW_RANK_GAP},
        {lane, bottom},
        {lane, bottom},
        {to.left - LW_ARROW_LENGTH, bottom},
    };
    for (size_t i = 0; i < (skipped > 0 ? LW_COUNT(around) : LW_COUNT(straight)); i++) {
        const lw_point *point = skipped > 0 ? &around[i] : &straight[i];
        LW_TRY(lw_list_push(&edge->curve, point, sizeof *point, error));
    }
    return LW_OK;
}

/* A short edge need only clear the boxes beside it. `leftmost` is that of the whole column. */
static double left_beside(const lw_piece *piece, const lw_edge *edge, double leftmost) {
    const size_t longest = 32;
    size_t first = lw_piece_index(piece, edge->from);
    size_t last = lw_piece_index(piece, edge->to);
    if (first > last || last >= piece->box_count || last - first > longest) {
        return leftmost;
    }
    double left = INFINITY;
    for (size_t i = first; i <= last; i++) {
        left = fmin(left, piece->boxes[i]->area.left);
    }
    return left;
}

/* For a piece that is too tangled for Graphviz: one column, in linear time. */
static lw_status place_in_column(const lw_piece *piece, lw_error *error) {
    double left = piece->boxes[0]->area.left;
    double gap = lw_rank_gap(piece);
    for (size_t i = 1; i < piece->box_count; i++) {
        lw_area above = piece->boxes[i - 1]->area;
        lw_area *area = &piece->boxes[i]->area;
        area->left = above.left + (above.width - area->width) / 2;
        area->top = above.top + above.height + gap;
        left = fmin(left, area->left);
    }
    const lw_box *labelled = NULL; /* The gap above a box has room for one label. */
    for (size_t i = 0; i < piece->edge_count; i++) {
        lw_edge *edge = &piece->edges[i];
        LW_TRY(route_in_column(edge, left_beside(piece, edge, left), error));
        if (edge->to->position == edge->from->position + 1 && edge->to != labelled) {
            lw_label_upright(edge, piece->is_turned);
            labelled = edge->to;
        }
    }
    return LW_OK;
}

static lw_status place_piece(layout *self, const lw_piece *piece) {
    lw_status status = lw_recall_piece(&self->memory, piece, self->error);
    if (status != LW_SKIP) {
        return status;
    }
    status = lw_graphviz_place(self->graphviz, piece, self->error);
    if (status == LW_OK) {
        lw_place_labels(piece);
    }
    return status == LW_SKIP ? place_in_column(piece, self->error) : status;
}

static lw_status word_edges(layout *self, lw_diagram *diagram) {
    lw_text text = {0};
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        lw_caption_edge(&text, self->plan->network, edge);
        if (text.length > 0) {
            edge->label = strdup(text.data);
            text.failed |= edge->label == NULL;
        }
    }
    lw_status status = lw_text_status(&text, self->error);
    lw_text_free(&text);
    return status;
}

static void include(lw_area *bounds, lw_area area) {
    if (area.left >= bounds->left && area.left + area.width <= bounds->left + bounds->width &&
        area.top >= bounds->top && area.top + area.height <= bounds->top + bounds->height) {
        return;
    }
    double right = fmax(bounds->left + bounds->width, area.left + area.width);
    double bottom = fmax(bounds->top + bounds->height, area.top + area.height);
    bounds->left = floor(fmin(bounds->left, area.left));
    bounds->top = floor(fmin(bounds->top, area.top));
    bounds->width = ceil(right - bounds->left);
    bounds->height = ceil(bottom - bounds->top);
}

void lw_measure_bounds(lw_diagram *diagram) {
    if (diagram->boxes.count > 0) {
        diagram->bounds.left = floor(lw_diagram_box(diagram, 0)->area.left);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        include(&diagram->bounds, lw_diagram_box(diagram, i)->area);
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        for (size_t step = 0; step <= lw_edge_steps(edge); step++) {
            lw_point point = lw_edge_point(edge, step);
            include(&diagram->bounds, (lw_area){.left = point.x, .top = point.y});
        }
        if (edge->label_area.width > 0) {
            include(&diagram->bounds, edge->label_area);
        }
    }
}

static lw_status place_diagram(layout *self, lw_diagram *diagram);

/* Sets a layer's sub-graphs side by side below its rows, and grows its box around them. */
static lw_status place_frames(layout *self, lw_box *box) {
    double left = LW_PADDING;
    double height = 0;
    for (size_t i = 0; i < box->frames.count; i++) {
        lw_diagram *inner = lw_box_frame(box, i);
        LW_TRY(place_diagram(self, inner));
        double title = ceil(lw_string_width(inner->title, LW_SMALL_SIZE, true));
        inner->frame.left = left;
        inner->frame.top = box->area.height + (box->rows.count > 0 ? 0 : LW_PADDING);
        inner->frame.width = fmax(inner->bounds.width, title) + 2 * LW_PADDING;
        left += inner->frame.width + LW_PADDING;
        height = fmax(height, inner->bounds.height + LW_FRAME_HEADING + LW_PADDING);
    }
    for (size_t i = 0; i < box->frames.count; i++) {
        lw_area *frame = &lw_box_frame(box, i)->frame;
        frame->height = height;
        frame->left += fmax(0, box->area.width - left) / 2;
    }
    box->area.width = fmax(box->area.width, left);
    box->area.height = lw_box_frame(box, 0)->frame.top + height + LW_PADDING;
    return LW_OK;
}

/* The same for a picture that will be turned: they end up one above the other. */
static lw_status place_turned_frames(layout *self, lw_box *box) {
    double left = box->area.height + (box->rows.count > 0 ? 0 : LW_PADDING);
    double height = box->area.width - 2 * LW_PADDING;
    for (size_t i = 0; i < box->frames.count; i++) {
        lw_diagram *inner = lw_box_frame(box, i);
        LW_TRY(place_diagram(self, inner));
        double title = ceil(lw_string_width(inner->title, LW_SMALL_SIZE, true));
        inner->frame = (lw_area){left, LW_PADDING,
                                 .width = inner->bounds.width + LW_FRAME_HEADING + LW_PADDING};
        left += inner->frame.width + LW_PADDING;
        height = fmax(height, fmax(inner->bounds.height, title) + 2 * LW_PADDING);
    }
    for (size_t i = 0; i < box->frames.count; i++) {
        lw_box_frame(box, i)->frame.height = height;
    }
    box->area = (lw_area){.width = height + 2 * LW_PADDING, .height = left};
    return LW_OK;
}

/* How far a block must reach to the left and to the right of its axis, which is that of its ports.
 * Its frame is just the bounds of its diagram. */
static void reach_of(const lw_box *box, bool is_turned, double *left, double *right) {
    double axis = box->area.width / 2 - lw_box_frame(box, 0)->frame.left;
    double width = lw_box_frame(box, 0)->bounds.width;
    if (is_turned) {
        *left = axis + LW_BLOCK_HEADING;
        *right = width - axis + LW_BLOCK_PADDING;
        return;
    }
    *left = fmax(LW_BADGE_WIDTH + LW_BOX_GAP, axis + LW_BLOCK_PADDING);
    *right =
        fmax(fmax(LW_BADGE_WIDTH + LW_BOX_GAP, box->text_width), width - axis + LW_BLOCK_PADDING);
}

/* Graphviz is given a block that is as wide on each side, so the spine runs straight through it. */
static lw_status place_block(layout *self, lw_box *box) {
    lw_diagram *inner = lw_box_frame(box, 0);
    LW_TRY(place_diagram(self, inner));
    lw_area bounds = inner->bounds;
    double axis = inner->has_ports ? LW_PORT_SIZE / 2.0 - bounds.left : floor(bounds.width / 2);
    double left = 0;
    double right = 0;
    bool is_turned = lw_plan_is_turned(self->plan);
    double heading = LW_BADGE_WIDTH + LW_BOX_GAP + box->text_width;
    double lead = is_turned ? fmax(LW_BLOCK_PADDING, heading - bounds.height) : LW_BLOCK_HEADING;
    inner->frame = (lw_area){-axis, lead, bounds.width, bounds.height};
    reach_of(box, is_turned, &left, &right);
    inner->frame.left += fmax(left, right);
    box->area.width = 2 * fmax(left, right);
    box->area.height =
        lead + bounds.height + (inner->has_ports ? -LW_PORT_SIZE / 2.0 : LW_BLOCK_PADDING);
    return LW_OK;
}

/* Takes off the width that neither a block's layers nor the ends of its edges need. */
static void trim_block(const lw_piece *piece, lw_box *box) {
    double middle = box->area.left + box->area.width / 2;
    double left = 0;
    double right = 0;
    reach_of(box, piece->is_turned, &left, &right);
    for (size_t i = 0; i < piece->edge_count; i++) {
        const lw_edge *edge = &piece->edges[i];
        if (edge->from == box || edge->to == box) {
            double x = lw_edge_point(edge, edge->from == box ? 0 : lw_edge_steps(edge)).x;
            left = fmax(left, ceil(middle - x) + LW_BLOCK_PADDING);
            right = fmax(right, ceil(x - middle) + LW_BLOCK_PADDING);
        }
    }
    left = fmin(left, box->area.width / 2);
    lw_box_frame(box, 0)->frame.left -= box->area.width / 2 - left;
    box->area.width = left + fmin(right, box->area.width / 2);
    box->area.left = middle - left;
}

/* A block that is a joint has edges in the next piece too. */
static void trim_blocks(const lw_list *pieces) {
    for (size_t i = 0; i < pieces->count; i++) {
        lw_piece both = ((const lw_piece *)pieces->items)[i];
        if (i + 1 < pieces->count && both.edges != NULL) {
            both.edge_count += ((const lw_piece *)pieces->items)[i + 1].edge_count;
        }
        for (size_t j = i > 0; j < both.box_count; j++) {
            if (both.boxes[j]->role == LW_BOX_BLOCK) {
                trim_block(&both, both.boxes[j]);
            }
        }
    }
}

static lw_status size_box(layout *self, lw_box *box) {
    bool is_turned = lw_plan_is_turned(self->plan);
    if (box->role == LW_BOX_BLOCK) {
        return place_block(self, box);
    }
    if (box->frames.count > 0) {
        LW_TRY((is_turned ? place_turned_frames : place_frames)(self, box));
    }
    box->area = is_turned ? lw_area_turned(box->area) : box->area;
    return LW_OK;
}

static lw_status place_diagram(layout *self, lw_diagram *diagram) {
    lw_list pieces = {0};
    lw_status status = lw_cut_diagram(self->plan, diagram, &pieces, self->error);
    for (size_t i = 0; status == LW_OK && i < diagram->boxes.count; i++) {
        status = size_box(self, lw_diagram_box(diagram, i));
    }
    status = status == LW_OK ? word_edges(self, diagram) : status;
    for (size_t i = 0; status == LW_OK && i < pieces.count; i++) {
        status = place_piece(self, (const lw_piece *)pieces.items + i);
    }
    if (status == LW_OK) {
        trim_blocks(&pieces);
        lw_measure_bounds(diagram);
    }
    lw_list_free(&pieces);
    return status;
}

static void turn_all(lw_diagram *diagram) {
    lw_diagram_turn(diagram);
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        const lw_box *box = lw_diagram_box(diagram, i);
        for (size_t j = 0; j < box->frames.count; j++) {
            turn_all(lw_box_frame(box, j));
        }
    }
}

lw_status lw_scene_place(lw_scene *scene, lw_error *error) {
    layout self = {.plan = &scene->plan, .graphviz = lw_graphviz_open(), .error = error};
    if (self.graphviz == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = place_diagram(&self, scene->diagram);
    if (status == LW_OK && lw_plan_is_turned(self.plan)) {
        turn_all(scene->diagram);
    }
    lw_memory_free(&self.memory);
    lw_graphviz_close(self.graphviz);
    return status;
}
