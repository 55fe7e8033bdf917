library_sources += files(
  'finish.c',
  'fold.c',
  'infer.c',
  'op.c',
  'opaque.c',
  'shape.c',
)
