/* Choosing the opset of the model that is written. */
#ifndef LW_VISITORS_EXPORT_CHOOSE_H
#define LW_VISITORS_EXPORT_CHOOSE_H

#include <layerwalk/export.h>

typedef struct lw_opset_choice {
    int opset;
    bool repeats_source;
} lw_opset_choice;

/* Fails, and names the layers, if some cannot be written or need more than the opset asked for. */
LW_MUST_USE lw_status lw_choose_opset(const lw_network *network, const lw_export_options *options,
                                      lw_opset_choice *choice, lw_error *error);

#endif
