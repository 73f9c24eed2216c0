"""The worker's side of a rehearsal: it runs the user's function, records it, and ends it early."""

import contextlib
import itertools
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from headrace.train._check.entries import (
    Entries,
    digests_of_files,
    entries_of,
    entries_of_files,
    showing_shards,
)
from headrace.train._check.faults import Kill
from headrace.train._check.lines import LineTracer
from headrace.train._check.shortening import Length, ShortLoader, short_foreign_loaders
from headrace.train._check.trace import (
    Attempt,
    Ended,
    Place,
    Point,
    Saved,
    Sharded,
    Shortened,
    Step,
    TraceWriter,
    events_of,
    read_attempts,
)
from headrace.train._check.watched_context import watch
from headrace.train._managed_loader import ManagedLoader
from headrace.train.context import Context

_MAX_POINTS_WITHOUT_A_STEP = 2000

# A function may take several steps for a batch, or have several loops.
_STEP_ALLOWANCE = 4


@dataclass(frozen=True)
class Rehearsal:
    """Stands in for the user's function."""

    function: Callable[[Context], Any]
    length: Length
    world_size: int
    """That of the undisturbed run, whose rows a resized one must have too."""
    folder: Path
    kill: Kill | None
    pause_seconds: float
    """It waits this long at each point, which shows the numbers that follow a clock."""
    follows_lines: bool

    @property
    def __wrapped__(self) -> Callable[[Context], Any]:
        """The inspections then take that function's code for the user's, and not the recorder's."""
        return self.function

    def __call__(self, context: Context) -> None:
        _seed_generators(context)
        Recorder(self, context).run()


class _Enough(BaseException):
    """Unwinds a function that has no loop which the rehearsal could end."""


class Recorder:
    """Follows one attempt. A function that does not attach is followed by its optimisers' steps."""

    def __init__(self, rehearsal: Rehearsal, context: Context) -> None:
        self._rehearsal = rehearsal
        self._length = rehearsal.length
        self._context = context
        attempt = Attempt(
            context.rank, context.world_size, os.getpid(), context._native.resumed, []
        )
        self._trace = TraceWriter(rehearsal.folder, attempt)
        self._attached: dict[str, Any] | None = None
        self._own_steps = self._steps_of_checkpoint()
        self._max_steps = self._length.steps
        if (rehearsal.folder / "has-loop").exists():
            self._allow_more_steps()
        self._points = self._points_at_step = 0
        self._first_step_at: tuple[float, float] | None = None
        self._ended = False
        self._passes: dict[int, list[tuple[str, int]]] = {}
        """The open passes that gave a batch since the last step, with the rows' ids."""
        self._foreign_numbers = itertools.count(-1, -1)
        self._reached_targets: set[int] = set()
        self._sharded = False
        self._last_place: Place | None = None
        self._hooks = contextlib.ExitStack()

    @property
    def steps(self) -> int:
        return self._own_steps if self._attached is None else self._context.steps

    def run(self) -> None:
        context, tracer = self._context, LineTracer(self._context)
        for name, loader in context.data.items():
            if isinstance(loader, ManagedLoader) and isinstance(loader._loader, ShortLoader):
                self.note_shortened(f"the rows of '{name}' after the first {len(loader.dataset):,}")
        watch(context, self)
        # Tracing is slow, and up to its kill a run repeats the undisturbed one.
        is_new = self._rehearsal.kill is None or context._native.resumed
        traces = self._rehearsal.follows_lines and is_new
        try:
            with (
                short_foreign_loaders(self._length, self._rehearsal.world_size, self),
                self._optimizer_hooks(),
                self._hooks,
            ):
                with tracer.tracing() if traces else contextlib.nullcontext():
                    value = self._rehearsal.function(context)
                self.at("return")
                self._end("returned", value)
        except _Enough:
            pass
        finally:
            self._trace.write(tracer.lines)

    def at(self, place: Place, pass_number: int | None = None) -> None:
        if self._ended:
            return
        if self._points == 0 and place != "start":
            self.at("start")
        if self.steps >= self._max_steps:
            self.note_shortened(f"everything after step {self._max_steps}")
            self._stop("cut")
        if self._points - self._points_at_step > _MAX_POINTS_WITHOUT_A_STEP:
            self._stop("stalled")
        point, kill = Point(place, self.steps, pass_number), self._rehearsal.kill
        self._trace.write(point)
        if kill and (kill.rank, kill.index, kill.point) == (
            self._context.rank,
            self._points,
            point,
        ):
            kill.strike(self._rehearsal.folder, self._trace)
        self._points += 1
        self._last_place = place
        if self._rehearsal.pause_seconds:
            time.sleep(self._rehearsal.pause_seconds)

    def note(self, event: object) -> None:
        self._trace.write(event)

    def note_shortened(self, what: str) -> None:
        self.note(Shortened(what))

    def note_attached(self, objects: dict[str, Any]) -> None:
        self._attached = objects
        attachment = self._context._attached("check")
        if attachment.sharded:
            self._note_sharded()
            self._watch_backward(attachment.objects.values())

    def note_batch(self, pass_number: int, ids: list[tuple[str, int]]) -> None:
        self._passes.setdefault(pass_number, []).extend(ids)
        self.at("batch", pass_number)

    def note_pass_left(self, pass_number: int) -> None:
        self._passes.pop(pass_number, None)

    def note_step(self, state: object = None) -> None:
        passes, self._passes = self._passes, {}
        ids = [row for rows in passes.values() for row in rows]
        rank = self._context.rank
        if rank % self._context._native.ranks_per_slice:
            ids = []
        entries = self._entries_of(state or self._attached) if rank == 0 or self._sharded else {}
        self._trace.write(Step(self.steps, self._context.rows, ids, list(passes), entries))
        self._points_at_step = self._points
        self._first_step_at = self._first_step_at or (time.thread_time(), time.monotonic())
        self.at("committed")

    def note_saved(self, folder: Path | None) -> None:
        if folder is not None and folder.is_dir():
            self._trace.write(Saved(self.steps, digests_of_files(folder), entries_of_files(folder)))
        elif self._attached is not None:
            self._trace.write(Saved(self.steps, {}, {}))

    def foreign_pass(self, batches: Iterator[Any]) -> Iterator[Any]:
        number = next(self._foreign_numbers)
        try:
            for batch in batches:
                self.note_batch(number, [])
                yield batch
        finally:
            self.note_pass_left(number)
        self.at("pass end", number)

    def fewer_epochs(self, count: int) -> int:
        self._allow_more_steps()
        if count > self._length.epochs:
            self.note_shortened(f"the epochs after the first {self._length.epochs} of {count:,}")
        return min(count, self._length.epochs)

    def fewer_steps(self, target: int) -> int:
        """Brings the end of a `ctx.batches` loop nearer. A later attempt must get the same end."""
        self._allow_more_steps()
        steps = self._context.steps
        note = self._rehearsal.folder / f"{target}-{self._context.rank}.target"
        if not note.exists():
            # A rank that a resize has added must end where the others do.
            first = self._rehearsal.folder / f"{target}-0.target"
            earlier = first.read_text() if first.exists() else ""
            note.write_text(earlier or str(min(target, steps + self._length.steps)))
        nearer = int(note.read_text())
        if nearer < target:
            self.note_shortened(f"the steps after {nearer} of a loop to {target:,}")
            # The function asks again since it has not got there, and would do so for ever.
            if target in self._reached_targets and steps >= nearer:
                self._stop("cut")
            self._reached_targets.add(target)
        return nearer

    def _entries_of(self, value: object) -> Entries:
        attachment = self._context._attachment
        with showing_shards(attachment.objects.values() if attachment else ()):
            return entries_of(value)

    def _note_sharded(self) -> None:
        if not self._sharded:
            self._sharded = True
            self.note(Sharded())

    def _at_first(self, place: Place) -> None:
        """Of several such moments in a row, only the first is a point."""
        if self._last_place != place:
            self.at(place)

    def _watch_backward(self, objects: Iterable[Any]) -> None:
        """The point comes once the first gradients are reduced, while those of the earlier layers
        still need this rank."""
        import torch

        from headrace._private_sharding import is_dtensor

        modules = [it for it in objects if isinstance(it, torch.nn.Module)]
        for weight in {p for module in modules for p in module.parameters()}:
            if weight.requires_grad and is_dtensor(weight):
                self._hooks.enter_context(
                    weight.register_post_accumulate_grad_hook(lambda _: self._at_first("backward"))
                )

    def _allow_more_steps(self) -> None:
        """The function has a loop that will end by itself. A later attempt knows it at once."""
        self._max_steps = self._length.steps * _STEP_ALLOWANCE
        (self._rehearsal.folder / "has-loop").touch()

    @contextlib.contextmanager
    def _optimizer_hooks(self) -> Iterator[None]:
        from torch.optim import optimizer as optimizers

        from headrace._private_sharding import is_dtensor

        def before(*_: object) -> None:
            if self._attached is None:
                self.at("sync")
            elif self._sharded:
                self._at_first("optimizer")

        def after(optimizer: Any, *_: object) -> None:
            if self._attached is None:
                self._own_steps += 1
                weights = [it for group in optimizer.param_groups for it in group["params"]]
                if any(map(is_dtensor, weights)):
                    self._note_sharded()
                self.note_step({"parameters": dict(enumerate(weights)), "optimizer": optimizer})

        with (
            optimizers.register_optimizer_step_pre_hook(before),
            optimizers.register_optimizer_step_post_hook(after),
        ):
            yield

    def _steps_of_checkpoint(self) -> int:
        """Recognises the function's own checkpoint by its files."""
        if self._context.checkpoint is None:
            return 0
        files = digests_of_files(self._context.checkpoint).items()
        saved = events_of(read_attempts(self._rehearsal.folder), Saved)
        matches = [it for it in saved if it.files.items() <= files]
        best = max(matches, key=lambda it: (len(it.files), it.steps), default=None)
        return best.steps if best else 0

    def _stop(self, how: Literal["cut", "stalled"]) -> None:
        self._end(how)
        raise _Enough

    def _end(self, how: Literal["returned", "cut", "stalled"], value: Any = None) -> None:
        if self._ended:
            return
        self._ended = True
        seconds = 0.0 if self._first_step_at is None else _busy_seconds_since(self._first_step_at)
        # A cut comes right after a step, whose state is recorded already.
        state = self._entries_of(self._attached or {}) if how == "returned" else {}
        attached = self._attached is not None
        self._trace.write(Ended(how, self.steps, attached, state, self._entries_of(value), seconds))


def _busy_seconds_since(start: tuple[float, float]) -> float:
    """Mainly CPU time, so that a rehearsal covers as much on a loaded machine as on an idle one."""
    return max(time.thread_time() - start[0], (time.monotonic() - start[1]) / 8)


def _seed_generators(context: Context) -> None:
    """Every run starts from the same draws, so an unseeded model has the same first weights. As in
    a real run, the ranks differ, and a recovery does not get those draws again, unless it has to
    rebuild frozen parameters."""
    import torch

    from headrace.train._torch.frozen import GENERATORS

    rebuilds = context._native.buffer_for_rebuild(GENERATORS) is not None
    seed = 1_000_003 + 2 * context.rank + (context._native.resumed and not rebuilds)
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if context.device.type == "cuda":
        torch.cuda.manual_seed(seed)
