"""The manual's pages of kinds, of operators and of the C API are what the sources generate."""

import re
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


def test_the_page_of_the_c_api_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "docs" / "list_api.py"], text=True)
    stored = (ROOT / "docs" / "c-api.md").read_text()
    assert stored == page, "run: python3 docs/list_api.py > docs/c-api.md"


def test_the_page_of_the_c_api_declares_every_exported_function():
    library = BUILD / "lib" / "liblayerwalk.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = set(re.findall(r" T (lw_\w+)", symbols))
    page = (ROOT / "docs" / "c-api.md").read_text()
    declared = set(re.findall(r"^(?:\w[^(\n]*?)?\b(lw_\w+)\(", page, re.MULTILINE))
    assert "lw_walk" in exported
    assert exported - declared == set()
