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

# Each becomes the program layerwalk-runner-NAME.
runner_sources = {
  'onnxruntime': files(
    'onnxruntime/api.c',
    'onnxruntime/deliver.c',
    'onnxruntime/encode.c',
    'onnxruntime/fused.c',
    'onnxruntime/graph.c',
    'onnxruntime/identify.c',
    'onnxruntime/layout.c',
    'onnxruntime/main.c',
    'onnxruntime/match.c',
    'onnxruntime/passes.c',
    'onnxruntime/plan.c',
    'onnxruntime/prepare.c',
    'onnxruntime/roots.c',
    'onnxruntime/runtime.c',
    'onnxruntime/untouched.c',
    'runner/serve.c',
  ),
}
