/* Run-time fields whose values follow from the weights and the network's fixed sizes. A layer's own
 * descriptor keeps the file's word, which is that a tensor supplies them. */
#ifndef LAYERWALK_SETTLE_H
#define LAYERWALK_SETTLE_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

typedef struct lw_settlement lw_settlement;

/* The caller frees the result, before the network. Fails only if memory runs out. */
LW_API LW_MUST_USE lw_status lw_network_settle(const lw_network *network,
                                               lw_settlement **settlement, lw_error *error);
/* The layer's descriptor with those fields filled in. It lasts as long as the settlement. */
LW_API const lw_descriptor *lw_settled_descriptor(const lw_settlement *settlement,
                                                  const lw_layer *layer);
LW_API void lw_settlement_free(lw_settlement *settlement);

LW_END_DECLS

#endif
