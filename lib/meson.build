library_sources = []
subdir('base')
subdir('graph')
subdir('ops')
subdir('formats')
subdir('canon')
subdir('backends')
subdir('trace')
subdir('replay')
subdir('diff')
subdir('explain')
subdir('report')
subdir('jobs')

library_dependencies = [math, dl, threads, jansson, libcsv, libxml2, libzip, resolv, sqlite, utf8proc, xxhash]

# With its internal symbols in reach, for the runners and the suites.
core_library = static_library('layerwalk-core', library_sources,
  include_directories: [public_headers, private_headers],
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
core_dependency = declare_dependency(
  link_with: core_library,
  include_directories: [public_headers, private_headers],
  dependencies: library_dependencies,
)

layerwalk_library = library('layerwalk',
  link_whole: [core_library, visitors_library],
  dependencies: library_dependencies + visitors_dependencies,
  soversion: 0,
  install: true,
  install_rpath: get_option('self_contained') ? '$ORIGIN' : '',
  build_rpath: get_option('self_contained') ? '$ORIGIN' : '',
)
blas_handle = static_library('blas-handle', 'ops/support/blas_handle.c', pic: true)
if get_option('self_contained')
  shared_library('layerwalk-blas',
    link_whole: blas_handle,
    dependencies: dependency('openblas'),
    install: true,
  )
endif
layerwalk_dependency = declare_dependency(
  link_with: layerwalk_library,
  include_directories: public_headers,
)
meson.override_dependency('layerwalk', layerwalk_dependency)

# The library looks for runners beside itself, and in this folder once it is installed.
foreach name, sources : runner_sources
  executable('layerwalk-runner-' + name, sources,
    dependencies: [core_dependency, runner_dependencies.get(name, [])],
    install: true,
    install_dir: get_option('libdir') / 'layerwalk',
    install_tag: 'runtime',
  )
endforeach

# Each python/runners/run_NAME.py is executable, and imports the modules beside it.
python_runners = [
  'litert',
  'mnn',
  'paddle',
  'torch',
]
python_runner_modules = [
  'layerwalk_protocol.py',
  'litert_model.py',
  'mnn_model.py',
  'pt2_archive.py',
  'pt2_program.py',
]
fs = import('fs')
foreach name : python_runners
  fs.copyfile('../python/runners/run_' + name + '.py', 'layerwalk-runner-' + name,
    install: true, install_dir: get_option('libdir') / 'layerwalk', install_tag: 'runtime')
endforeach
foreach name : python_runner_modules
  fs.copyfile('../python/runners' / name, name,
    install: true, install_dir: get_option('libdir') / 'layerwalk', install_tag: 'runtime')
endforeach

install_subdir('include/layerwalk', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'layerwalk',
  libraries: ['-L${libdir}', '-llayerwalk'],
  description: 'Draw, check, trace and diff neural networks',
)
