/* Drawing a descriptor's fields. The table gives one name one meaning in all kinds, so a field is
 * drawn by its name, or else by its type. */
#include "graph/descriptor.h"
#include "jobs/exercise/proposal.h"

#include <math.h>
#include <string.h>

/* A field of one number takes the first, and keeps its default if there is none. */
typedef struct numbers {
    double values[2 * LW_MAX_RANK];
    size_t count;
} numbers;

static void add(numbers *list, double value) {
    if (list->count < LW_COUNT(list->values)) {
        list->values[list->count++] = value;
    }
}

static void add_between(lw_proposal *self, numbers *list, int64_t lowest, int64_t highest) {
    add(list, (double)lw_between(self->random, lowest, highest));
}

static lw_field_value value_of(const lw_proposal *self, const char *name) {
    const lw_field *field = lw_kind_find_field(self->layer.descriptor.kind, name);
    return field != NULL ? lw_field_get(&self->layer.descriptor, field) : (lw_field_value){0};
}

int64_t lw_proposed(const lw_proposal *self, const char *field, int64_t otherwise) {
    bool has = lw_kind_find_field(self->layer.descriptor.kind, field) != NULL;
    return has ? value_of(self, field).integer : otherwise;
}

int lw_channel_axis(const lw_proposal *self) {
    int rank = self->input.shape.rank;
    return rank < 2 ? -1 : value_of(self, "layout").integer == LW_CHANNELS_LAST ? rank - 1 : 1;
}

int64_t lw_channel_count(const lw_proposal *self) {
    int axis = lw_channel_axis(self);
    return axis >= 0 ? self->input.shape.dims[axis] : 1;
}

static int spatial_rank(const lw_proposal *self) {
    return self->input.shape.rank > 2 ? self->input.shape.rank - 2 : 0;
}

/* The axes that a layer's lists are about: those of its field `axes`, or else all. */
static size_t listed_count(const lw_proposal *self) {
    size_t count = value_of(self, "axes").ints.count;
    return count > 0 ? count : (size_t)self->input.shape.rank;
}

static int listed_axis(const lw_proposal *self, size_t place) {
    lw_ints axes = value_of(self, "axes").ints;
    int64_t rank = self->input.shape.rank;
    return axes.count > 0 && rank > 0 ? (int)((axes.values[place] % rank + rank) % rank)
                                      : (int)place;
}

static int64_t listed_size(const lw_proposal *self, size_t place) {
    return self->input.shape.dims[listed_axis(self, place)];
}

static bool is_spatial(const lw_proposal *self, int axis) {
    return axis > 0 && axis != lw_channel_axis(self);
}

static void shuffle(lw_proposal *self, numbers *list) {
    for (size_t i = list->count; i > 1; i--) {
        int64_t other = lw_between(self->random, 0, (int64_t)i - 1);
        double held = list->values[i - 1];
        list->values[i - 1] = list->values[other];
        list->values[other] = held;
    }
}

static void draw_axis(lw_proposal *self, numbers *list) {
    add_between(self, list, -self->input.shape.rank, self->input.shape.rank);
}

static void draw_axes(lw_proposal *self, numbers *list) {
    int rank = self->input.shape.rank + (self->layer.descriptor.kind == LW_KIND_UNSQUEEZE ? 2 : 0);
    for (int axis = 0; axis < rank; axis++) {
        if (lw_one_in(self->random, 2)) {
            add(list, lw_one_in(self->random, 4) ? axis - rank : axis);
        }
    }
    if (lw_one_in(self->random, 4)) {
        shuffle(self, list);
    }
}

/* The same on every spatial axis, as it mostly is, or each by itself. */
static void draw_spatial(lw_proposal *self, numbers *list, int count, int64_t lowest,
                         int64_t highest) {
    bool is_even = lw_one_in(self->random, 2);
    int64_t first = lw_between(self->random, lowest, highest);
    for (int i = 0; i < count; i++) {
        add(list, (double)(is_even ? first : lw_between(self->random, lowest, highest)));
    }
}

static void draw_window(lw_proposal *self, numbers *list) {
    draw_spatial(self, list, spatial_rank(self), 1, lw_one_in(self->random, 4) ? 5 : 3);
}

static void draw_steps(lw_proposal *self, numbers *list) {
    draw_spatial(self, list, spatial_rank(self), 1, 3);
}

static void draw_extra(lw_proposal *self, numbers *list) {
    draw_spatial(self, list, spatial_rank(self), 0, 1);
}

static void draw_window_pads(lw_proposal *self, numbers *list) {
    if (value_of(self, "padding").integer == LW_PADDING_EXPLICIT) {
        draw_spatial(self, list, 2 * spatial_rank(self), 0, lw_one_in(self->random, 3) ? 2 : 1);
    }
}

/* ONNX does not say whether cells are cut before or after the others are mirrored. */
static void draw_pads(lw_proposal *self, numbers *list) {
    lw_pad_mode mode = self->layer.descriptor.as.pad.mode;
    bool pads_all = lw_one_in(self->random, 4);
    int64_t lowest = mode == LW_PAD_CONSTANT && lw_one_in(self->random, 4) ? -1 : 0;
    for (size_t i = 0; i < 2 * listed_count(self); i++) {
        size_t place = i % listed_count(self);
        int64_t highest = mode == LW_PAD_REFLECT && listed_size(self, place) < 3 ? 0 : 2;
        bool is_padded = pads_all || self->input.shape.rank < 3 || listed_axis(self, place) > 1;
        add_between(self, list, is_padded ? lowest : 0, is_padded ? highest : 0);
    }
}

static int64_t draw_divisor(lw_proposal *self, int64_t number) {
    int64_t divisor = lw_between(self->random, 1, number);
    while (number % divisor != 0) {
        divisor++;
    }
    return divisor;
}

/* A real layer that is depthwise stays so. */
static void draw_groups(lw_proposal *self, numbers *list) {
    int64_t channels = lw_channel_count(self);
    bool is_depthwise = false;
    if (self->pattern != NULL) {
        const lw_descriptor *real = lw_layer_descriptor(self->pattern);
        const lw_shape *shape = lw_tensor_shape(lw_layer_input(self->pattern, 0));
        int64_t groups = lw_field_get(real, lw_kind_find_field(real->kind, "groups")).integer;
        is_depthwise = shape->rank == self->input.shape.rank && shape->rank > 1 &&
                       groups == shape->dims[lw_channel_axis(self)];
    }
    add(list, (double)(is_depthwise ? channels : draw_divisor(self, channels)));
}

static void draw_order(lw_proposal *self, numbers *list) {
    int rank = self->input.shape.rank;
    int64_t manner = lw_between(self->random, 0, 4);
    for (int axis = 0; axis < rank; axis++) {
        bool is_swapped = manner == 1 && rank > 1 && axis >= rank - 2;
        bool is_rotated = manner == 2 && axis > 0;
        add(list, is_swapped ? 2 * rank - 3 - axis : is_rotated ? 1 + axis % (rank - 1) : axis);
    }
    if (manner > 2) {
        shuffle(self, list);
    }
}

static void draw_new_shape(lw_proposal *self, numbers *list) {
    const lw_shape *input = &self->input.shape;
    int64_t left = lw_shape_count(input);
    bool is_empty = left == 0;
    for (int64_t rank = lw_between(self->random, left == 1 ? 0 : 1, 4); rank > 0; rank--) {
        int64_t size = left == 0   ? lw_between(self->random, 0, 3)
                       : rank == 1 ? left
                                   : draw_divisor(self, left);
        left /= size > 0 ? size : 1;
        bool is_kept = (int)list->count < input->rank && input->dims[list->count] == size;
        add(list, is_kept && lw_one_in(self->random, 2) ? 0 : (double)size);
    }
    if (list->count > 0 && lw_one_in(self->random, 3)) {
        list->values[lw_between(self->random, 0, (int64_t)list->count - 1)] = -1;
    } else if (is_empty) {
        list->values[lw_between(self->random, 0, (int64_t)list->count - 1)] = 0;
    }
}

static void draw_wider_shape(lw_proposal *self, numbers *list) {
    const lw_shape *input = &self->input.shape;
    for (int axis = (int)lw_between(self->random, -1, 1); axis < input->rank; axis++) {
        if (axis < 0 || input->dims[axis] == 1) {
            add_between(self, list, 1, 3);
        } else {
            add(list, lw_one_in(self->random, 3) ? 1 : (double)input->dims[axis]);
        }
    }
}

static void draw_any_shape(lw_proposal *self, numbers *list) {
    lw_shape shape = lw_draw_shape(self->random);
    for (int axis = 0; axis < shape.rank; axis++) {
        add(list, (double)shape.dims[axis]);
    }
}

static void draw_repeats(lw_proposal *self, numbers *list) {
    for (int axis = 0; axis < self->input.shape.rank; axis++) {
        add_between(self, list, lw_one_in(self->random, 16) ? 0 : 1, 2);
    }
}

static void draw_parts(lw_proposal *self, numbers *list) {
    int64_t rank = self->input.shape.rank;
    int64_t axis = self->layer.descriptor.as.split.axis;
    int64_t left = rank > 0 ? self->input.shape.dims[(axis % rank + rank) % rank] : 0;
    for (size_t parts = self->layer.output_count; parts > 0; parts--) {
        int64_t size = parts == 1 ? left : lw_between(self->random, left > 1, left - 1);
        add(list, (double)size);
        left -= size;
    }
}

/* Exporters write the largest integers for "to the end". */
static void draw_bounds(lw_proposal *self, numbers *list, double far) {
    for (size_t i = 0; i < listed_count(self); i++) {
        int64_t size = listed_size(self, i);
        const double choices[] = {far,
                                  far,
                                  far > 0 ? (double)size : 0,
                                  -far - 1,
                                  (double)lw_between(self->random, -size - 1, size + 1),
                                  (double)lw_between(self->random, -size, size)};
        add(list, LW_PICK(self->random, choices));
    }
}

static void draw_begin(lw_proposal *self, numbers *list) {
    draw_bounds(self, list, 0);
}

static void draw_end(lw_proposal *self, numbers *list) {
    draw_bounds(self, list, lw_one_in(self->random, 2) ? INT32_MAX : 0x1p63);
}

static void draw_slice_steps(lw_proposal *self, numbers *list) {
    static const double steps[] = {1, 1, 1, 2, 3, -1, -2};
    for (size_t i = 0; i < listed_count(self); i++) {
        add(list, LW_PICK(self->random, steps));
    }
}

static void draw_sizes(lw_proposal *self, numbers *list) {
    for (size_t i = 0; i < listed_count(self); i++) {
        int64_t size = listed_size(self, i);
        bool changes = is_spatial(self, listed_axis(self, i));
        add_between(self, list, changes ? 1 : size, changes ? 2 * size + 1 : size);
    }
}

static void draw_scales(lw_proposal *self, numbers *list) {
    static const double scales[] = {2, 2, 3, 1, 1.5, 2.5, 0.5, 0.75};
    for (size_t i = 0; value_of(self, "sizes").ints.count == 0 && i < listed_count(self); i++) {
        add(list, is_spatial(self, listed_axis(self, i)) ? LW_PICK(self->random, scales) : 1);
    }
}

/* Far from those in use, the weights that are left at an edge may sum to nearly 0. */
static void draw_cubic_coefficient(lw_proposal *self, numbers *list) {
    static const double coefficients[] = {-1, -0.5, -0.5, -0.25, 0};
    add(list, LW_PICK(self->random, coefficients));
}

static void draw_region(lw_proposal *self, numbers *list) {
    size_t count = listed_count(self);
    for (size_t i = 0; value_of(self, "coordinates").integer == LW_CROP_AND_RESIZE && i < 2 * count;
         i++) {
        bool is_cropped = is_spatial(self, listed_axis(self, i % count));
        add(list, (i >= count) + (is_cropped ? (double)lw_between(self->random, -2, 2) / 8 : 0));
    }
}

static void draw_flag(lw_proposal *self, numbers *list) {
    add_between(self, list, 0, 1);
}

static void draw_count(lw_proposal *self, numbers *list) {
    add_between(self, list, 1, 4);
}

static void draw_offset(lw_proposal *self, numbers *list) {
    add_between(self, list, -2, 3);
}

static void draw_real(lw_proposal *self, numbers *list) {
    static const double reals[] = {0, 1, 1, -1, 0.5, 2, 0.25, -0.5, 6, 0.1, 1.5};
    add(list, LW_PICK(self->random, reals));
}

static void draw_positive(lw_proposal *self, numbers *list) {
    static const double reals[] = {1, 0.5, 2, 0.75, 0.1};
    add(list, LW_PICK(self->random, reals));
}

static void draw_epsilon(lw_proposal *self, numbers *list) {
    static const double epsilons[] = {1e-6, 1e-3, 0.1};
    add(list, LW_PICK(self->random, epsilons));
}

typedef void drawer(lw_proposal *self, numbers *list);

enum {
    ANY_KIND = LW_KIND_COUNT,
    NEVER = 0,
    ALWAYS = 1,
    PLAINNESS = 5, /* Multiplies the odds against an optional field in a plain layer. */
};

/* The first row that fits applies. A field is drawn once in `odds` times, and otherwise keeps its
 * default. Those that are never drawn follow from others, are random, only rearrange a
 * constant, or are newer than the runtimes. */
static const struct row {
    int kind;
    const char *name;
    drawer *draw; /* NULL draws by type. */
    int odds;
    bool follows_sizes;
} rows[] = {
    {LW_KIND_PAD, "pads", draw_pads, ALWAYS, false},
    {LW_KIND_PAD, "axes", draw_axes, 4, false},
    {LW_KIND_PERMUTE, "order", draw_order, ALWAYS, false},
    {LW_KIND_RESHAPE, "shape", draw_new_shape, ALWAYS, true},
    {LW_KIND_RESHAPE, "allow_zero", draw_flag, ALWAYS, false},
    {LW_KIND_EXPAND, "shape", draw_wider_shape, ALWAYS, true},
    {LW_KIND_UNPOOL, "shape", NULL, NEVER, true},
    {LW_KIND_SPLIT, "sizes", draw_parts, 2, true},
    {LW_KIND_RESIZE, "sizes", draw_sizes, 2, true},
    {LW_KIND_RESIZE, "axes", draw_axes, 5, false},
    {LW_KIND_RESIZE, "scales", draw_scales, ALWAYS, true},
    {LW_KIND_RESIZE, "cubic_coefficient", draw_cubic_coefficient, 2, false},
    {LW_KIND_RESIZE, "antialias", NULL, 4, false},
    {LW_KIND_RESIZE, "aspect", NULL, 4, false},
    {LW_KIND_STRIDED_SLICE, "steps", draw_slice_steps, 2, false},
    {LW_KIND_QUANTISE, "block_size", NULL, NEVER, true},
    {LW_KIND_QUANTISE, "to", NULL, NEVER, false},
    {LW_KIND_DEQUANTISE, "block_size", NULL, NEVER, true},
    {LW_KIND_DEQUANTISE, "to", NULL, NEVER, false},
    {LW_KIND_TOP_K, "sorted", NULL, NEVER, false},
    {LW_KIND_ACTIVATION, "alpha", draw_real, ALWAYS, false},
    {LW_KIND_ACTIVATION, "beta", draw_real, ALWAYS, false},
    {LW_KIND_LOCAL_RESPONSE_NORM, "alpha", draw_positive, ALWAYS, false},
    {LW_KIND_LOCAL_RESPONSE_NORM, "k", draw_positive, 2, false},
    {LW_KIND_RECURRENT, "clip", draw_positive, 4, false},
    {ANY_KIND, "axis", draw_axis, ALWAYS, false},
    {ANY_KIND, "axes", draw_axes, ALWAYS, false},
    {ANY_KIND, "kernel", draw_window, ALWAYS, false},
    {ANY_KIND, "size", draw_window, ALWAYS, true},
    {ANY_KIND, "block_shape", draw_steps, ALWAYS, false},
    {ANY_KIND, "strides", draw_steps, 2, false},
    {ANY_KIND, "dilations", draw_steps, 4, false},
    {ANY_KIND, "pads", draw_window_pads, 2, false},
    {ANY_KIND, "crops", draw_window_pads, 2, false},
    {ANY_KIND, "output_padding", draw_extra, 3, false},
    {ANY_KIND, "groups", draw_groups, 2, true},
    {ANY_KIND, "shape", draw_any_shape, ALWAYS, true},
    {ANY_KIND, "sizes", draw_sizes, ALWAYS, true},
    {ANY_KIND, "repeats", draw_repeats, ALWAYS, false},
    {ANY_KIND, "begin", draw_begin, ALWAYS, true},
    {ANY_KIND, "end", draw_end, ALWAYS, true},
    {ANY_KIND, "region", draw_region, ALWAYS, false},
    {ANY_KIND, "epsilon", draw_epsilon, 2, false},
    {ANY_KIND, "p", draw_count, 2, false},
    {ANY_KIND, "k", draw_count, ALWAYS, true},
    {ANY_KIND, "spatial_scale", draw_positive, 2, false},
    {ANY_KIND, "softcap", draw_positive, 4, false},
    {ANY_KIND, "scale", draw_positive, 2, false},
    {ANY_KIND, "saturate", NULL, 8, false},
    {ANY_KIND, "left_window", NULL, NEVER, false},
    {ANY_KIND, "right_window", NULL, NEVER, false},
    {ANY_KIND, "layout", NULL, 5, false},
    {ANY_KIND, "padding", NULL, 3, false},
    {ANY_KIND, "activation", NULL, 6, false},
    {ANY_KIND, "activation_alpha", draw_real, ALWAYS, false},
    {ANY_KIND, "activation_beta", draw_real, ALWAYS, false},
    {ANY_KIND, "weight_layout", NULL, NEVER, false},
    {ANY_KIND, "origins", NULL, NEVER, false},
    {ANY_KIND, "output_size", NULL, NEVER, false},
    {ANY_KIND, "broadcast_axis", NULL, NEVER, false},
    {ANY_KIND, "training", NULL, NEVER, false},
    {ANY_KIND, "any_tie_order", NULL, NEVER, false},
    {ANY_KIND, "statistics_dtype", NULL, NEVER, false},
    {ANY_KIND, "precision", NULL, NEVER, false},
};

static struct row row_of(lw_kind kind, const lw_field *field) {
    for (const struct row *row = rows; row < rows + LW_COUNT(rows); row++) {
        if ((row->kind == ANY_KIND || row->kind == (int)kind) &&
            strcmp(row->name, field->name) == 0) {
            return *row;
        }
    }
    /* Most integers that have a default are rarely valid with another value. */
    int odds = field->type == LW_FIELD_INT ? 4 : field->type == LW_FIELD_FLOAT ? 2 : ALWAYS;
    return (struct row){.odds = isnan(field->usual) ? ALWAYS : odds};
}

/* Those of an enum are listed with the commonest first. */
static int64_t draw_choice(lw_proposal *self, const lw_field *field) {
    int64_t count = 0;
    while (field->words[count] != NULL) {
        count++;
    }
    bool is_common = self->manner != LW_MANNER_ORNATE && lw_one_in(self->random, 3);
    return lw_between(self->random, 0, is_common ? (count - 1) / 3 : count - 1);
}

/* NULL for a list or a text that has no row. */
static drawer *drawer_by_type(const lw_field *field) {
    switch (field->type) {
    case LW_FIELD_BOOL:
        return draw_flag;
    case LW_FIELD_INT:
        return isnan(field->usual) ? draw_count : draw_offset;
    case LW_FIELD_FLOAT:
        return draw_real;
    default:
        return NULL;
    }
}

static const char *const equations[] = {
    "ij,jk->ik",       "ij,kj->ik", "bij,bjk->bik", "bhid,bhjd->bhij", "ij,ij->i",
    "i,j->ij",         "ij,j->i",   "bij,jk->bik",  "ijk,ikl->lji",    "ij,jk",
    "...ij,jk->...ik", "ii,i->i",   "ijk,j->ki",
};

static lw_status draw_field(lw_proposal *self, const lw_field *field) {
    lw_descriptor *descriptor = &self->layer.descriptor;
    struct row row = row_of(descriptor->kind, field);
    lw_descriptor plain = lw_descriptor_default(descriptor->kind);
    lw_field_value value = lw_field_get(&plain, field);
    bool is_optional = row.odds > ALWAYS || (row.draw == NULL && !isnan(field->usual));
    int odds = self->manner == LW_MANNER_PLAIN && is_optional ? PLAINNESS * row.odds : row.odds;
    odds = self->manner == LW_MANNER_ORNATE && odds == 2 ? ALWAYS : odds;
    bool is_drawn = odds != NEVER && (self->pattern != NULL || lw_one_in(self->random, odds));
    if (is_drawn && field->type == LW_FIELD_CHOICE) {
        value.integer = draw_choice(self, field);
    } else if (is_drawn && field->type == LW_FIELD_DTYPE) {
        bool keeps = !isnan(field->usual) && lw_one_in(self->random, 2);
        value.integer = keeps ? value.integer : lw_draw_dtype(self->random);
    } else if (is_drawn && field->type == LW_FIELD_TEXT) {
        value.text = LW_PICK(self->random, equations);
    }
    lw_field_set(descriptor, field, value);
    descriptor->runtime_fields &= ~lw_field_bit(descriptor->kind, field);
    drawer *draw = row.draw != NULL ? row.draw : drawer_by_type(field);
    numbers list = {0};
    if (is_drawn && draw != NULL) {
        draw(self, &list);
    }
    bool is_list = field->type == LW_FIELD_INTS || field->type == LW_FIELD_FLOATS;
    lw_array array = {LW_FLOAT64, LW_SHAPE(is_list ? (int64_t)list.count : 1), list.values};
    return list.count > 0 ? lw_field_fill(descriptor, field, &array, self->arena, NULL) : LW_OK;
}

/* Lists depend on choices, flags and axes, which so come first. */
static bool comes_first(const lw_field *field) {
    return field->type == LW_FIELD_CHOICE || field->type == LW_FIELD_BOOL ||
           strcmp(field->name, "axis") == 0 || strcmp(field->name, "axes") == 0;
}

/* `chosen` has a bit for each field, as `runtime_fields` does. */
static lw_status draw_chosen(lw_proposal *self, uint32_t chosen) {
    lw_kind kind = self->layer.descriptor.kind;
    const lw_kind_info *info = lw_kind_describe(kind);
    for (int turn = 0; turn < 2; turn++) {
        for (const lw_field *field = info->fields; field < info->fields + info->field_count;
             field++) {
            bool is_due = comes_first(field) == (turn == 0);
            LW_TRY(is_due && (chosen & lw_field_bit(kind, field)) != 0 ? draw_field(self, field)
                                                                       : LW_OK);
        }
    }
    return LW_OK;
}

lw_status lw_draw_fields(lw_proposal *self) {
    return draw_chosen(self, UINT32_MAX);
}

lw_status lw_follow_fields(lw_proposal *self, bool refits) {
    lw_descriptor *descriptor = &self->layer.descriptor;
    *descriptor = *lw_layer_descriptor(self->pattern);
    const lw_kind_info *info = lw_kind_describe(descriptor->kind);
    uint32_t chosen = descriptor->runtime_fields;
    for (const lw_field *field = info->fields; field < info->fields + info->field_count; field++) {
        struct row row = row_of(descriptor->kind, field);
        bool is_refitted = refits && row.follows_sizes && !lw_field_is_default(descriptor, field);
        chosen |= row.odds == NEVER || is_refitted ? lw_field_bit(descriptor->kind, field) : 0;
    }
    return draw_chosen(self, chosen);
}
