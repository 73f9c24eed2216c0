"""Draws a result as SVG: for each case, every contestant's rate as a share of Headrace's."""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

_WIDTH, _LEFT, _UNIT, _LINE = 760, 270, 250, 17
_LONGEST = 1.6
"""A longer bar is cut, and drawn open."""
_OWN, _OTHER = "#1a6fb5", "#a9b2ba"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 12:.0f}" {style}>{escape(words)}</text>'


def _lines(cases: Mapping[str, Any]) -> Iterator[tuple[str, float | None]]:
    """The line that names a case has no share. Shares are relative to its first contestant."""
    for name, case in cases.items():
        rates = {who: it["median_rate"] for who, it in case["contestants"].items()}
        own = next(iter(rates.values()))
        if own:
            yield name, None
            yield from ((who, rate / own) for who, rate in rates.items() if rate)


def draw(cases: Mapping[str, Any]) -> str:
    parts = [_text(10, 6, "Rate as a share of Headrace's: longer is faster", 'font-size="14"')]
    y, first = 24, False
    for name, share in _lines(cases):
        if share is None:
            y += 8
            parts.append(_text(10, y, name, 'font-weight="bold"'))
        else:
            colour, length = _OWN if first else _OTHER, _UNIT * min(share, _LONGEST)
            paint = f'fill="none" stroke="{colour}"' if share > _LONGEST else f'fill="{colour}"'
            parts += [
                _text(_LEFT - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{_LEFT}" y="{y + 2}" width="{length:.0f}" height="12" {paint}/>',
                _text(_LEFT + length + 6, y, f"{share:.2f}" if share < 10 else f"{share:.0f}"),
            ]
        first = share is None
        y += _LINE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 10}" '
        'font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="results.json of one run, or several")
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    cases: dict[str, Any] = {}
    for path in arguments.results:
        cases |= json.loads(path.read_text())["cases"]
    arguments.chart.write_text(draw(cases))


if __name__ == "__main__":
    main()
