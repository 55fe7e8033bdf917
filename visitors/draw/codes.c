/* A tensor's scale and zero point are its own, or else those of a layer that is tucked away. */
#include "codes.h"

#include <math.h>

/* The least and the greatest; NaN while there is none. */
typedef struct codes {
    double scales[2];
    double zero_points[2];
} codes;

static void widen(double range[2], double value) {
    range[0] = fmin(range[0], value);
    range[1] = fmax(range[1], value);
}

/* The quantise that follows a result, or the dequantise that gives a weight. */
static const lw_layer *tucked_converter(const lw_plan *plan, const lw_tensor *tensor) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    if (producer != NULL && lw_layer_kind(producer) == LW_KIND_DEQUANTISE &&
        lw_plan_of(plan, producer)->fate == LW_FATE_WEIGHT) {
        return producer;
    }
    for (size_t i = 0; i < lw_tensor_user_count(tensor); i++) {
        const lw_layer *user = lw_tensor_user(tensor, i);
        if (lw_layer_kind(user) == LW_KIND_QUANTISE && lw_layer_input(user, 0) == tensor &&
            lw_plan_of(plan, user)->fate == LW_FATE_ROUNDING) {
            return user;
        }
    }
    return NULL;
}

static void widen_by_input(double range[2], const lw_layer *layer, size_t index) {
    const lw_tensor *input = lw_layer_input(layer, index);
    const lw_array *array = input != NULL ? lw_tensor_constant(input) : NULL;
    size_t count = array != NULL && lw_dtype_is_numeric(array->dtype) ? lw_array_count(array) : 0;
    for (size_t i = 0; i < count; i++) {
        widen(range, lw_array_get(array, i));
    }
}

static void take_in(codes *all, const lw_plan *plan, const lw_tensor *tensor) {
    const lw_quantisation *own = lw_tensor_quantisation(tensor);
    const lw_layer *converter = own == NULL && plan->folds ? tucked_converter(plan, tensor) : NULL;
    for (size_t i = 0; own != NULL && i < own->scales.count; i++) {
        widen(all->scales, own->scales.values[i]);
    }
    for (size_t i = 0; own != NULL && i < own->zero_points.count; i++) {
        widen(all->zero_points, (double)own->zero_points.values[i]);
    }
    if (converter != NULL) {
        widen_by_input(all->scales, converter, 1);
        widen_by_input(all->zero_points, converter, 2);
    }
}

static void append_range(lw_text *text, const double range[2], int digits) {
    if (isnan(range[0]) || range[0] == range[1]) {
        lw_text_format(text, "%.*g", digits + 2, isnan(range[0]) ? 0 : range[0]);
    } else {
        lw_text_format(text, "%.*g…%.*g", digits, range[0], digits, range[1]);
    }
}

static void append_codes(lw_text *text, const codes *all, const char *first, const char *second) {
    enum {
        SCALE_DIGITS = 2,
        ZERO_POINT_DIGITS = 10,
    };
    if (!isnan(all->scales[0])) {
        lw_text_append(text, first);
        append_range(text, all->scales, SCALE_DIGITS);
        lw_text_append(text, second);
        append_range(text, all->zero_points, ZERO_POINT_DIGITS);
    }
}

/* A bias of int32 has the scale of its product, which says nothing new. */
void lw_text_codes(lw_text *text, const lw_plan *plan, const lw_repeat *within, lw_ports ports,
                   size_t index) {
    codes all = {{NAN, NAN}, {NAN, NAN}};
    const lw_layer *layer = ports.layer;
    for (size_t i = 0; i < lw_member_count(within) && (i == 0 || !isnan(all.scales[0])); i++) {
        ports.layer = lw_member(plan, within, layer, i);
        const lw_tensor *tensor = lw_ports_tensor(ports, index);
        const lw_layer *producer = tensor != NULL ? lw_tensor_producer(tensor) : NULL;
        bool is_decoded =
            !ports.are_outputs && producer != NULL && lw_layer_kind(producer) == LW_KIND_DEQUANTISE;
        if (tensor != NULL &&
            lw_tensor_dtype(is_decoded ? lw_layer_input(producer, 0) : tensor) != LW_INT32) {
            take_in(&all, plan, tensor);
        }
    }
    append_codes(text, &all, "", ", ");
}

void lw_text_tensor_codes(lw_text *text, const lw_plan *plan, const lw_tensor *tensor) {
    codes all = {{NAN, NAN}, {NAN, NAN}};
    take_in(&all, plan, tensor);
    append_codes(text, &all, ", scale ", ", zero ");
}
