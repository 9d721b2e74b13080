"""The checker's results as a table: operator by dtype by path."""

from collections.abc import Sequence

from remx.cases.model import ALL
from remx.check.checker import Report
from remx.check.paths import PATHS
from remx.check.probes import PROBES

_LEGEND = "Paths that agree: e eager, h hybridized, f fused, x executor. ! is a path that differs."
_LETTERS = dict(zip(PATHS, "ehfx"))


def _cell(report: Report, dtype: str) -> str:
    failed = {(failure.dtype, failure.path) for failure in report.failures}
    ran = [path for path in PATHS if (dtype, path) in report.checked]
    letters = "".join("!" if (dtype, path) in failed else _LETTERS[path] for path in ran)
    return letters + "!" * ((dtype, PROBES) in failed)


def as_text(reports: Sequence[Report]) -> str:
    rows = [
        ("operator", *ALL),
        *((report.op, *(_cell(report, dtype) or "-" for dtype in ALL)) for report in reports),
    ]
    width = max(len(row[0]) for row in rows)
    lines = [f"{row[0]:{width}}  " + " ".join(f"{cell:7}" for cell in row[1:]).rstrip() for row in rows]
    return "\n".join([*lines, _LEGEND])


def as_markdown(reports: Sequence[Report]) -> str:
    lines = [
        "# Operators",
        "",
        "Generated on a CPU by `remx check --markdown docs/operators.md`. A cell lists the paths on",
        "which the operator matches its float64 reference; [checking.md](checking.md) gives the method.",
        "",
        f"{_LEGEND} An empty cell is a dtype that is refused or not checked.",
        "",
        f"| Operator | {' | '.join(ALL)} |",
        "|---" * (len(ALL) + 1) + "|",
        *(f"| `{report.op}` | {' | '.join(_cell(report, dtype) for dtype in ALL)} |" for report in reports),
    ]
    return "\n".join(lines) + "\n"
