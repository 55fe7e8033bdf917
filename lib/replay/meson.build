library_sources += files(
  'cause.c',
  'limits.c',
  'measure.c',
  'memo.c',
  'noise.c',
  'overflow.c',
  'region.c',
  'replay.c',
  'replayer.c',
  'steps.c',
  'tolerances.c',
)
