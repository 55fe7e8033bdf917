/* One step of a float LSTM, as a body of plainer layers. It has options that `recurrent` lacks. */
#include "formats/armnn/node.h"

enum {
    ACTIVATION,
    CELL_CLIP,
    PROJECTION_CLIP,
    COUPLES_GATES,
    HAS_PEEPHOLES,
    HAS_PROJECTION,
    HAS_LAYER_NORM,
};

enum {
    LAYER_PARAMETERS = 2,
    PROJECTION_WEIGHTS = 13,
    PROJECTION_BIAS = 14,
    PARAMETER_COUNT = 21, /* Also stands for one that is left out. */
};

/* The places of a gate's parameters. */
typedef struct gate {
    unsigned weights, recurrence, bias, peephole, norm;
} gate;

static const gate input_gate = {9, 10, 12, 11, 17};
static const gate forget_gate = {0, 3, 6, 15, 18};
static const gate cell_gate = {1, 4, 7, PARAMETER_COUNT, 19};
static const gate output_gate = {2, 5, 8, 16, 20};

typedef struct lstm {
    armnn_node *node;
    const char *parameters[PARAMETER_COUNT + 1];
} lstm;

static const char *clip(const lstm *self, const char *input, unsigned place) {
    double bound = armnn_float(self->node, place, 0);
    return bound > 0
               ? lw_step_activate(&self->node->draft, input,
                                  (lw_activation_descriptor){LW_ACTIVATION_CLIP, -bound, bound})
               : input;
}

static const char *project(const lstm *self, const char *input, unsigned weights, unsigned bias) {
    return lw_step_dense(&self->node->draft, input, self->parameters[weights],
                         self->parameters[bias]);
}

static const char *run_gate(const lstm *self, gate places, const char *cell,
                            lw_activation_descriptor activation) {
    lw_draft *draft = &self->node->draft;
    const char *const *inputs = self->node->draft.inputs.values;
    bool normalises = armnn_byte(self->node, HAS_LAYER_NORM, 0) != 0;
    const char *fresh =
        project(self, inputs[0], places.weights, normalises ? PARAMETER_COUNT : places.bias);
    const char *sum =
        lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, fresh,
                           project(self, inputs[1], places.recurrence, PARAMETER_COUNT));
    if (armnn_byte(self->node, HAS_PEEPHOLES, 0) != 0 && places.peephole != PARAMETER_COUNT) {
        const char *peephole = self->parameters[places.peephole];
        const char *seen = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, cell, peephole);
        sum = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, sum, seen);
    }
    if (normalises) {
        lw_descriptor norm = lw_descriptor_default(LW_KIND_LAYER_NORM);
        norm.as.layer_norm.epsilon = 0x1p-126; /* Arm NN adds one only to a variance of 0. */
        sum = lw_step_layer(
            draft, norm,
            LW_NAMES(sum, self->parameters[places.norm], self->parameters[places.bias]));
    }
    return lw_step_activate(draft, sum, activation);
}

static bool has_gate(const lstm *self, gate places) {
    const char *const *given = self->parameters;
    return given[places.weights] != NULL && given[places.recurrence] != NULL &&
           given[places.bias] != NULL &&
           (!armnn_byte(self->node, HAS_LAYER_NORM, 0) || given[places.norm] != NULL) &&
           (!armnn_byte(self->node, HAS_PEEPHOLES, 0) || places.peephole == PARAMETER_COUNT ||
            given[places.peephole] != NULL);
}

static bool add_parameters(lstm *self) {
    armnn_node *node = self->node;
    lw_fb_table table = lw_fb_child(node->layer->table, LAYER_PARAMETERS);
    for (unsigned place = 0; place < PARAMETER_COUNT; place++) {
        lw_tensor_spec spec = armnn_constant(node, table, place);
        if (spec.data != NULL) {
            self->parameters[place] = lw_draft_add_constant(&node->draft, "parameter", spec);
        }
    }
    return (armnn_byte(node, COUPLES_GATES, 1) || has_gate(self, input_gate)) &&
           has_gate(self, forget_gate) && has_gate(self, cell_gate) &&
           has_gate(self, output_gate) &&
           (!armnn_byte(node, HAS_PROJECTION, 0) || self->parameters[PROJECTION_WEIGHTS] != NULL);
}

/* The inputs are x, the last output and the last cell. The results are scratch memory, which has no
 * meaning, then the output, the cell and the output again. */
static void convert_lstm(armnn_node *node) {
    lw_draft *draft = &node->draft;
    static const lw_activation_descriptor functions[] = {[1] = {LW_ACTIVATION_RELU, 0, 0},
                                                         [3] = {LW_ACTIVATION_CLIP, 0, 6},
                                                         [4] = {LW_ACTIVATION_TANH, 0, 0},
                                                         [6] = {LW_ACTIVATION_SIGMOID, 0, 0}};
    const lw_activation_descriptor sigmoid = functions[6];
    size_t number = (size_t)armnn_count(node, ACTIVATION, 0);
    lstm self = {.node = node};
    if (number >= LW_COUNT(functions) || functions[number].function == LW_ACTIVATION_NONE ||
        !lw_dtype_is_float(node->input.dtype) || node->layer->result_count != 4 ||
        node->layer->results[0].is_used || !add_parameters(&self)) {
        lw_draft_decline(draft);
        return;
    }
    const char *last = node->draft.inputs.values[2];
    lw_draft_select_outputs(draft, LW_INTS(1, 2, 3));
    lw_draft_begin_body(draft);
    const char *forget = run_gate(&self, forget_gate, last, sigmoid);
    const char *admit =
        armnn_byte(node, COUPLES_GATES, 1)
            ? lw_step_activate(draft, forget,
                               (lw_activation_descriptor){LW_ACTIVATION_AFFINE, -1, 1})
            : run_gate(&self, input_gate, last, sigmoid);
    const char *added = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, admit,
                                           run_gate(&self, cell_gate, last, functions[number]));
    const char *kept = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, forget, last);
    const char *cell =
        clip(&self, lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, kept, added), CELL_CLIP);
    const char *shown = run_gate(&self, output_gate, cell, sigmoid);
    const char *output = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, shown,
                                            lw_step_activate(draft, cell, functions[number]));
    if (armnn_byte(node, HAS_PROJECTION, 0)) {
        output = clip(&self, project(&self, output, PROJECTION_WEIGHTS, PROJECTION_BIAS),
                      PROJECTION_CLIP);
    }
    const char *again = lw_step_plain(draft, LW_KIND_COPY, LW_NAMES(output));
    lw_draft_end_body(draft, LW_NAMES(output, cell, again));
}

static const armnn_converter rows[] = {
    {{"LstmLayer", LW_KIND_CALL}, 35, 3, convert_lstm, 0},
};

const lw_operator_table armnn_recurrent_table = LW_OPERATOR_TABLE(rows);
