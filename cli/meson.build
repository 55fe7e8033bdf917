cli_sources = files(
  'arguments.c',
  'audit.c',
  'backends.c',
  'changes.c',
  'check.c',
  'commands.c',
  'compare.c',
  'diff.c',
  'draw.c',
  'dump.c',
  'export.c',
  'import.c',
  'inputs.c',
  'main.c',
  'merge.c',
  'model.c',
  'operators.c',
  'progress.c',
  'reduce.c',
  'runs.c',
  'schema.c',
  'show.c',
  'snapshot.c',
  'trace.c',
  'traces.c',
  'verdict.c',
)

# The Python package carries the command inside it, where it can find the library.
layerwalk_command = executable('layerwalk', cli_sources,
  dependencies: [layerwalk_dependency, jansson],
  install: true,
  install_dir: get_option('python') ? python_package_folder : get_option('bindir'),
  install_tag: 'runtime',
  install_rpath: '$ORIGIN/../' + get_option('libdir'),
)

if meson.can_run_host_binaries()
  custom_target('specification.xsd',
    output: 'specification.xsd',
    command: [layerwalk_command, 'schema'],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'layerwalk',
    install_tag: 'devel',
  )
endif
