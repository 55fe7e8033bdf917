python = import('python').find_installation('python3', pure: false)
python_package_folder = python.get_install_dir() / 'layerwalk'

# The package carries the command inside it, where it can find the library.
executable('layerwalk',
  objects: layerwalk_command.extract_all_objects(recursive: false),
  dependencies: layerwalk_dependency,
  install: true,
  install_dir: python_package_folder,
  install_tag: 'python-runtime',
)

# It uses only the stable interface, so one build serves every later Python.
shared_module('_native',
  files(
    'native/command.c',
    'native/convert.c',
    'native/expect.c',
    'native/module.c',
    'native/network.c',
    'native/runs.c',
  ),
  name_prefix: '',
  name_suffix: 'abi3.so',
  dependencies: [layerwalk_dependency, python.dependency().as_system()],
  install: true,
  install_dir: python_package_folder,
  install_tag: 'python-runtime',
)
python.install_sources(
  'layerwalk/__init__.py',
  'layerwalk/__main__.py',
  'layerwalk/_advice.py',
  'layerwalk/_arrays.py',
  'layerwalk/_command.py',
  'layerwalk/_diff.py',
  'layerwalk/_errors.py',
  'layerwalk/_files.py',
  'layerwalk/_models.py',
  'layerwalk/_native.pyi',
  'layerwalk/_network.py',
  'layerwalk/_options.py',
  'layerwalk/_runs.py',
  'layerwalk/py.typed',
  'layerwalk/torch.py',
  subdir: 'layerwalk',
)
python.install_sources('layerwalk_command.py')
