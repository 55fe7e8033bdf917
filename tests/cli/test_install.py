"""What `meson install` gives, used from outside the checkout."""

import os
import subprocess

import pytest
from conftest import BUILD, ROOT


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    return folder


def test_the_library_exports_only_its_own_names(root):
    (library,) = root.glob("**/liblayerwalk.so.0")
    assert "[liblayerwalk.so.0]" in output("readelf", "-d", library)
    names = output("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert len(names) > 100
    assert [name for name in names if not name.startswith(("lw_", "__odr_asan"))] == []


def test_the_command_does_its_three_jobs(root, tmp_path):
    (command,) = root.glob("**/bin/layerwalk")
    output(ROOT / "tests" / "delivery" / "three-jobs", command, cwd=tmp_path)
    output(command, "compare", ROOT / "fixtures" / "tiny-cnn.onnx", "-b", "onnxruntime")
    for name in (
        "man1/layerwalk.1",
        "specification.xsd",
        "completions/layerwalk.bash",
        "_layerwalk",
    ):
        (path,) = root.glob(f"**/{name}")
        assert path.stat().st_size > 1000


@pytest.mark.large
def test_a_project_builds_against_it(root, fixtures, tmp_path):
    (description,) = root.glob("**/layerwalk.pc")
    settings = os.environ | {
        "PKG_CONFIG_LIBDIR": str(description.parent),
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "LD_LIBRARY_PATH": str(description.parents[1]),
    }
    output("meson", "setup", tmp_path, ROOT / "tests" / "delivery" / "outside", env=settings)
    output("ninja", "-C", tmp_path)
    assert output(tmp_path / "count-layers", fixtures / "tiny-cnn.onnx", env=settings) == "10\n"
