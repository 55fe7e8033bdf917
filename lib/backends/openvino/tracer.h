/* One run of the OpenVINO runner: its state and its stages.
 *
 * The C interface cannot add outputs, so the model is edited. If its tensors do not fit the memory,
 * it is cut into pieces, each fed with what those before it gave. Running the whole model again for
 * other tensors would not do: it would be fused otherwise, and the values would not fit together.
 */
#ifndef LW_BACKENDS_OPENVINO_TRACER_H
#define LW_BACKENDS_OPENVINO_TRACER_H

#include "backends/openvino/runtime.h"
#include "backends/runner/child/kept.h"
#include "graph/network.h"

typedef struct vino_tracer vino_tracer;

/* The layers of the main graph with ids from `first` to before `end`, and those that only compute
 * weights. */
typedef struct vino_piece {
    size_t first;
    size_t end;
    lw_list inputs;  /* const lw_tensor *: results of earlier pieces, after the model's inputs. */
    lw_list outputs; /* const lw_tensor * */
} vino_piece;

typedef struct vino_tensor {
    bool is_wanted;
    bool is_fixed;   /* It follows from the weights alone. */
    size_t last_use; /* A layer's id, or SIZE_MAX for an output of the model. */
    size_t fed_to;   /* The `end` of the last piece that lists it as an input. */
    lw_array held;   /* Owned, while a later piece or the check of fidelity needs it. */
} vino_tensor;

/* Reads the model into OpenVINO: as it is if `piece` is NULL, and otherwise that piece of it. */
typedef lw_status vino_editor(vino_tracer *tracer, const vino_piece *piece, void **model);

struct vino_tracer {
    lw_server *server;
    lw_error *error;
    vino_runtime runtime;
    vino_editor *read;
    lw_named_shape *largest; /* The shapes of the largest sample. */
    lw_kept untouched;       /* The untouched outputs of each sample in turn. */
    const char *precision;   /* What the device computes in, or NULL. */

    lw_network *network;
    vino_tensor *tensors; /* By id. */
    lw_list pieces;       /* vino_piece */
    vino_session session; /* Kept from one sample to the next if there is one piece. */
    bool is_in_folder;    /* The working directory has become the model's. */
    bool gave_up;         /* An edited model failed, so only the outputs are sent. */
};

vino_editor vino_read_ir;
vino_editor vino_read_onnx;
vino_editor vino_read_tflite;

/* The path of a file in the scratch folder, which then holds these bytes. */
LW_MUST_USE lw_status vino_write_scratch(vino_tracer *tracer, const char *name, lw_bytes bytes,
                                         const char **path);

/* Runs every sample as the runtime's users would, and keeps the outputs. */
LW_MUST_USE lw_status vino_run_untouched(vino_tracer *tracer);
/* A device may report a narrow precision, yet compute a quantised model in f32. If asking for f32
 * gives the untouched outputs bit for bit, this makes that the precision. It needs the network. */
LW_MUST_USE lw_status vino_settle_precision(vino_tracer *tracer);
/* Sends the next sample's kept outputs, and says how the held ones compare with them. */
LW_MUST_USE lw_status vino_send_untouched(vino_tracer *tracer, lw_fidelity *fidelity);

LW_MUST_USE lw_status vino_cut_into_pieces(vino_tracer *tracer);
void vino_free_pieces(vino_tracer *tracer);
/* Whether the layer that computes this tensor of the main graph is left out of a piece. */
bool vino_piece_drops(const vino_tracer *tracer, const vino_piece *piece, const char *tensor);

/* Runs the model's inputs, and a piece's if it is not NULL, through a session. */
LW_MUST_USE lw_status vino_feed(vino_tracer *tracer, vino_session *session,
                                const vino_piece *piece);
/* `type` is "value" or "output". */
LW_MUST_USE lw_status vino_send(vino_tracer *tracer, const char *type, const lw_tensor *tensor,
                                const lw_array *array);
LW_MUST_USE lw_status vino_trace_sample(vino_tracer *tracer, size_t sample);

static inline const lw_tensor *vino_tensor_at(const lw_list *tensors, size_t index) {
    return ((const lw_tensor *const *)tensors->items)[index];
}

#endif
