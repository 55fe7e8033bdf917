/* What the judges of a test's claims share. */
#ifndef LW_VISITORS_CHECK_CLAIMS_H
#define LW_VISITORS_CHECK_CLAIMS_H

#include "findings.h"

/* Sets bit i of `stated` if the claim names `names[i]`. Fails if it names anything else. */
LW_MUST_USE lw_status lw_claim_read_members(const lw_claim *claim, const char *const *names,
                                            size_t count, uint32_t *stated, lw_error *error);

/* For LW_CLAIM_INPUT and LW_CLAIM_OUTPUT. */
LW_MUST_USE lw_status lw_judge_port_claim(lw_judge *judge, const lw_claim *claim,
                                          const lw_layer *layer, lw_error *error);

#endif
