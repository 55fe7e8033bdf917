/* ONNX's signal processing. */
#include "formats/onnx/convert/tables.h"

static void convert_fourier(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_fourier_descriptor *fourier = &node->draft.descriptor.as.fourier;
    fourier->axis = lw_onnx_int(node, "axis", node->opset < 20 ? 1 : -2);
    fourier->inverse = lw_onnx_int(node, "inverse", 0) != 0;
    fourier->one_sided = lw_onnx_int(node, "onesided", 0) != 0;
    lw_draft_bind(&node->draft, "length", 1);
    lw_draft_bind(&node->draft, "axis", 2);
}

static void convert_short_fourier(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.short_fourier.one_sided = lw_onnx_int(node, "onesided", 1) != 0;
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 2));
    lw_draft_bind(&node->draft, "step", 1);
    lw_draft_bind(&node->draft, "length", 3);
}

static void convert_window(lw_onnx_node *node, int function) {
    lw_signal_window_descriptor *window = &node->draft.descriptor.as.signal_window;
    window->function = (lw_taper)function;
    window->periodic = lw_onnx_int(node, "periodic", 1) != 0;
    window->dtype = lw_onnx_dtype(node, "output_datatype", LW_FLOAT32);
    if (function == LW_TAPER_HAMMING && node->opset >= 29) {
        window->coefficients =
            lw_draft_floats(&node->draft, LW_FLOATS(lw_onnx_float(node, "alpha", 0.54F),
                                                    lw_onnx_float(node, "beta", 0.46F)));
    }
    lw_draft_bind(&node->draft, "length", 0);
}

static void convert_mel_weights(lw_onnx_node *node, int variant) {
    (void)variant;
    static const char *const fields[] = {"bands", "length", "sample_rate", "low", "high"};
    node->draft.descriptor.as.mel_weights.dtype =
        lw_onnx_dtype(node, "output_datatype", LW_FLOAT32);
    for (size_t i = 0; i < LW_COUNT(fields); i++) {
        lw_draft_bind(&node->draft, fields[i], i);
    }
}

static const lw_onnx_operator rows[] = {
    {{"BlackmanWindow", LW_KIND_SIGNAL_WINDOW}, convert_window, LW_TAPER_BLACKMAN},
    {{"DFT", LW_KIND_FOURIER}, convert_fourier, 0},
    {{"HammingWindow", LW_KIND_SIGNAL_WINDOW}, convert_window, LW_TAPER_HAMMING},
    {{"HannWindow", LW_KIND_SIGNAL_WINDOW}, convert_window, LW_TAPER_HANN},
    {{"MelWeightMatrix", LW_KIND_MEL_WEIGHTS}, convert_mel_weights, 0},
    {{"STFT", LW_KIND_SHORT_FOURIER}, convert_short_fourier, 0},
};

const lw_operator_table lw_onnx_signal_table = LW_OPERATOR_TABLE(rows);
