"""The check of includes against the table of folders, on small trees with the real table."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

HEADERS = [
    "lib/include/layerwalk/diff.h",
    "lib/base/arena.h",
    "lib/backends/session.h",
    "lib/replay/replay.h",
    "lib/jobs/trial.h",
    "visitors/draw/plan.h",
]


def check(root, source, line):
    for name in [*HEADERS, source, "docs/architecture.md"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    if (root / "docs/architecture.md").stat().st_size == 0:
        shutil.copy(ROOT / "docs/architecture.md", root / "docs")
    (root / source).write_text(f"#include <stdio.h>\n{line}\n")
    command = [sys.executable, ROOT / "tests/support/check_includes.py", root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("lib/diff/verdict/a.c", '"replay/replay.h"'),
        ("lib/diff/verdict/a.c", '"base/arena.h"'),
        ("lib/report/a.c", "<layerwalk/diff.h>"),
        ("visitors/print/a.c", '"../draw/plan.h"'),
    ],
)
def test_what_the_table_allows_passes(tmp_path, source, header):
    result = check(tmp_path, source, f"#include {header}")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("lib/replay/a.c", '"jobs/trial.h"'),
        ("lib/canon/a.h", '"backends/session.h"'),
        ("lib/report/html/a.c", '"base/arena.h"'),
        ("lib/report/a.c", "<base/arena.h>"),
        ("lib/jobs/a.c", '"visitors/draw/plan.h"'),
        ("lib/include/layerwalk/a.h", '"base/arena.h"'),
        ("visitors/a.c", '"../lib/base/arena.h"'),
        ("cli/a.c", '"../visitors/draw/plan.h"'),
        ("python/native/a.c", '"base/arena.h"'),
    ],
)
def test_anything_else_fails_with_its_place(tmp_path, source, header):
    result = check(tmp_path, source, f"#  include {header}")
    assert result.returncode == 1
    assert result.stderr.startswith(f"{source}:2: ")


def test_a_new_folder_needs_a_row(tmp_path):
    result = check(tmp_path, "lib/new/a.c", "")
    assert result.returncode == 1
    assert "lib/new/a.c: its folder is not in" in result.stderr


def test_the_table_cannot_point_back_up(tmp_path):
    (tmp_path / "docs").mkdir()
    rows = "| `lib/base/` | | `jobs` |\n| `lib/jobs/` | | `base` |\n"
    (tmp_path / "docs/architecture.md").write_text(rows)
    result = check(tmp_path, "lib/base/a.c", "")
    assert result.returncode == 1
    assert "lib/base uses jobs" in result.stderr
