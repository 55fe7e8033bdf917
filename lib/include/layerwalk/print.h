/* Visitors that describe a network. Errors in writing stay on the stream, for its owner to find. */
#ifndef LAYERWALK_PRINT_H
#define LAYERWALK_PRINT_H

#include <layerwalk/network.h>

#include <stdio.h>

LW_BEGIN_DECLS

/* A summary and a table of layers, for people. */
LW_API LW_MUST_USE lw_status lw_print(const lw_network *network, FILE *stream, lw_error *error);

/* One JSON object, with a line for each layer. */
LW_API LW_MUST_USE lw_status lw_print_json(const lw_network *network, FILE *stream,
                                           lw_error *error);

LW_END_DECLS

#endif
