cli_sources = files(
  'arguments.c',
  'completions.c',
  'main.c',
  'manual.c',
  'terminal.c',
)

layerwalk_command = executable('layerwalk', cli_sources,
  dependencies: layerwalk_dependency,
  install: true,
  install_tag: 'bin',
  install_rpath: '$ORIGIN/../' + get_option('libdir'),
)

# What the command itself prints: the file's name, its words, and the folder.
printed_files = {
  'specification.xsd': [['schema'], get_option('datadir') / 'layerwalk'],
  'layerwalk.1': [['manual'], get_option('mandir') / 'man1'],
  'layerwalk.bash': [['completions', 'bash'], get_option('datadir') / 'bash-completion/completions'],
  'layerwalk.fish': [['completions', 'fish'], get_option('datadir') / 'fish/vendor_completions.d'],
  '_layerwalk': [['completions', 'zsh'], get_option('datadir') / 'zsh/site-functions'],
}
foreach name, recipe : meson.can_run_host_binaries() ? printed_files : {}
  custom_target(name,
    output: name,
    command: [layerwalk_command, recipe[0]],
    capture: true,
    install: true,
    install_dir: recipe[1],
    install_tag: 'doc',
  )
endforeach
