/* Running sums, in reductions and in products. Each addition is rounded to the last place of the
 * partial sum, so the errors add up to about epsilon times the root of the partial sums' squares.
 */
#include "ops/rounding/sum.h"

#include "base/simd.h"
#include "ops/rounding/quirks.h"
#include "ops/rounding/trial.h"
#include "ops/support/view.h"

#include <stdlib.h>

enum {
    WIDTHS = 5, /* 1, 2, 4, 8 and 16 lanes. */
};

/* The type in which a trial takes sums to run. */
static lw_dtype accumulation_of(const lw_trial *trial) {
    lw_dtype declared = trial->numerics.accumulation;
    return lw_dtype_describe(declared)->bits == 16 ? declared : LW_FLOAT32;
}

lw_sum lw_sum_begin(const lw_engine *engine) {
    lw_sum sum = {.width = 1};
    if (engine->precision == LW_FLOAT64) {
        return sum;
    }
    if (engine->trial != NULL) {
        sum.trial = engine->trial;
        sum.type = accumulation_of(sum.trial);
        sum.width = (size_t)1 << (lw_trial_round(sum.trial) % WIDTHS);
    } else if (engine->numerics.accumulation != LW_FLOAT64) {
        sum.type = engine->numerics.accumulation;
    }
    return sum;
}

void lw_sum_run_on(lw_sum *sum, double term) {
    float *lane = &sum->lanes[sum->count++ & (sum->width - 1)];
    *lane =
        (float)(sum->type == LW_FLOAT32 ? *lane + term : lw_dtype_round(sum->type, *lane + term));
    sum->squares += sum->exact * sum->exact;
}

double lw_sum_end(const lw_sum *sum) {
    if (sum->type == LW_DTYPE_UNKNOWN) {
        return sum->exact;
    }
    double running = 0;
    for (size_t lane = 0; lane < sum->width; lane++) {
        running += sum->lanes[lane];
    }
    if (sum->trial == NULL) {
        return running;
    }
    if (sum->count > sum->trial->longest_sum) {
        sum->trial->longest_sum = sum->count;
    }
    /* Like terms are all rounded the same way, which only a real running sum shows. */
    double lost = fabs(running - sum->exact);
    double by_chance = lw_dtype_describe(sum->type)->epsilon * sqrt(sum->squares);
    bool counts = lost == 0 && running == trunc(running);
    if (counts || !isfinite(lost + by_chance)) {
        return sum->exact;
    }
    double unit = lw_trial_draw(sum->trial->number, sum->exact);
    return sum->exact + copysign(lost, unit) + unit * by_chance;
}

lw_moments lw_moments_of(const lw_engine *engine, const double *values, size_t count,
                         bool centred) {
    lw_sum sum = lw_sum_begin(engine);
    for (size_t i = 0; centred && i < count; i++) {
        lw_sum_add(&sum, values[i]);
    }
    double mean = lw_sum_end(&sum) / (double)count;
    lw_sum squares = lw_sum_begin(engine);
    for (size_t i = 0; i < count; i++) {
        lw_sum_add(&squares, (values[i] - mean) * (values[i] - mean));
    }
    return (lw_moments){mean, fabs(lw_sum_end(&squares)) / (double)count};
}

static const float *elements_of(lw_matrix matrix) {
    return (const float *)matrix.array->data + matrix.start;
}

bool lw_multiplies_narrowly(const lw_engine *engine) {
    return lw_factors_of(engine) != LW_FACTORS_AS_THEY_ARE ||
           lw_dtype_describe(engine->numerics.accumulation)->bits == 16;
}

/* An owned copy that is not transposed; NULL if there is no memory. */
static float *copy_factor(lw_matrix matrix, size_t rows, size_t columns, lw_factor_type type) {
    float *copy = malloc(rows * columns * sizeof *copy);
    for (size_t row = 0; copy != NULL && row < rows; row++) {
        lw_line line = {(int64_t)(matrix.start + row * (matrix.transposed ? 1 : columns)),
                        matrix.transposed ? (int64_t)rows : 1, columns};
        lw_line_copy(&(lw_array){.dtype = LW_FLOAT32, .data = copy}, row * columns, matrix.array,
                     line);
        lw_round_factors(type, copy + row * columns, columns);
    }
    return copy;
}

/* One row of the result, whose partial sums are kept in `type` as they grow. */
LW_VECTORISED
static void accumulate_row(const float *a_row, const float *b, const lw_product *product,
                           lw_dtype type, bool rounds_terms, float *result) {
    uint16_t halves[LW_BLOCK];
    lw_array kept = {.dtype = type, .data = halves};
    for (size_t first = 0; first < product->columns; first += LW_BLOCK) {
        double sums[LW_BLOCK] = {0};
        size_t count = lw_smaller(product->columns - first, LW_BLOCK);
        for (size_t k = 0; k < product->depth; k++) {
            double terms[LW_BLOCK];
            for (size_t i = 0; i < count; i++) {
                terms[i] = (double)a_row[k] * b[k * product->columns + first + i];
            }
            if (rounds_terms) {
                lw_array_write(&kept, 0, count, terms);
                lw_array_read(&kept, 0, count, terms);
            }
            for (size_t i = 0; i < count; i++) {
                sums[i] += terms[i];
            }
            lw_array_write(&kept, 0, count, sums);
            lw_array_read(&kept, 0, count, sums);
        }
        lw_array_write(&(lw_array){.dtype = LW_FLOAT32, .data = result}, first, count, sums);
    }
}

static lw_status multiply_copies(lw_call *call, const lw_product *product, float *a, float *b,
                                 float *result) {
    lw_dtype type = call->engine->numerics.accumulation;
    const lw_quirks *quirks = call->engine->quirks;
    if (lw_dtype_describe(type)->bits == 16) {
        for (size_t row = 0; row < product->rows; row++) {
            accumulate_row(a + row * product->depth, b, product, type,
                           quirks != NULL && quirks->rounds_terms, result + row * product->columns);
        }
        return LW_OK;
    }
    lw_array arrays[] = {{.dtype = LW_FLOAT32, .data = a},
                         {.dtype = LW_FLOAT32, .data = b},
                         {.dtype = LW_FLOAT32, .data = result}};
    lw_product copies = {{.array = &arrays[0]},
                         {.array = &arrays[1]},
                         product->rows,
                         product->depth,
                         product->columns};
    return lw_multiply_floats(call, &copies, &arrays[2], 0);
}

lw_status lw_multiply_narrowly(lw_call *call, const lw_product *product, float *result) {
    lw_factor_type factors = lw_factors_of(call->engine);
    float *a = copy_factor(product->a, product->rows, product->depth, factors);
    float *b = copy_factor(product->b, product->depth, product->columns, factors);
    lw_status status = a != NULL && b != NULL ? multiply_copies(call, product, a, b, result)
                                              : LW_NO_MEMORY(call->error);
    free(a);
    free(b);
    return status;
}

/* Adds the squares of each of `count` lines of `depth` elements to `squares`. */
LW_VECTORISED
static void add_squares(const float *restrict values, size_t count, size_t depth,
                        bool is_contiguous, double *restrict squares) {
    for (size_t k = 0; !is_contiguous && k < depth; k++) {
        for (size_t line = 0; line < count; line++) {
            squares[line] += (double)values[k * count + line] * values[k * count + line];
        }
    }
    for (size_t line = 0; is_contiguous && line < count; line++) {
        const float *next = values + line * depth;
        lw_lanes total = {0};
        size_t k = 0;
        for (; k + LW_LANES <= depth; k += LW_LANES) {
            lw_lanes lanes = {next[k], next[k + 1], next[k + 2], next[k + 3]};
            total += lanes * lanes;
        }
        squares[line] = LW_LANES_SUM(total);
        for (; k < depth; k++) {
            squares[line] += (double)next[k] * next[k];
        }
    }
}

/* The partial sums are a walk of the terms that ends at the result. Half of epsilon times the root
 * below is a little over three deviations of their rounding. One huge term makes the partial sums
 * of its whole row large, even where its own factor is 0: a kernel may take a zero point off later.
 */
LW_VECTORISED
static void disturb_row(float *restrict sums, size_t count, double row_squares,
                        const double *restrict column_squares, double depth, double epsilon,
                        unsigned number) {
    for (size_t i = 0; i < count; i++) {
        double sum = sums[i];
        double error = epsilon / 2 * sqrt(row_squares * column_squares[i] + depth * sum * sum);
        error = error < INFINITY ? error : 0;
        sums[i] = (float)(sum + copysign(error, lw_trial_draw(number, sum)));
    }
}

lw_status lw_disturb_product(lw_call *call, const lw_product *product, float *result) {
    const lw_trial *trial = call->engine->trial;
    double *rows = calloc(product->rows + product->columns, sizeof *rows);
    if (rows == NULL) {
        return LW_NO_MEMORY(call->error);
    }
    double *columns = rows + product->rows;
    add_squares(elements_of(product->a), product->rows, product->depth, !product->a.transposed,
                rows);
    add_squares(elements_of(product->b), product->columns, product->depth, product->b.transposed,
                columns);
    double epsilon = lw_dtype_describe(accumulation_of(trial))->epsilon;
    for (size_t row = 0; row < product->rows; row++) {
        disturb_row(result + row * product->columns, product->columns, rows[row], columns,
                    (double)product->depth, epsilon, trial->number);
    }
    free(rows);
    return LW_OK;
}
