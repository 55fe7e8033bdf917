"""Help, suggestions, colour, the man page and completions."""

import re
import subprocess

import pytest


def commands(layerwalk):
    return re.findall(r"^  (\w+) ", layerwalk("--help").stdout, re.MULTILINE)


def options(layerwalk, command):
    text = layerwalk("help", command).stdout
    assert f"Examples:\n  layerwalk {command}" in text
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE)


def test_the_man_page_and_the_completions_have_every_option(layerwalk, tmp_path):
    (tmp_path / "page.1").write_text(layerwalk("manual").stdout)
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", tmp_path / "page.1"]
    page = subprocess.run(groff, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   layerwalk (\w+)(.*?)(?=^ {0,3}\S)", page.stdout, re.M | re.S))
    script = layerwalk("completions", "bash").stdout

    def complete(*words):
        ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _layerwalk"
        command = ["bash", "-c", f'{script}{ask}; echo "${{COMPREPLY[@]}}"']
        return subprocess.check_output(command, text=True).split()

    assert complete("layerwalk", "d") == ["draw", "diff", "dump"]
    assert list(sections) == commands(layerwalk)
    for command, section in sections.items():
        named = options(layerwalk, command)
        assert all(option in section for option in named), command
        assert complete("layerwalk", command, "--") == [*named, "--help"]


def test_fish_completes(layerwalk, tmp_path):
    (tmp_path / "script.fish").write_text(layerwalk("completions", "fish").stdout)

    def complete(line):
        command = ["fish", "--no-config", "-c", f"source script.fish; complete -C '{line}'"]
        said = subprocess.check_output(command, cwd=tmp_path, text=True)
        return {choice.split("\t")[0] for choice in said.splitlines()}

    assert complete("layerwalk ") == set(commands(layerwalk))
    assert complete("layerwalk compare --") == set(options(layerwalk, "compare"))


def test_zsh_completes(layerwalk, tmp_path):
    """Only its line editor completes, so the line is typed at a terminal."""
    (tmp_path / "_layerwalk").write_text(layerwalk("completions", "zsh").stdout)
    script = """
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -uD'
        zpty -w shell 'layerwalk() { print -r -- $@ > typed }'
        zpty -w shell $'layerwalk compa\\t--samp\\t2 --inputs _lay\\t'
        zpty -w shell exit
        zpty -r shell"""
    subprocess.run(
        ["zsh", "-fc", script], cwd=tmp_path, capture_output=True, timeout=120, check=False
    )
    assert (tmp_path / "typed").read_text() == "compare --samples 2 --inputs _layerwalk\n"


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("comapre MODEL", "compare"),
        ("compare MODEL --sampels 2", "--samples"),
        ("compare MODEL -b onnxrutime", "onnxruntime"),
        ("compare MODEL -b reference:precison=fp16", "precision"),
        ("compare MODEL -b onnxruntime:thraeds=1", "threads"),
        ("compare MODEL -b onnxruntime:disable=PadFusion", "Pad_Fusion"),
        ("compare MODEL --tolerance stem_reul=1,1", "stem_relu"),
        ("trace MODEL -o t.db --only logtis", "logits"),
        ("draw MODEL -o m.svg --around averge", "average"),
        ("show MODEL -json", "--json"),
        ("--verison", "--version"),
        ("xylophone", None),
        ("draw MODEL -o m.svg --around xylophone", None),
    ],
)
def test_a_slip_gets_a_suggestion(layerwalk, fixtures, words, meant):
    given = [fixtures / "tiny-cnn.onnx" if word == "MODEL" else word for word in words.split()]
    message = layerwalk(*given, status=2).stderr
    assert re.findall(r'did you mean "(.*)"\?', message) == ([meant] if meant else [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-xy"], "show has no option -xy;"),
        (["--json=1"], "--json takes no value"),
        (["--weights"], "--weights needs a value"),
        (["--weights", ""], "--weights needs a value"),
        (["--", "--json"], "show takes MODEL"),
    ],
)
def test_a_bad_option_is_named(layerwalk, fixtures, words, message):
    assert message in layerwalk("show", fixtures / "tiny-cnn.onnx", *words, status=2).stderr


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_and_progress_are_for_terminals(layerwalk, fixtures, no_color, is_coloured):
    words = ["compare", fixtures / "tiny-cnn.onnx", "-b", "reference"]
    settings = {"TERM": "xterm", "NO_COLOR": no_color}
    piped = layerwalk(*words, env=settings)
    assert "\x1b" not in piped.stdout + piped.stderr
    shown = layerwalk.on_terminal(*words, env=settings)
    assert b"sample 1 of 2" in shown
    assert b"judging [" in shown
    assert (b"\x1b[1;32magree" in shown) == is_coloured
