/* Making up a case. */
#ifndef LW_JOBS_EXERCISE_GENERATE_H
#define LW_JOBS_EXERCISE_GENERATE_H

#include "jobs/exercise/specimen.h"

/* Draws sketches until one makes a specimen. Fails if very many do not. The sketch borrows from
 * `arena`, which is reset first. The caller closes the specimen either way. */
LW_MUST_USE lw_status lw_generate_case(const lw_workshop *workshop, size_t number, lw_arena *arena,
                                       lw_sketch *sketch, lw_specimen *specimen);

#endif
