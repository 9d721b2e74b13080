"""Results as an SVG bar chart."""

from collections.abc import Sequence
from html import escape

from benchmarks.harness.options import LIBRARIES, REMX
from benchmarks.harness.report import duration, libraries_in, ratio
from benchmarks.harness.results import Result

# Told apart with any kind of colour vision.
_COLOURS = dict(zip(LIBRARIES, ("#0072b2", "#999999", "#e69f00", "#009e73", "#cc79a7")))
_WIDTH, _LEFT, _LONGEST, _BAR, _GAP, _TOP = 820, 270, 430, 12, 10, 78


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def _bar(x: float, y: float, width: float, library: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR - 2}" fill="{_COLOURS[library]}"/>'


def svg(results: Sequence[Result], caption: str) -> str:
    """A group of bars for each workload. Length is speed, as a share of the group's fastest."""
    parts = [
        _text(10, 22, "Speed: longer is faster", 'font-size="15" font-weight="bold"'),
        _text(10, 40, caption, 'font-size="10"'),
    ]
    for place, library in enumerate(libraries_in(results)):
        x = _LEFT + 105 * place
        parts += [_bar(x, 54, 10, library), _text(x + 14, 63, library)]
    y = _TOP
    for result in results:
        timings = [timing for library in LIBRARIES if (timing := result.best(library))]
        if not timings:
            continue
        fastest = min(timing.median for timing in timings)
        parts.append(_text(_LEFT - 8, y + len(timings) * _BAR / 2 + 3, result.workload, 'text-anchor="end"'))
        for timing in timings:
            width = _LONGEST * fastest / timing.median
            label = duration(timing.median)
            if timing.library == REMX and result.speedup:
                label += f", {ratio(result.speedup)}"
            parts += [
                _bar(_LEFT, y, width, timing.library),
                _text(_LEFT + width + 4, y + 9, label, 'font-size="10"'),
            ]
            y += _BAR
        y += _GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" '
            f'viewBox="0 0 {_WIDTH} {y}" font-family="sans-serif" font-size="12" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
