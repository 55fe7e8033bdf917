/* What Polygraphy saves with --save-outputs and --save-inputs: JSON, with each array as an .npy
 * file in base64. An address is "FILE.json", then optionally "@RUNNER" for the runner whose name
 * starts so, then optionally "#ITERATION". */
#ifndef LW_TRACE_POLYGRAPHY_H
#define LW_TRACE_POLYGRAPHY_H

#include "trace/bundle.h"

bool lw_is_polygraphy_address(const char *address);

/* Appends an address (const char *) for each iteration. */
LW_MUST_USE lw_status lw_polygraphy_samples(const char *address, lw_arena *arena, lw_list *samples,
                                            lw_error *error);
/* Fills the entries of a bundle whose path is the address of one iteration. */
LW_MUST_USE lw_status lw_polygraphy_list(lw_bundle *bundle, lw_error *error);
void lw_parsed_json_free(lw_parsed_json *json);

#endif
