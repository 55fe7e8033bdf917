library_sources += files(
  'advice_html.c',
  'diff_html.c',
  'layers.c',
  'page.c',
  'paths.c',
  'rows.c',
)

# The scripts share one scope, and main.js starts them.
report_assets = {
  'markup': files('assets/report.html'),
  'style': files('assets/report.css'),
  'dark_style': files('assets/dark.css'),
  'script': files(
    'assets/elements.js',
    'assets/blocks.js',
    'assets/overview.js',
    'assets/model.js',
    'assets/graph.js',
    'assets/charts.js',
    'assets/twins.js',
    'assets/details.js',
    'assets/plot.js',
    'assets/table.js',
    'assets/search.js',
    'assets/verdict.js',
    'assets/advice.js',
    'assets/main.js',
  ),
}
foreach name, assets : report_assets
  library_sources += custom_target('report-' + name,
    input: assets,
    output: name + '.c',
    command: [find_program('python3'), files('embed.py'), 'lw_report_' + name, '@OUTPUT@', '@INPUT@'],
  )
endforeach
