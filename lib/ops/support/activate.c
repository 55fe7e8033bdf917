/* The formulas of the activation functions. */
#include "ops/support/activate.h"

#include "base/simd.h"
#include "ops/support/view.h"

static double clip(double x, double lowest, double highest) {
    return lw_min(lw_max(x, lowest), highest);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return lw_max(x, 0) + log1p(exp(-fabs(x)));
}

/* x (1 + tanh(u)) / 2, written so that nothing cancels. */
static double gelu_tanh(double x) {
    return x * sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

/* One case of the switch below: a loop that replaces each x by the formula. */
#define FORMULA(function, formula)                                                                 \
    case LW_ACTIVATION_##function:                                                                 \
        for (size_t i = 0; i < count; i++) {                                                       \
            double x = values[i];                                                                  \
            values[i] = (formula);                                                                 \
        }                                                                                          \
        break

LW_VECTORISED static void apply(const lw_activation_descriptor *activation, double *values,
                                size_t count) {
    double a = activation->alpha;
    double b = activation->beta;
    switch (activation->function) {
    case LW_ACTIVATION_NONE:
        break;
        FORMULA(RELU, x < 0 ? 0 : x);
        FORMULA(LEAKY_RELU, x < 0 ? a * x : x);
        FORMULA(THRESHOLDED_RELU, x > a ? x : 0);
        FORMULA(CLIP, clip(x, a, b));
        FORMULA(SIGMOID, sigmoid(x));
        FORMULA(HARD_SIGMOID, clip(a * x + b, 0, 1));
        FORMULA(TANH, tanh(x));
        FORMULA(SCALED_TANH, a * tanh(b * x));
        FORMULA(ELU, x < 0 ? a * expm1(x) : x);
        FORMULA(SELU, b * (x < 0 ? a * expm1(x) : x));
        FORMULA(CELU, lw_max(x, 0) + lw_min(a * expm1(x / a), 0));
        FORMULA(GELU, x * erfc(-x * M_SQRT1_2) / 2);
        FORMULA(GELU_TANH, gelu_tanh(x));
        FORMULA(SOFTPLUS, softplus(x));
        FORMULA(SCALED_SOFTPLUS, a * softplus(b * x));
        FORMULA(SOFTSIGN, x / (1 + fabs(x)));
        FORMULA(SWISH, x * sigmoid(a * x));
        FORMULA(HARD_SWISH, x * clip(x / 6 + 0.5, 0, 1));
        FORMULA(MISH, x * tanh(softplus(x)));
        FORMULA(SHRINK, x < -a ? x + b : (x > a ? x - b : 0));
        FORMULA(AFFINE, a * x + b);
    }
}

/* Apart from apply(), since the compiler exports the versions of a function that is not static. */
void lw_activate(const lw_activation_descriptor *activation, double *values, size_t count) {
    apply(activation, values, count);
}
