"""The quick, seeded pass of the fuzzers, and all that the long ones have found."""

import os
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

sys.path.append(str(ROOT / "tests" / "fuzz"))
import seeds  # noqa: E402

FINDINGS = ROOT / "fixtures" / "findings"
MUTATIONS = 300
# As in `./dev fuzz`: a large allocation fails, which keeps the work small.
ASAN = os.environ.get("ASAN_OPTIONS", "") + ":allocator_may_return_null=1:max_allocation_size_mb=64"


def fuzz(target, mutations, files):
    """How many of the files, and of their mutations, were understood. None may crash."""
    result = subprocess.run(
        [BUILD / "tests" / "fuzz-quickly", target, str(mutations), *files],
        env={**os.environ, "ASAN_OPTIONS": ASAN},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        check=False,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    return map(int, result.stdout.split())


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_mutations_are_understood_or_refused(tmp_path, target):
    files = [seeds.store(tmp_path, data) for data in seeds.seeds(target)]
    each = MUTATIONS // len(files)
    whole, mutated = fuzz(target, each, files)
    assert whole == len(files)
    assert 0 < mutated < each * len(files)


def test_a_trace_with_odd_values_is_read_or_refused(tmp_path):
    files = {seeds.store(tmp_path, data) for data in seeds.edited_traces()}
    understood, _ = fuzz("trace", 0, sorted(files))
    assert 200 < understood < len(files)


@pytest.mark.parametrize("path", sorted(FINDINGS.iterdir()), ids=lambda path: path.name)
def test_what_the_fuzzers_found(path):
    """Each file is named by its target, and once made Layerwalk crash, leak or hang."""
    fuzz(path.name.split("-")[0], 0, [path])
