/* Sizes, types and elements, with the edge values that break kernels and optimisers. */
#include "jobs/exercise/proposal.h"

#include <math.h>

int64_t lw_draw_size(lw_random *random) {
    /* Kernels work on blocks of 4, 8 or 16, and treat what is left over apart. */
    static const int64_t around_blocks[] = {7, 8, 8, 9, 15, 16, 16, 17, 32, 33};
    return lw_one_in(random, 6) ? LW_PICK(random, around_blocks) : lw_between(random, 1, 6);
}

lw_shape lw_draw_shape(lw_random *random) {
    static const int ranks[] = {0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5};
    const int64_t most_elements = LW_SKETCH_ELEMENTS / 8;
    lw_shape shape = {.rank = LW_PICK(random, ranks)};
    bool is_square = lw_one_in(random, 6);
    do {
        for (int axis = 0; axis < shape.rank; axis++) {
            bool is_batch = axis == 0 && shape.rank > 2;
            shape.dims[axis] = is_batch ? lw_between(random, 1, 2) : lw_draw_size(random);
        }
        if (is_square && shape.rank > 1) {
            shape.dims[shape.rank - 1] = shape.dims[shape.rank - 2];
        }
    } while (lw_shape_count(&shape) > most_elements);
    return shape;
}

lw_dtype lw_draw_dtype(lw_random *random) {
    static const lw_dtype others[] = {
        LW_FLOAT16, LW_FLOAT16, LW_FLOAT64, LW_FLOAT64, LW_INT32,  LW_INT32,  LW_INT32,
        LW_INT64,   LW_INT64,   LW_INT64,   LW_INT8,    LW_INT8,   LW_UINT8,  LW_UINT8,
        LW_BOOL,    LW_BOOL,    LW_INT16,   LW_UINT16,  LW_UINT32, LW_UINT64,
    };
    return lw_between(random, 1, 5) <= 3 ? LW_FLOAT32 : LW_PICK(random, others);
}

typedef enum style {
    BELL, /* With some halves among them. */
    WIDE,
    FAINT,
    NEGATIVE,
    FRACTIONS, /* Between 0 and 1. */
    ABOVE_ONE,
    HALVES, /* Full of ties, repeats and zeros. */
    ZEROS,
    ONES,
} style;

/* Optimisers remove or fold a constant that is neutral. */
static style draw_style(lw_random *random, bool is_constant) {
    static const style styles[] = {BELL,  BELL,     BELL,      BELL,      BELL,   WIDE,  WIDE,
                                   FAINT, NEGATIVE, FRACTIONS, ABOVE_ONE, HALVES, HALVES};
    static const style neutral[] = {ZEROS, ONES};
    return lw_one_in(random, is_constant ? 5 : 40) ? LW_PICK(random, neutral)
                                                   : LW_PICK(random, styles);
}

static double draw_half(lw_random *random) {
    return (double)lw_between(random, -6, 6) / 2;
}

static double draw_real(lw_random *random, style chosen) {
    switch (chosen) {
    case BELL:
        return lw_one_in(random, 8) ? draw_half(random) : lw_random_normal(random);
    case WIDE:
        return 40 * lw_random_normal(random);
    case FAINT:
        return lw_random_normal(random) / 64;
    case NEGATIVE:
        return -0.25 - 4 * lw_random_uniform(random);
    case FRACTIONS:
        return 0.03 + 0.94 * lw_random_uniform(random);
    case ABOVE_ONE:
        return 1.03 + 4 * lw_random_uniform(random);
    case HALVES:
        return draw_half(random);
    default:
        return chosen == ONES;
    }
}

/* A wide integer fills a narrow type. In a wider one it has more digits than the floats or the
 * integers that a runtime may take for it, and leaves room for a sum. */
static int64_t draw_integer(lw_random *random, style chosen, const lw_dtype_info *type) {
    const int room = 5;
    int64_t largest = type->bits < 32 ? (int64_t)type->highest : (int64_t)1 << (type->bits - room);
    switch (chosen) {
    case WIDE:
        return lw_between(random, type->is_signed ? -largest - 1 : 0, largest);
    case NEGATIVE:
        return type->is_signed ? lw_between(random, -9, -1) : lw_between(random, 0, 1);
    case FRACTIONS:
    case ABOVE_ONE:
        return lw_between(random, 1, 7);
    case ZEROS:
    case ONES:
        return chosen == ONES;
    default:
        return lw_between(random, type->is_signed ? -5 : 0, 5);
    }
}

static void draw_element(lw_random *random, lw_operand *operand, style chosen, size_t index) {
    static const double scales[] = {1, 0.5, 0.25, 0.125, 0.1, 0.05, 0.0235, 0.007};
    lw_array *array = &operand->array;
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    double span = operand->highest - operand->lowest;
    if (operand->content == LW_CONTENT_SCALE) {
        lw_array_set(array, index, LW_PICK(random, scales));
    } else if (operand->content == LW_CONTENT_RANGE && type->is_float) {
        lw_array_set(array, index, operand->lowest + span * lw_random_uniform(random));
    } else if (operand->content == LW_CONTENT_RANGE) {
        lw_array_set_int(array, index,
                         lw_between(random, (int64_t)operand->lowest, (int64_t)operand->highest));
    } else if (type->is_float) {
        double value = draw_real(random, chosen);
        lw_array_set(array, index, operand->content == LW_CONTENT_POSITIVE ? fabs(value) : value);
    } else if (array->dtype == LW_BOOL && chosen < ZEROS) {
        lw_array_set_int(array, index, lw_between(random, 0, 1));
    } else {
        lw_array_set_int(array, index, draw_integer(random, chosen, type));
    }
}

lw_status lw_draw_tensor(lw_proposal *self, const char *role, lw_operand operand, bool is_constant,
                         int *place) {
    int64_t count = lw_shape_count(&operand.array.shape);
    if (count < 0 || count > LW_SKETCH_ELEMENTS || !lw_dtype_is_numeric(operand.array.dtype)) {
        return LW_ERROR_LIMIT;
    }
    operand.array.data = lw_arena_alloc(self->arena, lw_array_bytes(&operand.array) + 1, 1);
    if (operand.array.data == NULL) {
        return LW_ERROR_MEMORY;
    }
    bool is_float = lw_dtype_is_float(operand.array.dtype);
    style chosen =
        !is_float && lw_one_in(self->random, 4) ? WIDE : draw_style(self->random, is_constant);
    /* These show every bit of their input, and a backend may keep it in 16. */
    lw_kind kind = self->layer.descriptor.kind;
    bool needs_few_bits = is_float && (kind == LW_KIND_UNIQUE || kind == LW_KIND_BIT_CAST);
    for (size_t i = 0; i < (size_t)count; i++) {
        draw_element(self->random, &operand, chosen, i);
        if (needs_few_bits) {
            lw_array_set(&operand.array, i,
                         lw_dtype_round(LW_BFLOAT16, lw_array_get(&operand.array, i)));
        }
    }
    lw_sketch_tensor tensor = {
        .array = operand.array, .content = operand.content, .is_constant = is_constant};
    return lw_sketch_add_tensor(self->sketch, self->arena, role, tensor, place);
}
