/* Layer, RMS and instance norms that are spelt out in arithmetic. Multiplying, dividing, powers and
 * roots are all read as one product of powers, so that their order and spelling do not matter. */
#include "canon/groups/vertex.h"

#include <math.h>

enum {
    MOST_FACTORS = 3,
    DEEPEST = 8,
};

/* The reciprocal of a length may be stored in 16 bits. */
static const double mean_tolerance = 4e-3;

typedef struct product {
    double coefficient; /* NaN if a weight of several numbers is among the factors. */
    lw_vertex *factors[MOST_FACTORS];
    double powers[MOST_FACTORS];
    size_t count; /* May be above MOST_FACTORS. */
} product;

static void add_factor(product *all, lw_vertex *factor, double power) {
    for (size_t i = 0; i < all->count && i < MOST_FACTORS; i++) {
        if (all->factors[i] == factor) {
            all->powers[i] += power;
            return;
        }
    }
    if (all->count < MOST_FACTORS) {
        all->factors[all->count] = factor;
        all->powers[all->count] = power;
    }
    all->count++;
}

/* The power to which a layer raises its first operand; 0 if it does something else. */
static double power_of(const lw_vertex *vertex) {
    static const double powers[] = {[LW_UNARY_RECIPROCAL] = -1,
                                    [LW_UNARY_SQRT] = 0.5,
                                    [LW_UNARY_RSQRT] = -0.5,
                                    [LW_UNARY_SQUARE] = 2};
    if (lw_is_kind(vertex, LW_KIND_UNARY)) {
        lw_unary_function function = vertex->node->descriptor.as.unary.function;
        return function < LW_COUNT(powers) ? powers[function] : 0;
    }
    if (lw_does(vertex, LW_ARITHMETIC_POWER)) {
        return isnan(lw_number_at(vertex, 1)) ? 0 : lw_number_at(vertex, 1);
    }
    return lw_does(vertex, LW_ARITHMETIC_MULTIPLY) || lw_does(vertex, LW_ARITHMETIC_DIVIDE);
}

/* The canonical form's spelling of a product with a number for each channel. */
static bool only_scales(const lw_vertex *vertex) {
    const lw_node *node = vertex->node;
    return lw_is_kind(vertex, LW_KIND_SCALE_BIAS) && node->input_count == 3 &&
           node->operands[2].weight != NULL && lw_weight_largest(node->operands[2].weight) == 0;
}

static void expand(const lw_grouper *self, product *all, lw_vertex *vertex, double power,
                   int depth) {
    bool may_expand = (depth == 0 || lw_sole_user(vertex) != NULL) && depth < DEEPEST &&
                      vertex->group.facts.activation.function == LW_ACTIVATION_NONE;
    double powers[2] = {may_expand ? power_of(vertex) : 0, 0};
    if (may_expand && only_scales(vertex)) {
        powers[0] = 1;
        all->coefficient = NAN;
    }
    if (powers[0] == 0) {
        add_factor(all, vertex, power);
        return;
    }
    powers[1] = lw_does(vertex, LW_ARITHMETIC_MULTIPLY) - lw_does(vertex, LW_ARITHMETIC_DIVIDE);
    for (size_t i = 0; i < LW_COUNT(powers) && powers[i] != 0; i++) {
        lw_vertex *feeder = lw_feeder(self, vertex, i);
        if (feeder != NULL) {
            expand(self, all, feeder, power * powers[i], depth + 1);
        } else {
            all->coefficient *= pow(lw_number_at(vertex, i), power * powers[i]);
        }
    }
}

/* A result that something else uses too is a factor, and is not taken apart. */
static product product_of(const lw_grouper *self, lw_vertex *vertex) {
    product all = {.coefficient = 1};
    if (vertex != NULL) {
        expand(self, &all, vertex, 1, 0);
    }
    return all;
}

/* x, if the vertex is x squared. */
static lw_vertex *root_of(const lw_grouper *self, lw_vertex *vertex) {
    product all = product_of(self, vertex);
    return all.count == 1 && all.powers[0] == 2 && all.coefficient == 1 ? all.factors[0] : NULL;
}

typedef struct mean {
    lw_vertex *of; /* NULL if the vertex is no mean. */
    /* As the file has them: the shape that is reduced, and a bit for each axis that is. */
    const lw_shape *shape;
    unsigned axes;
    double length;   /* How many elements make one; NaN if that is open. */
    bool is_spatial; /* It is taken over each channel's cells. */
} mean;

static mean read_reduction(const lw_grouper *self, const lw_vertex *reduction) {
    const lw_layer *layer = reduction->node->layer;
    const lw_reduce_descriptor *reduce = lw_as_reduce(&layer->descriptor);
    const lw_shape *shape = &layer->inputs[0]->array.shape;
    mean found = {lw_feeder(self, reduction, 0), shape,
                  .length = reduce != NULL && reduce->axes.count > 0 ? 1 : NAN,
                  .is_spatial = lw_is_kind(reduction, LW_KIND_GLOBAL_POOL)};
    for (size_t i = 0; reduce != NULL && i < reduce->axes.count; i++) {
        int64_t axis = reduce->axes.values[i];
        bool is_known = axis >= 0 && axis < shape->rank && shape->dims[axis] >= 0;
        found.length *= is_known ? (double)shape->dims[axis] : NAN;
        found.axes |= 1U << (unsigned)((uint64_t)axis % 32);
    }
    /* Statistics across samples are a batch norm's, in training. */
    bool mixes_samples = (found.axes & 1) != 0 && shape->rank > 1 && shape->dims[0] != 1;
    return mixes_samples ? (mean){0} : found;
}

static mean mean_at(const lw_grouper *self, lw_vertex *vertex) {
    product all = product_of(self, vertex);
    lw_vertex *reduction = all.count == 1 && all.powers[0] == 1 ? all.factors[0] : NULL;
    bool is_pool = lw_is_kind(reduction, LW_KIND_GLOBAL_POOL);
    if (!is_pool && !lw_is_kind(reduction, LW_KIND_REDUCE)) {
        return (mean){0};
    }
    const lw_descriptor *descriptor = &reduction->node->descriptor;
    mean found = read_reduction(self, reduction);
    bool averages = is_pool ? descriptor->as.global_pool.type == LW_POOL_AVERAGE
                            : descriptor->as.reduce.operation == LW_REDUCE_MEAN;
    bool sums = !is_pool && descriptor->as.reduce.operation == LW_REDUCE_SUM;
    double gain = all.coefficient * (sums ? found.length : 1);
    return (averages || sums) && fabs(gain - 1) < mean_tolerance ? found : (mean){0};
}

/* The mean that a subtraction or a squared difference takes from its own input. */
static mean centre_at(const lw_grouper *self, lw_vertex *vertex,
                      lw_arithmetic_operation operation) {
    mean found = lw_does(vertex, operation) ? mean_at(self, lw_feeder(self, vertex, 1)) : (mean){0};
    return found.of != NULL && found.of == lw_feeder(self, vertex, 0) ? found : (mean){0};
}

/* A converter may rearrange the tensor for each, and then only the lengths can be compared. */
static bool are_alike(mean a, mean b) {
    return a.of != NULL && a.of == b.of && a.is_spatial == b.is_spatial &&
           (a.axes == b.axes || !lw_shape_equal(a.shape, b.shape)) &&
           (a.length == b.length || isnan(a.length) || isnan(b.length));
}

/* The mean square of x, about x's own mean or about 0. */
typedef struct spread {
    mean over;
    bool is_centred;
} spread;

static spread spread_at(const lw_grouper *self, lw_vertex *vertex) {
    if (lw_does(vertex, LW_ARITHMETIC_MAX) &&
        (lw_number_at(vertex, 0) == 0 || lw_number_at(vertex, 1) == 0)) {
        vertex = lw_sole_input(vertex);
    }
    if (lw_does(vertex, LW_ARITHMETIC_SUBTRACT)) {
        /* The mean of the squares, less the square of the mean. */
        mean squares = mean_at(self, lw_feeder(self, vertex, 0));
        squares.of = root_of(self, squares.of);
        mean centre = mean_at(self, root_of(self, lw_feeder(self, vertex, 1)));
        return (spread){are_alike(squares, centre) ? centre : (mean){0}, true};
    }
    mean squares = mean_at(self, vertex);
    lw_vertex *root = root_of(self, squares.of);
    mean centre = root != NULL ? centre_at(self, root, LW_ARITHMETIC_SUBTRACT)
                               : centre_at(self, squares.of, LW_ARITHMETIC_SQUARED_DIFFERENCE);
    squares.of = centre.of != NULL ? centre.of : root;
    bool is_sound = centre.of == NULL || are_alike(squares, centre);
    return (spread){is_sound ? squares : (mean){0}, centre.of != NULL};
}

/* The spread, if a product has a factor that is its inverse root, with or without an epsilon. */
static spread divisor_of(const lw_grouper *self, const product *all, size_t index) {
    lw_vertex *sum = index < all->count && all->powers[index] == -0.5 ? all->factors[index] : NULL;
    bool has_epsilon = lw_does(sum, LW_ARITHMETIC_ADD) && !isnan(lw_number_at(sum, 1));
    return spread_at(self, has_epsilon ? lw_feeder(self, sum, 0) : sum);
}

/* (x - mean) / deviation, or x / root mean square. */
static spread read_quotient(const lw_grouper *self, lw_vertex *vertex) {
    product all = product_of(self, vertex);
    for (size_t i = 0; all.count == 2 && i < 2; i++) {
        spread found = all.powers[i] == 1 ? divisor_of(self, &all, !i) : (spread){0};
        if (found.is_centred
                ? are_alike(found.over, centre_at(self, all.factors[i], LW_ARITHMETIC_SUBTRACT))
                : found.over.of == all.factors[i]) {
            return found;
        }
    }
    return (spread){0};
}

/* The other of a product's two factors, or NULL. */
static lw_vertex *cofactor(const product *all, const lw_vertex *factor) {
    if (all->count != 2 || all->powers[0] != 1 || all->powers[1] != 1) {
        return NULL;
    }
    return all->factors[0] == factor ? all->factors[1]
                                     : (all->factors[1] == factor ? all->factors[0] : NULL);
}

/* TensorFlow's x * gain + (bias - mean * gain), in which the gain is scale / deviation. */
static spread read_sum(const lw_grouper *self, lw_vertex *scaled, lw_vertex *shift) {
    product left = product_of(self, scaled);
    product right = product_of(self, shift);
    double sign = right.coefficient;
    if (lw_does(shift, LW_ARITHMETIC_SUBTRACT) && lw_feeder(self, shift, 0) == NULL) {
        right = product_of(self, lw_feeder(self, shift, 1));
        sign = -right.coefficient;
    }
    for (size_t i = 0; left.count == 2 && left.coefficient == 1 && sign == -1 && i < 2; i++) {
        product gain = product_of(self, left.factors[i]);
        spread found = gain.count == 1 ? divisor_of(self, &gain, 0) : (spread){0};
        if (found.is_centred && found.over.of == cofactor(&left, left.factors[i]) &&
            are_alike(found.over, mean_at(self, cofactor(&right, left.factors[i])))) {
            return found;
        }
    }
    return (spread){0};
}

lw_status lw_match_norm(lw_grouper *self, lw_vertex *vertex) {
    spread found = {0};
    if (lw_does(vertex, LW_ARITHMETIC_ADD) && vertex->input_count == 2) {
        found = read_sum(self, vertex->inputs[0], vertex->inputs[1]);
        found =
            found.over.of != NULL ? found : read_sum(self, vertex->inputs[1], vertex->inputs[0]);
    } else if (power_of(vertex) == 1 && vertex->input_count == 2) {
        found = read_quotient(self, vertex);
    }
    if (found.over.of == NULL || (found.over.is_spatial && !found.is_centred)) {
        return LW_OK;
    }
    lw_members members;
    lw_members_start(&members);
    lw_members_between(self, &members, found.over.of, vertex);
    if (!lw_members_end_in(&members, vertex)) {
        return LW_OK;
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_NORM, members.items, members.count, vertex, &merged));
    merged->group.facts.norm = found.is_centred ? LW_NORM_LAYER : LW_NORM_RMS;
    merged->group.facts.norm = found.over.is_spatial ? LW_NORM_INSTANCE : merged->group.facts.norm;
    return LW_OK;
}
