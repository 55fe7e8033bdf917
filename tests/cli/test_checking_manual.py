"""The examples on the pages about checking and about changes compile, run and can fail."""

import os
import re
import shlex
import shutil
import subprocess

import onnx
import pytest
from conftest import BUILD, ROOT
from edits import with_attribute
from test_manual import examples

RUN_CHECK = """
int main(void) {
    Suite *suite = suite_create("manual");
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, stem_halves_the_image);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed;
}
"""


def build(folder, compiler, name, source, *packages):
    (folder / name).write_text(source)
    library = BUILD / "lib"
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/lib/include"]
    flags += ["-fsanitize=address,undefined"] if "sanitised" in BUILD.name else []
    linker = [f"-L{library}", f"-Wl,-rpath,{library}", "-llayerwalk"]
    for package in packages:
        linker += subprocess.check_output(["pkg-config", "--libs", package], text=True).split()
    subprocess.run([*compiler.split(), *flags, name, *linker], cwd=folder, check=True)


def run(folder):
    return subprocess.run(["./a.out"], cwd=folder, capture_output=True, text=True, check=False)


def spoil(path):
    model = with_attribute(onnx.load(path), 0, "strides", [1, 1])
    onnx.save(with_attribute(model, 0, "group", 3), path)


@pytest.fixture
def model(fixtures, tmp_path):
    return shutil.copy(fixtures / "tiny-cnn.onnx", tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("language", "compiler", "rest", "package"),
    [("c", "cc -std=c11", RUN_CHECK, "check"), ("cpp", "c++ -std=c++14", "", "gtest_main")],
    ids=["check", "googletest"],
)
def test_the_unit_tests(model, tmp_path, language, compiler, rest, package):
    source = examples("docs/checking.md", language)[0]
    build(tmp_path, compiler, f"example.{language}", source + rest, package)
    assert run(tmp_path).returncode == 0
    spoil(model)
    failed = run(tmp_path)
    assert failed.returncode == 1
    line = source[: source.index("LW_CONV")].count("\n") + 1
    assert f"example.{language}:{line}:" in failed.stdout
    assert "stem (conv): strides is [1, 1], expected [2, 2]\n" in failed.stdout
    assert "stem (conv): groups is 3, expected 1" in failed.stdout


def test_mismatches_as_data(model, tmp_path):
    build(tmp_path, "cc -std=c11", "example.c", examples("docs/checking.md", "c")[1])
    assert run(tmp_path).stdout == "stem: groups is 1, not 0\n"


def test_the_specifications(layerwalk, model, shared, tmp_path):
    layers, rules = examples("docs/checking.md", "xml")
    (tmp_path / "layers.xml").write_text(layers)
    (tmp_path / "rules.xml").write_text(rules)
    layerwalk("check", model, "layers.xml")
    output = layerwalk("check", model, "rules.xml", status=1).stdout
    assert "stored-as is float32, expected int8 (the NPU's convolutions)" in output
    keywords = shared / "models/tflite/mlperf-kws-int8.tflite"
    output = layerwalk(
        "check", keywords, "rules.xml", "--shape", "input_1=1x49x10x1", status=1
    ).stdout
    assert re.findall(r"\(conv\): (.*) \(", output) == ["kernel is [10, 4], expected all ..7"]
    assert "1 mismatch " in output


def test_the_page_shows_what_diff_prints(layerwalk, fixtures, tmp_path):
    command, *shown = examples("docs/changes.md", "console")[0].splitlines()
    (tmp_path / "fixtures").symlink_to(fixtures)
    assert layerwalk(*shlex.split(command)[2:], status=1).stdout.splitlines() == shown


def test_the_git_recipes(model, tmp_path):
    environment = {
        **{name: text for name, text in os.environ.items() if not name.startswith("GIT_")},
        "PATH": f"{BUILD / 'cli'}:{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }

    def shell(script):
        return subprocess.check_output(
            ["sh", "-ec", script], cwd=tmp_path, env=environment, text=True
        )

    textconv, difftool = examples("docs/changes.md", "sh")
    shell(f"git init -q\n{textconv}git add .")
    spoil(model)
    changed = re.findall(
        r"^([-+])stem .*(strides=\S+ \S+|groups=3)", shell("git diff"), re.MULTILINE
    )
    assert changed == [("-", "strides=[2, 2]"), ("+", "groups=3")]
    assert "strides: [2, 2] -> [1, 1]" in shell(difftool)


ASSERTING = """
#include <layerwalk/formats.h>
#include <layerwalk/specification.h>

int main(void) {
    lw_network *network = NULL;
    lw_text report = {0};
    bool holds = lw_network_load("model.onnx", NULL, &network, NULL) == LW_OK &&
                 lw_specification_holds(network, "model.xml", &report);
    printf("%d %s", holds, lw_text_string(&report));
    lw_text_free(&report);
    lw_network_free(network);
    return 0;
}
"""


def test_a_specification_is_asserted_from_a_unit_test(model, tmp_path):
    build(tmp_path, "cc -std=c11", "example.c", ASSERTING)
    assert run(tmp_path).stdout.startswith("0 cannot read model.xml")
    statement = '<layer name="stem" kind="conv" groups="1"/>'
    (tmp_path / "model.xml").write_text(f'<specification version="1">\n{statement}</specification>')
    assert run(tmp_path).stdout == "1 "
    spoil(model)
    assert run(tmp_path).stdout == "0 line 2: stem (conv): groups is 3, expected 1"
