"""The manual's pages of kinds and of operators are what the tables generate."""

import subprocess
import sys

from conftest import BUILD, ROOT


def test_the_page_of_kinds_is_current():
    page = subprocess.check_output([BUILD / "tests" / "list-kinds"], text=True, timeout=60)
    stored = (ROOT / "docs" / "kinds.md").read_text()
    assert stored == page, "run: build/tests/list-kinds > docs/kinds.md"


def test_the_page_of_operators_is_current(layerwalk):
    script = [sys.executable, ROOT / "docs" / "list_operators.py"]
    page = subprocess.check_output(script, input=layerwalk("operators").stdout, text=True)
    stored = (ROOT / "docs" / "operators.md").read_text()
    assert stored == page, "run the command at the top of docs/list_operators.py"
