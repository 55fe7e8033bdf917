/* Specifications: what a network should be, in XML. docs/specifications.md has the format. */
#ifndef LAYERWALK_SPECIFICATION_H
#define LAYERWALK_SPECIFICATION_H

#include <layerwalk/expect.h>

#include <stdio.h>

LW_BEGIN_DECLS

typedef struct lw_specification lw_specification;

/* {0} gives the defaults. */
typedef struct lw_snapshot_options {
    /* Leaves out what training and calibration change: weights' values, scales and zero points. */
    bool graph_only;
} lw_snapshot_options;

/* Writes a specification that pins the whole network. `options` may be NULL. Errors in writing stay
 * on the stream, for its owner to find, here and below. */
LW_API LW_MUST_USE lw_status lw_snapshot(const lw_network *network,
                                         const lw_snapshot_options *options, FILE *stream,
                                         lw_error *error);

/* Writes the snapshot at `path` as it should now be. Its rules and comments are kept, and so is
 * each statement that still holds. Fails if it is a specification but no snapshot. */
LW_API LW_MUST_USE lw_status lw_snapshot_update(const lw_network *network, const char *path,
                                                FILE *stream, lw_error *error);

/* Writes an XML Schema of specifications, for editors. */
LW_API LW_MUST_USE lw_status lw_specification_write_schema(FILE *stream, lw_error *error);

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

/* Whether the network keeps within what the `every`, `none` and `only` rules allow. How many layers
 * a rule selects does not matter here. Fails if there is no such rule. */
LW_API LW_MUST_USE lw_status lw_specification_admits(const lw_specification *specification,
                                                     const lw_network *network, bool *admits,
                                                     lw_error *error);

/* Loads and checks, for an assertion macro. If false, `report` gets each mismatch, or the error. */
LW_API LW_MUST_USE bool lw_specification_holds(const lw_network *network, const char *path,
                                               lw_text *report);

/* A JUnit report, with a test case for each rule and each layer that was looked at. */
LW_API LW_MUST_USE lw_status lw_findings_write_junit(const lw_findings *findings, const char *suite,
                                                     FILE *stream, lw_error *error);

LW_END_DECLS

#endif
