library_sources += files(
  'compare.c',
  'inputs/domain.c',
  'inputs/fill.c',
  'inputs/inputs.c',
  'inputs/read.c',
  'inputs/relay.c',
  'inputs/sizes.c',
  'report/culprit.c',
  'report/diff_json.c',
  'report/diff_text.c',
  'report/json.c',
  'report/runs.c',
)
