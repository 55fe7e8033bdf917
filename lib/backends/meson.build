library_sources += files(
  'reference/backend.c',
  'reference/interpreter.c',
  'run.c',
)
