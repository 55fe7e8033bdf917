/* Model-local functions. A node that uses one becomes a `call` layer, whose sub-graph is the body
 * as read with that node's attributes and inputs. */
#ifndef LW_FORMATS_ONNX_FUNCTION_H
#define LW_FORMATS_ONNX_FUNCTION_H

#include "formats/onnx/reader.h"

/* Adds a FunctionProto to `reader->functions`. */
LW_MUST_USE lw_status lw_onnx_declare_function(lw_onnx_reader *reader, lw_bytes message);

/* Makes the node a call, and sets its `function`, if the model defines its operator. */
LW_MUST_USE lw_status lw_onnx_convert_call(lw_onnx_node *node);

/* Adds the body of a call to the builder's open graph. */
LW_MUST_USE lw_status lw_onnx_read_body(const lw_onnx_node *call);

/* For a node inside a body: counts it, fills in or drops the attributes that refer to the call's,
 * and empties the inputs that the call leaves out. */
LW_MUST_USE lw_status lw_onnx_instantiate(lw_onnx_node *node, const char **inputs);

#endif
