cli_sources = files(
  'arguments.c',
  'check.c',
  'commands.c',
  'main.c',
  'model.c',
  'show.c',
  'snapshot.c',
)

layerwalk_command = executable('layerwalk', cli_sources,
  dependencies: layerwalk_dependency,
  install: true,
  install_rpath: '$ORIGIN/../' + get_option('libdir'),
)
