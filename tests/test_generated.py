"""The generated files match the registry. `make generated` rewrites them."""

import re
from pathlib import Path

from remx import cases
from tools import differences, stubs

ROOT = Path(__file__).parent.parent


def test_the_stubs_are_current():
    generated = stubs.stubs()
    assert set(generated) == set((ROOT / "src").rglob("*.pyi"))
    assert [path.name for path, text in generated.items() if path.read_text(encoding="utf-8") != text] == []


def test_every_deliberate_difference_is_in_the_manual():
    assert differences.PAGE.read_text(encoding="utf-8") == differences.page()


def test_the_operator_table_has_every_operator_and_no_failure():
    rows = re.findall(r"(?m)^\| `(\w+)` (.*)", (ROOT / "docs/operators.md").read_text(encoding="utf-8"))
    assert {name for name, _ in rows} == set(cases.load())
    assert [name for name, cells in rows if "!" in cells] == []
