/* The model formats that Layerwalk reads, and the operators that it understands in each. */
#ifndef LAYERWALK_FORMATS_H
#define LAYERWALK_FORMATS_H

#include <layerwalk/descriptor.h>

LW_BEGIN_DECLS

typedef struct lw_operator {
    const char *type; /* An ONNX operator outside the default domain is "domain:type". */
    lw_kind kind; /* What it usually becomes; LW_KIND_COUNT if it is no layer, such as a weight. */
} lw_operator;

/* Each gives NULL past the last. The name is what lw_network_format() gives: "onnx". */
LW_API const char *lw_format_name(size_t format);
LW_API const lw_operator *lw_format_operator(size_t format, size_t index);

LW_END_DECLS

#endif
