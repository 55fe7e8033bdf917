/* What a file format provides. */
#ifndef LW_FORMATS_FORMAT_H
#define LW_FORMATS_FORMAT_H

#include "graph/builder.h"

#include <layerwalk/formats.h>

/* Some rows of a format's converters. Each is a struct whose first member is an lw_operator. */
typedef struct lw_operator_table {
    const void *rows;
    size_t count;
    size_t row_size;
} lw_operator_table;

#define LW_OPERATOR_TABLE(rows)                                                                    \
    { rows, LW_COUNT(rows), sizeof *(rows) }

typedef struct lw_model_file {
    const char *path;
    lw_bytes bytes;      /* Mapped for as long as the network lives. */
    const char *weights; /* The file that the user named for them, or NULL. */
    bool opens_sizes;    /* For a format with usual sizes. */
} lw_model_file;

typedef struct lw_format {
    const char *name;  /* In `show --json` and in traces. */
    const char *title; /* As its maker spells it. */
    /* A quick look at how the file starts. It must also accept a file that is cut short. */
    bool (*recognise)(lw_bytes file);
    /* Adds the model to the builder. */
    lw_status (*read)(lw_builder *builder, const lw_model_file *file, lw_error *error);
    const lw_operator_table *const *tables; /* Ends in NULL. */
    bool has_weights_file;                  /* Whether a user may name one. */
    bool ports_go_by_name;    /* Its files list inputs and outputs in no fixed order. */
    bool outputs_go_by_place; /* Their names are those of layers, and no caller sees them. */
    bool has_usual_sizes;     /* Its runtime takes inputs of other sizes than a file states. */
    const char *const *names_in_folder; /* If a folder can be a model; ends in NULL. */
} lw_format;

/* In the order in which they are tried; ends in NULL. */
extern const lw_format *const lw_formats[];

extern const lw_format lw_format_armnn;
extern const lw_format lw_format_barracuda;
extern const lw_format lw_format_mnn;
extern const lw_format lw_format_onnx;
extern const lw_format lw_format_openvino;
extern const lw_format lw_format_paddle;
extern const lw_format lw_format_pytorch;
extern const lw_format lw_format_tflite;

/* Whether a word is among those of a list, which has spaces between them. */
bool lw_is_listed(const char *word, const char *list);

/* Maps the type of each of the format's operators to its row. */
LW_MUST_USE lw_status lw_index_operators(const lw_format *format, lw_map *index, lw_error *error);

/* Maps a file that the model names or implies. It fails with LW_ERROR_FORMAT if links lead out of
 * the model's folder, unless to where the model's own link leads, as in a model cache. */
LW_MUST_USE lw_status lw_map_companion(lw_builder *builder, const char *path, lw_bytes *bytes,
                                       lw_error *error);

/* Maps the weights file that the user named, or else the first of `candidates` that is beside the
 * model. A candidate that starts with a dot replaces the model's extension. A model without its
 * weights can still be looked at, so if there is none, `missing` says why and is otherwise NULL. */
LW_MUST_USE lw_status lw_map_weights(lw_builder *builder, const lw_model_file *file,
                                     lw_names candidates, lw_bytes *weights, const char **missing,
                                     lw_error *error);

/* If a file only stands in for a large one, what it is and how to get that; otherwise NULL. */
const char *lw_explain_pointer(lw_bytes file);
/* Fails, and says what a file that no format recognises appears to be. */
LW_MUST_USE lw_status lw_explain_foreign_file(lw_bytes file, lw_error *error);

#endif
