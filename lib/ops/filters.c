/* The weights that go with Fourier transforms: windows and mel filters. */
#include "ops/support/rule.h"

#include <math.h>

static lw_status infer_signal_window(lw_call *call) {
    const lw_signal_window_descriptor *window = &call->descriptor.as.signal_window;
    int64_t length = LW_IS_KNOWN(call, length) ? window->length : LW_DIM_UNKNOWN;
    call->outputs[0] = (lw_array){window->dtype, LW_SHAPE(length), NULL};
    return lw_require_range(call, "length", LW_INTS(window->length), 0);
}

static lw_status run_signal_window(lw_call *call) {
    static const double coefficients[][3] = {
        [LW_TAPER_HANN] = {0.5, 0.5, 0},
        [LW_TAPER_HAMMING] = {25.0 / 46, 21.0 / 46, 0},
        [LW_TAPER_BLACKMAN] = {0.42, 0.5, 0.08},
    };
    const lw_signal_window_descriptor *window = &call->descriptor.as.signal_window;
    const double *a = coefficients[window->function];
    double stated[3] = {0};
    if (window->coefficients.count > 0) {
        LW_TRY(lw_require_length(call, "coefficients", window->coefficients.count, 2));
        stated[0] = window->coefficients.values[0];
        stated[1] = window->coefficients.values[1];
        a = stated;
    }
    double period = (double)(window->periodic ? window->length : window->length - 1);
    for (size_t i = 0; i < (size_t)window->length; i++) {
        double angle = 2 * M_PI * (double)i / period;
        lw_array_set(&call->outputs[0], i, a[0] - a[1] * cos(angle) + a[2] * cos(2 * angle));
    }
    return LW_OK;
}

const lw_op lw_op_signal_window = {infer_signal_window, run_signal_window, 0};

static lw_status infer_mel_weights(lw_call *call) {
    const lw_mel_weights_descriptor *mel = &call->descriptor.as.mel_weights;
    call->outputs[0] = (lw_array){mel->dtype, LW_SHAPE(LW_DIM_UNKNOWN, LW_DIM_UNKNOWN), NULL};
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_range(call, "bands", LW_INTS(mel->bands), 0));
    LW_TRY(lw_require_range(call, "length", LW_INTS(mel->length), 1));
    LW_TRY(lw_require_range(call, "sample_rate", LW_INTS(mel->sample_rate), 1));
    call->outputs[0].shape = LW_SHAPE(mel->length / 2 + 1, mel->bands);
    return LW_OK;
}

static double to_mel(double hertz) {
    return 2595 * log10(1 + hertz / 700);
}

/* The bin of one of the `bands + 2` corners, which stop a step short of the highest frequency. */
static double corner_bin(const lw_mel_weights_descriptor *mel, int64_t corner) {
    double step = (to_mel(mel->high) - to_mel(mel->low)) / (double)(mel->bands + 2);
    double hertz = 700 * (pow(10, (to_mel(mel->low) + (double)corner * step) / 2595) - 1);
    return floor((double)(mel->length + 1) * hertz / (double)mel->sample_rate);
}

static lw_status run_mel_weights(lw_call *call) {
    const lw_mel_weights_descriptor *mel = &call->descriptor.as.mel_weights;
    for (int64_t band = 0; band < mel->bands; band++) {
        double peak = corner_bin(mel, band + 1);
        double rise = peak - corner_bin(mel, band);
        double fall = corner_bin(mel, band + 2) - peak;
        for (int64_t bin = 0; bin < call->outputs[0].shape.dims[0]; bin++) {
            double distance = (double)bin - peak;
            double weight = distance == 0 ? 1 : 1 - fabs(distance) / (distance < 0 ? rise : fall);
            lw_array_set(&call->outputs[0], (size_t)(bin * mel->bands + band), fmax(weight, 0));
        }
    }
    return LW_OK;
}

const lw_op lw_op_mel_weights = {infer_mel_weights, run_mel_weights, 0};
