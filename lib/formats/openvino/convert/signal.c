/* Fourier transforms, and the decoding of sequences. */
#include "formats/openvino/convert/tables.h"

enum {
    INVERSE = 1,
    REAL = 2,
};

/* One axis at a time. The last that is listed is the one-sided one, which a real signal meets first
 * on its way to a spectrum, and last on its way back. A size of -1 takes the axis as it is. */
static void convert_fourier(lw_ir_node *node, int variant) {
    lw_draft *draft = &node->draft;
    bool is_inverse = (variant & INVERSE) != 0;
    bool is_real = (variant & REAL) != 0;
    lw_ints axes = lw_ir_constant_ints(node, 1);
    lw_ints sizes = lw_ir_constant_ints(node, 2);
    if (!lw_draft_require(draft,
                          axes.count > 0 && (sizes.count == 0 || sizes.count == axes.count))) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *values = lw_ir_input(node, 0);
    values = is_real && !is_inverse ? lw_step_unsqueeze(draft, values, LW_INTS(-1)) : values;
    for (size_t turn = 0; turn < axes.count; turn++) {
        size_t i = is_inverse ? turn : axes.count - 1 - turn;
        /* A negative axis does not count the one that holds the pairs. */
        int64_t axis = axes.values[i] < 0 && axes.values[i] >= -LW_MAX_RANK ? axes.values[i] - 1
                                                                            : axes.values[i];
        int64_t length = sizes.count > 0 && sizes.values[i] > 0 ? sizes.values[i] : 0;
        lw_descriptor fourier =
            LW_STEP_FIELDS(FOURIER, fourier, .axis = axis, .length = length, .inverse = is_inverse,
                           .one_sided = is_real && i + 1 == axes.count);
        values = lw_step_layer(draft, fourier, LW_NAMES(values));
    }
    values = is_real && is_inverse ? lw_step_squeeze(draft, values, LW_INTS(-1)) : values;
    lw_draft_end_body(draft, LW_NAMES(values));
}

/* A window that is shorter than a frame stands in its middle. */
static void convert_short_fourier(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_ints frame = lw_ir_constant_ints(node, 2);
    int64_t cells = lw_ir_input_dim(node, 1, 0);
    int rank = lw_ir_input_port(node, 0)->shape.rank;
    bool has_frames_last = lw_ir_bool(node, "transpose_frames", false);
    if (!lw_draft_require(draft, frame.count == 1 && cells > 0 && cells <= frame.values[0] &&
                                     (rank == 1 || rank == 2))) {
        return;
    }
    int64_t spare = frame.values[0] - cells;
    lw_descriptor pad = lw_descriptor_default(LW_KIND_PAD);
    pad.as.pad.pads = lw_draft_ints(draft, LW_INTS(spare / 2, spare - spare / 2));
    lw_draft_begin_body(draft);
    const char *signal = lw_ir_input(node, 0);
    signal = rank == 1 ? lw_step_unsqueeze(draft, signal, LW_INTS(0)) : signal;
    const char *window = lw_ir_input(node, 1);
    window = spare > 0 ? lw_step_layer(draft, pad, LW_NAMES(window)) : window;
    lw_layer_spec transform = {.descriptor = lw_descriptor_default(LW_KIND_SHORT_FOURIER),
                               .inputs = LW_NAMES(signal, window),
                               .field_inputs = &(lw_field_input){"step", lw_ir_input(node, 3)},
                               .field_input_count = 1};
    const char *spectra = lw_draft_step(draft, transform);
    spectra = has_frames_last ? lw_step_permute(draft, spectra, LW_INTS(0, 2, 1, 3)) : spectra;
    lw_draft_end_body(draft,
                      LW_NAMES(rank == 1 ? lw_step_squeeze(draft, spectra, LW_INTS(0)) : spectra));
}

static void convert_decoder(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.ctc_greedy = (lw_ctc_greedy_descriptor){
        .merges = lw_ir_bool(node, "merge_repeated", true),
        .dtype = lw_ir_dtype(lw_ir_text(node, "classes_index_type", "i32")),
        .length_dtype = lw_ir_dtype(lw_ir_text(node, "sequence_length_type", "i32")),
    };
}

/* It takes [steps, batch, classes] and a mask, which ends a sample at its first 0. It gives floats
 * of [batch, steps, 1, 1]. */
static void convert_masked_decoder(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_descriptor decoder = lw_descriptor_default(LW_KIND_CTC_GREEDY);
    decoder.as.ctc_greedy.merges = lw_ir_bool(node, "ctc_merge_repeated", true);
    decoder.as.ctc_greedy.dtype = lw_ir_output_port(node, 0)->dtype;
    lw_draft_begin_body(draft);
    const char *mask =
        lw_step_cast(draft, lw_step_cast(draft, lw_ir_input(node, 1), LW_BOOL), LW_INT32);
    mask =
        lw_step_layer(draft, LW_STEP_FIELDS(CUMULATIVE, cumulative, .operation = LW_REDUCE_PRODUCT),
                      LW_NAMES(mask));
    const char *lengths = lw_step_sum(draft, mask, 0, false);
    const char *scores = lw_step_permute(draft, lw_ir_input(node, 0), LW_INTS(1, 0, 2));
    const char *classes = lw_step_layer(draft, decoder, LW_NAMES(scores, lengths));
    lw_draft_end_body(draft, LW_NAMES(lw_step_unsqueeze(draft, classes, LW_INTS(2, 3))));
}

static const lw_ir_operator rows[] = {
    {{"CTCGreedyDecoder", LW_KIND_CALL}, convert_masked_decoder, 0},
    {{"CTCGreedyDecoderSeqLen", LW_KIND_CTC_GREEDY}, convert_decoder, 0},
    {{"DFT", LW_KIND_CALL}, convert_fourier, 0},
    {{"IDFT", LW_KIND_CALL}, convert_fourier, INVERSE},
    {{"IRDFT", LW_KIND_CALL}, convert_fourier, INVERSE | REAL},
    {{"RDFT", LW_KIND_CALL}, convert_fourier, REAL},
    {{"STFT", LW_KIND_CALL}, convert_short_fourier, 0},
};

const lw_operator_table lw_ir_signal_table = LW_OPERATOR_TABLE(rows);
