/* Convolution and transposed convolution. */
#include "base/simd.h"
#include "ops/rounding/quirks.h"
#include "ops/support/activate.h"
#include "ops/support/product.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"
#include "ops/support/window.h"

#include <string.h>

enum {
    TILE_ELEMENTS = 1 << 20, /* How much of the unfolded input is held at once. */
    NARROWEST_TILE = 64,
};

/* What both kinds have, pointing into the call's descriptor. */
typedef struct convolution {
    bool transposed;
    lw_ints *kernel;
    lw_window_fields window;
    int64_t groups;
    lw_weight_layout weight_layout;
    lw_activation_descriptor activation;
} convolution;

#define CONVOLUTION(fields, is_transposed)                                                         \
    ((convolution){                                                                                \
        .transposed = (is_transposed),                                                             \
        .kernel = &(fields)->kernel,                                                               \
        .window = {(fields)->kernel, &(fields)->strides, &(fields)->dilations, &(fields)->pads,    \
                   &(fields)->padding, LW_ROUND_FLOOR, (fields)->layout, false},                   \
        .groups = (fields)->groups,                                                                \
        .weight_layout = (fields)->weight_layout,                                                  \
        .activation = LW_FUSED_ACTIVATION(fields),                                                 \
    })

/* The order that makes the weights [o, i, kernel...], or [i, o, kernel...] if transposed. The first
 * axis then spans all groups, and the second spans one. */
static void order_weights(const convolution *self, int rank, int64_t *order) {
    const struct {
        int output, input, kernel;
    } places[] = {
        [LW_WEIGHTS_OIHW] = {0, 1, 2},
        [LW_WEIGHTS_IOHW] = {1, 0, 2},
        [LW_WEIGHTS_OHWI] = {0, rank - 1, 1},
        [LW_WEIGHTS_IHWO] = {rank - 1, 0, 1},
        [LW_WEIGHTS_HWIO] = {rank - 1, rank - 2, 0},
        [LW_WEIGHTS_HWOI] = {rank - 2, rank - 1, 0},
        [LW_WEIGHTS_GOIHW] = {0, 1, 2},
        [LW_WEIGHTS_GIOHW] = {1, 0, 2},
    };
    order[self->transposed ? 1 : 0] = places[self->weight_layout].output;
    order[self->transposed ? 0 : 1] = places[self->weight_layout].input;
    for (int axis = 2; axis < rank; axis++) {
        order[axis] = places[self->weight_layout].kernel + axis - 2;
    }
}

/* Folds an axis of groups into the next one. The kernel sees the weights so too. */
static lw_status fold_groups(lw_call *call, const convolution *self) {
    const lw_shape *shape = &call->inputs[1]->shape;
    if ((self->weight_layout != LW_WEIGHTS_GOIHW && self->weight_layout != LW_WEIGHTS_GIOHW) ||
        shape->rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_rank(call, "weights", call->inputs[1], 4, LW_MAX_SPATIAL + 3));
    LW_TRY(lw_merge_dim(call, "groups and the weights' first size", &(int64_t){self->groups},
                        shape->dims[0]));
    lw_array *folded = NULL;
    LW_SCRATCH(call, folded, 1);
    *folded = *call->inputs[1];
    folded->shape.rank--;
    memcpy(folded->shape.dims, shape->dims + 1, (size_t)folded->shape.rank * sizeof *shape->dims);
    folded->shape.dims[0] = lw_dim_product(shape, 0, 2);
    call->inputs[1] = folded;
    return LW_OK;
}

/* Takes the kernel's size from the weights, if they are known, and gives their ordered shape. */
static lw_status infer_kernel(lw_call *call, convolution *self, lw_shape *ordered) {
    LW_TRY(fold_groups(call, self));
    const lw_shape *weights = &call->inputs[1]->shape;
    LW_TRY(lw_require_rank(call, "weights", call->inputs[1], 3, LW_MAX_SPATIAL + 2));
    *ordered = LW_SHAPE(LW_DIM_UNKNOWN, LW_DIM_UNKNOWN);
    if (weights->rank < 0) {
        return LW_OK;
    }
    int64_t order[LW_MAX_RANK] = {0};
    order_weights(self, weights->rank, order);
    ordered->rank = weights->rank;
    for (int axis = 0; axis < weights->rank; axis++) {
        ordered->dims[axis] = weights->dims[order[axis]];
    }
    size_t count = (size_t)weights->rank - 2;
    if (self->kernel->count == 0 && lw_dim_product(ordered, 2, ordered->rank) >= 0) {
        int64_t *sizes = NULL;
        LW_SCRATCH(call, sizes, count);
        *self->kernel = (lw_ints){memcpy(sizes, ordered->dims + 2, count * sizeof *sizes), count};
        self->window.size = *self->kernel;
    }
    if (self->kernel->count > 0) {
        LW_TRY(lw_require_length(call, "kernel", self->kernel->count, count));
    }
    for (size_t i = 0; i < self->kernel->count; i++) {
        LW_TRY(lw_merge_dim(call, "the weights' size and kernel", &ordered->dims[2 + i],
                            self->kernel->values[i]));
    }
    return LW_OK;
}

/* Replaces the input's channels, in the output's shape, by the output's. */
static lw_status infer_channels(lw_call *call, const convolution *self, const lw_shape *weights) {
    lw_shape *shape = &call->outputs[0].shape;
    int64_t *channels = &shape->dims[lw_channel_axis(self->window.layout, shape->rank)];
    int64_t divided = weights->dims[0];
    if (self->groups < 1 || (divided >= 0 && divided % self->groups != 0)) {
        return LW_REJECT(call, "groups is %" PRId64 ", and must divide %" PRId64 " channels",
                         self->groups, divided);
    }
    int64_t multiplied = lw_dim_multiply(weights->dims[1], self->groups);
    if (multiplied < 0 && weights->dims[1] >= 0) {
        return LW_REJECT(call, "groups is %" PRId64 ", which is too many", self->groups);
    }
    LW_TRY(lw_merge_dim(call, "the channels of input and weights", channels,
                        self->transposed ? divided : multiplied));
    *channels = self->transposed ? multiplied : divided;
    return lw_require_count(call, "bias", call->inputs[2], *channels);
}

/* `infer_sizes` gives the output the input's shape, with the spatial sizes of the result. */
static lw_status infer_convolution(lw_call *call, convolution self,
                                   lw_status (*infer_sizes)(lw_call *, const convolution *)) {
    lw_shape weights;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    LW_TRY(infer_kernel(call, &self, &weights));
    if (self.kernel->count == 0) {
        return LW_OK;
    }
    if (call->descriptor.runtime_fields != 0) {
        return lw_set_rank(call, &call->outputs[0].shape, self.kernel->count + 2);
    }
    LW_TRY(infer_sizes(call, &self));
    LW_TRY(infer_channels(call, &self, &weights));
    return lw_require_shape(call, "addend", call->inputs[3], call->outputs[0].shape);
}

static lw_status infer_windows(lw_call *call, const convolution *self) {
    return lw_window_infer(call, &self->window);
}

static lw_status infer_conv(lw_call *call) {
    return infer_convolution(call, CONVOLUTION(&call->descriptor.as.conv, false), infer_windows);
}

/* The size of a spatial axis before the pads are cut off. */
static int64_t spread_size(const lw_conv_transpose_descriptor *conv, const convolution *self,
                           size_t axis, int64_t size) {
    if (size < 1 || size > INT32_MAX) {
        return LW_DIM_UNKNOWN;
    }
    int64_t last = lw_window_extent(&self->window, axis) + conv->output_padding.values[axis];
    return lw_dim_add((size - 1) * conv->strides.values[axis], last);
}

/* Unless a size is stated, the aim is the input's times the stride, and any size will tell. */
static lw_status pad_transposed(lw_call *call, const convolution *self, const int64_t *sizes) {
    lw_conv_transpose_descriptor *conv = &call->descriptor.as.conv_transpose;
    bool stated = conv->output_size.count > 0;
    int64_t totals[LW_MAX_SPATIAL] = {0};
    for (size_t i = 0; i < conv->kernel.count; i++) {
        int64_t spread = spread_size(conv, self, i, stated ? sizes[i] : 1);
        if (spread < 0) {
            return LW_OK;
        }
        totals[i] = spread - (stated ? conv->output_size.values[i] : conv->strides.values[i]);
    }
    conv->output_size = (lw_ints){0};
    return lw_window_set_pads(call, &self->window, totals);
}

static lw_status infer_transposed_sizes(lw_call *call, const convolution *self) {
    lw_conv_transpose_descriptor *conv = &call->descriptor.as.conv_transpose;
    size_t count = conv->kernel.count;
    LW_TRY(lw_window_check(call, &self->window));
    lw_shape *shape = &call->outputs[0].shape;
    *shape = lw_shape_or_open(&call->inputs[0]->shape, (int)count + 2);
    int64_t *sizes = shape->dims + lw_first_spatial_axis(conv->layout);
    LW_TRY(lw_default_list(call, "output_padding", &conv->output_padding, count, 0));
    LW_TRY(lw_require_range(call, "output_padding", conv->output_padding, 0));
    if (conv->output_size.count > 0) {
        LW_TRY(lw_require_length(call, "output_size", conv->output_size.count, count));
        LW_TRY(lw_require_range(call, "output_size", conv->output_size, 1));
        conv->padding =
            conv->padding == LW_PADDING_SAME_UPPER ? LW_PADDING_SAME_UPPER : LW_PADDING_SAME_LOWER;
    }
    if (conv->padding != LW_PADDING_EXPLICIT) {
        LW_TRY(pad_transposed(call, self, sizes));
    }
    for (size_t i = 0; i < count; i++) {
        int64_t spread = spread_size(conv, self, i, sizes[i]);
        int64_t cut = conv->pads.values[i] + conv->pads.values[count + i];
        if (conv->padding != LW_PADDING_EXPLICIT || spread < 0 || spread > INT64_MAX / 2) {
            sizes[i] = LW_DIM_UNKNOWN;
        } else if (cut > spread) {
            return LW_REJECT(call, "pads cut %" PRId64 " cells from %" PRId64, cut, spread);
        } else {
            sizes[i] = spread - cut;
        }
    }
    return LW_OK;
}

static lw_status infer_conv_transpose(lw_call *call) {
    return infer_convolution(call, CONVOLUTION(&call->descriptor.as.conv_transpose, true),
                             infer_transposed_sizes);
}

/* What a kernel works with. Planes are numbered `sample * channels + channel`. */
typedef struct job {
    lw_call *call;
    convolution fields;
    lw_array weights; /* Ordered, in the type of the product. */
    lw_spans spans;
    lw_around input_planes;
    lw_around output_planes;
    size_t group_inputs; /* Channels in one group. */
    size_t group_outputs;
    size_t group_count; /* Over all samples. */
    lw_range focus;
} job;

static lw_status open_job(job *self, lw_call *call, convolution fields) {
    const lw_shape *input = &call->inputs[0]->shape;
    const lw_shape *output = &call->outputs[0].shape;
    int channel_axis = lw_channel_axis(fields.window.layout, input->rank);
    *self = (job){
        .call = call,
        .fields = fields,
        .input_planes = lw_around_planes(input, fields.window.layout),
        .output_planes = lw_around_planes(output, fields.window.layout),
        .group_inputs = (size_t)(input->dims[channel_axis] / fields.groups),
        .group_outputs = (size_t)(output->dims[channel_axis] / fields.groups),
        .group_count = (size_t)(input->dims[0] * fields.groups),
        .focus = lw_take_focus(call),
    };
    int64_t order[LW_MAX_RANK] = {0};
    order_weights(&fields, input->rank, order);
    lw_dtype dtype = lw_product_dtype(call->outputs[0].dtype);
    LW_TRY(lw_arrange(call, call->inputs[1], dtype, order, &self->weights));
    return lw_window_spans(call, &fields.window, fields.transposed ? output : input,
                           fields.transposed ? input : output, &self->spans);
}

static lw_range wanted_cells(const job *self, size_t plane) {
    return lw_line_within(lw_around_line(self->output_planes, plane), self->focus);
}

static bool is_wanted(const job *self, size_t plane) {
    return lw_line_meets(lw_around_line(self->output_planes, plane), self->focus);
}

/* Adds the bias to `count` sums of an output plane, from cell `first` on, activates and stores. */
LW_VECTORISED static void store_sums(const job *self, size_t plane, size_t first, double *sums,
                                     size_t count) {
    const lw_array *biases = self->call->inputs[2];
    if (biases != NULL) {
        double bias = lw_array_get(biases, plane % lw_array_count(biases));
        for (size_t i = 0; i < count; i++) {
            sums[i] += bias;
        }
    }
    lw_line line = lw_around_line(self->output_planes, plane);
    line = (lw_line){line.start + (int64_t)first * line.step, line.step, count};
    const lw_array *addend = self->call->inputs[3];
    for (size_t i = 0; addend != NULL && i < count; i++) {
        sums[i] += lw_array_get(addend, lw_line_at(line, i));
    }
    lw_activate(&self->fields.activation, sums, count);
    lw_line_write(&self->call->outputs[0], line, sums);
}

static void round_by_quirks(const job *self, double *factors, size_t count) {
    const lw_quirks *quirks = self->call->engine->quirks;
    for (size_t i = 0; quirks != NULL && quirks->factors != LW_FACTORS_AS_THEY_ARE && i < count;
         i++) {
        float factor = (float)factors[i];
        lw_round_factors(quirks->factors, &factor, 1);
        factors[i] = factor;
    }
}

/* A step that the compiler knows lets it use whole vectors. */
LW_VECTORISED static void add_taps(const lw_spans *spans, const double *weights,
                                   const double *restrict cells, double *restrict sums) {
    size_t step = spans->step;
    for (const lw_span *span = spans->items; span < spans->items + spans->count; span++) {
        double weight = weights[span->tap];
        const double *from = cells + span->cell;
        double *to = sums + span->window;
        if (step == 1) {
            for (size_t i = 0; i < span->count; i++) {
                to[i] += weight * from[i];
            }
        } else {
            for (size_t i = 0; i < span->count; i++) {
                to[i] += weight * from[i * step];
            }
        }
    }
}

/* Each output plane is a weighted sum of shifted copies of one input plane. */
static lw_status convolve_depthwise(const job *self) {
    const lw_spans *spans = &self->spans;
    double *cells = NULL;
    double *sums = NULL;
    double *weights = NULL;
    LW_SCRATCH(self->call, cells, self->input_planes.size);
    LW_SCRATCH(self->call, sums, self->output_planes.size);
    LW_SCRATCH(self->call, weights, spans->taps);
    size_t channels = (size_t)self->weights.shape.dims[0];
    for (size_t plane = 0; plane < self->group_count * self->group_outputs; plane++) {
        if (!is_wanted(self, plane)) {
            continue;
        }
        lw_line source = lw_around_line(self->input_planes, plane / self->group_outputs);
        lw_line_read(self->call->inputs[0], source, cells);
        lw_array_read(&self->weights, plane % channels * spans->taps, spans->taps, weights);
        round_by_quirks(self, cells, self->input_planes.size);
        round_by_quirks(self, weights, spans->taps);
        memset(sums, 0, self->output_planes.size * sizeof *sums);
        add_taps(spans, weights, cells, sums);
        store_sums(self, plane, 0, sums, self->output_planes.size);
    }
    return LW_OK;
}

/* Fills a matrix with a row for each channel and tap of a group, and a column for each of `count`
 * windows from `first` on. */
static void unfold(const job *self, size_t group, size_t first, size_t count, lw_array *matrix) {
    const lw_spans *spans = &self->spans;
    matrix->shape.dims[1] = (int64_t)count;
    memset(matrix->data, 0, lw_array_bytes(matrix));
    for (size_t channel = 0; channel < self->group_inputs; channel++) {
        lw_line plane = lw_around_line(self->input_planes, group * self->group_inputs + channel);
        for (const lw_span *span = spans->items; span < spans->items + spans->count; span++) {
            size_t from = span->window > first ? span->window : first;
            size_t end = lw_smaller(span->window + span->count, first + count);
            if (from < end) {
                size_t cell = span->cell + (from - span->window) * spans->step;
                int64_t step = end - from > 1 ? (int64_t)spans->step * plane.step : 1;
                lw_line line = {plane.start + (int64_t)cell * plane.step, step, end - from};
                size_t row = channel * spans->taps + span->tap;
                lw_line_copy(matrix, row * count + from - first, self->call->inputs[0], line);
            }
        }
    }
}

/* The channels of a group, and the windows, that span its part of the focus. */
static void find_wanted(const job *self, size_t group, lw_range *channels, lw_range *windows) {
    *channels = (lw_range){self->group_outputs, 0};
    *windows = (lw_range){self->output_planes.size, 0};
    for (size_t channel = 0; channel < self->group_outputs; channel++) {
        lw_range cells = wanted_cells(self, group * self->group_outputs + channel);
        if (cells.first < cells.end) {
            *channels = (lw_range){lw_smaller(channels->first, channel), channel + 1};
            windows->first = lw_smaller(windows->first, cells.first);
            windows->end = cells.end > windows->end ? cells.end : windows->end;
        }
    }
}

/* Whether unfolding whole planes would only copy them. */
static bool is_unfolded_already(const job *self) {
    bool is = self->fields.window.layout == LW_CHANNELS_FIRST && self->spans.taps == 1;
    for (size_t axis = 0; is && axis < self->fields.kernel->count; axis++) {
        const lw_ints *pads = self->fields.window.pads;
        is = self->fields.window.strides->values[axis] == 1 && pads->values[axis] == 0 &&
             pads->values[pads->count / 2 + axis] == 0;
    }
    return is;
}

/* Whether a product's rows need only their bias. One addition rounds alike in float and in double.
 */
static bool stays_in_floats(const job *self) {
    const lw_array *biases = self->call->inputs[2];
    return self->call->outputs[0].dtype == LW_FLOAT32 && self->output_planes.inner == 1 &&
           biases != NULL && biases->dtype == LW_FLOAT32 && self->call->inputs[3] == NULL &&
           self->fields.activation.function == LW_ACTIVATION_NONE;
}

LW_VECTORISED static void store_floats(const job *self, size_t plane, size_t first,
                                       const float *restrict sums, size_t count) {
    const lw_array *biases = self->call->inputs[2];
    float bias = (float)lw_array_get(biases, plane % lw_array_count(biases));
    float *restrict cells =
        (float *)self->call->outputs[0].data + plane * self->output_planes.size + first;
    for (size_t i = 0; i < count; i++) {
        cells[i] = sums[i] + bias;
    }
}

/* A group's output is its weights times its unfolded input, a tile of windows at a time. */
static lw_status convolve_by_product(const job *self) {
    size_t depth = self->group_inputs * self->spans.taps;
    size_t tile = TILE_ELEMENTS / (depth + self->group_outputs) + NARROWEST_TILE;
    tile = lw_smaller(tile, self->output_planes.size);
    tile = lw_smaller(tile, self->focus.end - self->focus.first);
    lw_dtype dtype = self->weights.dtype;
    lw_array unfolded = {dtype, LW_SHAPE((int64_t)depth, (int64_t)tile), NULL};
    lw_array result = {dtype, LW_SHAPE((int64_t)self->group_outputs, (int64_t)tile), NULL};
    double *sums = NULL;
    bool takes_input = is_unfolded_already(self) && tile == self->output_planes.size &&
                       self->focus.end - self->focus.first == lw_array_count(self->call->outputs);
    LW_TRY(takes_input ? lw_arrange(self->call, self->call->inputs[0], dtype, NULL, &unfolded)
                       : lw_scratch_array(self->call, &unfolded));
    LW_TRY(lw_scratch_array(self->call, &result));
    LW_SCRATCH(self->call, sums, tile);
    for (size_t group = 0; group < self->group_count; group++) {
        lw_range channels;
        lw_range windows;
        find_wanted(self, group, &channels, &windows);
        size_t first_plane = group * self->group_outputs + channels.first;
        size_t weights = first_plane % (size_t)self->weights.shape.dims[0] * depth;
        for (size_t first = windows.first; first < windows.end; first += tile) {
            size_t count = lw_smaller(tile, windows.end - first);
            if (!takes_input) {
                unfold(self, group, first, count, &unfolded);
            }
            lw_product product = {{&self->weights, weights, false},
                                  {&unfolded, takes_input ? group * depth * count : 0, false},
                                  channels.end - channels.first,
                                  depth,
                                  count};
            LW_TRY(lw_multiply(self->call, &product, &result, 0));
            for (size_t row = 0; row < product.rows; row++) {
                if (stays_in_floats(self)) {
                    store_floats(self, first_plane + row, first, (float *)result.data + row * count,
                                 count);
                } else {
                    lw_array_read(&result, row * count, count, sums);
                    store_sums(self, first_plane + row, first, sums, count);
                }
            }
        }
    }
    return LW_OK;
}

static lw_status run_conv(lw_call *call) {
    job self;
    LW_TRY(open_job(&self, call, CONVOLUTION(&call->descriptor.as.conv, false)));
    return self.group_inputs == 1 ? convolve_depthwise(&self) : convolve_by_product(&self);
}

const lw_op lw_op_conv = {infer_conv, run_conv, 0};

/* Adds row `tap`, column `i` of `shares` to the cell on which input element i has that tap. */
static void scatter(const job *self, const lw_array *shares, double *row, double *sums) {
    const lw_spans *spans = &self->spans;
    memset(sums, 0, self->output_planes.size * sizeof *sums);
    for (const lw_span *span = spans->items; span < spans->items + spans->count; span++) {
        lw_array_read(shares, span->tap * self->input_planes.size + span->window, span->count, row);
        for (size_t i = 0; i < span->count; i++) {
            sums[span->cell + i * spans->step] += row[i];
        }
    }
}

static lw_status spread_planes(const job *self, const lw_array *input, const lw_array *weights) {
    size_t taps = self->spans.taps;
    size_t cells = self->input_planes.size;
    lw_array shares = {weights->dtype, LW_SHAPE((int64_t)taps, (int64_t)cells), NULL};
    double *row = NULL;
    double *sums = NULL;
    LW_TRY(lw_scratch_array(self->call, &shares));
    LW_SCRATCH(self->call, row, cells);
    LW_SCRATCH(self->call, sums, self->output_planes.size);
    for (size_t group = 0; group < self->group_count; group++) {
        size_t first_input = group % (size_t)self->fields.groups * self->group_inputs;
        for (size_t channel = 0; channel < self->group_outputs; channel++) {
            size_t plane = group * self->group_outputs + channel;
            if (!is_wanted(self, plane)) {
                continue;
            }
            size_t start = (channel * (size_t)weights->shape.dims[1] + first_input) * taps;
            lw_product product = {{weights, start, true},
                                  {input, group * self->group_inputs * cells, false},
                                  taps,
                                  self->group_inputs,
                                  cells};
            LW_TRY(lw_multiply(self->call, &product, &shares, 0));
            scatter(self, &shares, row, sums);
            store_sums(self, plane, 0, sums, self->output_planes.size);
        }
    }
    return LW_OK;
}

static lw_status run_conv_transpose(lw_call *call) {
    job self;
    LW_TRY(open_job(&self, call, CONVOLUTION(&call->descriptor.as.conv_transpose, true)));
    int64_t channels_first[] = {0, call->inputs[0]->shape.rank - 1, 1, 2, 3};
    int64_t outputs_first[] = {1, 0, 2, 3, 4};
    bool is_last = self.fields.window.layout == LW_CHANNELS_LAST;
    lw_dtype dtype = self.weights.dtype;
    lw_array input;
    lw_array weights;
    LW_TRY(lw_arrange(call, call->inputs[0], dtype, is_last ? channels_first : NULL, &input));
    LW_TRY(lw_arrange(call, &self.weights, dtype, outputs_first, &weights));
    return spread_planes(&self, &input, &weights);
}

const lw_op lw_op_conv_transpose = {infer_conv_transpose, run_conv_transpose, 0};
