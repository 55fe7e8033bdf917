/* The activation functions, for their own kind and for those that fuse them. */
#ifndef LW_OPS_SUPPORT_ACTIVATE_H
#define LW_OPS_SUPPORT_ACTIVATE_H

#include <layerwalk/descriptor.h>

/* Applies the function in place. */
void lw_activate(const lw_activation_descriptor *activation, double *values, size_t count);

/* The activation of a descriptor that has the three fields for one. */
#define LW_FUSED_ACTIVATION(descriptor)                                                            \
    ((lw_activation_descriptor){(descriptor)->activation, (descriptor)->activation_alpha,          \
                                (descriptor)->activation_beta})

#endif
