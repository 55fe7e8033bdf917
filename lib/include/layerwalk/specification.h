/* Specifications: what a network should be, in XML. docs/checking.md gives the format. */
#ifndef LAYERWALK_SPECIFICATION_H
#define LAYERWALK_SPECIFICATION_H

#include <layerwalk/expect.h>

#include <stdio.h>

LW_BEGIN_DECLS

typedef struct lw_specification lw_specification;

/* Writes a specification that pins the whole of the network's structure. Errors in writing stay on
 * the stream, for its owner to find. */
LW_API LW_MUST_USE lw_status lw_snapshot(const lw_network *network, FILE *stream, lw_error *error);

/* Fails, with the line, on anything that it does not understand, and on a specification that
 * asserts nothing. Reads no other file. The caller frees the specification. */
LW_API LW_MUST_USE lw_status lw_specification_load(const char *path,
                                                   lw_specification **specification,
                                                   lw_error *error);
LW_API void lw_specification_free(lw_specification *specification);

/* Adds to `findings`, which the caller frees either way. A mismatch is not an error. */
LW_API LW_MUST_USE lw_status lw_check(const lw_network *network,
                                      const lw_specification *specification, lw_findings *findings,
                                      lw_error *error);

/* A JUnit report, with a test case for each layer that was looked at. */
LW_API LW_MUST_USE lw_status lw_findings_write_junit(const lw_findings *findings, const char *suite,
                                                     FILE *stream, lw_error *error);

LW_END_DECLS

#endif
