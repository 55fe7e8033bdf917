"""Draw and check neural networks, trace their layers, and name the layer that is wrong."""

from . import _native
from ._advice import Advice, Exercise, advise, exercise
from ._command import Report
from ._diff import Culprit, Diff, Reduction, audit, compare, diff, reduce
from ._errors import Error
from ._files import check, draw, export, show, snapshot
from ._network import Layer, Network, Port, load
from ._runs import Run, backends, dump, merge, read, record, runs, trace

__version__ = _native.version()
__all__ = [
    "Advice",
    "Culprit",
    "Diff",
    "Error",
    "Exercise",
    "Layer",
    "Network",
    "Port",
    "Reduction",
    "Report",
    "Run",
    "advise",
    "audit",
    "backends",
    "check",
    "compare",
    "diff",
    "draw",
    "dump",
    "exercise",
    "export",
    "load",
    "merge",
    "read",
    "record",
    "reduce",
    "runs",
    "show",
    "snapshot",
    "trace",
]
