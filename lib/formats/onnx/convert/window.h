/* What ONNX's convolutions and pooling share with their fused and quantised forms. */
#ifndef LW_FORMATS_ONNX_CONVERT_WINDOW_H
#define LW_FORMATS_ONNX_CONVERT_WINDOW_H

#include "formats/onnx/node.h"

/* Gives whether the pads were stated, and not left to auto_pad. */
bool lw_onnx_read_padding(lw_onnx_node *node, lw_padding *padding, lw_ints *pads);

void lw_onnx_convert_conv(lw_onnx_node *node, int variant);

#endif
