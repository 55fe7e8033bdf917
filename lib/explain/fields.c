/* Misread fields, from the descriptor table: choices, flags, lists and whole numbers. */
#include "explain/search.h"

#include "canon/order.h"

#include <string.h>

enum {
    LONGEST_LIST = 2 * LW_MAX_RANK,
};

static void try_value(lw_search *search, const lw_stage *stage, const lw_field *field,
                      lw_field_value value) {
    const lw_descriptor *stated = &stage->layer.descriptor;
    lw_descriptor misread = *stated;
    lw_field_set(&misread, field, value);
    if (!lw_field_equal(stated, &misread, field)) {
        lw_try(search, &(lw_hypothesis){.words = lw_misread_field(search, stated, &misread, field),
                                        .layer = stage->stated,
                                        .descriptor = &misread});
    }
}

lw_explanation lw_misread_field(lw_search *search, const lw_descriptor *stated,
                                const lw_descriptor *misread, const lw_field *field) {
    return (lw_explanation){.mistake = LW_MISTAKE_FIELD,
                            .subject = field->name,
                            .stated = lw_say_field(search, stated, field),
                            .acts_as = lw_say_field(search, misread, field)};
}

/* 0 unless it is a flag or a choice. An activation goes with its parameters, in functions.c. */
static int64_t count_options(const lw_field *field) {
    int64_t count = field->type == LW_FIELD_BOOL ? 2 : 0;
    while (field->type == LW_FIELD_CHOICE && !lw_is_activation(field) &&
           field->words[count] != NULL) {
        count++;
    }
    /* The last kind of coordinates needs a region, and without one is only the one before it. */
    return strcmp(field->name, "coordinates") == 0 && count > LW_CROP_AND_RESIZE
               ? LW_CROP_AND_RESIZE
               : count;
}

void lw_propose_choices(lw_search *search, const lw_stage *stage) {
    const lw_kind_info *kind = lw_kind_describe(stage->layer.descriptor.kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        for (int64_t option = 0; option < count_options(field); option++) {
            try_value(search, stage, field, (lw_field_value){.integer = option});
        }
    }
}

static void try_two_fields(lw_search *search, const lw_stage *stage, const lw_field *first,
                           const lw_field *second) {
    const lw_descriptor *stated = &stage->layer.descriptor;
    for (int64_t i = 0; i < count_options(first) * count_options(second); i++) {
        lw_descriptor misread = *stated;
        lw_field_set(&misread, first, (lw_field_value){.integer = i / count_options(second)});
        lw_field_set(&misread, second, (lw_field_value){.integer = i % count_options(second)});
        if (!lw_field_equal(stated, &misread, first) && !lw_field_equal(stated, &misread, second)) {
            lw_explanation words = lw_misread_field(search, stated, &misread, first);
            words.with =
                lw_say(search, "%s=%s", second->name, lw_say_field(search, &misread, second));
            lw_try(search, &(lw_hypothesis){words, stage->stated, .descriptor = &misread});
        }
    }
}

/* Fields that belong together, as a resize's coordinates and rounding do, are neighbours. */
void lw_propose_two_choices(lw_search *search, const lw_stage *stage) {
    const lw_kind_info *kind = lw_kind_describe(stage->layer.descriptor.kind);
    for (size_t i = 1; i < kind->field_count; i++) {
        try_two_fields(search, stage, &kind->fields[i - 1], &kind->fields[i]);
    }
}

static int rank_of(const lw_stage *stage) {
    int rank = stage->results[0].shape.rank;
    const lw_array *input = stage->layer.input_count > 0 ? stage->operands[0] : NULL;
    return input != NULL && input->shape.rank > rank ? input->shape.rank : rank;
}

static void try_integer(lw_search *search, const lw_stage *stage, const lw_field *field,
                        int64_t value) {
    try_value(search, stage, field, (lw_field_value){.integer = value});
}

/* Old versions of a softmax take all from its axis on. Over the last, that is no difference. */
static void try_flattened(lw_search *search, const lw_stage *stage, const lw_field *field,
                          int axis) {
    const lw_descriptor *stated = &stage->layer.descriptor;
    const lw_field *flatten = lw_kind_find_field(stated->kind, "flatten");
    if (flatten == NULL || axis == rank_of(stage) - 1) {
        return;
    }
    lw_descriptor misread = *stated;
    lw_field_set(&misread, field, (lw_field_value){.integer = axis});
    lw_field_set(&misread, flatten, (lw_field_value){.integer = true});
    if (!lw_field_equal(stated, &misread, field) && !lw_field_equal(stated, &misread, flatten)) {
        lw_explanation words = lw_misread_field(search, stated, &misread, field);
        words.with = "flatten=true";
        lw_try(search, &(lw_hypothesis){words, stage->stated, .descriptor = &misread});
    }
}

void lw_propose_integers(lw_search *search, const lw_stage *stage) {
    const lw_kind_info *kind = lw_kind_describe(stage->layer.descriptor.kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        if (field->type != LW_FIELD_INT) {
            continue;
        }
        int64_t stated = lw_field_get(&stage->layer.descriptor, field).integer;
        bool is_axis = strstr(field->name, "axis") != NULL && strstr(field->name, "mask") == NULL;
        for (int axis = 0; is_axis && axis < rank_of(stage); axis++) {
            try_integer(search, stage, field, axis);
            try_flattened(search, stage, field, axis);
        }
        if (!is_axis && !isnan(field->usual)) {
            try_integer(search, stage, field, (int64_t)field->usual);
        }
        if (!is_axis && stated > 0 && stated < INT32_MAX) {
            try_integer(search, stage, field, stated - 1);
            try_integer(search, stage, field, stated + 1);
        }
        if (!is_axis && stated > 2 && stated < INT32_MAX) {
            try_integer(search, stage, field, stated - 2);
            try_integer(search, stage, field, stated / 2);
        }
        if (!is_axis && stated > 1 && stated < INT32_MAX) {
            try_integer(search, stage, field, stated + 2);
            try_integer(search, stage, field, stated * 2);
        }
    }
}

/* What element `i` of a list is misread as. A list of pads has `count / 2` for the starts of the
 * axes, and then as many for their ends. */
typedef int64_t misreading(const int64_t *list, size_t count, size_t i);

static int64_t reversed(const int64_t *list, size_t count, size_t i) {
    return list[count - 1 - i];
}

static int64_t first_for_all(const int64_t *list, size_t count, size_t i) {
    (void)count;
    (void)i;
    return list[0];
}

static int64_t ends_swapped(const int64_t *list, size_t count, size_t i) {
    return list[(i + count / 2) % count];
}

static int64_t axes_swapped(const int64_t *list, size_t count, size_t i) {
    return ends_swapped(list, count, count - 1 - i);
}

static int64_t all_at_start(const int64_t *list, size_t count, size_t i) {
    return i < count / 2 ? list[i] + ends_swapped(list, count, i) : 0;
}

static int64_t all_at_end(const int64_t *list, size_t count, size_t i) {
    return i < count / 2 ? 0 : list[i] + ends_swapped(list, count, i);
}

static int64_t starts_for_both(const int64_t *list, size_t count, size_t i) {
    return list[i % (count / 2)];
}

static int64_t ends_for_both(const int64_t *list, size_t count, size_t i) {
    return list[count / 2 + i % (count / 2)];
}

static int64_t read_by_axis(const int64_t *list, size_t count, size_t i) {
    return list[i % (count / 2) * 2 + i / (count / 2)];
}

static int64_t written_by_axis(const int64_t *list, size_t count, size_t i) {
    return list[i / 2 + i % 2 * (count / 2)];
}

/* As when a last window that overhangs counts in full. */
static int64_t longer_end(const int64_t *list, size_t count, size_t i) {
    return list[i] + (i >= count / 2);
}

static void try_list(lw_search *search, const lw_stage *stage, const lw_field *field,
                     const int64_t *values, size_t count) {
    try_value(search, stage, field, (lw_field_value){.ints = {values, count}});
}

static void try_misreadings(lw_search *search, const lw_stage *stage, const lw_field *field,
                            lw_ints stated) {
    static misreading *const all[] = {reversed,     first_for_all,   ends_swapped,    all_at_end,
                                      all_at_start, axes_swapped,    starts_for_both, ends_for_both,
                                      read_by_axis, written_by_axis, longer_end};
    const size_t of_any_list = 2;
    bool has_two_ends = strcmp(field->name, "pads") == 0 || strcmp(field->name, "crops") == 0;
    size_t count = has_two_ends && stated.count % 2 == 0 ? LW_COUNT(all) : of_any_list;
    int64_t values[LONGEST_LIST];
    for (size_t i = 0; i < stated.count; i++) {
        values[i] = isnan(field->usual) ? stated.values[i] : (int64_t)field->usual;
    }
    try_list(search, stage, field, values, stated.count);
    for (size_t way = 0; way < count; way++) {
        for (size_t i = 0; i < stated.count; i++) {
            values[i] = all[way](stated.values, stated.count, i);
        }
        try_list(search, stage, field, values, stated.count);
    }
}

/* The same number of neighbouring axes, elsewhere. */
static void try_other_axes(lw_search *search, const lw_stage *stage, const lw_field *field,
                           size_t count) {
    for (int first = 0; first + (int)count <= rank_of(stage); first++) {
        int64_t axes[LONGEST_LIST];
        for (size_t i = 0; i < count; i++) {
            axes[i] = first + (int64_t)i;
        }
        try_list(search, stage, field, axes, count);
    }
}

static void try_other_orders(lw_search *search, const lw_stage *stage, const lw_field *field) {
    lw_orders orders = lw_find_orders(&stage->operands[0]->shape, &search->recorded->shape);
    lw_orders own = lw_find_orders(&stage->operands[0]->shape, &stage->results[0].shape);
    const lw_orders *fitting = search->fault->measure.shapes_differ ? &orders : &own;
    int rank = stage->operands[0]->shape.rank;
    for (size_t i = 0; i < fitting->count; i++) {
        int64_t order[LW_MAX_RANK];
        for (int axis = 0; axis < rank; axis++) {
            order[axis] = lw_order_axis(fitting->items[i], axis);
        }
        try_list(search, stage, field, order, (size_t)rank);
    }
}

static bool is_modest(lw_ints list) {
    bool is = list.count > 0 && list.count <= LONGEST_LIST;
    for (size_t i = 0; is && i < list.count; i++) {
        is = list.values[i] > INT32_MIN && list.values[i] < INT32_MAX;
    }
    return is;
}

void lw_propose_lists(lw_search *search, const lw_stage *stage) {
    const lw_kind_info *kind = lw_kind_describe(stage->layer.descriptor.kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        lw_ints stated = lw_field_get(&stage->layer.descriptor, field).ints;
        if (field->type != LW_FIELD_INTS || !is_modest(stated)) {
            continue;
        }
        if (stage->layer.descriptor.kind == LW_KIND_PERMUTE) {
            try_other_orders(search, stage, field);
        } else if (strcmp(field->name, "axes") == 0) {
            try_other_axes(search, stage, field, stated.count);
        } else {
            try_misreadings(search, stage, field, stated);
        }
    }
}
