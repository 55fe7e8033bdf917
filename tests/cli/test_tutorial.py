"""The tutorial's scripts and commands, run as they stand on its page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, absent

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
SCRIPTS = dict(re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL))
COMMANDS = re.findall(r"^\$ ((?:.*\\\n)*.*)", PAGE, re.MULTILINE)


def follow(folder):
    """Gives the result of each `layerwalk` command. The scripts must succeed."""
    for name, source in SCRIPTS.items():
        (folder / name).write_text(source)
    path = {"PATH": f"{BUILD / 'cli'}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for command in COMMANDS:
        result = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | path,
            capture_output=True,
            text=True,
            check=False,
        )
        is_script = command.startswith("python ")
        assert result.returncode in ((0,) if is_script else (0, 1)), (command, result.stderr)
        if not is_script:
            yield result


def test_the_tests_install_what_the_tutorial_does():
    (packages,) = re.findall(r"^pip install \S+\.whl (.*)", PAGE, re.MULTILINE)
    pinned = (ROOT / "tests" / "requirements.txt").read_text().splitlines()
    assert set(packages.split()) <= {*pinned, *(line.split("==")[0] for line in pinned)}


@pytest.mark.large
def test_the_tutorial(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except (OSError, hub.errors.HfHubHTTPError) as error:
        absent(f"the tutorial's model cannot be downloaded: {error}")

    drawn, exported, quantised, advice, cured = follow(tmp_path)

    assert drawn.returncode == 0 and "residual block" in (tmp_path / "model.svg").read_text()
    assert exported.returncode == 0 and exported.stdout.startswith("agree")

    assert quantised.returncode == 1
    heading, loss, fault = quantised.stdout.split("\n\n")[:3]
    assert heading.startswith("differ: 2 culprits")
    assert loss.startswith('Lost to quantisation at "0.layer')
    assert "Rounding moves weight" in loss
    assert fault.startswith("Wrong values in b (onnxruntime)") and "node_softmax" in fault
    assert 'It acts in "scores_QuantizeLinear" as if "scores_scale" were' in fault
    assert re.search(r"cure .*disable=QDQSelectorActionTransformer", fault)

    assert advice.returncode == 0
    advised = re.findall(r'"(\w+)"', advice.stdout.partition("nodes_to_exclude=")[2])
    assert advised[0] in COMMANDS[-2].split()

    assert cured.returncode == 0 and cured.stdout.startswith("agree")
