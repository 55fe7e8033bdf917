/* What a file format provides. */
#ifndef LW_FORMATS_FORMAT_H
#define LW_FORMATS_FORMAT_H

#include "graph/builder.h"

typedef struct lw_format {
    const char *name;
    /* A quick look at how the file starts. It must also accept a file that is cut short. */
    bool (*recognise)(lw_bytes file);
    /* Adds the model to the builder. `file` stays mapped for as long as the network lives. */
    lw_status (*read)(lw_builder *builder, const char *path, lw_bytes file, lw_error *error);
} lw_format;

extern const lw_format lw_format_onnx;

/* Fails, and says what a file that no format recognises appears to be. */
LW_MUST_USE lw_status lw_explain_foreign_file(lw_bytes file, lw_error *error);

#endif
