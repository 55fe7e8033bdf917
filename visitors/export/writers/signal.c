/* Signal processing. */
#include "writers.h"

static void write_fourier(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_fourier_descriptor *fourier = &descriptor->as.fourier;
    bool has_length = fourier->length != 0 || lw_runtime_field(self, "length") != NULL;
    bool axis_is_input = self->opset >= 20 || lw_runtime_field(self, "axis") != NULL;
    lw_final_node(self, "DFT",
                  LW_NAMES(lw_input(self, 0),
                           has_length ? lw_field_scalar(self, "length", LW_INT64) : "",
                           axis_is_input ? lw_field_scalar(self, "axis", LW_INT64) : ""));
    lw_need(self, axis_is_input ? 20 : 0);
    if (!axis_is_input) {
        lw_set_int(self, "axis", fourier->axis);
    }
    lw_set_int(self, "inverse", fourier->inverse);
    lw_set_int(self, "onesided", fourier->one_sided);
}

static void write_short_fourier(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_short_fourier_descriptor *fourier = &descriptor->as.short_fourier;
    bool has_length = fourier->length != 0 || lw_runtime_field(self, "length") != NULL;
    lw_final_node(self, "STFT",
                  LW_NAMES(lw_input(self, 0), lw_field_scalar(self, "step", LW_INT64),
                           lw_input(self, 1),
                           has_length ? lw_field_scalar(self, "length", LW_INT64) : ""));
    lw_set_int(self, "onesided", fourier->one_sided);
}

static void write_signal_window(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_signal_window_descriptor *window = &descriptor->as.signal_window;
    static const char *const types[] = {[LW_TAPER_HANN] = "HannWindow",
                                        [LW_TAPER_HAMMING] = "HammingWindow",
                                        [LW_TAPER_BLACKMAN] = "BlackmanWindow"};
    lw_final_node(self, types[window->function],
                  LW_NAMES(lw_field_scalar(self, "length", LW_INT64)));
    /* Opset 29 made Hamming's coefficients attributes, with other defaults. */
    bool is_stated = window->coefficients.count == 2;
    if (is_stated && window->function != LW_TAPER_HAMMING) {
        lw_refuse(self, "coefficients that ONNX's window lacks");
    } else if (is_stated || (window->function == LW_TAPER_HAMMING && self->opset >= 29)) {
        lw_need(self, is_stated ? 29 : 0);
        lw_set_float(self, "alpha", is_stated ? window->coefficients.values[0] : 25.0 / 46);
        lw_set_float(self, "beta", is_stated ? window->coefficients.values[1] : 21.0 / 46);
    }
    lw_set_int(self, "periodic", window->periodic);
    lw_set_int(self, "output_datatype", lw_dtype_to_onnx(window->dtype));
}

static void write_mel_weights(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_mel_weights_descriptor *weights = &descriptor->as.mel_weights;
    lw_final_node(self, "MelWeightMatrix",
                  LW_NAMES(lw_field_scalar(self, "bands", LW_INT64),
                           lw_field_scalar(self, "length", LW_INT64),
                           lw_field_scalar(self, "sample_rate", LW_INT64),
                           lw_field_scalar(self, "low", LW_FLOAT32),
                           lw_field_scalar(self, "high", LW_FLOAT32)));
    lw_set_int(self, "output_datatype", lw_dtype_to_onnx(weights->dtype));
}

const lw_writer_row lw_signal_writers[] = {
    {LW_KIND_FOURIER, write_fourier},
    {LW_KIND_SHORT_FOURIER, write_short_fourier},
    {LW_KIND_SIGNAL_WINDOW, write_signal_window},
    {LW_KIND_MEL_WEIGHTS, write_mel_weights},
    {0},
};
