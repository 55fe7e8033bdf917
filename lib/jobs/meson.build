library_sources += files(
  'inputs/domain.c',
  'inputs/fill.c',
  'inputs/inputs.c',
  'inputs/read.c',
  'inputs/sizes.c',
  'report/json.c',
  'report/runs.c',
)
