cli_sources = files(
  'arguments.c',
  'backends.c',
  'check.c',
  'commands.c',
  'draw.c',
  'dump.c',
  'inputs.c',
  'main.c',
  'model.c',
  'runs.c',
  'show.c',
  'snapshot.c',
  'trace.c',
  'traces.c',
)

layerwalk_command = executable('layerwalk', cli_sources,
  dependencies: [layerwalk_dependency, jansson],
  install: true,
  install_rpath: '$ORIGIN/../' + get_option('libdir'),
)
