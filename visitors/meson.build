visitors_sources = files(
  'check/check.c',
  'check/document.c',
  'check/expect.c',
  'check/findings.c',
  'check/junit.c',
  'check/read.c',
  'check/spelling.c',
  'print/json.c',
  'print/table.c',
  'snapshot/snapshot.c',
  'record.c',
  'stack.c',
  'wording.c',
  'xml.c',
)
visitors_dependencies = [math, graphviz, jansson, libxml2]

# Visitors see the public headers only, as a user's would.
visitors_library = static_library('layerwalk-visitors', visitors_sources,
  include_directories: public_headers,
  dependencies: visitors_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
