"""Load and check neural networks, record their layers' values, and name the layer that is wrong."""

from . import _native
from ._diff import Culprit, Diff, audit, diff
from ._errors import Error
from ._network import Layer, Network, Port, load
from ._runs import Run, read, record, trace

__version__ = _native.version()
__all__ = [
    "Culprit",
    "Diff",
    "Error",
    "Layer",
    "Network",
    "Port",
    "Run",
    "audit",
    "diff",
    "load",
    "read",
    "record",
    "trace",
]
