/* The table of a packed gather, as codes with their scales and zero points. */
#ifndef LW_OPS_PACKED_GATHER_H
#define LW_OPS_PACKED_GATHER_H

#include <layerwalk/descriptor.h>

typedef struct lw_packed_table {
    lw_array codes; /* With one element for each code. */
    const lw_array *scales;
    lw_array zeros; /* Likewise; without data if there are none. */
    int64_t usual_zero;
    int block_axis;
    size_t block_size;
    size_t stride; /* Between neighbours along the block axis. */
} lw_packed_table;

/* Borrows operands that have passed the shape rule. `zeros` may be NULL. */
lw_packed_table lw_packed_table_of(const lw_packed_gather_descriptor *fields, const lw_array *table,
                                   const lw_array *scales, const lw_array *zeros);
/* Those of the block that holds the code at a flat index. */
double lw_packed_scale(const lw_packed_table *table, size_t code);
int64_t lw_packed_zero_point(const lw_packed_table *table, size_t code);

#endif
