"""What a search has found."""

import functools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from headrace.errors import TrainingError
from headrace.train import _portable
from headrace.train._config import ABSENT, with_values
from headrace.train._metrics import Native, from_native
from headrace.train._recorded_config import nested
from headrace.train.job import to_configs, to_location
from headrace.tuning.space import Point, Template


class Trial:
    """One trial of a search. Local paths are `Path`s, and remote ones are strings."""

    def __init__(self, ended: Mapping[str, Any], template: Template | None) -> None:
        def config_at(point: Point, settings: Native) -> Any:
            if template is None:
                return nested(ended["recorded_config"] | settings)
            return template.fill(point)

        self.index: int = ended["index"]
        """Its number within the search, as `ctx.trial`."""
        self.run_id: str | None = ended["run_id"] or None
        """The id of its run, as `Result.run_id`. Under `PBT` it keeps its own when it inherits."""
        self.state: str = ended["state"]
        """One of "finished", "stopped" (by the scheduler), "failed", and "unfinished", which
        means that it goes on when the search is resumed."""
        self._earlier = from_native(ended["earlier_values"])
        self._earlier |= dict.fromkeys(ended["later_keys"], ABSENT)
        self.config = with_values(config_at(ended["point"], ended["settings"]), self._earlier)
        """The config that made its last report, even if the search was resumed with another."""
        self.score: float | None = ended["score"]
        """The search's metric as last reported, if that was a finite number."""
        self.history = [from_native(report) for report in ended["history"]]
        """Every report exactly once."""
        self.configs = to_configs(ended["configs"])
        """For each report of `history`, the recorded config that made it, as for `fit`."""
        self.metrics = self.history[-1] if self.history else {}
        """The last report."""
        self.checkpoint = _optional_location(ended["checkpoint"])
        """The latest checkpoint's folder."""
        self.best_checkpoint = _optional_location(ended["best_checkpoint"])
        """The folder of the checkpoint with the best metric of any of its reports that has one."""
        self.error: str | None = ended["error"] or None
        """Why it failed, with the traceback."""
        self.seconds: float = ended["seconds"]
        """How long it ran."""
        self.inheritances = [
            {"reports": reports, "donor": donor, "config_before": config_at(*before)}
            for reports, donor, *before in ended["inheritances"]
        ]
        """Under `PBT`, each time that this trial continued from another trial's checkpoint."""
        self._settings = from_native(ended["settings"])
        self._pickled_value: bytes | None = ended["value"]

    @functools.cached_property
    def value(self) -> Any:
        """What rank 0 returned. It is None unless the trial finished in this call of `tune`."""
        return None if self._pickled_value is None else _portable.loads(self._pickled_value)

    def __repr__(self) -> str:
        return f"Trial({self.index}, {self.state}, score={self.score}, config={self.config})"


class SearchResult:
    """The outcome of a search, from `tune` or `load`."""

    def __init__(self, ended: Mapping[str, Any], template: Template | None = None) -> None:
        self.trials = [Trial(trial, template) for trial in ended["trials"]]
        """Every trial that was drawn, by index."""
        self.storage = to_location(ended["storage"])
        """The search's folder."""
        self._best: int | None = ended["best"]
        self._metric: str = ended["metric"]
        fixed = from_native(template.fixed) if template else {}
        # A key that was changed between trials is a setting like those of the space.
        for key in sorted({key for trial in self.trials for key in trial._earlier}):
            for trial in self.trials:
                value = trial._earlier.get(key, fixed.get(key))
                trial._settings[key] = None if value is ABSENT else value

    @property
    def best(self) -> Trial:
        """The trial with the best last report, among those that did not fail or end on NaN.

        Earlier reports do not count, however good. A trial's `best_checkpoint` is chosen from all
        of its reports.

        Raises:
            TrainingError: No trial has a score.
        """
        if self._best is not None:
            return self.trials[self._best]
        message = f"no trial has ended on a finite '{self._metric}'"
        if names := sorted({name for it in self.trials for row in it.history for name in row}):
            message += f"; the trials reported {', '.join(names)}"
        if failed := [trial for trial in self.trials if trial.error]:
            message += f"; {len(failed)} failed, trial {failed[0].index} thus: {failed[0].error}"
        raise TrainingError(message)

    @property
    def table(self) -> pa.Table:
        """A row for each trial: its state, its settings as "config/...", and its last metrics."""
        return _table(
            _joined(
                {"trial": it.index, "state": it.state, "seconds": it.seconds, "error": it.error},
                {f"config/{name}": value for name, value in it._settings.items()},
                {name: value for report in it.history for name, value in report.items()},
            )
            for it in self.trials
        )

    @property
    def reports(self) -> pa.Table:
        """A row for each report of each trial."""
        return _table(
            _joined({"trial": trial.index, "report": number}, report)
            for trial in self.trials
            for number, report in enumerate(trial.history)
        )

    def __repr__(self) -> str:
        best = None if self._best is None else self.best
        return f"SearchResult({len(self.trials)} trials, best={best})"


def _optional_location(path: bytes | None) -> Path | str | None:
    return None if path is None else to_location(path)


def _joined(*parts: Mapping[str, Any]) -> dict[str, Any]:
    """A metric whose name is taken becomes "metrics/..."."""
    row: dict[str, Any] = {}
    for part in parts:
        row |= {f"metrics/{name}" if name in row else name: it for name, it in part.items()}
    return row


def _table(rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    listed = list(rows)
    names = dict.fromkeys(name for row in listed for name in row)
    return pa.table({name: _column([row.get(name) for row in listed]) for name in names})


def _column(values: list[Any]) -> pa.Array:
    """Values that have no type in common become text."""
    if all(it is None for it in values):
        return pa.array(values, pa.string())
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array(
            [it if it is None or isinstance(it, str) else json.dumps(it) for it in values]
        )
