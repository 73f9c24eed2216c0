"""The native samplers by name, and the adapter for Optuna's."""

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
    return _native.python_sampler(_OptunaSampler(optuna, sampler, template, mode))


class _OptunaSampler:
    """Asks and tells a study in memory. See `Sampler` in the C++ interface."""

    def __init__(self, optuna: Any, sampler: Any, template: Template, mode: _native.Mode) -> None:
        self._optuna = optuna
        self._dimensions = template.dimensions
        self._distributions = {
            name: self._distribution(domain)
            for name, domain in template.dimensions
            if domain.kind != "grid"
        }
        direction = "minimize" if mode == _native.Mode.min else "maximize"
        self._study = optuna.create_study(sampler=sampler, direction=direction)
        self._asked: dict[int, Any] = {}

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
