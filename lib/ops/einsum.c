/* Einstein summation. The inputs are contracted in pairs from the left, each pair as a batch of
 * matrix products. */
#include "ops/support/product.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <string.h>

/* Every axis has a label: first those that an ellipsis stands for, and then the letters. */
enum {
    FIRST_LETTER = LW_MAX_RANK,
    LABELS = FIRST_LETTER + 52,
};
_Static_assert(LABELS <= 64, "a set of labels is a uint64_t");

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

typedef struct term {
    int count;
    int labels[LABELS];
} term;

typedef struct equation {
    term *inputs;
    term output;
    int64_t sizes[LABELS];
    size_t uses[LABELS];
    int ellipsis_rank;
} equation;

static void add_ellipsis(term *self, int rank) {
    for (int label = FIRST_LETTER - rank; label < FIRST_LETTER; label++) {
        self->labels[self->count++] = label;
    }
}

/* The term is the first `length` characters. An ellipsis takes the axes that its letters leave of
 * `rank`, or else `ellipsis_rank` axes if `rank` is negative. */
static lw_status read_term(lw_call *call, const char *text, size_t length, int rank,
                           int ellipsis_rank, term *self) {
    const char *dots = strstr(text, "...");
    dots = dots != NULL && dots < text + length ? dots : NULL;
    size_t named = dots != NULL ? length - 3 : length;
    if (named > LW_MAX_RANK ||
        (rank >= 0 && (dots != NULL ? (int)named > rank : (int)named != rank))) {
        return LW_REJECT(call, "\"%.*s\" does not fit its tensor's rank", (int)length, text);
    }
    for (const char *next = text; next < text + length; next += next == dots ? 3 : 1) {
        const char *letter = strchr(letters, *next);
        if (next == dots) {
            add_ellipsis(self, rank >= 0 ? rank - (int)named : ellipsis_rank);
        } else if (letter != NULL) {
            self->labels[self->count++] = FIRST_LETTER + (int)(letter - letters);
        } else {
            return LW_REJECT(call, "\"%.*s\" is not a list of letters", (int)length, text);
        }
    }
    return LW_OK;
}

static lw_status note_sizes(lw_call *call, equation *self, const term *axes,
                            const lw_shape *shape) {
    for (int axis = 0; axis < axes->count; axis++) {
        int label = axes->labels[axis];
        lw_shape size = LW_SHAPE(self->uses[label]++ > 0 ? self->sizes[label] : 1);
        LW_TRY(lw_broadcast(call, &size, &LW_SHAPE(shape->dims[axis])));
        self->sizes[label] = size.dims[0];
        if (FIRST_LETTER - label > self->ellipsis_rank) {
            self->ellipsis_rank = FIRST_LETTER - label;
        }
    }
    return LW_OK;
}

/* Without an arrow, the output has the ellipsis and then each letter that occurs once. */
static lw_status read_output(lw_call *call, equation *self, const char *text) {
    if (text[0] == '\0') {
        add_ellipsis(&self->output, self->ellipsis_rank);
        for (int label = FIRST_LETTER; label < LABELS; label++) {
            if (self->uses[label] == 1) {
                self->output.labels[self->output.count++] = label;
            }
        }
        return LW_OK;
    }
    if (strncmp(text, "->", 2) != 0) {
        return LW_REJECT(call, "equation does not have a term for each of %zu inputs",
                         call->input_count);
    }
    return read_term(call, text + 2, strlen(text + 2), -1, self->ellipsis_rank, &self->output);
}

/* The equation has no spaces, and every input's rank is known. */
static lw_status read_equation(lw_call *call, equation *self) {
    const char *text = call->descriptor.as.einsum.equation;
    *self = (equation){0};
    LW_SCRATCH(call, self->inputs, call->input_count);
    for (size_t i = 0; i < call->input_count; i++) {
        if (i > 0 && *text++ != ',') {
            return LW_REJECT(call, "equation has no term for input %zu", i);
        }
        size_t length = strcspn(text, ",-");
        LW_TRY(read_term(call, text, length, call->inputs[i]->shape.rank, 0, &self->inputs[i]));
        LW_TRY(note_sizes(call, self, &self->inputs[i], &call->inputs[i]->shape));
        text += length;
    }
    return read_output(call, self, text);
}

static lw_status drop_spaces(lw_call *call) {
    const char *given = call->descriptor.as.einsum.equation;
    given = given != NULL ? given : "";
    char *packed = NULL;
    LW_SCRATCH(call, packed, strlen(given) + 1);
    call->descriptor.as.einsum.equation = packed;
    for (; *given != '\0'; given++) {
        if (*given != ' ') {
            *packed++ = *given;
        }
    }
    return LW_OK;
}

static lw_status infer_einsum(lw_call *call) {
    lw_array *output = &call->outputs[0];
    LW_TRY(drop_spaces(call));
    LW_TRY(lw_common_dtype(call, 0, &output->dtype));
    LW_TRY(lw_require_inputs(call, 0));
    for (size_t i = 0; i < call->input_count; i++) {
        if (call->inputs[i]->shape.rank < 0) {
            return LW_OK;
        }
    }
    equation self;
    LW_TRY(read_equation(call, &self));
    LW_TRY(lw_set_rank(call, &output->shape, (size_t)self.output.count));
    for (int axis = 0; axis < self.output.count; axis++) {
        int label = self.output.labels[axis];
        if (self.uses[label] == 0) {
            return LW_REJECT(call, "the output repeats a letter, or has one that no input has");
        }
        self.uses[label] = 0;
        output->shape.dims[axis] = self.sizes[label];
    }
    return LW_OK;
}

/* An array seen by labels. A repeated label steps along the diagonal. */
typedef struct operand {
    lw_array array;
    uint64_t labels; /* Those on which its size is not 1. */
    int64_t strides[LABELS];
} operand;

static operand operand_of(const lw_array *array, const term *axes) {
    operand self = {.array = *array};
    lw_view dense = lw_view_dense(&array->shape);
    for (int axis = 0; axis < axes->count; axis++) {
        if (array->shape.dims[axis] != 1) {
            self.labels |= UINT64_C(1) << axes->labels[axis];
            self.strides[axes->labels[axis]] += dense.strides[axis];
        }
    }
    return self;
}

static uint64_t labels_of(const term *axes) {
    uint64_t set = 0;
    for (int axis = 0; axis < axes->count; axis++) {
        set |= UINT64_C(1) << axes->labels[axis];
    }
    return set;
}

static void copy_labelled(lw_array *target, const term *axes, const operand *source) {
    lw_view view = {0};
    for (int axis = 0; axis < axes->count; axis++) {
        view.strides[axis] = source->strides[axes->labels[axis]];
    }
    lw_view_copy(target, &target->shape, &source->array, view);
}

/* Zeroed matrices of [batch, rows, columns], each of which is a set of labels. */
typedef struct matrices {
    lw_array array;
    term axes;
    size_t sizes[3];
} matrices;

static lw_status make_matrices(lw_call *call, const equation *sum, const uint64_t *sets,
                               matrices *self) {
    *self = (matrices){.array.dtype = lw_product_dtype(call->outputs[0].dtype), .sizes = {1, 1, 1}};
    for (size_t part = 0; part < 3; part++) {
        for (int label = 0; label < LABELS; label++) {
            if (lw_has_bit(sets[part], (size_t)label)) {
                self->axes.labels[self->axes.count++] = label;
                self->sizes[part] *= (size_t)sum->sizes[label];
            }
        }
    }
    LW_TRY(lw_set_rank(call, &self->array.shape, (size_t)self->axes.count));
    for (int axis = 0; axis < self->axes.count; axis++) {
        self->array.shape.dims[axis] = sum->sizes[self->axes.labels[axis]];
    }
    return lw_scratch_array(call, &self->array);
}

/* Multiplies `total` by `next`, and sums over the labels that are not `needed` later. */
static lw_status contract(lw_call *call, const equation *sum, operand *total, const operand *next,
                          uint64_t needed) {
    uint64_t batch = total->labels & next->labels & needed;
    uint64_t rows = total->labels & needed & ~batch;
    uint64_t columns = next->labels & needed & ~batch;
    uint64_t depth = (total->labels | next->labels) & ~needed;
    matrices a;
    matrices b;
    matrices result;
    LW_TRY(make_matrices(call, sum, (uint64_t[]){batch, rows, depth}, &a));
    LW_TRY(make_matrices(call, sum, (uint64_t[]){batch, depth, columns}, &b));
    LW_TRY(make_matrices(call, sum, (uint64_t[]){batch, rows, columns}, &result));
    copy_labelled(&a.array, &a.axes, total);
    copy_labelled(&b.array, &b.axes, next);
    lw_product product = {
        {.array = &a.array}, {.array = &b.array}, a.sizes[1], a.sizes[2], b.sizes[2]};
    for (size_t i = 0; product.rows * product.depth * product.columns > 0 && i < a.sizes[0]; i++) {
        product.a.start = i * product.rows * product.depth;
        product.b.start = i * product.depth * product.columns;
        LW_TRY(lw_multiply(call, &product, &result.array, i * product.rows * product.columns));
    }
    *total = operand_of(&result.array, &result.axes);
    return LW_OK;
}

static lw_status run_einsum(lw_call *call) {
    equation self;
    LW_TRY(read_equation(call, &self));
    operand total = operand_of(call->inputs[0], &self.inputs[0]);
    for (size_t i = 1; i < call->input_count; i++) {
        uint64_t needed = labels_of(&self.output);
        for (size_t later = i + 1; later < call->input_count; later++) {
            needed |= labels_of(&self.inputs[later]);
        }
        operand next = operand_of(call->inputs[i], &self.inputs[i]);
        LW_TRY(contract(call, &self, &total, &next, needed));
    }
    if ((total.labels & ~labels_of(&self.output)) != 0) {
        operand one = {.array = {LW_INT64, {0}, &(int64_t){1}}};
        LW_TRY(contract(call, &self, &total, &one, labels_of(&self.output)));
    }
    copy_labelled(&call->outputs[0], &self.output, &total);
    return LW_OK;
}

const lw_op lw_op_einsum = {infer_einsum, run_einsum, 0};
