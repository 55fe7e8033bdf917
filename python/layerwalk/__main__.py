"""The `layerwalk` command, which the package carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    # Runners look for their runtimes in the python3 on PATH, which should be this one.
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    command = Path(__file__).with_name("layerwalk")
    os.execve(
        command, ["layerwalk", *sys.argv[1:]], os.environ | {"PATH": os.pathsep.join(folders)}
    )


if __name__ == "__main__":
    main()
