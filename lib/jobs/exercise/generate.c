/* A case is one layer, a chain of the sort that optimisers fuse, or a stretch of a real model. It
 * grows a layer at a time, and each layer is drawn again until its shape rule accepts it. */
#include "jobs/exercise/generate.h"

#include "graph/signature.h"
#include "jobs/exercise/proposal.h"

#include <layerwalk/source.h>

#include <stdio.h>
#include <string.h>

enum {
    MOST_PLANS = 12000,
    PLANS_OF_A_SORT = 20,
    SKETCHES_OF_A_PLAN = 6,
    DRAWS_OF_A_FIRST_LAYER = 60, /* Each with another input. */
    DRAWS_OF_A_LATER_LAYER = 12,
    MOST_LINKS = 9,
    LARGEST_KEPT_SIZE = 12, /* Of a real model's tensor. */
};

/* Each word is a link: kinds with "|" between them, or "*" for any kind. ":word" sets the kind's
 * first field, and "?" leaves the link out of half the chains. */
static const char *const chains[] = {
    "pad conv activation?",
    "pad pool",
    "conv|conv_transpose batch_norm|arithmetic arithmetic? activation?",
    "permute matmul|dense arithmetic:add? activation?",
    "matmul|dense permute|batch_norm|arithmetic arithmetic?",
    "permute * permute?",
    "permute permute|reshape permute?",
    "reshape reshape reshape?",
    "flatten|squeeze|unsqueeze reshape|flatten|squeeze|unsqueeze",
    "expand|tile|strided_slice|concat|split|gather arithmetic|strided_slice|concat|shape|reshape",
    "cast cast|* cast?",
    "activation:relu|activation:clip activation:clip|activation:relu|activation",
    "arithmetic|unary|activation arithmetic arithmetic?",
    "arithmetic:add|arithmetic:multiply layer_norm|softmax|activation|matmul|conv",
    "compare logic? where|cast",
    "quantise dequantise quantise dequantise",
    "quantise dequantise * quantise dequantise",
    "quantise dequantise conv|matmul|dense|arithmetic|pool activation? quantise dequantise",
    "activation:relu|activation:clip quantise dequantise?",
    "* *",
    "* * *",
};

typedef struct link {
    lw_kind kind;
    int64_t choice;          /* For its first field, or -1. */
    const lw_layer *pattern; /* The real layer that it follows, or NULL. */
} link;

typedef struct plan {
    link links[MOST_LINKS];
    size_t count;
    lw_manner manner;
    bool is_empty; /* Its input has no elements. */
} plan;

typedef struct generator {
    const lw_workshop *workshop;
    lw_random random;
    lw_arena *arena;
    lw_sketch *sketch;
} generator;

/* A kind comes up the more often, the more fields and functions it has. */
static int64_t weight_of(lw_kind kind) {
    const lw_kind_info *info = lw_kind_describe(kind);
    if (info->family == LW_FAMILY_CONTROL || info->family == LW_FAMILY_OTHER) {
        return 0;
    }
    int64_t fields = (int64_t)info->field_count;
    int64_t weight = 3 + fields + fields * fields / 4;
    bool has_functions = info->field_count > 0 && info->fields[0].type == LW_FIELD_CHOICE;
    for (size_t i = 0; has_functions && info->fields[0].words[i] != NULL; i++) {
        weight++;
    }
    return weight;
}

static lw_kind draw_kind(generator *self) {
    int64_t total = 0;
    lw_kind chosen = LW_KIND_COPY;
    for (lw_kind kind = 0; kind < LW_KIND_COUNT; kind++) {
        int64_t weight = weight_of(kind);
        total += weight;
        chosen = lw_between(&self->random, 1, total) <= weight && weight > 0 ? kind : chosen;
    }
    return chosen;
}

static link read_link(generator *self, char *word) {
    char *options[8] = {word};
    int64_t count = 0;
    for (char *rest = word; rest != NULL && count < (int64_t)LW_COUNT(options); count++) {
        options[count] = strsep(&rest, "|");
    }
    char *choice = options[lw_between(&self->random, 0, count - 1)];
    link read = {.choice = -1};
    if (!lw_kind_from_name(strsep(&choice, ":"), &read.kind)) {
        read.kind = draw_kind(self);
    }
    const lw_field *first = lw_kind_describe(read.kind)->fields;
    for (int64_t i = 0; choice != NULL && first->words[i] != NULL; i++) {
        read.choice = strcmp(first->words[i], choice) == 0 ? i : read.choice;
    }
    return read;
}

static plan plan_chain(generator *self, const char *chain) {
    lw_manner usual = strchr(chain, ' ') != NULL ? LW_MANNER_PLAIN : LW_MANNER_ORNATE;
    plan made = {.manner = lw_one_in(&self->random, 3) ? LW_MANNER_MIXED : usual};
    char words[128];
    snprintf(words, sizeof words, "%s", chain);
    for (char *rest = words; rest != NULL;) {
        char *suffix = strsep(&rest, " ");
        char *word = strsep(&suffix, "?");
        if (suffix == NULL || lw_one_in(&self->random, 2)) {
            made.links[made.count++] = read_link(self, word);
        }
    }
    /* For a kind that only handles shapes, sizes are all the edge values that there are. */
    bool is_of_shapes = lw_kind_describe(made.links[0].kind)->family == LW_FAMILY_SHAPE;
    made.is_empty = lw_one_in(&self->random, is_of_shapes ? 3 : 25);
    return made;
}

static bool holds_codes(const lw_tensor *tensor) {
    return tensor != NULL && lw_tensor_quantisation(tensor) != NULL;
}

static void add_rounding(plan *made) {
    made->links[made->count++] = (link){LW_KIND_QUANTISE, -1, NULL};
    made->links[made->count++] = (link){LW_KIND_DEQUANTISE, -1, NULL};
}

/* A layer on quantised tensors is written as ONNX has it: on floats, between roundings. */
static plan plan_like(generator *self, const lw_network *model) {
    int64_t last = (int64_t)lw_network_layer_count(model) - 1;
    const lw_layer *layer = lw_network_layer(model, (size_t)lw_between(&self->random, 0, last));
    plan made = {0};
    if (layer != NULL && holds_codes(lw_layer_input(layer, 0))) {
        add_rounding(&made);
    }
    for (int64_t left = lw_between(&self->random, 1, 3);
         left > 0 && layer != NULL && made.count + 3 <= MOST_LINKS; left--) {
        const lw_tensor *result = lw_layer_output(layer, 0);
        made.links[made.count++] = (link){lw_layer_kind(layer), -1, layer};
        if (holds_codes(result)) {
            add_rounding(&made);
        }
        last = result != NULL ? (int64_t)lw_tensor_user_count(result) - 1 : -1;
        layer =
            last >= 0 ? lw_tensor_user(result, (size_t)lw_between(&self->random, 0, last)) : NULL;
    }
    return made;
}

static plan draw_plan(generator *self, bool is_single) {
    const lw_network *model = self->workshop->options->like;
    if (model != NULL) {
        return plan_like(self, model);
    }
    return plan_chain(self, is_single ? "*" : LW_PICK(&self->random, chains));
}

/* The real model's type and small sizes, with other small ones for the large and the open. */
static lw_array input_like(generator *self, const lw_tensor *real) {
    lw_array array = {holds_codes(real) ? LW_FLOAT32 : lw_tensor_dtype(real),
                      *lw_tensor_shape(real), NULL};
    if (array.shape.rank < 0) {
        array.shape = lw_draw_shape(&self->random);
    }
    for (int axis = 0; axis < array.shape.rank; axis++) {
        int64_t *size = &array.shape.dims[axis];
        *size = *size < 0 || *size > LARGEST_KEPT_SIZE ? lw_draw_size(&self->random) : *size;
    }
    return array;
}

static lw_array any_input(generator *self, const plan *whole) {
    lw_array array = {0};
    bool is_usual = whole->manner == LW_MANNER_PLAIN && !lw_one_in(&self->random, 3);
    array.dtype = is_usual ? LW_FLOAT32 : lw_draw_dtype(&self->random);
    /* An element-wise kind has few fields, and a kernel for each type. */
    bool is_elementwise = lw_kind_describe(whole->links[0].kind)->family == LW_FAMILY_ELEMENTWISE;
    if (is_elementwise && whole->manner == LW_MANNER_ORNATE && array.dtype == LW_FLOAT32) {
        array.dtype = lw_draw_dtype(&self->random);
    }
    array.shape = lw_draw_shape(&self->random);
    lw_shape *shape = &array.shape;
    if (shape->rank > 0 && whole->is_empty) {
        shape->dims[lw_between(&self->random, 0, shape->rank - 1)] = 0;
    }
    return array;
}

static lw_status add_first_input(generator *self, const plan *whole, lw_proposal *proposal) {
    const lw_tensor *real = NULL;
    for (size_t i = 0; real == NULL && i < whole->count; i++) {
        real = whole->links[i].pattern != NULL ? lw_layer_input(whole->links[i].pattern, 0) : NULL;
    }
    lw_operand input = {.array = real != NULL ? input_like(self, real) : any_input(self, whole)};
    /* A runtime folds a layer on constants, with other code than it runs. */
    bool is_constant = whole->count > 1 && real == NULL && lw_one_in(&self->random, 30);
    return lw_draw_tensor(proposal, "input", input, is_constant, &proposal->layer.inputs[0]);
}

static size_t count_outputs(lw_proposal *proposal) {
    if (proposal->pattern != NULL) {
        size_t count = lw_layer_output_count(proposal->pattern);
        return count < LW_SKETCH_PORTS ? count : LW_SKETCH_PORTS;
    }
    const char *signature = lw_kind_describe(proposal->layer.descriptor.kind)->outputs;
    for (size_t count = 1;; count++) {
        lw_slot slot = lw_signature_slot(signature, count);
        bool may_end = slot.optional || slot.repeats;
        if (slot.name_length == 0 || count == 4 || (may_end && lw_one_in(proposal->random, 2))) {
            return count;
        }
    }
}

/* Asks the shape rules, and notes the types and shapes of the layer's results. */
static lw_status infer_outputs(lw_sketch *sketch, const lw_sketch_layer *layer) {
    lw_network *network = NULL;
    lw_error unread;
    lw_status status = lw_sketch_build(sketch, &network, &unread);
    for (size_t i = 0; status == LW_OK && i < layer->output_count; i++) {
        lw_sketch_tensor *result = &sketch->tensors[layer->outputs[i]];
        const lw_tensor *built = lw_network_find_tensor(network, result->name);
        result->array = (lw_array){lw_tensor_dtype(built), *lw_tensor_shape(built), NULL};
        status = lw_shape_count(&result->array.shape) > LW_SKETCH_ELEMENTS ? LW_ERROR_LIMIT : LW_OK;
    }
    lw_network_free(network);
    return status;
}

/* A batch or a sequence may be empty, but no model has an image without channels or cells. */
static bool is_sensible(lw_kind kind, const lw_shape *input) {
    lw_family family = lw_kind_describe(kind)->family;
    bool takes_images = family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_POOLING ||
                        family == LW_FAMILY_NORMALISATION || family == LW_FAMILY_RESAMPLING;
    bool needs_cells = family == LW_FAMILY_POOLING || kind == LW_KIND_INSTANCE_NORM ||
                       kind == LW_KIND_LOCAL_RESPONSE_NORM;
    bool sensible = lw_shape_count(input) >= 0 && (!needs_cells || input->rank > 2);
    /* Nor does ONNX say what state a sequence without steps leaves. */
    sensible &= family != LW_FAMILY_RECURRENT || lw_shape_count(input) > 0;
    for (int axis = 1; takes_images && axis < input->rank; axis++) {
        sensible &= input->dims[axis] > 0;
    }
    return sensible;
}

static lw_status complete(lw_proposal *proposal, link next, bool refits) {
    lw_sketch *sketch = proposal->sketch;
    lw_sketch_layer *layer = &proposal->layer;
    proposal->input = sketch->tensors[layer->inputs[0]].array;
    if (!is_sensible(next.kind, &proposal->input.shape)) {
        return LW_ERROR_LIMIT;
    }
    layer->output_count = count_outputs(proposal);
    LW_TRY(next.pattern != NULL ? lw_follow_fields(proposal, refits) : lw_draw_fields(proposal));
    if (next.choice >= 0) {
        lw_field_set(&layer->descriptor, lw_kind_describe(next.kind)->fields,
                     (lw_field_value){.integer = next.choice});
    }
    layer->input_count = lw_kind_describe(next.kind)->inputs[0] != '\0';
    LW_TRY(lw_draw_operands(proposal));
    for (size_t i = 0; i < layer->output_count; i++) {
        lw_sketch_tensor result = {.is_shown = lw_one_in(proposal->random, 12)};
        LW_TRY(lw_sketch_add_tensor(sketch, proposal->arena, "output", result, &layer->outputs[i]));
    }
    LW_TRY(lw_sketch_add_layer(sketch, layer));
    return layer->output_count > 0 ? infer_outputs(sketch, layer) : LW_ERROR_INVALID;
}

static lw_status add_link(generator *self, const plan *whole, size_t position) {
    lw_sketch *sketch = self->sketch;
    size_t layer_count = sketch->layer_count;
    size_t tensor_count = sketch->tensor_count;
    link next = whole->links[position];
    int draws = position == 0 ? DRAWS_OF_A_FIRST_LAYER : DRAWS_OF_A_LATER_LAYER;
    lw_status status = LW_ERROR_INVALID;
    for (int draw = 0; draw < draws && status != LW_OK && status != LW_ERROR_MEMORY; draw++) {
        sketch->layer_count = layer_count;
        sketch->tensor_count = tensor_count;
        lw_proposal proposal = {.random = &self->random,
                                .arena = self->arena,
                                .sketch = sketch,
                                .layer.descriptor = lw_descriptor_default(next.kind),
                                .pattern = next.pattern,
                                .manner = whole->manner};
        if (position > 0) {
            proposal.layer.inputs[0] = sketch->layers[layer_count - 1].outputs[0];
        }
        status = position == 0 ? add_first_input(self, whole, &proposal) : LW_OK;
        status = status == LW_OK ? complete(&proposal, next, draw >= draws / 3) : status;
    }
    return status;
}

static int draw_opset(generator *self) {
    static const int opsets[] = {9,  10, 11, 11, 12, 13, 13, 13, 14, 15, 16, 17,
                                 17, 17, 18, 18, 18, 19, 19, 20, 21, 21, 22, 23};
    const lw_network *model = self->workshop->options->like;
    int own = model != NULL ? lw_network_get_source(model)->opset : 0;
    return own > 0 ? own : LW_PICK(&self->random, opsets);
}

static lw_status draw_sketch(generator *self, const plan *whole) {
    lw_arena_reset(self->arena);
    self->sketch->layer_count = 0;
    self->sketch->tensor_count = 0;
    self->sketch->opset = draw_opset(self);
    for (size_t i = 0; i < whole->count; i++) {
        LW_TRY(add_link(self, whole, i));
    }
    return whole->count > 0 ? LW_OK : LW_ERROR_INVALID;
}

lw_status lw_generate_case(const lw_workshop *workshop, size_t number, lw_arena *arena,
                           lw_sketch *sketch, lw_specimen *specimen) {
    char stream[32];
    snprintf(stream, sizeof stream, "case %zu", number);
    generator self = {workshop, lw_random_stream(workshop->options->seed, stream), arena, sketch};
    bool is_single = lw_one_in(&self.random, 2);
    for (int plans = 0; plans < MOST_PLANS; plans++) {
        /* A specification may allow no chain, or no single layer. */
        is_single ^= plans % PLANS_OF_A_SORT == PLANS_OF_A_SORT - 1;
        plan whole = draw_plan(&self, is_single);
        for (int sketches = 0; sketches < SKETCHES_OF_A_PLAN; sketches++) {
            lw_status status = draw_sketch(&self, &whole);
            if (status == LW_ERROR_MEMORY) {
                return LW_NO_MEMORY(workshop->error);
            }
            if (status != LW_OK && sketch->layer_count <= 1 && whole.count == 1) {
                break;
            }
            bool is_valid = false;
            LW_TRY(status == LW_OK ? lw_specimen_open(specimen, workshop, sketch, &is_valid)
                                   : LW_OK);
            if (is_valid) {
                return LW_OK;
            }
            if (status == LW_OK && specimen->is_forbidden) {
                break;
            }
        }
    }
    const lw_exercise_options *options = workshop->options;
    return LW_FAIL(workshop->error, LW_ERROR_INVALID, "no case could be made%s%s",
                   options->like != NULL ? " of the model's layers" : "",
                   options->specification != NULL ? " that the specification's rules allow" : "");
}
