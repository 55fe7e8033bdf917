/* Descriptor operations that only the library needs. */
#ifndef LW_GRAPH_DESCRIPTOR_H
#define LW_GRAPH_DESCRIPTOR_H

#include "base/arena.h"

#include <layerwalk/descriptor.h>

/* The field's bit in lw_descriptor.runtime_fields. */
uint32_t lw_field_bit(lw_kind kind, const lw_field *field);

/* Fails if a choice is not one of its enum's values. */
LW_MUST_USE lw_status lw_descriptor_validate(const lw_descriptor *descriptor, lw_error *error);

/* Replaces the descriptor's lists and text by copies in the arena. */
LW_MUST_USE lw_status lw_descriptor_own(lw_descriptor *descriptor, lw_arena *arena,
                                        lw_error *error);

/* Gives a run-time field the value in `array`, with any list in the arena, and clears its bit. */
LW_MUST_USE lw_status lw_field_fill(lw_descriptor *descriptor, const lw_field *field,
                                    const lw_array *array, lw_arena *arena, lw_error *error);

#endif
