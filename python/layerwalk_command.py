"""Starts the `layerwalk` program that the package carries, without importing the package."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "layerwalk", "layerwalk")
    # Other packages may have installed runners beside this interpreter.
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    environment = {"LAYERWALK_PYTHON": sys.executable, **os.environ, "PATH": path}
    os.execve(program, ["layerwalk", *sys.argv[1:]], environment)
