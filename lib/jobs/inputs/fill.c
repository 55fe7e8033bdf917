/* Making the elements of an input: from the numbers that the user typed, or at random. */
#include "base/arrays.h"
#include "base/random.h"
#include "jobs/inputs/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_INTEGER = 100, /* For integers wider than 8 bits whose use is not known. */
    /* Large values reach 2 to this power: past where exp() overflows float32, and well within
     * float16. */
    LARGE_EXPONENT = 7,
};

static lw_status parse_element(const char *word, lw_array *array, size_t index, lw_error *error) {
    int64_t integer = strcasecmp(word, "true") == 0;
    double real = 0;
    bool is_integer =
        integer == 1 || strcasecmp(word, "false") == 0 || lw_parse_int(word, &integer);
    if (!is_integer && !lw_parse_double(word, &real)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "\"%s\" is not a number", word);
    }
    lw_array given = {
        is_integer ? LW_INT64 : LW_FLOAT64, {0}, is_integer ? (void *)&integer : &real};
    lw_array element;
    LW_TRY(lw_array_convert(&given, given.dtype, &element, error));
    lw_status status = lw_array_adapt(&element, array->dtype, NULL);
    if (status == LW_OK) {
        lw_array_copy(array, index, &element, 0, 1);
    }
    lw_array_free(&element);
    return status == LW_OK ? LW_OK
                           : LW_FAIL(error, LW_ERROR_INVALID, "%s cannot hold %s",
                                     lw_dtype_name(array->dtype), word);
}

static lw_status parse_elements(char *words, lw_array *array, lw_error *error) {
    size_t count = lw_array_count(array);
    size_t given = 0;
    for (; words != NULL; given++) {
        const char *word = strsep(&words, ",");
        if (given < count) {
            LW_TRY(parse_element(word, array, given, error));
        }
    }
    if (given != 1 && given != count) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%zu numbers are given for %zu elements", given,
                       count);
    }
    for (size_t i = given; i < count; i++) {
        lw_array_copy(array, i, array, 0, 1);
    }
    return LW_OK;
}

static int64_t draw_between(lw_random *random, int64_t lowest, int64_t highest) {
    return lowest + (int64_t)(lw_random_bits(random) % (uint64_t)(highest - lowest + 1));
}

/* As padding leaves it: each row keeps at least its first half. */
static void fill_mask(lw_array *array, lw_random *random) {
    size_t count = lw_array_count(array);
    int64_t width = array->shape.rank > 0 ? array->shape.dims[array->shape.rank - 1] : 1;
    for (size_t row = 0; row < count; row += (size_t)width) {
        int64_t kept = draw_between(random, width / 2 + 1, width);
        for (int64_t i = 0; i < width; i++) {
            lw_array_set_int(array, row + (size_t)i, i < kept);
        }
    }
}

/* Even rows are padded at the start and odd ones at the end, each by at least one place. */
static void fill_stressed_mask(lw_array *array, lw_random *random) {
    size_t count = lw_array_count(array);
    int64_t width = array->shape.dims[array->shape.rank - 1];
    bool at_start = true;
    for (size_t row = 0; row < count; row += (size_t)width, at_start = !at_start) {
        int64_t padding = draw_between(random, 1, width / 2);
        for (int64_t i = 0; i < width; i++) {
            lw_array_set_int(array, row + (size_t)i, at_start ? i >= padding : i < width - padding);
        }
    }
}

/* Magnitudes are spread evenly over the powers of two, so that each bend in a function is met. The
 * later rows of a raised batch stay ordinary, since large values can drown other faults. */
static void enlarge(lw_input *input, lw_random *random) {
    lw_array *array = &input->array;
    size_t count = lw_array_count(array);
    if (array->shape.rank > 1 && input->usual.dims[0] == 1) {
        count /= (size_t)array->shape.dims[0];
    }
    double largest = fmin(ldexp(1, LARGE_EXPONENT), lw_dtype_describe(array->dtype)->highest);
    for (size_t i = 0; i < count; i++) {
        double magnitude = pow(largest, lw_random_uniform(random));
        lw_array_set(array, i, copysign(magnitude, lw_array_get(array, i)));
    }
    /* However few they are, they have both extremes. */
    if (count > 1) {
        lw_array_set(array, 0, largest);
        lw_array_set(array, count - 1, -largest);
    }
}

static bool can_be_padded(const lw_input *input) {
    const lw_shape *shape = &input->array.shape;
    return input->domain.is_mask && shape->rank > 0 && shape->dims[shape->rank - 1] > 1;
}

bool lw_input_is_stressed(const lw_input *input) {
    return lw_input_is_generated(input) && lw_array_count(&input->array) > 0 &&
           (input->domain.is_data || can_be_padded(input));
}

static int64_t draw_integer(const lw_dtype_info *type, lw_random *random) {
    if (type->bits <= 8) {
        return draw_between(random, (int64_t)type->lowest, (int64_t)type->highest);
    }
    /* Not zero, which may be a divisor. */
    int64_t magnitude = draw_between(random, 1, LARGEST_INTEGER);
    return type->is_signed && lw_random_bits(random) % 2 == 0 ? -magnitude : magnitude;
}

static void fill_at_random(lw_input *input, lw_random *random) {
    lw_array *array = &input->array;
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    size_t count = lw_array_count(array);
    for (size_t i = 0; i < count; i++) {
        if (input->domain.longest > 0) {
            /* As padding leaves it: some row is full. */
            int64_t longest = input->domain.longest;
            lw_array_set_int(array, i,
                             i == 0 ? longest : draw_between(random, longest / 2 + 1, longest));
        } else if (input->domain.is_factor) {
            lw_array_set(array, i, 0.75 + lw_random_uniform(random) / 2);
        } else if (input->domain.is_range) {
            lw_array_set_int(array, i,
                             draw_between(random, input->domain.lowest, input->domain.highest));
        } else if (type->is_integer) {
            lw_array_set_int(array, i, draw_integer(type, random));
        } else {
            lw_array_set(array, i, 2 * lw_random_uniform(random) - 1);
        }
    }
}

static lw_status split_strings(char *words, lw_array *array, lw_error *error) {
    lw_list given = {0};
    lw_status status = LW_OK;
    while (status == LW_OK && words != NULL) {
        const char *word = strsep(&words, ",");
        status = lw_list_push(&given, (const void *)&word, sizeof word, error);
    }
    if (status == LW_OK && given.count != 1 && given.count != lw_array_count(array)) {
        status = LW_FAIL(error, LW_ERROR_INVALID, "%zu strings are given for %zu elements",
                         given.count, lw_array_count(array));
    }
    if (status == LW_OK) {
        status = lw_array_set_strings(array, (const char *const *)given.items, given.count, error);
    }
    lw_list_free(&given);
    return status;
}

/* Digits are words to a model that reads text, and numbers to one that casts it. */
static lw_status draw_strings(lw_array *array, lw_random *random, lw_error *error) {
    static const char *const digits[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
    const char *drawn[LW_COUNT(digits)];
    for (size_t i = 0; i < LW_COUNT(drawn); i++) {
        drawn[i] = digits[draw_between(random, 0, 9)];
    }
    return lw_array_set_strings(array, drawn, LW_COUNT(drawn), error);
}

lw_status lw_input_fill(lw_input *input, uint64_t seed, size_t sample, bool is_stressed,
                        lw_error *error) {
    bool is_text = input->array.dtype == LW_STRING;
    LW_TRY(is_text ? LW_OK : lw_array_allocate(&input->array, error));
    if (input->value != NULL) {
        char *words = strdup(input->value);
        lw_status status =
            words == NULL ? LW_NO_MEMORY(error)
                          : (is_text ? split_strings : parse_elements)(words, &input->array, error);
        free(words);
        if (status != LW_OK) {
            lw_error_prefix(error, "the value of \"%s\"", input->tensor->name);
        }
        return status;
    }
    lw_random random = lw_random_stream(seed, input->tensor->name);
    random.counter = (uint64_t)sample << 40;
    if (is_text) {
        return draw_strings(&input->array, &random, error);
    }
    if (is_stressed && can_be_padded(input)) {
        fill_stressed_mask(&input->array, &random);
    } else if (input->domain.is_mask) {
        fill_mask(&input->array, &random);
    } else {
        fill_at_random(input, &random);
    }
    if (is_stressed && input->domain.is_data) {
        enlarge(input, &random);
    }
    return LW_OK;
}
