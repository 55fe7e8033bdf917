/* Files that appear whole or not at all: written beside their destination, then renamed. */
#ifndef LAYERWALK_OUTPUT_H
#define LAYERWALK_OUTPUT_H

#include <layerwalk/error.h>

#include <stdbool.h>
#include <stdio.h>

LW_BEGIN_DECLS

typedef struct lw_output {
    FILE *stream; /* Write here; errors are noticed when the output is closed. */
    char *path;
    char *temporary_path;       /* NULL for a device, a pipe or standard output, which are written
                                   directly. */
    struct lw_sweeper *sweeper; /* Private: a child that removes it if this process is killed. */
} lw_output;

/* The path "-" is standard output. It refuses to replace an SQLite database, such as a trace, or a
 * read-only file. On success, lw_output_close() must follow. */
LW_API LW_MUST_USE lw_status lw_output_open(lw_output *output, const char *path, lw_error *error);

/* Publishes the file if `outcome` is LW_OK and every write succeeded; otherwise leaves the
 * destination as it was. Returns `outcome`, or the failure to write. */
LW_API LW_MUST_USE lw_status lw_output_close(lw_output *output, lw_status outcome, lw_error *error);

/* Whether both paths lead to one existing file. */
LW_API bool lw_same_file(const char *a, const char *b);
/* Whether the path leads to an SQLite database. */
LW_API bool lw_is_database(const char *path);

LW_END_DECLS

#endif
