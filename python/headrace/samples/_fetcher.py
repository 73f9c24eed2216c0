"""Gets samples from a dataset, each as if all generators had just been seeded for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from headrace.mapping import _failures, _generators

Fetched = tuple[list[Any], dict[int, Exception]]
"""The samples, and the errors of those rows that have None instead."""


@dataclass
class Fetcher:
    """Seeding takes longer than a cheap sample does, so a generator is only watched until the
    dataset draws from it. The rows of that call are then fetched again."""

    dataset: Any
    seeded: set[str] = field(default_factory=set)
    """The generators that it is known to draw from."""

    batched: bool = False
    """Whether `__getitems__` gives the same samples. It serves only while nothing draws."""

    def fetch(self, indices: list[int], seeds: Sequence[int]) -> Fetched:
        while True:
            watched = _generators.NAMES - self.seeded
            fetched, drawn = _generators.watching(watched, partial(self._fetch, indices, seeds))
            if not drawn:
                return fetched
            self.seeded |= drawn

    def fetch_beside_program(
        self, indices: list[int], seeds: Sequence[int], differ: Callable[[Any, Any], bool]
    ) -> Fetched:
        """For a process whose other threads draw too, and would repeat their draws if a generator
        were seeded or put back. So the watched ones are only looked at. If one has moved, a second
        fetch shows whether the samples depend on it."""
        earlier = None
        while True:
            before = _generators.states(_generators.NAMES - self.seeded)
            with _generators.restored(self.seeded):
                fetched = self._fetch(indices, seeds)
            after = _generators.states(before.keys())
            moved = {name for name in before if before[name] != after[name]}
            if not moved or (earlier is not None and not differ(earlier, fetched[0])):
                return fetched
            if earlier is None:
                earlier = fetched[0]
            else:
                self.seeded |= moved
                earlier = None

    def _fetch(self, indices: list[int], seeds: Sequence[int]) -> Fetched:
        if self.batched and not self.seeded and (samples := self._fetch_together(indices)):
            return samples, {}
        dataset = self.dataset
        seeders = _generators.seeders(self.seeded)
        samples, failures = [], {}
        for index, seed in zip(indices, seeds, strict=True):
            for seeder in seeders:
                seeder(seed)
            try:
                samples.append(dataset[index])
            except Exception as error:
                failures[len(samples)] = error
                samples.append(None)
                if _failures.may_pass(error):
                    break
        return samples + [None] * (len(indices) - len(samples)), failures

    def _fetch_together(self, indices: list[int]) -> list[Any] | None:
        """Returns None if it fails. Fetching the rows one by one then shows which is to blame."""
        try:
            samples = list(self.dataset.__getitems__(list(indices)))
        except Exception:
            return None
        return samples if len(samples) == len(indices) else None
