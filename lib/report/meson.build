library_sources += files(
  'advice_json.c',
  'advice_text.c',
  'changes_json.c',
  'changes_picture.c',
  'changes_text.c',
  'culprit.c',
  'diff_json.c',
  'diff_junit.c',
  'diff_text.c',
  'explanation.c',
  'json.c',
  'lookup.c',
  'loss.c',
  'ranking.c',
  'runs.c',
)
subdir('html')
