library_sources += files(
  'cause.c',
  'limits.c',
  'measure.c',
  'noise.c',
  'overflow.c',
  'region.c',
  'replay.c',
  'replayer.c',
  'steps.c',
  'tolerances.c',
)
