project('outside', 'c')

executable('count-layers', 'count_layers.c', dependencies: dependency('layerwalk', fallback: 'layerwalk'))
