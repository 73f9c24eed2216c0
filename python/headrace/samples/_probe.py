"""Learns from a few samples what they look like, and how a dataset must be called."""

from typing import Any, NamedTuple

from headrace.errors import DataError
from headrace.mapping import _failures, _generators
from headrace.samples._codec import Codec
from headrace.samples._fetcher import Fetcher
from headrace.samples._fingerprint import fingerprint
from headrace.samples._held_generators import held_generators

_SAMPLES = 4
_TRIES = 64

_OWN_GENERATOR = (
    "{} draws from a random generator of its own, so all processes repeat the same draws, and a "
    "resumed run gets other ones. Draw from random, numpy.random or torch, or seed your generator "
    "from one of them in __getitem__"
)

_CHANGES = (
    "{} gives another sample each time that it is asked for the same index under the same seeds. "
    "If it changes its stored data in place, as in `x = self.x[i]; x /= 255`, the change adds up "
    "from epoch to epoch: work on a copy. If it draws from a generator inside a library, "
    "seed that from random, numpy.random or torch in __getitem__"
)

_OTHER_BATCH = (
    "{}.__getitems__ does not return the list of what __getitem__ gives for each index, so it is "
    "not used. Do what it does for a whole batch in collate_fn"
)


class Findings(NamedTuple):
    rows: int
    fingerprint: str
    samples: dict[int, bytes]
    """By index, which was also their seed."""

    repeatable: bool
    seeded: set[str]
    batched: bool
    warnings: list[str]


def probe(dataset: Any, codec: Codec) -> Findings:
    """The caller lends it the generators."""
    title, rows, marks = type(dataset).__name__, len(dataset), fingerprint(dataset)
    if rows == 0:
        return Findings(rows, marks, {}, False, set(), False, [])
    fetcher = Fetcher(dataset)
    found = _first_samples(fetcher, rows, codec, title)
    indices, samples = list(found), [codec.loads(it) for it in found.values()]

    def fetched(by: Fetcher) -> list[Any]:
        """Each goes through a pickle at once, as `samples` did."""
        made = (by.fetch([index], [index])[0][0] for index in indices)
        return [codec.loads(codec.dumps(sample)) for sample in made]

    warnings = []
    all_seeded = Fetcher(dataset, set(_generators.NAMES))
    again = fetched(all_seeded)
    # A generator that is seeded for each sample has the same state after each round.
    generators = held_generators(dataset)
    states = list(map(_generators.state_of, generators))
    repeatable = not codec.differ(samples, again)
    if not repeatable:
        # It may read a seed without drawing, or put a generator's state back.
        fetcher.seeded = all_seeded.seeded
    if generators or not repeatable:
        changes = codec.differ(again, fetched(all_seeded))
        if states != list(map(_generators.state_of, generators)):
            repeatable = False
            warnings.append(_OWN_GENERATOR.format(title))
        elif changes:
            repeatable = False
            warnings.append(_CHANGES.format(title))
    batched = callable(getattr(dataset, "__getitems__", None))
    if batched and not _batches_agree(dataset, indices, None if fetcher.seeded else samples, codec):
        batched = False
        warnings.append(_OTHER_BATCH.format(title))
    return Findings(rows, marks, found, repeatable, fetcher.seeded, batched, warnings)


def _first_samples(fetcher: Fetcher, rows: int, codec: Codec, title: str) -> dict[int, bytes]:
    """They are spread over the dataset, which may be sorted by size."""
    spread = (part * rows // _SAMPLES for part in range(_SAMPLES))
    found: dict[int, bytes] = {}
    errors: dict[int, Exception] = {}
    for index in dict.fromkeys([*spread, *range(min(rows, _TRIES))]):
        samples, failures = fetcher.fetch([index], [index])
        try:
            if failures:
                raise failures[0]
            found[index] = codec.dumps(samples[0])
        except Exception as error:
            errors[index] = error
        if len(found) == _SAMPLES:
            break
    if not found:
        problem = _failures.describe(errors[0])
        raise DataError(f"{title} fails on its first samples; on sample 0: {problem}") from errors[
            0
        ]
    return found


def _batches_agree(
    dataset: Any, indices: list[int], samples: list[Any] | None, codec: Codec
) -> bool:
    try:
        batch = dataset.__getitems__(list(indices))
        if not isinstance(batch, list | tuple) or len(batch) != len(indices):
            return False
        copies = [codec.loads(codec.dumps(sample)) for sample in batch]
    except Exception:
        return False
    return samples is None or not codec.differ(samples, copies)
