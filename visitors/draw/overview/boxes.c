/* A box for each closed group of the cut, an outline around some open ones, and each layer's box.
 */
#include "overview.h"

#include <math.h>
#include <string.h>

static lw_status add(const lw_overview *self, lw_box model, lw_box **box) {
    model.value = NAN;
    self->scene->layer_boxes += model.role != LW_BOX_OUTLINE;
    return lw_diagram_add_blank(self->scene->diagram, model, box, self->error);
}

static void put_in_box(const lw_overview *self, const lw_group *group, lw_box *box) {
    lw_plan_of_group(self, group)->box = box;
    for (size_t i = 0; i < group->child_count; i++) {
        put_in_box(self, group->children[i], box);
    }
}

/* A later copy in a repeat shares the boxes of the first. */
static void put_alongside(const lw_overview *self, const lw_group *copy, const lw_group *first) {
    const lw_group_plan *model = lw_plan_of_group(self, first);
    if (!model->is_open || copy->child_count != first->child_count) {
        put_in_box(self, copy, model->box);
        return;
    }
    for (size_t i = 0; i < copy->child_count; i++) {
        put_alongside(self, copy->children[i],
                      first->children[first->idiom == LW_IDIOM_REPEAT ? 0 : i]);
    }
}

static bool has_outline(const lw_overview *self, const lw_group *group) {
    lw_idiom outer = group->parent != NULL ? group->parent->idiom : LW_IDIOM_REPEAT;
    const lw_group_plan *own = lw_plan_of_group(self, group);
    switch (group->idiom) {
    case LW_IDIOM_SECTION:
    case LW_IDIOM_CONTROL:
    case LW_IDIOM_STAGE:
    case LW_IDIOM_JOIN:
    case LW_IDIOM_LAYER:
        return false;
    case LW_IDIOM_HEADS:
    case LW_IDIOM_REPEAT:
        return true;
    case LW_IDIOM_RESIDUAL:
        return outer != LW_IDIOM_REPEAT && outer != LW_IDIOM_TRANSFORMER && own->is_pinned;
    case LW_IDIOM_GRAPH:
        return group->parent != NULL && group->child_count > 0;
    default:
        /* Within an idiom, its parts need no outlines of their own. */
        return outer != LW_IDIOM_REPEAT && outer != group->idiom && outer >= LW_IDIOM_RESIDUAL &&
               own->layer_count > 1;
    }
}

static lw_status add_layer(const lw_overview *self, const lw_layer *layer, lw_box *outline) {
    lw_box model = {.role = LW_BOX_LAYER, .layer = layer, .outline = outline};
    return add(self, model, &self->boxes[lw_layer_id(layer)]);
}

/* Only a group with a pinned layer opens so far, and those are few. `group` may be NULL. */
static lw_status add_layers(const lw_overview *self, const lw_group *group, lw_box *outline) {
    for (size_t id = 0; id < lw_network_layer_count(self->plan->network); id++) {
        const lw_layer *layer = lw_network_layer(self->plan->network, id);
        if (lw_group_of(self->grouping, layer) == group && lw_is_boxed(self, layer)) {
            LW_TRY(add_layer(self, layer, outline));
            if (group != NULL) {
                lw_plan_of_group(self, group)->box = self->boxes[id];
            }
        }
    }
    return LW_OK;
}

static lw_status add_group(const lw_overview *self, const lw_group *group, lw_box *outline) {
    lw_group_plan *own = lw_plan_of_group(self, group);
    lw_box model = {.role = LW_BOX_GROUP, .group = group, .outline = outline};
    if (!own->is_open) {
        lw_box *box = NULL;
        model.layer = group->layer;
        LW_TRY(add(self, model, &box));
        put_in_box(self, group, box);
        return LW_OK;
    }
    if (has_outline(self, group)) {
        model.role = LW_BOX_OUTLINE;
        LW_TRY(add(self, model, &outline));
    }
    for (size_t i = 0; i < group->child_count; i++) {
        if (i > 0 && group->idiom == LW_IDIOM_REPEAT) {
            put_alongside(self, group->children[i], group->children[0]);
        } else {
            LW_TRY(add_group(self, group->children[i], outline));
        }
    }
    if (group->child_count > 0) {
        own->box = lw_plan_of_group(self, group->children[group->child_count - 1])->box;
    }
    return group->child_count == 0 && own->is_pinned ? add_layers(self, group, outline) : LW_OK;
}

/* A layer with sub-graphs has the value of them all, so theirs would count twice. */
static bool is_counted_outside(const lw_overview *self, const lw_layer *layer, const lw_box *box) {
    const lw_layer *owner = lw_graph_owner(lw_layer_graph(layer));
    return owner != NULL && self->boxes[lw_layer_id(owner)] == box &&
           !isnan(lw_plan_of(self->plan, owner)->value);
}

static lw_status enlist(const lw_overview *self, const lw_layer *layer, lw_box *box) {
    const lw_layer_plan *own = lw_plan_of(self->plan, layer);
    size_t id = lw_layer_id(layer);
    if (!isnan(own->value) && !self->plan->options.overlay->adds_up) {
        box->value = fmax(box->value, own->value);
    } else if (!isnan(own->value) && !is_counted_outside(self, layer, box)) {
        box->value = fmax(box->value, 0) + own->value;
    }
    if (box->mark == NULL && own->mark != NULL && own->mark->category != NULL) {
        box->mark = own->mark;
    }
    if (box->role == LW_BOX_GROUP && lw_layer_problem(layer) != NULL) {
        box->layer = layer;
    }
    return lw_list_push(&box->members, &id, sizeof id, self->error);
}

lw_status lw_add_overview_boxes(lw_overview *self) {
    size_t count = lw_network_layer_count(self->plan->network);
    memset(self->boxes, 0, count * sizeof *self->boxes);
    self->scene->layer_boxes = 0;
    self->plan->tucked_count = 0;
    LW_TRY(self->pins != NULL ? add_layers(self, NULL, NULL) : LW_OK);
    LW_TRY(add_group(self, lw_grouping_root(self->grouping), NULL));
    for (size_t id = 0; id < count; id++) {
        const lw_layer *layer = lw_network_layer(self->plan->network, id);
        const lw_group *group = lw_group_of(self->grouping, layer);
        lw_box *box = self->boxes[id];
        box = box == NULL && group != NULL ? lw_plan_of_group(self, group)->box : box;
        if (box != NULL && lw_is_boxed(self, layer)) {
            self->boxes[id] = box;
            box->layer_count++;
        } else {
            self->plan->tucked_count++;
        }
        LW_TRY(box != NULL ? enlist(self, layer, box) : LW_OK);
    }
    return LW_OK;
}
