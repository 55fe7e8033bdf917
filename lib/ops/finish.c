/* The last step of building, which needs the shape rules. */
#include "graph/builder.h"
#include "ops/infer.h"

lw_status lw_builder_finish(lw_builder *builder, lw_network **network, lw_error *error) {
    lw_error unread;
    error = error != NULL ? error : &unread;
    *network = NULL;
    if (builder->failed) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the builder has failed or finished already");
    }
    builder->failed = true;
    if (builder->depth > 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "sub-graph \"%s\" is still open",
                       builder->open->role);
    }
    LW_TRY(lw_network_seal(builder->network, error));
    LW_TRY(lw_network_infer(builder->network, builder->tolerant, error));
    LW_TRY(lw_network_link_users(builder->network, error));
    *network = builder->network;
    builder->network = NULL;
    return LW_OK;
}
