project('layerwalk', 'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=3', 'buildtype=release'],
)

if host_machine.endian() != 'little'
  error('Layerwalk uses weights where they lie in a file, so it needs a little-endian machine.')
endif

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DLW_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    # The reference backend must round the same way on every processor.
    '-ffp-contract=off',
    '-fno-math-errno',
  ),
  get_option('b_sanitize').contains('address') ? ['-DLW_SANITISED'] : [],
  language: 'c',
)

math = cc.find_library('m', required: false)
dl = dependency('dl')
threads = dependency('threads')
graphviz = [dependency('libcgraph', include_type: 'system'), dependency('libgvc', include_type: 'system')]
if get_option('self_contained')
  plugins = graphviz[1].get_variable('libdir') / 'graphviz'
  graphviz += cc.find_library('gvplugin_dot_layout', dirs: plugins)
  add_project_link_arguments('-Wl,-rpath,' + plugins, language: 'c')
  add_project_arguments('-DLW_SELF_CONTAINED', language: 'c')
endif
jansson = dependency('jansson')
libcsv = cc.find_library('csv', has_headers: 'csv.h')
libxml2 = dependency('libxml-2.0', include_type: 'system')
libzip = dependency('libzip')
resolv = cc.find_library('resolv')  # For its base64.
sqlite = dependency('sqlite3')
utf8proc = dependency('libutf8proc')
xxhash = dependency('libxxhash')

public_headers = include_directories('lib/include')
private_headers = include_directories('lib')

subdir('visitors')
subdir('lib')
subdir('cli')
if get_option('python')
  subdir('python')
endif
if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
endif
