"""Writes a rate as its case wants it shown: as it is, or as the time for one unit."""

from bench.case import Case


def heading(case: Case) -> str:
    return f"time per {case.unit}" if case.as_time else f"{case.unit}/s"


def short(case: Case, rate: float) -> str:
    """Formats a value briefly for the column under `heading`."""
    if case.as_time:
        scale, unit = (1, "s") if rate <= 10 else (1e3, "ms") if rate <= 1e4 else (1e6, "us")
        return f"{_digits(scale / rate)} {unit}"
    return f"{rate / 1e6:.2f}M" if rate >= 1e5 else _digits(rate)


def with_unit(case: Case, rate: float) -> str:
    return f"{short(case, rate)} {f'per {case.unit}' if case.as_time else heading(case)}"


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"
