visitors_sources = files(
  'print/json.c',
  'print/table.c',
  'stack.c',
  'wording.c',
)
visitors_dependencies = [math, graphviz, jansson, libxml2]

# Visitors see the public headers only, as a user's would.
visitors_library = static_library('layerwalk-visitors', visitors_sources,
  include_directories: public_headers,
  dependencies: visitors_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
