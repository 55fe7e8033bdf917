/* The table in which a user states what the files of a dump hold. */
#ifndef LW_JOBS_IMPORT_MAP_H
#define LW_JOBS_IMPORT_MAP_H

#include "jobs/import/layout.h"

/* What a row leaves empty is NULL, unknown or 0. */
typedef struct lw_map_row {
    const char *file;
    const lw_tensor *tensor;
    lw_dtype dtype;
    const lw_memory_layout *layout;
    double scale;
    int64_t zero_point;
} lw_map_row;

/* Appends an lw_map_row for each row of a CSV file. Their strings are in `arena`. */
LW_MUST_USE lw_status lw_read_dump_map(const char *path, const lw_network *network, lw_arena *arena,
                                       lw_list *rows, lw_error *error);

#endif
