"""Calls a user's function on rows or on a batch, and takes what it returns."""

import contextlib
import pickle
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from headrace import _native, _pickling, _rows
from headrace._native import Kind
from headrace._torch import Step
from headrace.batch import Batch, Ragged
from headrace.errors import ArgumentError, DataError, IoError
from headrace.mapping import (
    _columns,
    _declaration,
    _failures,
    _fields,
    _generators,
    _home_thread,
    _inference,
    _nested,
    _twin,
)
from headrace.mapping._fields import ColumnType, MisfitError, UnstorableError

Columns = dict[str, Any]
Failures = dict[int, Exception]
Reply = tuple[list[Any], dict[int, str]]
"""The columns as the binding takes them, and the reasons of the rows that failed."""

_TRIAL_ROWS = 16, 1000
"""The second if it fails on all of the first."""

_REMEDY = "Declare a type that fits all rows with schema=, such as 'float32[?, ?]' or 'nested'"


@dataclass
class _Trial:
    """What the function got and gave in the first rows, but for those on which it failed."""

    given: dict[str, list[Any]] = field(default_factory=dict)
    made: dict[str, list[Any]] = field(default_factory=dict)
    ragged: set[str] = field(default_factory=set)

    def add(self, given: Columns, made: Columns, failures: Failures) -> None:
        for columns, joined in ((given, self.given), (made, self.made)):
            for name, column in columns.items():
                rows = enumerate(_rows.values_of(column))
                joined.setdefault(name, []).extend(v for row, v in rows if row not in failures)
        self.ragged |= {name for name, column in made.items() if isinstance(column, Ragged)}


@dataclass
class Function:
    call: Callable[[Any], Any]
    by_row: bool
    fields: list[ColumnType] = field(default_factory=list)
    schema: Any = None
    """The user's, until `prepare` has read it."""

    in_process: bool = False
    pickled: bytes | None = field(default=None, repr=False)
    """`call` as it was before its trial, if that was not left to a copy."""

    borrows = _generators.NAMES
    """The generators whose states the caller puts back after a call in this process."""

    def prepare(self, plan: _native.Dataset, in_process: bool) -> None:
        """Settles the columns, from the schema and from what the function makes of some rows."""
        inputs = _fields.types_of(plan)
        for name, given in inputs.items():
            if "bfloat16" in given.dtype:
                raise ArgumentError(f"NumPy has no bfloat16, so cast '{name}' after the map")
        declared = _declaration.declared_types(self.schema, inputs)
        self.schema, self.in_process = None, in_process
        if declared and (
            plan.size() == 0 or _declaration.returns_so_many(self.call, len(declared))
        ):
            self.fields = list(declared.values())
        elif plan.size() == 0:
            raise ArgumentError(
                "map learns its columns from the first rows, but the dataset has none; declare "
                "them with schema="
            )
        else:
            with _twin.closing_files():
                self.fields = self._stand_in()._learn_fields(plan, inputs, declared)

    def __call__(self, batch: Step, seeds: Sequence[int]) -> Reply:
        rows = batch[2]
        columns, failures = self._run(batch, seeds)
        reasons = {row: _failures.describe(error) for row, error in failures.items()}
        names = [it.name for it in self.fields]
        if len(failures) == rows:
            columns = {name: [None] * rows for name in names}
        if columns.keys() != set(names):
            raise DataError(
                f"the mapped function returned the columns {names} for some rows, and "
                f"{list(columns)} for others, or its schema= names other columns than it returns"
            )
        stored = []
        nulls = [b""] * rows
        for index, it in enumerate(self.fields):
            values = _rows.values_of(columns[it.name])
            if it.kind == Kind.nested and self.by_row:
                stored.append([cell or b"" for cell in values])
                continue
            if it.kind != Kind.nested:
                values, places = _take_nulls(it, values, reasons)
                for row, place in places:
                    nulls[row] += struct.pack("=qq", index, place)
            with _naming(it.name):
                stored.append(_columns.column_bytes(it, values, rows))
        return [*stored, nulls], reasons

    def __getstate__(self) -> dict[str, Any]:
        call = self.pickled or self.call
        return {"call": call, "by_row": self.by_row, "fields": list(map(tuple, self.fields))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles have only the first four parts of each field."""
        call = state["call"]
        self.call = pickle.loads(call) if isinstance(call, bytes) else call
        self.by_row = state["by_row"]
        self.fields = [ColumnType(*parts) for parts in state["fields"]]

    def _stand_in(self) -> "Function":
        """A copy takes the trial, since a function that has opened a file may no longer pickle.
        One that stays in this process takes it itself, as it may keep state."""
        with contextlib.suppress(Exception):  # Pickling this object raises it again.
            self.pickled = _pickling.dumps(self.call)
            if not self.in_process:
                twin = replace(self, call=_twin.TwinUnpickler(self.pickled).load())
                self.pickled = None
                return twin
        return self

    def _learn_fields(
        self,
        plan: _native.Dataset,
        inputs: Mapping[str, ColumnType],
        declared: Mapping[str, ColumnType],
    ) -> list[ColumnType]:
        if declared and not self._returns_more(plan, declared):
            return list(declared.values())
        trial = self._try(plan, _TRIAL_ROWS)
        if absent := declared.keys() - trial.made.keys():
            raise ArgumentError(
                f"schema= declares '{min(absent)}', but the function returns {list(trial.made)}"
            )
        fields = []
        for name, values in trial.made.items():
            given = _inference.Input(inputs[name], trial.given[name]) if name in inputs else None
            with _naming(name):
                fields.append(
                    declared.get(name)
                    or _inference.infer(name, values, given, name in trial.ragged)
                )
        return fields

    def _returns_more(self, plan: _native.Dataset, declared: Mapping[str, ColumnType]) -> bool:
        """A function that cannot run on the first rows is taken at its schema's word."""
        try:
            return self._try(plan, (1, _TRIAL_ROWS[0])).made.keys() != declared.keys()
        except (DataError, IoError):
            return False

    def _try(self, plan: _native.Dataset, counts: Sequence[int]) -> _Trial:
        """Tries as many first rows as each of `counts` says, until some row gives a value."""
        cause = None
        for rows in counts:
            trial = _Trial()
            for batch in _native.first_map_inputs(plan, rows):
                # The function may change a list or a dict in place, so those are copied first.
                given = {
                    n: deepcopy(it) if isinstance(it, list) else it for n, it in batch[0].items()
                }
                with _generators.borrowed():
                    made, failures = self._run(batch, range(batch[2]))
                trial.add(given, made, failures)
                cause = cause or next(iter(failures.values()), None)
            if any(value is not None for values in trial.made.values() for value in values):
                return trial
        if trial.made:
            return trial
        problem = f"fails on the first rows: {cause!r}" if cause else "returns no values"
        raise DataError(f"the mapped function {problem}") from cause

    def _run(self, batch: Step, seeds: Sequence[int]) -> tuple[Columns, Failures]:
        run = partial(self._run_rows if self.by_row else self._run_batch, batch, seeds)
        return _home_thread.run(run) if self.in_process else run()

    def _run_batch(self, parts: Step, seeds: Sequence[int]) -> tuple[Columns, Failures]:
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
        return columns, {}

    def _run_rows(self, batch: Step, seeds: Sequence[int]) -> tuple[Columns, Failures]:
        """A nested column's values become cells at once, which also copies them."""
        inputs = {name: _rows.values_of(column) for name, column in batch[0].items()}
        keepers = {
            it.name: partial(_columns.nested_cell, it, _nested.Encoder())
            for it in self.fields
            if it.kind == Kind.nested
        }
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
            if _checked(made).keys() != columns.keys():
                raise DataError(
                    f"the mapped function returned the columns {list(columns)} for some rows, and "
                    f"{list(made)} for others"
                )
            for name, value in made.items():
                try:
                    columns[name][row] = keepers.get(name, _columns.kept)(value)
                except (MisfitError, RecursionError) as error:
                    raise _misfit(name, error) from None
        return columns, failures

    def _call_row(self, inputs: Columns, row: int) -> Any:
        return self.call({name: column[row] for name, column in inputs.items()})


def _take_nulls(
    column: ColumnType, values: Any, reasons: dict[int, str]
) -> tuple[Any, list[tuple[int, int]]]:
    """In a column that is not verbatim, a None makes its row bad."""
    if column.verbatim:
        return _columns.without_nulls(column, values)
    for row, value in enumerate(values if isinstance(values, list | tuple) else ()):
        if value is None:
            reasons.setdefault(
                row,
                f"it returned None for column '{column.name}', which only a column that schema= "
                "declares as 'nested' can hold",
            )
    return values, []


def _checked(made: Any) -> Mapping[str, Any]:
    if not isinstance(made, Mapping) or not all(isinstance(name, str) for name in made):
        raise DataError(f"the mapped function must return a dict of columns, not {made!r:.80}")
    return made


def _misfit(column: str, error: Exception) -> DataError:
    cause = "it nests too deep, or holds itself" if isinstance(error, RecursionError) else error
    remedy = error.remedy if isinstance(error, UnstorableError) else _REMEDY
    return DataError(f"the mapped function cannot return column '{column}': {cause}. {remedy}")


@contextlib.contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except MisfitError as error:
        raise _misfit(column, error) from None
