"""Running totals by category and name, as JSON or as a table."""

import math
from dataclasses import dataclass
from typing import Any

from remx.runtime.timeline import STORAGE, Record

SORT_KEYS = ("total", "avg", "min", "max", "count")
_UNITS = {"Time": "ms", "Memory": "kB"}


@dataclass
class _Totals:
    count: int = 0
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf


class Statistics:
    def __init__(self) -> None:
        self._totals: dict[tuple[str, str, str], _Totals] = {}

    def add(self, record: Record) -> None:
        if record.phase == "i":
            return
        kind = "Memory" if record.category == STORAGE else "Time"
        totals = self._totals.setdefault((kind, record.category, record.name), _Totals())
        # Microseconds become milliseconds and bytes kilobytes. A user's counter has no unit.
        value = record.value if record.phase == "C" and kind == "Time" else record.value / 1e3
        totals.count += 1
        totals.total += value
        totals.least, totals.most = min(totals.least, value), max(totals.most, value)

    def summary(self, sort_by: str, ascending: bool) -> dict[str, Any]:
        """`summary[kind][category][name]` holds Count, Min, Max, Avg and for times Total."""
        rows = []
        for (kind, category, name), totals in list(self._totals.items()):
            row = {"Count": totals.count, "Total": totals.total, "Min": totals.least, "Max": totals.most}
            rows.append((kind, category, name, row | {"Avg": totals.total / totals.count}))
        result: dict[str, Any] = {kind: {} for kind in _UNITS}
        rows.sort(key=lambda item: item[3][sort_by.capitalize()], reverse=not ascending)
        for kind, category, name, row in rows:
            if kind == "Memory":
                del row["Total"]
            result[kind].setdefault(category, {})[name] = row
        return result | {"Unit": dict(_UNITS)}


def as_table(summary: dict[str, Any]) -> str:
    lines = ["", "Profile Statistics:"]
    for kind, unit in _UNITS.items():
        for category, rows in sorted(summary[kind].items()):
            columns = [key for key in next(iter(rows.values())) if key != "Count"]
            width = max(24, *map(len, rows))
            head = f"{'Name':{width}} {'Total Count':>12}" + "".join(
                f"{f'{key} ({unit})':>14}" for key in columns
            )
            lines += [category, "=" * len(head), head]
            for name, row in rows.items():
                lines.append(
                    f"{name:{width}} {row['Count']:12}" + "".join(f"{row[key]:14.4f}" for key in columns)
                )
            lines.append("")
    return "\n".join(lines)
