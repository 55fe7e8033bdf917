/* Another function in place of an activation or of several layers, and layers that were skipped. */
#include "explain/search.h"

#include "ops/support/activate.h"

#include <string.h>

/* With the parameters that frameworks give them. */
static const lw_activation_descriptor usual[] = {
    {LW_ACTIVATION_NONE, 0, 0},
    {LW_ACTIVATION_RELU, 0, 0},
    {LW_ACTIVATION_CLIP, 0, 6},
    {LW_ACTIVATION_CLIP, 0, 1},
    {LW_ACTIVATION_CLIP, -1, 1},
    {LW_ACTIVATION_LEAKY_RELU, 0.01, 0},
    {LW_ACTIVATION_LEAKY_RELU, 0.1, 0},
    {LW_ACTIVATION_LEAKY_RELU, 0.2, 0},
    {LW_ACTIVATION_LEAKY_RELU, 0.3, 0},
    {LW_ACTIVATION_SIGMOID, 0, 0},
    {LW_ACTIVATION_HARD_SIGMOID, 0.2, 0.5},
    {LW_ACTIVATION_HARD_SIGMOID, (float)(1.0 / 6), 0.5},
    {LW_ACTIVATION_TANH, 0, 0},
    {LW_ACTIVATION_GELU, 0, 0},
    {LW_ACTIVATION_GELU_TANH, 0, 0},
    {LW_ACTIVATION_SWISH, 1, 0},
    {LW_ACTIVATION_SWISH, 1.702, 0},
    {LW_ACTIVATION_HARD_SWISH, 0, 0},
    {LW_ACTIVATION_MISH, 0, 0},
    {LW_ACTIVATION_ELU, 1, 0},
    {LW_ACTIVATION_SOFTPLUS, 0, 0},
    {LW_ACTIVATION_SOFTSIGN, 0, 0},
};

static const lw_field *function_field(void) {
    return lw_kind_find_field(LW_KIND_ACTIVATION, "function");
}

/* Each field has a list of words of its own. */
bool lw_is_activation(const lw_field *field) {
    const char *const *words = function_field()->words;
    return field->type == LW_FIELD_CHOICE && strcmp(field->words[0], words[0]) == 0 &&
           strcmp(field->words[1], words[1]) == 0;
}

static void name_function(lw_search *search, const lw_activation_descriptor *function,
                          lw_explanation *words) {
    words->acts_as = function_field()->words[function->function];
    if (function->beta != 0) {
        words->with = lw_say(search, "alpha=%s and beta=%s", lw_say_number(search, function->alpha),
                             lw_say_number(search, function->beta));
    } else if (function->alpha != 0) {
        words->with = lw_say(search, "alpha=%s", lw_say_number(search, function->alpha));
    }
}

/* In every kind, the two parameters follow the function. A layer of its own with none is skipped.
 */
static void try_functions(lw_search *search, const lw_stage *stage, const lw_field *field) {
    const lw_descriptor *stated = &stage->layer.descriptor;
    for (size_t i = stated->kind == LW_KIND_ACTIVATION; i < LW_COUNT(usual); i++) {
        lw_descriptor misread = *stated;
        lw_field_set(&misread, field, (lw_field_value){.integer = usual[i].function});
        lw_field_set(&misread, field + 1, (lw_field_value){.real = usual[i].alpha});
        lw_field_set(&misread, field + 2, (lw_field_value){.real = usual[i].beta});
        if (!lw_field_equal(stated, &misread, field)) {
            lw_explanation words = lw_misread_field(search, stated, &misread, field);
            name_function(search, &usual[i], &words);
            lw_try(search, &(lw_hypothesis){words, stage->stated, .descriptor = &misread});
        }
    }
}

/* Of the gates of a recurrent layer. */
static void try_hard_gates(lw_search *search, const lw_stage *stage, const lw_field *field,
                           const lw_activation_descriptor *hard) {
    enum {
        MOST_GATES = 6
    };
    const lw_descriptor *stated = &stage->layer.descriptor;
    lw_ints given = lw_field_get(stated, field).ints;
    int64_t functions[MOST_GATES];
    double alphas[MOST_GATES];
    double betas[MOST_GATES];
    size_t count = lw_smaller(given.count, MOST_GATES);
    for (size_t i = 0; i < count; i++) {
        functions[i] = given.values[i] == LW_ACTIVATION_SIGMOID ? hard->function : given.values[i];
        alphas[i] = hard->alpha;
        betas[i] = hard->beta;
    }
    lw_descriptor misread = *stated;
    lw_field_set(&misread, field, (lw_field_value){.ints = {functions, count}});
    lw_field_set(&misread, field + 1, (lw_field_value){.floats = {alphas, count}});
    lw_field_set(&misread, field + 2, (lw_field_value){.floats = {betas, count}});
    lw_explanation words = {0};
    name_function(search, hard, &words);
    const char *parameters = words.with;
    words = lw_misread_field(search, stated, &misread, field);
    words.with = parameters;
    lw_try(search, &(lw_hypothesis){words, stage->stated, .descriptor = &misread});
}

/* A function of such a layer's result needs no kernel to be tried. */
static bool ends_plainly(const lw_stage *stage) {
    const lw_descriptor *descriptor = &stage->layer.descriptor;
    const lw_field *fused = lw_kind_find_field(descriptor->kind, "activation");
    return lw_is_precision(stage->results[0].dtype) && descriptor->kind != LW_KIND_ACTIVATION &&
           descriptor->kind != LW_KIND_BIASED_ACTIVATION &&
           (fused == NULL || lw_field_get(descriptor, fused).integer == LW_ACTIVATION_NONE);
}

void lw_propose_activations(lw_search *search, const lw_stage *stage) {
    bool is_last = stage->stated == search->rig.replayer->region.target->producer;
    const lw_kind_info *kind = lw_kind_describe(stage->layer.descriptor.kind);
    for (const lw_field *field = kind->fields; field + 2 < kind->fields + kind->field_count;
         field++) {
        if (lw_is_activation(field) && !(is_last && ends_plainly(stage))) {
            try_functions(search, stage, field);
        }
        bool has_gates = field->type == LW_FIELD_CHOICES && field[1].type == LW_FIELD_FLOATS;
        for (size_t i = 0; has_gates && i < LW_COUNT(usual); i++) {
            if (usual[i].function == LW_ACTIVATION_HARD_SIGMOID) {
                try_hard_gates(search, stage, field, &usual[i]);
            }
        }
    }
}

static void try_passing_on(lw_search *search, const lw_stage *stage, const lw_tensor *source,
                           lw_mistake mistake) {
    if (source == NULL || source->role == LW_TENSOR_CONSTANT ||
        lw_rig_value(&search->rig, source)->dtype != stage->results[0].dtype) {
        return;
    }
    lw_descriptor copy = lw_descriptor_default(LW_KIND_COPY);
    lw_try(search, &(lw_hypothesis){{mistake, .subject = source->name},
                                    stage->stated,
                                    .descriptor = &copy,
                                    .source = source});
}

/* A dequantise is skipped together with its quantise. */
void lw_propose_skipped(lw_search *search, const lw_stage *stage) {
    const lw_layer *layer = &stage->layer;
    const size_t most_operands = 4;
    for (size_t i = 0;
         layer->output_count == 1 && i < lw_smaller(layer->input_count, most_operands); i++) {
        try_passing_on(search, stage, layer->inputs[i], LW_MISTAKE_SKIPPED);
    }
    const lw_stage *before = layer->descriptor.kind == LW_KIND_DEQUANTISE
                                 ? lw_rig_producer(&search->rig, layer->inputs[0])
                                 : NULL;
    if (before != NULL && before->layer.input_count > 0) {
        try_passing_on(search, stage, before->layer.inputs[0], LW_MISTAKE_SKIPPED_ALL);
    }
}

static void activate(const lw_hypothesis *self, const lw_array *right, lw_range part,
                     double *values) {
    lw_array_read(right, part.first, part.end - part.first, values);
    lw_activate(&self->descriptor->as.activation, values, part.end - part.first);
}

/* `source` is NULL for a function of the right result. */
static void try_functions_of(lw_search *search, const lw_tensor *source) {
    for (size_t i = source == NULL; i < LW_COUNT(usual); i++) {
        lw_descriptor function = {.kind = LW_KIND_ACTIVATION, .as.activation = usual[i]};
        lw_hypothesis hypothesis = {
            {.mistake = LW_MISTAKE_ACTIVATED}, .descriptor = &function, .edit = activate};
        if (source != NULL) {
            lw_mistake mistake = i == 0 ? LW_MISTAKE_SKIPPED_ALL : LW_MISTAKE_FUNCTION;
            hypothesis = (lw_hypothesis){{mistake, .subject = source->name},
                                         search->rig.replayer->region.target->producer,
                                         .descriptor = &function,
                                         .source = source};
        }
        if (i > 0) {
            name_function(search, &usual[i], &hypothesis.words);
        }
        lw_try(search, &hypothesis);
    }
}

/* A function such as GELU may be spelt out in several layers, which a runtime takes as one. */
void lw_propose_region_functions(lw_search *search) {
    const lw_rig *rig = &search->rig;
    const lw_layer *last = rig->replayer->region.target->producer;
    if (!lw_is_precision(search->expected->dtype)) {
        return;
    }
    if (rig->stage_count == 0 || ends_plainly(&rig->stages[rig->stage_count - 1])) {
        try_functions_of(search, NULL);
    }
    for (size_t i = 0; last->output_count == 1 && i + 1 < rig->stage_count; i++) {
        const lw_stage *stage = &rig->stages[i];
        if (stage->takes_focus && lw_is_elementwise(&stage->layer) &&
            lw_shape_equal(&stage->operands[0]->shape, &search->expected->shape)) {
            try_functions_of(search, stage->layer.inputs[0]);
        }
    }
}
