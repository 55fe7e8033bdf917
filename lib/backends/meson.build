library_sources += files(
  'harness.c',
  'options.c',
  'own.c',
  'reference/backend.c',
  'reference/flush.c',
  'reference/interpreter.c',
  'reference/range.c',
  'run.c',
  'runner/host/find.c',
  'runner/host/host.c',
  'runner/host/launch.c',
  'runner/host/probe.c',
  'runner/host/process.c',
  'runner/host/request.c',
  'runner/host/sample.c',
  'runner/host/scratch.c',
  'runner/message_read.c',
  'runner/message_write.c',
  'validity.c',
)

# What the runners in C share.
serving = files(
  'runner/child/kept.c',
  'runner/child/library.c',
  'runner/child/replies.c',
  'runner/child/serve.c',
)

# Arm NN has only a C++ interface, so it is linked in. Without it, its runner says how to get it.
armnn = []
if not get_option('armnn').disabled() and add_languages('cpp', native: false, required: get_option('armnn'))
  cpp = meson.get_compiler('cpp')
  armnn_version = cpp.has_header('armnn/Version.hpp') ? cpp.get_define('ARMNN_MAJOR_VERSION',
    prefix: '#include <armnn/Version.hpp>') : ''
  armnn_parser = cpp.find_library('armnnTfLiteParser', required: false)
  if armnn_version == '22' and armnn_parser.found()
    armnn = [cpp.find_library('armnn'), cpp.find_library('armnnSerializer'), armnn_parser]
  endif
endif
has_armnn = get_option('armnn').require(armnn.length() > 0,
  error_message: 'Arm NN 20.08 and its TFLite parser were not found').allowed()
armnn_sources = files('armnn/edit_armnn.c', 'armnn/edit_tflite.c', 'armnn/main.c') + serving
runner_dependencies = {'armnn': armnn}

# Each becomes the program layerwalk-runner-NAME.
runner_sources = {
  'armnn': armnn_sources + files(has_armnn ? 'armnn/engine.cpp' : 'armnn/absent.c'),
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
