library_sources += files(
  'foreign.c',
  'load.c',
  'onnx/attribute.c',
  'onnx/convert/shape.c',
  'onnx/convert/tables.c',
  'onnx/graph.c',
  'onnx/model.c',
  'onnx/node.c',
  'onnx/opaque.c',
  'onnx/read_node.c',
  'onnx/value_info.c',
  'onnx/weight.c',
)
