/* Two runs whose inputs differ by how they were prepared: in their layout, the order of their
 * channels, a mean or a scale. */
#include "explain/explainer.h"
#include "explain/line.h"
#include "explain/moves.h"

#include <float.h>

enum {
    MOST_CHANNELS = 4, /* That have a mean and a scale each. */
};

/* The second input is the first one moved, and then put on a straight line for each channel. */
typedef struct relation {
    const lw_array *target;
    double allowed; /* For an element to miss by. */
    const lw_hypothesis *moves[2];
    lw_array moved;
    lw_around channels;
    lw_straight_line lines[MOST_CHANNELS];
} relation;

static size_t channel_of(const relation *self, size_t index) {
    return index / self->channels.inner % self->channels.size;
}

static bool holds(const relation *self) {
    for (size_t i = 0, count = lw_array_count(self->target); i < count; i++) {
        const lw_straight_line *line = &self->lines[channel_of(self, i)];
        double value = lw_array_get(&self->moved, i) * line->gain + line->offset;
        if (!(fabs(value - lw_array_get(self->target, i)) <= self->allowed)) {
            return false;
        }
    }
    return true;
}

static void shorten(relation *self, double *number, double simplest) {
    double fitted = *number;
    for (int digits = 0; digits < FLT_DECIMAL_DIG; digits++) {
        *number = digits == 0 ? simplest : lw_round_to_digits(fitted, digits);
        if (holds(self)) {
            return;
        }
    }
    *number = fitted;
}

/* `axis` is negative for one line through all elements. */
static bool fit_lines(relation *self, int axis) {
    const lw_shape *shape = &self->target->shape;
    size_t count = lw_array_count(self->target);
    self->channels = axis < 0 ? (lw_around){1, 1, count} : lw_around_axes(shape, axis, axis + 1);
    if (self->channels.size == 0 || self->channels.size > MOST_CHANNELS ||
        count < (2 + LW_PROOF_OF_FIT) * self->channels.size) {
        return false;
    }
    lw_scatter points[MOST_CHANNELS] = {0};
    for (size_t i = 0; i < count; i++) {
        lw_scatter_add(&points[channel_of(self, i)], lw_array_get(&self->moved, i),
                       lw_array_get(self->target, i));
    }
    bool has_slopes = true;
    for (size_t channel = 0; channel < self->channels.size; channel++) {
        self->lines[channel] = lw_fit_line(&points[channel], true, true);
        has_slopes &= self->lines[channel].gain > 0;
    }
    if (!has_slopes || !holds(self)) {
        return false;
    }
    for (size_t channel = 0; channel < self->channels.size; channel++) {
        shorten(self, &self->lines[channel].offset, 0);
        shorten(self, &self->lines[channel].gain, 1);
    }
    return true;
}

/* Leaves the text empty if all are `idle`. */
static void list_numbers(const relation *self, bool gains, double idle, lw_text *text) {
    double numbers[MOST_CHANNELS] = {0};
    bool are_equal = true;
    for (size_t i = 0; i < self->channels.size; i++) {
        numbers[i] = (float)(gains ? self->lines[i].gain : self->lines[i].offset);
        are_equal &= numbers[i] == numbers[0];
    }
    if (!are_equal) {
        lw_text_floats(text, (lw_floats){numbers, self->channels.size});
    } else if (numbers[0] != idle) {
        lw_text_number(text, numbers[0]);
    }
}

static void say(lw_text *text, lw_explanation words) {
    words.subject = "input";
    lw_text_append(text, text->length > 0 ? " " : "");
    lw_text_explanation(text, text->length > 0 ? "It also" : "b", &words);
}

static void describe(const relation *self, lw_text *text) {
    for (size_t i = 0; i < LW_COUNT(self->moves); i++) {
        if (self->moves[i] != NULL) {
            say(text, self->moves[i]->words);
        }
    }
    lw_text gains = {0};
    lw_text offsets = {0};
    list_numbers(self, true, 1, &gains);
    list_numbers(self, false, 0, &offsets);
    if (gains.length + offsets.length > 0) {
        lw_mistake mistake = gains.length == 0     ? LW_MISTAKE_OFFSET
                             : offsets.length == 0 ? LW_MISTAKE_GAIN
                                                   : LW_MISTAKE_GAIN_AND_OFFSET;
        say(text, (lw_explanation){mistake, .acts_as = gains.data, .with = offsets.data});
    }
    text->failed |= gains.failed || offsets.failed;
    lw_text_free(&gains);
    lw_text_free(&offsets);
}

static lw_status try_moves(relation *self, const lw_array *source, lw_text *text, lw_error *error) {
    const lw_shape *shape = &self->target->shape;
    const lw_hypothesis *layout = self->moves[1];
    bool is_transposed = layout != NULL && layout->words.mistake == LW_MISTAKE_TRANSPOSED;
    if (!lw_shape_equal(&source->shape, shape) &&
        !(is_transposed && lw_shape_equal(&layout->shape, shape))) {
        return LW_OK;
    }
    lw_status status = lw_array_convert(source, LW_FLOAT32, &self->moved, error);
    for (size_t i = 0; status == LW_OK && i < LW_COUNT(self->moves); i++) {
        status =
            self->moves[i] != NULL ? lw_edit_whole(self->moves[i], &self->moved, error) : LW_OK;
    }
    if (status == LW_OK && (fit_lines(self, -1) ||
                            (shape->rank >= 3 && fit_lines(self, lw_find_channels(NULL, shape))))) {
        describe(self, text);
    }
    lw_array_free(&self->moved);
    return status;
}

/* An input may have passed through half precision, whatever its type is now. */
static double rounding_of(const lw_array *target) {
    if (!lw_is_precision(target->dtype)) {
        return 1;
    }
    bool fits_half = true;
    for (size_t i = 0, count = lw_array_count(target); fits_half && i < count; i++) {
        double value = lw_array_get(target, i);
        fits_half = lw_dtype_round(LW_FLOAT16, value) == value;
    }
    lw_dtype precision = lw_coarser(target->dtype, fits_half ? LW_FLOAT16 : LW_FLOAT32);
    return lw_array_peak(target) * lw_limits_of(precision)->own;
}

lw_status lw_relate_inputs(const lw_array inputs[2], lw_text *text, lw_error *error) {
    const lw_shape *shape = &inputs[0].shape;
    if (lw_array_count(&inputs[0]) != lw_array_count(&inputs[1]) ||
        lw_array_count(&inputs[0]) > LW_MOST_RELATED) {
        return LW_OK;
    }
    lw_arena arena = {0};
    lw_moves reversals = {.arena = &arena};
    lw_moves layouts = {.arena = &arena};
    lw_add_reversals(&reversals, shape, lw_find_channels(NULL, shape));
    lw_add_layouts(&layouts, shape);
    relation self = {.target = &inputs[1], .allowed = rounding_of(&inputs[1])};
    lw_status status = reversals.failed || layouts.failed ? LW_NO_MEMORY(error) : LW_OK;
    for (size_t i = 0; status == LW_OK && text->length == 0 && i < 2 * (layouts.count + 1); i++) {
        self.moves[0] = i % 2 == 1 && reversals.count > 0 ? &reversals.items[0] : NULL;
        self.moves[1] = i >= 2 ? &layouts.items[i / 2 - 1] : NULL;
        status = try_moves(&self, &inputs[0], text, error);
    }
    lw_arena_free(&arena);
    return status;
}
