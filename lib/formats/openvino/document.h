/* An IR file's layers and edges, with a name for each tensor. The reader and the runner share it.
 */
#ifndef LW_FORMATS_OPENVINO_DOCUMENT_H
#define LW_FORMATS_OPENVINO_DOCUMENT_H

#include "base/arena.h"
#include "base/map.h"
#include "base/mapping.h"

#include <layerwalk/array.h>

#include <libxml/tree.h>

/* An output of a layer. */
typedef struct lw_ir_port {
    const xmlNode *element;
    const char *id;
    const char *layer_id;
    const char *tensor; /* Unique in the document. */
    lw_dtype dtype;     /* As the file declares them. */
    lw_shape shape;
    bool is_used;
} lw_ir_port;

typedef struct lw_ir_layer {
    xmlNode *element;
    const char *id;
    const char *name;
    const char *type;
    lw_ir_port **inputs;
    size_t input_count;
    lw_ir_port *outputs;
    size_t output_count;
} lw_ir_layer;

typedef struct lw_ir_graph {
    lw_ir_layer *layers;
    size_t count;
    lw_ir_layer **by_id;
} lw_ir_graph;

/* Start from {0}. */
typedef struct lw_ir_document {
    xmlDoc *xml;
    lw_arena arena;
    lw_map names; /* Those that tensors have. */
    lw_ir_graph main;
} lw_ir_document;

/* Whether the root element is that of an IR file. Only the start of the file is read. */
bool lw_ir_recognise(lw_bytes file);
LW_MUST_USE lw_status lw_ir_parse(lw_bytes file, xmlDoc **xml, lw_error *error);

/* The caller closes the document, also after a failure. */
LW_MUST_USE lw_status lw_ir_open(lw_ir_document *document, lw_bytes file, lw_error *error);
void lw_ir_close(lw_ir_document *document);
/* `element` holds <layers> and <edges>. */
LW_MUST_USE lw_status lw_ir_index(lw_ir_document *document, const xmlNode *element,
                                  lw_ir_graph *graph, lw_error *error);
LW_MUST_USE lw_status lw_ir_name_tensors(lw_ir_document *document, const lw_ir_graph *graph,
                                         lw_error *error);
/* NULL if there is none. */
lw_ir_layer *lw_ir_find_layer(const lw_ir_graph *graph, const char *id);
/* OpenVINO ignores the case of a type. */
bool lw_ir_is(const lw_ir_layer *layer, const char *type);

/* Elements. Each takes NULL, and gives NULL for what is absent. */
xmlNode *lw_ir_child(const xmlNode *parent, const char *tag);
/* The next sibling with the same tag. */
xmlNode *lw_ir_next(const xmlNode *element);
size_t lw_ir_count(const xmlNode *parent, const char *tag);
const char *lw_ir_property(const xmlNode *element, const char *name, const char *fallback);

/* Either spelling, "f32" or "FP32"; unknown if Layerwalk has no such type. */
lw_dtype lw_ir_dtype(const char *name);
/* The first spelling and the second, which ports use; NULL if OpenVINO has no such type. */
const char *lw_ir_dtype_name(lw_dtype dtype);
const char *lw_ir_precision_name(lw_dtype dtype);
/* A size, or LW_DIM_UNKNOWN for "?", "-1" and a range such as "1..8". False if it is none of these.
 */
bool lw_ir_parse_dim(const char *text, int64_t *dim);

#endif
