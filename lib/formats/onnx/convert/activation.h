/* What ONNX's activation operators share with the layers that name them in attributes. */
#ifndef LW_FORMATS_ONNX_CONVERT_ACTIVATION_H
#define LW_FORMATS_ONNX_CONVERT_ACTIVATION_H

#include <layerwalk/descriptor.h>

/* The attributes that hold a function's parameters, NULL where it has none, and their defaults. */
typedef struct lw_onnx_parameters {
    const char *alpha_name;
    const char *beta_name;
    float alpha;
    float beta;
} lw_onnx_parameters;

const lw_onnx_parameters *lw_onnx_parameters_of(lw_activation function);

#endif
