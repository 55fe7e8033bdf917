/* Pooling over windows, and over whole planes. */
#include "ops/rounding/sum.h"
#include "ops/support/activate.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"
#include "ops/support/window.h"

static lw_status infer_type(lw_call *call, lw_pool_type type, double p) {
    const lw_array *input = call->inputs[0];
    call->outputs[0].dtype = input->dtype;
    if (type == LW_POOL_LP && !(p > 0)) {
        return LW_REJECT(call, "p is %g, and must be positive", p);
    }
    bool fits_double = lw_dtype_describe(input->dtype)->bits <= 32;
    return type == LW_POOL_MAX && fits_double ? LW_OK : lw_require_float(call, "input", input);
}

/* Every type but max is a sum of terms, and then a function of that sum. */

static void make_terms(lw_pool_type type, double p, double *values, size_t count) {
    for (size_t i = 0; type == LW_POOL_L2 && i < count; i++) {
        values[i] *= values[i];
    }
    for (size_t i = 0; type == LW_POOL_LP && i < count; i++) {
        values[i] = pow(fabs(values[i]), p);
    }
}

static double finish_sum(lw_pool_type type, double p, double sum, double count) {
    if (type == LW_POOL_LP) {
        return pow(sum, 1 / p);
    }
    return type == LW_POOL_L2 ? sqrt(sum / count) : sum / count;
}

static lw_window_fields window_of(lw_pool_descriptor *pool) {
    return (lw_window_fields){pool->size,     &pool->strides, &pool->dilations, &pool->pads,
                              &pool->padding, pool->rounding, pool->layout,     true};
}

static lw_status infer_pool(lw_call *call) {
    lw_pool_descriptor *pool = &call->descriptor.as.pool;
    if (call->descriptor.runtime_fields != 0) {
        call->outputs[0].dtype = call->inputs[0]->dtype;
        return LW_OK;
    }
    LW_TRY(infer_type(call, pool->type, pool->p));
    if (pool->divisor != 0 && pool->type != LW_POOL_AVERAGE) {
        return LW_REJECT(call, "only average pooling has a divisor");
    }
    if (pool->padding != LW_PADDING_EXPLICIT) {
        pool->rounding = LW_ROUND_FLOOR;
    }
    lw_window_fields window = window_of(pool);
    LW_TRY(lw_window_infer(call, &window));
    if (call->output_count > 1 && call->layer->outputs[1] != NULL) {
        if (pool->type != LW_POOL_MAX) {
            return LW_REJECT(call, "only max pooling gives indices");
        }
        call->outputs[1] = (lw_array){LW_INT64, call->outputs[0].shape, NULL};
    }
    return LW_OK;
}

/* How many cells each window's mean is over. What overhangs the pads never counts.
 * `counts` has a spare place, since it first holds the changes from one window to the next. */
static lw_status count_cells(lw_call *call, size_t windows, double *counts) {
    lw_pool_descriptor pool = call->descriptor.as.pool;
    lw_shape plane = call->inputs[0]->shape;
    lw_ints no_pads = LW_INTS(0, 0, 0, 0, 0, 0);
    if (pool.count_pads) {
        int64_t *sizes = plane.dims + lw_first_spatial_axis(pool.layout);
        for (size_t i = 0; i < pool.size.count; i++) {
            sizes[i] += pool.pads.values[i] + pool.pads.values[pool.size.count + i];
        }
        pool.pads = no_pads;
    }
    lw_window_fields window = window_of(&pool);
    lw_spans spans;
    LW_TRY(lw_window_spans(call, &window, &plane, &call->outputs[0].shape, &spans));
    for (const lw_span *span = spans.items; span < spans.items + spans.count; span++) {
        counts[span->window]++;
        counts[span->window + span->count]--;
    }
    for (size_t i = 1; i < windows; i++) {
        counts[i] += counts[i - 1];
    }
    return LW_OK;
}

typedef struct job {
    lw_call *call;
    lw_spans spans;
    lw_around input_planes;
    lw_around output_planes;
    double *cells;   /* One plane of the input. */
    double *results; /* One of the output. */
    double *counts;
    lw_sum *sums; /* For each result, if its terms are so many that how they are added matters. */
} job;

/* A window that lies wholly in the padding gives the lowest value of the type. */
static void pool_maxima(const job *self) {
    const lw_spans *spans = &self->spans;
    double lowest = lw_dtype_describe(self->call->outputs[0].dtype)->lowest;
    for (size_t i = 0; i < self->output_planes.size; i++) {
        self->results[i] = self->counts[i] > 0 ? -INFINITY : lowest;
    }
    for (const lw_span *span = spans->items; span < spans->items + spans->count; span++) {
        double *results = self->results + span->window;
        for (size_t i = 0; i < span->count; i++) {
            results[i] = lw_max(results[i], self->cells[span->cell + i * spans->step]);
        }
    }
}

static void add_few_terms(const job *self) {
    const lw_spans *spans = &self->spans;
    for (size_t i = 0; i < self->output_planes.size; i++) {
        self->results[i] = 0;
    }
    for (const lw_span *span = spans->items; span < spans->items + spans->count; span++) {
        for (size_t i = 0; i < span->count; i++) {
            self->results[span->window + i] += self->cells[span->cell + i * spans->step];
        }
    }
}

static void add_many_terms(const job *self) {
    const lw_spans *spans = &self->spans;
    for (size_t i = 0; i < self->output_planes.size; i++) {
        self->sums[i] = lw_sum_begin(self->call->engine);
    }
    for (const lw_span *span = spans->items; span < spans->items + spans->count; span++) {
        for (size_t i = 0; i < span->count; i++) {
            lw_sum_add(&self->sums[span->window + i], self->cells[span->cell + i * spans->step]);
        }
    }
    for (size_t i = 0; i < self->output_planes.size; i++) {
        self->results[i] = lw_sum_end(&self->sums[i]);
    }
}

static void pool_sums(const job *self) {
    const lw_pool_descriptor *pool = &self->call->descriptor.as.pool;
    make_terms(pool->type, pool->p, self->cells, self->input_planes.size);
    if (self->sums != NULL) {
        add_many_terms(self);
    } else {
        add_few_terms(self);
    }
    for (size_t i = 0; i < self->output_planes.size; i++) {
        double count = self->counts[i] > 0 ? self->counts[i] : 1;
        count = pool->divisor != 0 ? (double)pool->divisor : count;
        self->results[i] = finish_sum(pool->type, pool->p, self->results[i], count);
    }
}

/* The flat index in the input of a plane's cell. */
static int64_t index_of(const job *self, size_t plane, size_t cell) {
    const lw_pool_descriptor *pool = &self->call->descriptor.as.pool;
    const int64_t *sizes = self->call->inputs[0]->shape.dims + lw_first_spatial_axis(pool->layout);
    if (pool->column_major) {
        size_t reversed = 0;
        for (size_t axis = pool->size.count; axis-- > 0; cell /= (size_t)sizes[axis]) {
            reversed = reversed * (size_t)sizes[axis] + cell % (size_t)sizes[axis];
        }
        cell = reversed;
    }
    lw_line line = lw_around_line(self->input_planes, plane);
    return line.start + (int64_t)cell * line.step;
}

/* Taps are taken from last to first, so that the first of equal maxima stays. */
static void find_indices(const job *self, size_t plane) {
    lw_array *indices = &self->call->outputs[1];
    lw_line line = lw_around_line(self->output_planes, plane);
    for (size_t i = 0; i < line.count; i++) {
        lw_array_set_int(indices, lw_line_at(line, i), -1);
    }
    for (size_t next = self->spans.count; next-- > 0;) {
        const lw_span *span = &self->spans.items[next];
        for (size_t i = 0; i < span->count; i++) {
            size_t cell = span->cell + i * self->spans.step;
            size_t window = span->window + i;
            if (self->cells[cell] == self->results[window] || isnan(self->cells[cell])) {
                lw_array_set_int(indices, lw_line_at(line, window), index_of(self, plane, cell));
            }
        }
    }
}

static lw_status run_pool(lw_call *call) {
    lw_pool_descriptor *pool = &call->descriptor.as.pool;
    const lw_array *input = call->inputs[0];
    lw_array *output = &call->outputs[0];
    job self = {
        .call = call,
        .input_planes = lw_around_planes(&input->shape, pool->layout),
        .output_planes = lw_around_planes(&output->shape, pool->layout),
    };
    lw_window_fields window = window_of(pool);
    LW_TRY(lw_window_spans(call, &window, &input->shape, &output->shape, &self.spans));
    LW_SCRATCH(call, self.cells, self.input_planes.size);
    LW_SCRATCH(call, self.results, self.output_planes.size);
    LW_SCRATCH(call, self.counts, self.output_planes.size + 1);
    const size_t many_terms = 32;
    if (self.spans.taps >= many_terms && lw_sum_begin(call->engine).type != LW_DTYPE_UNKNOWN) {
        LW_SCRATCH(call, self.sums, self.output_planes.size);
    }
    LW_TRY(count_cells(call, self.output_planes.size, self.counts));
    lw_range focus = lw_take_focus(call);
    for (size_t plane = 0; plane < self.input_planes.outer * self.input_planes.inner; plane++) {
        if (!lw_line_meets(lw_around_line(self.output_planes, plane), focus)) {
            continue;
        }
        lw_line_read(input, lw_around_line(self.input_planes, plane), self.cells);
        if (pool->type == LW_POOL_MAX) {
            pool_maxima(&self);
        } else {
            pool_sums(&self);
        }
        if (call->outputs[1].data != NULL) {
            find_indices(&self, plane);
        }
        lw_activate(&LW_FUSED_ACTIVATION(pool), self.results, self.output_planes.size);
        lw_line_write(output, lw_around_line(self.output_planes, plane), self.results);
    }
    return LW_OK;
}

const lw_op lw_op_pool = {infer_pool, run_pool, 0};

static lw_status infer_global_pool(lw_call *call) {
    const lw_global_pool_descriptor *pool = &call->descriptor.as.global_pool;
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(infer_type(call, pool->type, pool->p));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, LW_MAX_RANK));
    *shape = call->inputs[0]->shape;
    for (int i = 0; i < shape->rank - 2; i++) {
        shape->dims[lw_first_spatial_axis(pool->layout) + i] = 1;
    }
    return LW_OK;
}

static double largest_of(const double *values, size_t count) {
    double largest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        largest = lw_max(largest, values[i]);
    }
    return largest;
}

static double pool_plane(const lw_call *call, lw_line plane) {
    const lw_global_pool_descriptor *pool = &call->descriptor.as.global_pool;
    bool is_max = pool->type == LW_POOL_MAX;
    double largest = -INFINITY;
    lw_sum sum = lw_sum_begin(call->engine);
    for (size_t done = 0; done < plane.count; done += LW_BLOCK) {
        double cells[LW_BLOCK];
        lw_line part = {plane.start + (int64_t)done * plane.step, plane.step,
                        lw_smaller(plane.count - done, LW_BLOCK)};
        lw_line_read(call->inputs[0], part, cells);
        make_terms(pool->type, pool->p, cells, part.count);
        largest = is_max ? lw_max(largest, largest_of(cells, part.count)) : largest;
        for (size_t i = 0; !is_max && i < part.count; i++) {
            lw_sum_add(&sum, cells[i]);
        }
    }
    return is_max ? largest
                  : finish_sum(pool->type, pool->p, lw_sum_end(&sum), (double)plane.count);
}

static lw_status run_global_pool(lw_call *call) {
    const lw_global_pool_descriptor *pool = &call->descriptor.as.global_pool;
    lw_around planes = lw_around_planes(&call->inputs[0]->shape, pool->layout);
    for (size_t plane = 0; plane < planes.outer * planes.inner; plane++) {
        lw_array_set(&call->outputs[0], plane, pool_plane(call, lw_around_line(planes, plane)));
    }
    return LW_OK;
}

const lw_op lw_op_global_pool = {infer_global_pool, run_global_pool, 0};
