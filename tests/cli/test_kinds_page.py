"""The manual's page of kinds is what the descriptor table generates."""

import subprocess

from conftest import BUILD, ROOT


def test_the_page_of_kinds_is_current():
    page = subprocess.check_output([BUILD / "tests" / "list-kinds"], text=True, timeout=60)
    stored = (ROOT / "docs" / "kinds.md").read_text()
    assert stored == page, "run: build/tests/list-kinds > docs/kinds.md"
