"""Calls a user's function on rows or on a batch, and takes what it returns."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from headrace import _native, _rows
from headrace._torch import Step
from headrace.batch import Batch, Ragged
from headrace.errors import ArgumentError, DataError
from headrace.mapping import _columns, _failures, _generators

Columns = dict[str, Any]
Failures = dict[int, Exception]

_TRIAL_ROWS = 16, 1000
"""The second if it fails on all of the first."""


@dataclass
class Function:
    call: Callable[[Any], Any]
    by_row: bool
    fields: list[_columns.FieldParts] = field(default_factory=list)

    def learn_fields(self, plan: _native.Dataset) -> None:
        """From what it makes of the first rows."""
        for name, dtype, _ in plan.schema():
            if "bfloat16" in dtype:
                raise ArgumentError(f"NumPy has no bfloat16, so cast '{name}' after the map")
        for rows in _TRIAL_ROWS:
            batches = plan.head(rows)
            with _generators.borrowed():
                made = [self._run(batch, range(batch[2])) for batch in batches]
            values = _joined(columns for columns, _ in made)
            if any(values.values()):
                break
        else:
            cause = next((error for _, failed in made for error in failed.values()), None)
            problem = f"fails on the first rows: {cause!r}" if cause else "returns no values"
            raise DataError(f"the mapped function {problem}") from cause
        given = _joined(batch[0] for batch in batches)
        types = {name: dtype for name, dtype, _ in plan.schema()}
        for name, column in values.items():
            with _naming(name):
                if not column:
                    raise _columns.MisfitError("it is None in the first rows, and so has no type")
                ragged = any(isinstance(columns.get(name), Ragged) for columns, _ in made)
                passed = name in given and _columns.sizes(column) <= _columns.sizes(given[name])
                like = types[name] if passed else "list<>" if ragged else ""
                self.fields.append(_columns.field_for(name, column, like))

    def __call__(self, batch: Step, seeds: Sequence[int]) -> tuple[list[Any], dict[int, str]]:
        rows = batch[2]
        columns, failures = self._run(batch, seeds)
        reasons = {row: _failures.describe(error) for row, error in failures.items()}
        names = [parts[0] for parts in self.fields]
        if len(failures) == rows:
            columns = {name: [None] * rows for name in names}
        _require_names(columns, names)
        stored = []
        for parts in self.fields:
            values = _rows.values_of(columns[parts[0]])
            with _naming(parts[0]):
                stored.append(_columns.column_bytes(parts, values, rows))
            for row, value in enumerate(values if isinstance(values, list | tuple) else ()):
                if value is None:
                    reasons.setdefault(row, f"it returned None for column '{parts[0]}'")
        return stored, reasons

    def _run(self, batch: Step, seeds: Sequence[int]) -> tuple[Columns, Failures]:
        return (
            self._run_rows(batch[0], seeds) if self.by_row else (self._run_batch(batch, seeds), {})
        )

    def _run_batch(self, parts: Step, seeds: Sequence[int]) -> Columns:
        batch = Batch._of(parts)
        try:
            made = _generators.seeded(seeds[0], lambda: self.call(batch.copy()))
        except Exception as error:
            raise _failures.as_error(error) from error
        columns = dict(_checked(made))
        for name, given in columns.items():
            column = _rows.values_of(given)
            if (
                getattr(column, "ndim", 1) == 0
                or not hasattr(column, "__len__")
                or len(column) != batch.rows
            ):
                raise DataError(
                    f"map_batches gave the function {batch.rows} rows, so column '{name}' of its "
                    "result must have as many"
                )
        return columns

    def _run_rows(self, given: Columns, seeds: Sequence[int]) -> tuple[Columns, Failures]:
        inputs = {name: _rows.values_of(column) for name, column in given.items()}
        columns: Columns = {}
        failures: Failures = {}
        for row, seed in enumerate(seeds):
            try:
                made = _generators.seeded(seed, partial(self._call_row, inputs, row))
            except Exception as error:
                if _failures.may_pass(error):
                    raise _failures.as_error(error) from error
                failures[row] = error
                continue
            if not columns:
                columns = {name: [None] * len(seeds) for name in _checked(made)}
            _require_names(_checked(made), list(columns))
            for name, value in made.items():
                columns[name][row] = _columns.kept(value)
        return columns, failures

    def _call_row(self, inputs: Columns, row: int) -> Any:
        return self.call({name: column[row] for name, column in inputs.items()})


def _joined(parts: Iterable[Columns]) -> dict[str, list[Any]]:
    """Each column's values, row by row, but for those of rows that failed."""
    values: dict[str, list[Any]] = {}
    for columns in parts:
        for name, column in columns.items():
            values.setdefault(name, []).extend(v for v in _rows.values_of(column) if v is not None)
    return values


def _checked(made: Any) -> Mapping[str, Any]:
    if not isinstance(made, Mapping) or not all(isinstance(name, str) for name in made):
        raise DataError(f"the mapped function must return a dict of columns, not {made!r:.80}")
    return made


def _require_names(columns: Mapping[str, Any], names: list[str]) -> None:
    if columns.keys() != set(names):
        raise DataError(
            f"the mapped function returned the columns {names} for some rows, and "
            f"{list(columns)} for others"
        )


@contextlib.contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except _columns.MisfitError as error:
        raise DataError(f"the mapped function cannot return column '{column}': {error}") from None
