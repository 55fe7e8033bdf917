"""The `layerwalk` command, which the package carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    # Other packages may have installed runners beside this interpreter.
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    environment = {"LAYERWALK_PYTHON": sys.executable, **os.environ}
    command = Path(__file__).with_name("layerwalk")
    os.execve(
        command, ["layerwalk", *sys.argv[1:]], environment | {"PATH": os.pathsep.join(folders)}
    )


if __name__ == "__main__":
    main()
