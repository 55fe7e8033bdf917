"""What the end-to-end tests share: the built command, and the folders of models."""

import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

# Their libraries read these when they are first loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# A background job ignores Ctrl-C, and would pass that on to the commands that are interrupted.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[2]
os.environ["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/support/leaks.txt:print_suppressions=0"
BUILD = Path(os.environ.get("LAYERWALK_BUILD", ROOT / "build")).resolve()


class Command:
    """Runs `layerwalk` in the test's own folder, and asserts its exit status: for None, 0 or 1."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, env=None):
        result = subprocess.run(
            [BUILD / "cli" / "layerwalk", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert result.returncode in ((0, 1) if status is None else (status,)), (
            result.stdout[-4000:] + result.stderr[-4000:]
        )
        return result

    def on_terminal(self, *arguments, env=None):
        """All that a command which succeeds shows on a terminal."""
        ours, theirs = pty.openpty()
        shown = b""
        with subprocess.Popen(
            [BUILD / "cli" / "layerwalk", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=theirs,
            stderr=theirs,
        ) as process:
            os.close(theirs)
            # A read gives only what has arrived, and fails once the other end is closed.
            with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
                while more := terminal.read(4096):
                    shown += more
        assert process.returncode == 0, shown
        return shown

    def json(self, *arguments, status=0, env=None):
        return json.loads(self(*arguments, "--json", status=status, env=env).stdout)


def absent(reason):
    """Skips a test whose material is not here, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture
def layerwalk(tmp_path):
    return Command(tmp_path)


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "fixtures"


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "models").is_dir():
        absent("the public models in ../shared are absent")
    return folder


def pytest_collection_modifyitems(config, items):
    """The sanitisers make whole public models too slow for CI, except to load and draw them."""
    if "sanitised" not in BUILD.name or os.environ.get("LAYERWALK_SANITISE_ALL"):
        return

    def is_slow(item):
        is_public = "shared" in item.fixturenames and "loads_draws" not in item.name
        return is_public or item.get_closest_marker("large")

    config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
    items[:] = [item for item in items if not is_slow(item)]
