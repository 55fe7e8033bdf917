/* A model's file: the binding ids of its tensors, and copies of it that have further outputs. */
#ifndef LW_BACKENDS_ARMNN_SOURCE_H
#define LW_BACKENDS_ARMNN_SOURCE_H

#include "formats/armnn/index.h"

typedef struct armnn_source {
    armnn_index index; /* Of a TFLite model, it has the first sub-graph and no layers. */
    lw_map bindings;   /* The name of an input or output to its int32_t id. */
    bool needs_copy;   /* Arm NN loads it only as `expose` writes it. */
    lw_error *error;
} armnn_source;

typedef struct armnn_editor {
    /* Fills in `bindings`, and `index.results` with every tensor that can be exposed. */
    lw_status (*open)(armnn_source *source);
    /* Writes a copy in which those tensors, none of which is an output, are outputs too. */
    lw_status (*expose)(armnn_source *source, lw_names names, int32_t *ids, lw_text *copy);
} armnn_editor;

extern const armnn_editor armnn_edit_armnn;
extern const armnn_editor armnn_edit_tflite;

#endif
