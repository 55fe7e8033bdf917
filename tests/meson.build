check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

suite_dependencies = [check, core_dependency, visitors_dependencies]
support_library = static_library('test-support',
  files('support/main.c', 'support/support.c'),
  c_args: '-DLW_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: suite_dependencies,
)

suites = [
  'advice',
  'array',
  'builder',
  'draw',
  'claims',
  'command',
  'comparer',
  'exercise',
  'expect',
  'fields',
  'kinds',
  'layers',
  'replay',
  'trace',
  'walk',
]

foreach name : suites
  suite = executable('test-' + name, 'unit' / name + '_test.c',
    # Check's assertion macros use a GNU extension.
    c_args: cc.get_supported_arguments('-Wno-gnu-zero-variadic-macro-arguments'),
    link_with: [support_library, visitors_library],
    dependencies: suite_dependencies,
  )
  test(name, suite, protocol: 'tap', timeout: 900, depends: layerwalk_command)
endforeach

executable('run-cases', 'conformance/run_cases.c', dependencies: core_dependency)
executable('export-cases', 'conformance/export_cases.c', dependencies: layerwalk_dependency)
executable('time-reference', 'bench/time_reference.c', dependencies: core_dependency)
executable('list-kinds', 'conformance/list_kinds.c', dependencies: core_dependency)

if has_armnn
  executable('write-armnn', 'support/write_armnn.cpp', dependencies: [armnn, jansson],
    override_options: ['optimization=0', 'b_sanitize=none'])
  # The runner as it is built where Arm NN is absent.
  executable('layerwalk-runner-armnn', armnn_sources, '../lib/backends/armnn/absent.c',
    dependencies: core_dependency)
endif

fuzz_arguments = '-DLW_FUZZ_FIXTURE="@0@"'.format(meson.project_source_root() / 'fixtures/looped.onnx')
fuzz_library = static_library('fuzz-targets', 'fuzz/targets.c', 'fuzz/libfuzzer.c',
  c_args: fuzz_arguments,
  dependencies: core_dependency,
)
fuzz_options = {
  'link_with': [fuzz_library, core_library, visitors_library],
  'dependencies': [core_dependency, visitors_dependencies],
}
executable('fuzz-quickly', 'fuzz/mutate.c', kwargs: fuzz_options)
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', 'fuzz/libfuzzer.c', link_args: '-fsanitize=fuzzer', kwargs: fuzz_options)
endif

# So that it is compiled and linted with the rest.
executable('count-layers', 'delivery/outside/count_layers.c', dependencies: layerwalk_dependency)
