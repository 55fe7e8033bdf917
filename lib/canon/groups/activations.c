/* Activations that are spelt out in arithmetic. Exporters spell each in many ways, so a region that
 * is a function of one tensor is worked out at some points, and held against each activation. */
#include "canon/groups/vertex.h"
#include "ops/support/activate.h"

#include <math.h>
#include <string.h>

enum {
    MOST_STEPS = 14,
    POINTS = 10,
};

static const double points[POINTS] = {-7, -3.4, -2.6, -1.7, -0.6, 0.3, 1.1, 2.2, 2.9, 7};

/* Constants are written with five digits or so. The two GELUs are 5e-4 apart. */
static const double tolerance = 1e-4;
static const double narrow_tolerance = 4e-3; /* For constants of 16 bits. */

static const lw_activation_descriptor known[] = {
    {LW_ACTIVATION_GELU, 0, 0},      {LW_ACTIVATION_GELU_TANH, 0, 0},  {LW_ACTIVATION_SWISH, 1, 0},
    {LW_ACTIVATION_SWISH, 1.702, 0}, {LW_ACTIVATION_HARD_SWISH, 0, 0}, {LW_ACTIVATION_MISH, 0, 0},
};

static bool is_scalar_step(const lw_vertex *vertex) {
    if (!lw_is_kind(vertex, LW_KIND_ARITHMETIC) && !lw_is_kind(vertex, LW_KIND_UNARY) &&
        !lw_is_kind(vertex, LW_KIND_ACTIVATION)) {
        return false;
    }
    const lw_node *node = vertex->node;
    bool is_scalar = node->input_count <= 2 && node->descriptor.runtime_fields == 0;
    for (size_t i = 0; i < node->input_count; i++) {
        is_scalar &= node->operands[i].node != NULL || !isnan(lw_number_at(vertex, i));
    }
    return is_scalar && vertex->input_count > 0;
}

/* Goes back from `end`, latest first, until all paths have met again. Gives where, or NULL. */
static lw_vertex *find_region(lw_vertex *end, lw_members *steps) {
    lw_members open;
    lw_members_start(&open);
    lw_members_add(&open, end);
    for (bool has_forked = false; steps->count < MOST_STEPS;) {
        size_t latest = 0;
        for (size_t i = 1; i < open.count; i++) {
            latest = open.items[i]->index > open.items[latest]->index ? i : latest;
        }
        lw_vertex *step = open.items[latest];
        if (has_forked && open.count == 1) {
            return step;
        }
        if (!is_scalar_step(step)) {
            return NULL;
        }
        open.items[latest] = open.items[--open.count];
        lw_members_add(steps, step);
        for (size_t i = 0; i < step->input_count; i++) {
            lw_members_add(&open, step->inputs[i]);
        }
        has_forked |= open.count > 1;
    }
    return NULL;
}

static double apply_unary(lw_unary_function function, double x) {
    switch (function) {
    case LW_UNARY_ERF:
        return erf(x);
    case LW_UNARY_EXP:
        return exp(x);
    case LW_UNARY_LOG:
        return log(x);
    case LW_UNARY_NEGATE:
        return -x;
    case LW_UNARY_RECIPROCAL:
        return 1 / x;
    case LW_UNARY_SQUARE:
        return x * x;
    default:
        return NAN;
    }
}

static double apply_arithmetic(lw_arithmetic_operation operation, double a, double b) {
    switch (operation) {
    case LW_ARITHMETIC_ADD:
        return a + b;
    case LW_ARITHMETIC_SUBTRACT:
        return a - b;
    case LW_ARITHMETIC_MULTIPLY:
        return a * b;
    case LW_ARITHMETIC_DIVIDE:
        return a / b;
    case LW_ARITHMETIC_POWER:
        return pow(a, b);
    case LW_ARITHMETIC_MIN:
        return a > b ? b : a;
    case LW_ARITHMETIC_MAX:
        return a < b ? b : a;
    default:
        return NAN;
    }
}

/* The steps are listed from the last to the first, and `values` has a row for each. */
static void work_out(const lw_grouper *self, const lw_members *steps, size_t index,
                     double values[][POINTS]) {
    const lw_vertex *step = steps->items[index];
    const lw_descriptor *descriptor = &step->node->descriptor;
    double operands[2][POINTS];
    for (size_t i = 0; i < LW_COUNT(operands); i++) {
        const lw_vertex *feeder = lw_feeder(self, step, i);
        const double *given = points;
        for (size_t j = index + 1; j < steps->count; j++) {
            given = steps->items[j] == feeder ? values[j] : given;
        }
        double number = lw_number_at(step, i);
        for (size_t j = 0; j < POINTS; j++) {
            operands[i][j] = feeder != NULL ? given[j] : number;
        }
    }
    for (size_t j = 0; j < POINTS; j++) {
        values[index][j] = operands[0][j];
        if (descriptor->kind == LW_KIND_UNARY) {
            values[index][j] = apply_unary(descriptor->as.unary.function, operands[0][j]);
        } else if (descriptor->kind == LW_KIND_ARITHMETIC) {
            values[index][j] = apply_arithmetic(descriptor->as.arithmetic.operation, operands[0][j],
                                                operands[1][j]);
        }
    }
    lw_activate(&step->group.facts.activation, values[index], POINTS);
}

static bool has_narrow_constants(const lw_members *steps) {
    bool is_narrow = false;
    for (size_t i = 0; i < steps->count; i++) {
        const lw_node *node = steps->items[i]->node;
        for (size_t j = 0; j < node->input_count; j++) {
            const lw_weight *weight = node->operands[j].weight;
            is_narrow |= weight != NULL && lw_dtype_describe(weight->stored_as)->bits <= 16;
        }
    }
    return is_narrow;
}

static const lw_activation_descriptor *nearest_known(const double *values, double limit) {
    const lw_activation_descriptor *nearest = NULL;
    for (size_t i = 0; i < LW_COUNT(known); i++) {
        double expected[POINTS];
        double worst = 0;
        memcpy(expected, points, sizeof expected);
        lw_activate(&known[i], expected, POINTS);
        for (size_t j = 0; j < POINTS; j++) {
            double apart = fabs(values[j] - expected[j]);
            worst = isnan(apart) ? INFINITY : fmax(worst, apart);
        }
        if (worst < limit) {
            limit = worst;
            nearest = &known[i];
        }
    }
    return nearest;
}

lw_status lw_match_activation(lw_grouper *self, lw_vertex *vertex) {
    lw_members steps;
    lw_members_start(&steps);
    if ((!lw_does(vertex, LW_ARITHMETIC_MULTIPLY) && !lw_does(vertex, LW_ARITHMETIC_DIVIDE)) ||
        find_region(vertex, &steps) == NULL || !lw_members_end_in(&steps, vertex)) {
        return LW_OK;
    }
    double values[MOST_STEPS][POINTS] = {{0}};
    for (size_t i = steps.count; i-- > 0;) {
        work_out(self, &steps, i, values);
    }
    const lw_activation_descriptor *found =
        nearest_known(values[0], has_narrow_constants(&steps) ? narrow_tolerance : tolerance);
    if (found == NULL) {
        return LW_OK;
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_ACTIVATION, steps.items, steps.count, vertex, &merged));
    merged->group.facts.activation = *found;
    return LW_OK;
}
