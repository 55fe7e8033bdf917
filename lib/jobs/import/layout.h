/* How a device arranges a tensor of four axes in memory. */
#ifndef LW_JOBS_IMPORT_LAYOUT_H
#define LW_JOBS_IMPORT_LAYOUT_H

#include "graph/network.h"

typedef struct lw_memory_layout {
    const char *name;
    int multiple; /* Channels are padded to a multiple of this. */
    bool channels_last;
    bool in_blocks; /* A group of so many channels is the innermost axis. */
} lw_memory_layout;

/* All of them, the simplest first; NULL past the last. */
const lw_memory_layout *lw_memory_layout_at(size_t index);
/* "nchw" or "nhwc". */
const lw_memory_layout *lw_plain_layout(bool channels_last);
/* That of the network's convolutions. */
const lw_memory_layout *lw_layout_of_network(const lw_network *network);
LW_MUST_USE lw_status lw_parse_memory_layout(const char *name, const lw_memory_layout **layout,
                                             lw_error *error);

/* A tensor that the model has in one layout and a file in another. */
typedef struct lw_arrangement {
    lw_shape shape; /* The model's. Unless it has four axes, the layouts do not apply. */
    const lw_memory_layout *in_model;
    const lw_memory_layout *in_file;
} lw_arrangement;

bool lw_is_rearranged(const lw_arrangement *arrangement);
lw_shape lw_shape_in_file(const lw_arrangement *arrangement);
/* Where the file has the element of this flat index. */
size_t lw_index_in_file(const lw_arrangement *arrangement, size_t index);

#endif
