/* Sizes for the added sample: a batch above 1, and small open sizes that differ from each other.
 * The search starts from the first sample's sizes, and keeps each change that still fits. */
#include "jobs/inputs/inputs.h"
#include "ops/infer.h"

#include <stdlib.h>
#include <string.h>

/* Odd sizes show faults in padding and rounding. The others suit networks that halve their input
 * several times and join the results. */
static const int64_t size_pairs[][2] = {{11, 17}, {16, 24}, {32, 64}, {64, 128}, {128, 160}};

enum {
    BATCH = 2,
    /* Open dimensions beyond these follow the first, and are not varied one by one. */
    MOST_VARIED = 3,
    /* One of a pair, their sum as past + present is, or the size in the first sample. */
    CHOICES = 4,
    VARIANTS = CHOICES * CHOICES * CHOICES,
};

/* A size that is free to choose. The axes that share a name share one. */
typedef struct dimension {
    int64_t id; /* As the model's shapes hold it; LW_DIM_UNKNOWN if it has no name. */
    int64_t usual;
    int64_t size;
    bool is_batch;
    bool is_held; /* Something that the user gave, a weight or the other model fixes it. */
} dimension;

typedef struct search {
    lw_inputs *inputs;
    const lw_network *other; /* NULL unless its inputs can be told from the fed model's. */
    size_t *other_places;    /* For each input: the place of the same one in `other`. */
    lw_shape *other_shapes;
    dimension *dimensions;
    size_t count;
    dimension *(*axes)[LW_MAX_RANK]; /* For each input and axis; NULL where the size is fixed. */
    bool decodes;                    /* The sample is a decode step, */
    lw_spans spans;                  /* of these sizes. */
    lw_arena arena;
    lw_error *error;
} search;

static const lw_shape *declared_by_other(const search *self, size_t input) {
    return lw_tensor_shape(lw_graph_input(self->other->main, self->other_places[input]));
}

/* Inputs in another layout, or under other names, are left to the comparison to convert. */
static void adopt_other(search *self, const lw_network *other) {
    const lw_inputs *inputs = self->inputs;
    bool is_alike = other != NULL && other->main->inputs.count == inputs->count;
    for (size_t i = 0; is_alike && i < inputs->count; i++) {
        is_alike = false;
        for (size_t place = 0; !is_alike && place < inputs->count; place++) {
            const lw_tensor *same = lw_graph_input(other->main, place);
            self->other_places[i] = place;
            is_alike =
                (inputs->count == 1 || strcmp(same->name, inputs->inputs[i].tensor->name) == 0) &&
                same->array.shape.rank == inputs->inputs[i].usual.rank &&
                lw_shape_allows(&same->array.shape, &inputs->inputs[i].usual);
        }
    }
    self->other = is_alike ? other : NULL;
}

static dimension *dimension_for(search *self, int64_t id) {
    for (size_t i = 0; id != LW_DIM_UNKNOWN && i < self->count; i++) {
        if (self->dimensions[i].id == id) {
            return &self->dimensions[i];
        }
    }
    self->dimensions[self->count].id = id;
    return &self->dimensions[self->count++];
}

static void find_dimensions(search *self) {
    for (size_t i = 0; i < self->inputs->count; i++) {
        const lw_input *input = &self->inputs->inputs[i];
        const lw_shape *declared = &input->tensor->array.shape;
        bool is_given =
            !input->is_made || (input->value != NULL && strchr(input->value, ',') != NULL);
        for (int axis = 0; axis < declared->rank; axis++) {
            if (declared->dims[axis] >= 0) {
                continue;
            }
            dimension *open = self->axes[i][axis] = dimension_for(self, declared->dims[axis]);
            open->size = open->usual = input->usual.dims[axis];
            open->is_batch |= lw_may_be_batch(self->inputs->network, declared, axis);
            open->is_held |= is_given || input->asked.dims[axis] >= 0 ||
                             (self->other != NULL && declared_by_other(self, i)->dims[axis] >= 0);
        }
    }
}

static void assign_sizes(const search *self) {
    for (size_t i = 0; i < self->inputs->count; i++) {
        lw_input *input = &self->inputs->inputs[i];
        input->stressed = input->usual;
        for (int axis = 0; axis < input->usual.rank; axis++) {
            const dimension *open = self->axes[i][axis];
            if (open != NULL && !open->is_held) {
                input->stressed.dims[axis] = open->size;
            }
        }
        if (self->decodes && input->is_made) {
            lw_spans_apply(&self->spans, &self->inputs->decoder.inputs[i], &input->shape,
                           &input->stressed);
        }
    }
}

/* Sizes that only the other model takes are wanted too, since they show that the two differ. */
static bool fits_other(const search *self) {
    if (self->other == NULL || self->other->graphs.count > 1) {
        return false;
    }
    for (size_t i = 0; i < self->inputs->count; i++) {
        self->other_shapes[self->other_places[i]] = self->inputs->inputs[i].stressed;
    }
    const lw_layer *misfit = NULL;
    lw_error ignored;
    return lw_network_try_shapes(self->other, self->other_shapes, &misfit, &ignored) == LW_OK;
}

static lw_status try_sizes(const search *self, bool *fits) {
    assign_sizes(self);
    LW_TRY(lw_inputs_try_stressed(self->inputs, fits, self->error));
    *fits = *fits || fits_other(self);
    return LW_OK;
}

static lw_status try_decode_step(search *self) {
    bool fits = false;
    self->decodes = lw_inputs_choose_spans(self->inputs, true, &self->spans);
    LW_TRY(self->decodes ? try_sizes(self, &fits) : LW_OK);
    self->decodes = fits;
    return LW_OK;
}

/* Whether anything changed. A vector's length may be the batch too, though nothing says so. */
static bool set_batch(const search *self, int64_t batch, bool only_known) {
    bool changed = false;
    for (dimension *open = self->dimensions; open < self->dimensions + self->count; open++) {
        if (!open->is_held && open->usual == 1) {
            int64_t size = open->is_batch || !only_known ? batch : 1;
            changed |= size != open->size;
            open->size = size;
        }
    }
    return changed;
}

static lw_status raise_batch(const search *self) {
    bool fits = false;
    LW_TRY(set_batch(self, BATCH, false) ? try_sizes(self, &fits) : LW_OK);
    LW_TRY(!fits && set_batch(self, BATCH, true) ? try_sizes(self, &fits) : LW_OK);
    if (!fits) {
        set_batch(self, 1, false);
    }
    return LW_OK;
}

/* The variant has a digit for each varied dimension. Returns how well it serves: the number of
 * different sizes among those that are new, or 0 if it has digits to spare and so repeats one. */
static int set_variant(const search *self, const int64_t *pair, int variant) {
    int first_choice = variant % CHOICES;
    unsigned chosen = 0;
    int varied = 0;
    for (dimension *open = self->dimensions; open < self->dimensions + self->count; open++) {
        if (!open->is_held && open->usual > 1) {
            const int64_t sizes[CHOICES] = {pair[0], pair[1], pair[0] + pair[1], open->usual};
            int choice = varied++ < MOST_VARIED ? variant % CHOICES : first_choice;
            variant /= CHOICES;
            open->size = sizes[choice];
            chosen |= choice < CHOICES - 1 ? 1U << choice : 0;
        }
    }
    return variant == 0 ? __builtin_popcount(chosen) : 0;
}

static lw_status vary_sizes(const search *self) {
    for (int different = MOST_VARIED; different > 0; different--) {
        for (size_t i = 0; i < LW_COUNT(size_pairs); i++) {
            for (int variant = 0; variant < VARIANTS; variant++) {
                bool fits = false;
                if (set_variant(self, size_pairs[i], variant) == different) {
                    LW_TRY(try_sizes(self, &fits));
                }
                if (fits) {
                    return LW_OK;
                }
            }
        }
    }
    /* In the last variant, each has its usual size. */
    set_variant(self, size_pairs[0], VARIANTS - 1);
    assign_sizes(self);
    return LW_OK;
}

static lw_status search_sizes(search *self) {
    size_t count = self->inputs->count;
    self->other_places = lw_arena_alloc(&self->arena, count, sizeof *self->other_places);
    self->other_shapes = lw_arena_alloc(&self->arena, count, sizeof *self->other_shapes);
    self->dimensions = lw_arena_alloc(&self->arena, count * LW_MAX_RANK, sizeof *self->dimensions);
    self->axes = lw_arena_alloc(&self->arena, count, sizeof *self->axes);
    if (self->other_places == NULL || self->other_shapes == NULL || self->dimensions == NULL ||
        self->axes == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    adopt_other(self, self->inputs->options.other);
    find_dimensions(self);
    LW_TRY(try_decode_step(self));
    LW_TRY(raise_batch(self));
    return vary_sizes(self);
}

lw_status lw_inputs_choose_stressed(lw_inputs *inputs, lw_error *error) {
    search self = {.inputs = inputs, .error = error};
    lw_status status = search_sizes(&self);
    lw_arena_free(&self.arena);
    return status;
}
