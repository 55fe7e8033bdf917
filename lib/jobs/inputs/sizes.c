/* Choosing sizes for open dimensions at which a model's shapes work out. */
#include "backends/validity.h"
#include "jobs/inputs/inputs.h"
#include "jobs/inputs/rehearse.h"
#include "ops/infer.h"
#include "ops/support/rule.h"

#include <stdlib.h>
#include <string.h>

static const int64_t candidates[] = {64,  128, 224,  256, 32, 320, 384, 512,
                                     576, 640, 1024, 48,  20, 16,  8};

enum {
    /* Open dimensions beyond these follow the candidate, and are not varied one by one. */
    MOST_VARIED = 3,
    /* A varied dimension is the candidate, 1, or twice the candidate, as past + present is. */
    VARIANTS = 3,
    MOST_PINNED = 8,  /* Dimensions whose sizes are taken from weights. */
    MOST_STRIDE = 32, /* Between an input and a weight that has one row for each of its places. */
};

typedef struct attempt {
    int64_t candidate;
    int variant; /* A digit in base VARIANTS for each varied dimension. */
    bool batch_is_one;
} attempt;

typedef struct search {
    lw_inputs *inputs;
    size_t sample;
    bool is_stressed;
    lw_shape *shapes;
    lw_array *arrays;       /* Room for one of each input. */
    const lw_layer *misfit; /* That of the last attempt, if shape rules found one. */
    lw_list met;            /* binding: the named dimensions that have a size in this attempt. */
    int varied;             /* How many dimensions the attempt has chosen freely. */
} search;

typedef struct binding {
    int64_t dim;
    int64_t size;
} binding;

static int64_t bound_size(const search *self, int64_t dim) {
    const binding *bindings = self->met.items;
    for (size_t i = 0; dim != LW_DIM_UNKNOWN && i < self->met.count; i++) {
        if (bindings[i].dim == dim) {
            return bindings[i].size;
        }
    }
    return -1;
}

bool lw_may_be_batch(const lw_network *network, const lw_shape *shape, int axis) {
    const char *name = lw_network_dim_name(network, shape->dims[axis]);
    return (axis == 0 && shape->rank > 1) || (name != NULL && strcasestr(name, "batch") != NULL);
}

static int64_t choose_size(search *self, attempt tried, const lw_shape *shape, int axis) {
    if (tried.batch_is_one && lw_may_be_batch(self->inputs->network, shape, axis)) {
        return 1;
    }
    int digit = tried.variant;
    for (int i = 0; i < self->varied; i++) {
        digit /= VARIANTS;
    }
    self->varied++;
    const int64_t sizes[VARIANTS] = {tried.candidate, 1, 2 * tried.candidate};
    return sizes[digit % VARIANTS];
}

/* Dimensions of the same name get the same size, and those that files or options fix come first. */
static lw_status assign_sizes(search *self, attempt tried, lw_error *error) {
    self->met.count = 0;
    self->varied = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < self->inputs->count; i++) {
            const lw_input *input = &self->inputs->inputs[i];
            const lw_shape *declared = &input->tensor->array.shape;
            lw_shape *shape = &self->shapes[i];
            *shape = input->is_made ? input->asked : input->array.shape;
            for (int axis = 0; axis < declared->rank; axis++) {
                int64_t *size = &shape->dims[axis];
                if (*size < 0 && pass == 1) {
                    *size = bound_size(self, *size) >= 0 ? bound_size(self, *size)
                                                         : choose_size(self, tried, declared, axis);
                }
                if (*size >= 0 && declared->dims[axis] < LW_DIM_UNKNOWN) {
                    binding met = {declared->dims[axis], *size};
                    LW_TRY(lw_list_push(&self->met, &met, sizeof met, error));
                }
            }
        }
    }
    return LW_OK;
}

/* The first open axis after the batch of another input that has the same batch, or else 0. */
static int64_t length_for(const search *self, const lw_input *lengths) {
    for (size_t i = 0; i < self->inputs->count; i++) {
        const lw_shape *declared = &self->inputs->inputs[i].tensor->array.shape;
        for (int axis = 1; axis < declared->rank; axis++) {
            if (declared->dims[axis] < 0 &&
                self->shapes[i].dims[0] == lengths->array.shape.dims[0]) {
                return self->shapes[i].dims[axis];
            }
        }
    }
    return 0;
}

static lw_status make_arrays(const search *self, lw_error *error) {
    for (size_t i = 0; i < self->inputs->count; i++) {
        lw_input *input = &self->inputs->inputs[i];
        if (input->is_made) {
            lw_array_free(&input->array);
            input->array = (lw_array){input->tensor->array.dtype, self->shapes[i], NULL};
            input->domain.longest = input->domain.is_lengths ? length_for(self, input) : 0;
            LW_TRY(lw_input_fill(input, self->inputs->options.seed, self->sample, self->is_stressed,
                                 error));
        }
    }
    lw_inputs_reconcile(self->inputs, self->is_stressed);
    return LW_OK;
}

/* Shape rules cannot tell which branch will be taken, so a model with sub-graphs is run. */
static lw_status rehearse(const search *self, lw_error *misfit, lw_error *error) {
    LW_TRY(make_arrays(self, error));
    for (size_t i = 0; i < self->inputs->count; i++) {
        self->arrays[i] = self->inputs->inputs[i].array;
    }
    const lw_layer *failed = NULL;
    lw_status status = lw_rehearse(self->inputs->network, self->arrays, &failed, misfit);
    misfit->status = status == LW_ERROR_INVALID ? status : LW_OK;
    return LW_OK;
}

/* Sets `misfit` if the sizes do not work; other failures are returned. */
static lw_status try_shapes(search *self, lw_error *misfit, lw_error *error) {
    const lw_network *network = self->inputs->network;
    const lw_layer *obstacle = NULL;
    misfit->status = lw_network_try_shapes(network, self->shapes, &obstacle, misfit);
    self->misfit = obstacle;
    return misfit->status == LW_OK && network->graphs.count > 1 ? rehearse(self, misfit, error)
                                                                : LW_OK;
}

static int variant_count(int varied) {
    int count = 1;
    for (int i = 0; i < varied && i < MOST_VARIED; i++) {
        count *= VARIANTS;
    }
    return count;
}

/* How a search that failed went. */
typedef struct failure {
    lw_error first;
    attempt best;             /* The first that came furthest. */
    const lw_layer *furthest; /* NULL if no shape rule stopped any. */
} failure;

/* Leaves `failed->first` without an error if some sizes fit. */
static lw_status try_usual_sizes(search *self, failure *failed, lw_error *error) {
    *failed = (failure){0};
    for (int batch_is_one = 1; batch_is_one >= 0; batch_is_one--) {
        for (size_t i = 0; i < LW_COUNT(candidates) && (i == 0 || self->varied > 0); i++) {
            for (int variant = 0; variant == 0 || variant < variant_count(self->varied);
                 variant++) {
                lw_error misfit;
                attempt tried = {candidates[i], variant, batch_is_one};
                LW_TRY(assign_sizes(self, tried, error));
                LW_TRY(try_shapes(self, &misfit, error));
                if (misfit.status == LW_OK) {
                    failed->first.status = LW_OK;
                    return LW_OK;
                }
                failed->first = failed->first.status == LW_OK ? misfit : failed->first;
                if (self->misfit != NULL &&
                    (failed->furthest == NULL || self->misfit->id > failed->furthest->id)) {
                    failed->furthest = self->misfit;
                    failed->best = tried;
                }
            }
        }
    }
    return LW_OK;
}

/* Gives an open dimension the first size that the obstacle's weights suggest and that gets past it.
 */
static lw_status pin(search *self, const failure *failed, int64_t *dim, lw_error *error) {
    const lw_layer *obstacle = failed->furthest;
    const lw_conv_descriptor *conv = lw_as_conv(&obstacle->descriptor);
    int64_t open = *dim;
    for (int64_t stride = 1; stride <= MOST_STRIDE; stride *= 2) {
        for (size_t i = 0; i < obstacle->input_count; i++) {
            const lw_shape *sizes =
                obstacle->inputs[i] != NULL ? &obstacle->inputs[i]->array.shape : NULL;
            for (int axis = 0; sizes != NULL && axis < sizes->rank; axis++) {
                /* A 1 would get past most layers by broadcasting. */
                if (sizes->dims[axis] < (conv != NULL ? 1 : 2)) {
                    continue;
                }
                *dim = lw_dim_multiply(sizes->dims[axis],
                                       conv != NULL && axis == 1 ? conv->groups : stride);
                lw_error misfit;
                LW_TRY(assign_sizes(self, failed->best, error));
                if (*dim > 0 && (lw_network_try_shapes(self->inputs->network, self->shapes,
                                                       &self->misfit, &misfit) == LW_OK ||
                                 (self->misfit != NULL && self->misfit->id > obstacle->id))) {
                    return LW_OK;
                }
            }
        }
    }
    *dim = open;
    return LW_OK;
}

/* Exporters often leave open what the weights do fix, such as the number of channels. */
static lw_status pin_any(search *self, const failure *failed, bool *pinned, lw_error *error) {
    *pinned = false;
    for (size_t i = 0; failed->furthest != NULL && i < self->inputs->count; i++) {
        lw_shape *shape = &self->inputs->inputs[i].asked;
        for (int axis = shape->rank; !*pinned && self->inputs->inputs[i].is_made && axis-- > 0;) {
            if (shape->dims[axis] < 0) {
                LW_TRY(pin(self, failed, &shape->dims[axis], error));
                *pinned = shape->dims[axis] >= 0;
            }
        }
    }
    return LW_OK;
}

static lw_status search_sizes(search *self, lw_error *error) {
    failure failed;
    bool pinned = true;
    for (int i = 0; pinned && i <= MOST_PINNED; i++) {
        LW_TRY(try_usual_sizes(self, &failed, error));
        if (failed.first.status == LW_OK) {
            return LW_OK;
        }
        LW_TRY(pin_any(self, &failed, &pinned, error));
    }
    if (failed.furthest != NULL) {
        LW_TRY(assign_sizes(self, failed.best, error));
        LW_TRY(lw_check_valid_at(self->inputs->network, self->shapes, error));
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "no usual size fits the model's open dimensions; give them with --shape. With "
                   "64: %s",
                   failed.first.message);
}

/* A decoder's samples are prefills and decode steps in turn. One that can run only one of the two
 * gets that, and one that can run neither is sized as any other model. */
static lw_status search_decoder_sizes(search *self, lw_error *error) {
    lw_inputs *inputs = self->inputs;
    for (size_t turn = self->sample; turn < self->sample + 2; turn++) {
        lw_spans spans;
        if (!lw_inputs_choose_spans(inputs, turn % 2 == 1, &spans)) {
            continue;
        }
        for (size_t i = 0; i < inputs->count; i++) {
            lw_input *input = &inputs->inputs[i];
            lw_spans_apply(&spans, &inputs->decoder.inputs[i], &input->shape, &input->asked);
        }
        lw_status status = search_sizes(self, error);
        if (status != LW_ERROR_INVALID) {
            return status;
        }
        for (size_t i = 0; i < inputs->count; i++) {
            inputs->inputs[i].asked = inputs->inputs[i].shape;
        }
    }
    return search_sizes(self, error);
}

static lw_status choose_sizes(search *self, lw_error *error) {
    bool any_open = false;
    for (size_t i = 0; i < self->inputs->count; i++) {
        lw_input *input = &self->inputs->inputs[i];
        if (input->is_made && input->shape.rank < 0 && input->value == NULL) {
            return LW_FAIL(
                error, LW_ERROR_INVALID,
                "the model does not say what shape input \"%s\" has; give it with --shape",
                input->tensor->name);
        }
        if (input->is_made && input->shape.rank < 0) {
            input->shape.rank = 0;
        }
        /* A list of numbers is as long as the vector that it is for. */
        if (input->value != NULL && input->shape.rank == 1 && input->shape.dims[0] < 0 &&
            strchr(input->value, ',') != NULL) {
            input->shape.dims[0] = 1;
            for (const char *next = input->value; *next != '\0'; next++) {
                input->shape.dims[0] += *next == ',';
            }
        }
        self->shapes[i] = input->is_made ? input->shape : input->array.shape;
        input->asked = input->shape;
        any_open = any_open || (input->is_made && lw_shape_count(&input->shape) < 0);
    }
    self->inputs->sized = SIZE_MAX;
    bool is_decoder = self->inputs->decoder.tokens != SIZE_MAX;
    if (any_open) {
        LW_TRY(is_decoder ? search_decoder_sizes(self, error) : search_sizes(self, error));
    }
    for (size_t i = 0; i < self->inputs->count; i++) {
        self->inputs->inputs[i].usual = self->shapes[i];
    }
    self->inputs->sized = self->sample;
    return LW_OK;
}

/* The search starts from the shapes that were last chosen. Close it even if this fails. */
static lw_status open_search(search *self, lw_error *error) {
    const lw_inputs *inputs = self->inputs;
    self->shapes = calloc(inputs->count + 1, sizeof(lw_shape));
    self->arrays = calloc(inputs->count + 1, sizeof(lw_array));
    if (self->shapes == NULL || self->arrays == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < inputs->count; i++) {
        self->shapes[i] = self->is_stressed ? inputs->inputs[i].stressed : inputs->inputs[i].usual;
    }
    return LW_OK;
}

static void close_search(search *self) {
    free(self->arrays);
    free(self->shapes);
    lw_list_free(&self->met);
}

static lw_status make(search *self, lw_error *error) {
    lw_status status = open_search(self, error);
    if (status == LW_OK && !self->is_stressed && self->inputs->sized != self->sample) {
        status = choose_sizes(self, error);
    }
    if (status == LW_OK) {
        status = make_arrays(self, error);
    }
    close_search(self);
    return status;
}

lw_status lw_inputs_make(lw_inputs *self, size_t sample, lw_error *error) {
    return make(&(search){.inputs = self, .sample = sample}, error);
}

static search stressed_search(lw_inputs *inputs) {
    size_t sample = inputs->feed.sample_count - inputs->feed.added_count;
    return (search){.inputs = inputs, .sample = sample, .is_stressed = true};
}

lw_status lw_inputs_make_stressed(lw_inputs *self, lw_error *error) {
    search sizes = stressed_search(self);
    return make(&sizes, error);
}

lw_status lw_inputs_try_stressed(lw_inputs *self, bool *fits, lw_error *error) {
    search sizes = stressed_search(self);
    lw_error misfit = {0};
    lw_status status = open_search(&sizes, error);
    if (status == LW_OK) {
        status = try_shapes(&sizes, &misfit, error);
    }
    *fits = misfit.status == LW_OK;
    close_search(&sizes);
    return status;
}
