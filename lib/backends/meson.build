library_sources += files(
  'reference/backend.c',
  'reference/interpreter.c',
  'run.c',
  'runner/child.c',
  'runner/find.c',
  'runner/host.c',
  'runner/host_sample.c',
  'runner/message_read.c',
  'runner/message_write.c',
  'runner/probe.c',
  'runner/request.c',
  'runner/scratch.c',
)

# What the runners in C share.
serving = files(
  'runner/library.c',
  'runner/options.c',
  'runner/protobuf_write.c',
  'runner/serve.c',
)

# Each becomes the program layerwalk-runner-NAME.
runner_sources = {
  'onnxruntime': files(
    'onnxruntime/api.c',
    'onnxruntime/conditions.c',
    'onnxruntime/control.c',
    'onnxruntime/deliver.c',
    'onnxruntime/encode.c',
    'onnxruntime/execute.c',
    'onnxruntime/fused.c',
    'onnxruntime/graph.c',
    'onnxruntime/identify.c',
    'onnxruntime/inlined.c',
    'onnxruntime/layout.c',
    'onnxruntime/main.c',
    'onnxruntime/match.c',
    'onnxruntime/node.c',
    'onnxruntime/passes.c',
    'onnxruntime/pieces.c',
    'onnxruntime/plan.c',
    'onnxruntime/prepare.c',
    'onnxruntime/profile.c',
    'onnxruntime/provider.c',
    'onnxruntime/roots.c',
    'onnxruntime/runtime.c',
    'onnxruntime/untouched.c',
    'onnxruntime/value.c',
  ) + serving,
  'openvino': files(
    'openvino/api.c',
    'openvino/edit_ir.c',
    'openvino/edit_onnx.c',
    'openvino/edit_tflite.c',
    'openvino/main.c',
    'openvino/pieces.c',
    'openvino/runtime.c',
    'openvino/session.c',
    'openvino/trace.c',
    'openvino/untouched.c',
  ) + serving,
}
