"""The native samplers by name, and the adapters for Optuna's."""

import math
import sys
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError
from headrace.tuning.space import Domain, Template

_BY_NAME = {"random": _native.random_sampler, "quasi-random": _native.quasi_random_sampler}


def to_native(sampler: Any, template: Template, mode: _native.Mode) -> _native.Sampler:
    if isinstance(sampler, str):
        return arguments.choice("sampler", sampler, _BY_NAME)()
    optuna = sys.modules.get("optuna")
    if optuna is None or not isinstance(sampler, optuna.samplers.BaseSampler):
        raise ArgumentError(
            f"sampler must be 'random', 'quasi-random' or an Optuna sampler, not {sampler!r}"
        )
    exhaustive = optuna.samplers.GridSampler, optuna.samplers.BruteForceSampler
    adapter = _ExhaustiveSampler if isinstance(sampler, exhaustive) else _OptunaSampler
    return _native.python_sampler(adapter(optuna, sampler, template, mode))


class _OptunaSampler:
    """Asks and tells a study in memory. See `Sampler` in the C++ interface."""

    def __init__(self, optuna: Any, sampler: Any, template: Template, mode: _native.Mode) -> None:
        self.name = type(sampler).__name__
        self._optuna = optuna
        self._dimensions = template.dimensions
        self._distributions = {
            name: self._distribution(domain)
            for name, domain in template.dimensions
            if domain.kind != "grid"
        }
        self._open_study(sampler, "minimize" if mode == _native.Mode.min else "maximize")
        self._asked: dict[int, Any] = {}

    def _open_study(self, sampler: Any, direction: Any) -> None:
        self._study = self._optuna.create_study(sampler=sampler, direction=direction)
        self._stopped = False
        # A sampler calls this once it has no more points. Optuna's own raises outside `optimize`.
        self._study.stop = self._stop

    def _stop(self) -> None:
        self._stopped = True

    def recall(self, index: int, point: list[float]) -> None:
        """The study learns of an earlier trial once that has ended."""

    def exhausted(self, index: int) -> bool:
        return self._stopped

    def suggest(self, index: int) -> list[float]:
        if index > 0 and not self._asked:
            # A seeded sampler would draw the first trials of the resumed search once more.
            for _ in range(index):
                self._study.tell(self._study.ask(self._distributions), state=self._state("FAIL"))
        trial = self._asked[index] = self._study.ask(self._distributions)
        return [float(trial.params.get(name, 0)) for name, _ in self._dimensions]

    def observe(self, index: int, point: list[float], value: float | None) -> None:
        """A failed trial has no value. One that was stopped early has its last score."""
        outcome = self._state("FAIL" if value is None else "COMPLETE")
        if index in self._asked:
            self._study.tell(self._asked[index], value, state=outcome)
            return
        params = {
            name: x if domain.kind in ("uniform", "loguniform") else int(x)
            for (name, domain), x in zip(self._dimensions, point, strict=True)
            if name in self._distributions
        }
        self._study.add_trial(
            self._optuna.trial.create_trial(
                params=params, distributions=self._distributions, value=value, state=outcome
            )
        )

    def _state(self, name: str) -> Any:
        return self._optuna.trial.TrialState[name]

    def _distribution(self, domain: Domain) -> Any:
        kinds = self._optuna.distributions
        if domain.has_options:
            return kinds.CategoricalDistribution(range(len(domain.arguments)))
        low, high = domain.arguments
        if domain.kind == "randint":
            return kinds.IntDistribution(low, high - 1)
        return kinds.FloatDistribution(low, high, log=domain.kind == "loguniform")


class _ExhaustiveSampler(_OptunaSampler):
    """Lists the points of a sampler that ignores scores. Each is tried once with every point of the
    space's own grid, at any concurrency and across resumes."""

    def __init__(self, optuna: Any, sampler: Any, template: Template, mode: _native.Mode) -> None:
        super().__init__(optuna, sampler, template, mode)
        grids = [len(it.arguments) for _, it in self._dimensions if it.kind == "grid"]
        self._grid_size = math.prod(grids)
        self._points: dict[int, tuple[float, ...]] = {}
        self._drawn: set[tuple[float, ...]] = set()
        self._numbered = self._distributions
        # A `GridSampler` lists the options themselves, if they are of a type that it takes.
        self._distributions = self._numbered | {
            name: optuna.distributions.CategoricalDistribution(domain.arguments)
            for name, domain in self._dimensions
            if domain.kind == "choice"
            and isinstance(sampler, optuna.samplers.GridSampler)
            and all(isinstance(it, str | int | float | None) for it in domain.arguments)
        }

    def recall(self, index: int, point: list[float]) -> None:
        pairs = zip(self._dimensions, point, strict=True)
        own = tuple(x if name in self._distributions else 0.0 for (name, _), x in pairs)
        self._points[index // self._grid_size] = own
        self._drawn.add(own)

    def exhausted(self, index: int) -> bool:
        while index // self._grid_size not in self._points:
            if self._stopped:
                return True
            if (point := self._next_point()) not in self._drawn:
                self.recall(index, list(point))
        return False

    def suggest(self, index: int) -> list[float]:
        return list(self._points[index // self._grid_size])

    def observe(self, index: int, point: list[float], value: float | None) -> None:
        """The study was told of each point as it was drawn."""

    def _next_point(self) -> tuple[float, ...]:
        try:
            trial = self._study.ask(self._distributions)
        except ValueError as error:
            if self._distributions is self._numbered:
                raise ArgumentError(f"the {self.name} does not fit the space: {error}") from error
            # The grid may list the options' positions instead.
            self._distributions = self._numbered
            self._open_study(self._study.sampler, self._study.direction)
            return self._next_point()
        self._study.tell(trial, 0)
        return tuple(
            self._distributions[name].to_internal_repr(trial.params[name])
            if name in trial.params
            else 0.0
            for name, _ in self._dimensions
        )
