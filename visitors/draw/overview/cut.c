/* Choosing which groups are open. Sections and sub-graphs come first, and then transformer blocks.
 * If the picture is still small after those, whole classes of others follow. */
#include "overview.h"

enum {
    SPARSE = 12,    /* Boxes, up to which a stage says less than its blocks would. */
    ROOMY = 16,     /* Boxes, up to which a picture can do with more detail. */
    LARGE_PART = 4, /* Sub-graphs are shown if they have one in so many of the layers. */
};

typedef enum urgency {
    URGENCY_NEVER,
    URGENCY_SECTIONS, /* These two open one by one, */
    URGENCY_CONTROL,
    URGENCY_TRANSFORMERS, /* and the others all or none, so that like things look alike. */
    URGENCY_HEADS,
    URGENCY_STAGES,
    URGENCY_BLOCKS,
    URGENCY_COUNT,
} urgency;

static bool has_one_width(const lw_group *stage) {
    bool is_even = true;
    for (size_t i = 0; i < stage->child_count; i++) {
        is_even &= stage->children[i]->facts.width == stage->facts.width;
    }
    return is_even;
}

/* Readers spell some recurrent operators as a call of a scan, and the call's name says more. */
static bool only_wraps(const lw_group *control) {
    return control->descriptor->kind == LW_KIND_CALL &&
           lw_child_of(control->children[0], LW_IDIOM_CONTROL) != NULL;
}

static urgency urgency_of(const lw_overview *self, const lw_group *group) {
    size_t all = lw_plan_of_group(self, lw_grouping_root(self->grouping))->layer_count;
    switch (group->idiom) {
    case LW_IDIOM_SECTION:
        return URGENCY_SECTIONS;
    case LW_IDIOM_CONTROL:
        return LARGE_PART * lw_plan_of_group(self, group)->layer_count >= all && !only_wraps(group)
                   ? URGENCY_CONTROL
                   : URGENCY_NEVER;
    case LW_IDIOM_TRANSFORMER:
        return URGENCY_TRANSFORMERS;
    case LW_IDIOM_REPEAT:
        if (urgency_of(self, group->children[0]) == URGENCY_TRANSFORMERS) {
            return URGENCY_TRANSFORMERS;
        }
        return lw_child_of(group, LW_IDIOM_CHAIN) != NULL ? URGENCY_CONTROL : URGENCY_NEVER;
    case LW_IDIOM_RESIDUAL:
        return lw_child_of(group, LW_IDIOM_ATTENTION) != NULL ? URGENCY_TRANSFORMERS
                                                              : URGENCY_BLOCKS;
    case LW_IDIOM_BRANCHES:
        return URGENCY_BLOCKS;
    case LW_IDIOM_STAGE:
        return has_one_width(group) ? URGENCY_NEVER : URGENCY_STAGES;
    case LW_IDIOM_HEADS:
        return URGENCY_HEADS;
    default:
        return URGENCY_NEVER;
    }
}

/* A repeat shows its first child for all. */
static size_t shown_children(const lw_group *group) {
    return group->idiom == LW_IDIOM_REPEAT ? 1 : group->child_count;
}

/* Whether a child opens with its parent. */
static bool goes_along(const lw_group *parent, const lw_group *child) {
    return parent->idiom == LW_IDIOM_REPEAT || parent->idiom == LW_IDIOM_TRANSFORMER ||
           child->idiom == LW_IDIOM_GRAPH;
}

/* Gives the number of boxes that a group has once it is open. */
static size_t unfold(lw_overview *self, const lw_group *group, bool does_it) {
    size_t count = 0;
    lw_plan_of_group(self, group)->is_open |= does_it;
    for (size_t i = 0; i < shown_children(group); i++) {
        const lw_group *child = group->children[i];
        count += goes_along(group, child) ? unfold(self, child, does_it) : 1;
    }
    return count;
}

/* Of the closed groups that are in view. */
typedef struct census {
    urgency wanted;
    size_t room; /* For further boxes. */
    bool opens;  /* All that are wanted. */
    size_t boxes;
    size_t boxes_if_open;
    const lw_group *largest; /* Of those that are wanted, and have room. */
} census;

static void take_census(lw_overview *self, const lw_group *group, census *found) {
    const lw_group_plan *own = lw_plan_of_group(self, group);
    if (own->is_open && group->child_count == 0) {
        found->boxes += own->layer_count;
        found->boxes_if_open += own->layer_count;
    }
    if (own->is_open) {
        for (size_t i = 0; i < shown_children(group); i++) {
            take_census(self, group->children[i], found);
        }
        return;
    }
    bool is_wanted = urgency_of(self, group) == found->wanted;
    size_t count = is_wanted ? unfold(self, group, found->opens) : 1;
    found->boxes++;
    found->boxes_if_open += count;
    if (is_wanted && count <= found->room + 1 &&
        (found->largest == NULL ||
         own->layer_count > lw_plan_of_group(self, found->largest)->layer_count)) {
        found->largest = group;
    }
}

static census count_boxes(lw_overview *self, census wanted) {
    take_census(self, lw_grouping_root(self->grouping), &wanted);
    return wanted;
}

size_t lw_choose_cut(lw_overview *self, size_t most) {
    for (size_t id = 0; id < lw_grouping_count(self->grouping); id++) {
        self->groups[id].is_open = self->groups[id].is_pinned;
    }
    lw_plan_of_group(self, lw_grouping_root(self->grouping))->is_open = true;
    size_t boxes = count_boxes(self, (census){.wanted = URGENCY_COUNT}).boxes;
    for (urgency wanted = URGENCY_SECTIONS; boxes <= most && wanted <= URGENCY_CONTROL;) {
        const lw_group *largest = count_boxes(self, (census){wanted, .room = most - boxes}).largest;
        boxes += largest != NULL ? unfold(self, largest, true) - 1 : 0;
        wanted = largest != NULL ? URGENCY_SECTIONS : wanted + 1;
    }
    for (urgency wanted = URGENCY_TRANSFORMERS; wanted < URGENCY_COUNT; wanted++) {
        size_t then = count_boxes(self, (census){.wanted = wanted}).boxes_if_open;
        size_t limit = wanted == URGENCY_STAGES ? SPARSE : ROOMY;
        if (then <= most && (wanted == URGENCY_TRANSFORMERS || then <= limit)) {
            boxes = count_boxes(self, (census){wanted, .opens = true}).boxes_if_open;
        }
    }
    return boxes;
}
