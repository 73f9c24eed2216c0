"""Makes each gradient the weighted mean over a step's batches, for `Trainable` in C++.

During a backward pass, a rank cannot know whether a step or another backward pass follows, so it
guesses: it starts a bucket's all-reduce once the bucket's parameters have received as many
gradients as in the previous step. Every rank sends every bucket once a step, early or not. If any
rank guessed wrong, all ranks send that bucket again.

NCCL needs all ranks to issue the collectives of different groups in one order, and the moment at
which a bucket is ready can depend on a rank's data. So if other collectives run between a step's
first gradient and its end, as those of SyncBatchNorm do, no bucket is sent early.
"""

import functools
import math
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from headrace import _native
from headrace._private_torch import count_reductions
from headrace.errors import StateError
from headrace.train._torch import readback
from headrace.train._torch.all_reduce import AllReducer
from headrace.train._torch.buckets import Bucket, digests_of, plan_buckets
from headrace.train._torch.cleared_gradients import ClearedGradients

_NONE, _DENSE, _SPARSE = range(3)
_CAUTIOUS_STEPS = 16  # After a wrong guess, no bucket is sent early for this many steps.


class _Note(NamedTuple):
    """What a rank tells the others at each step."""

    kinds: bytes
    stale: list[int]
    sparse: dict[int, Any]
    order: list[int]  # That of its gradients' arrival, if the buckets have to be planned.
    other_collectives: bool


class Gradients:
    def __init__(
        self,
        parameters: list[torch.Tensor],
        context: _native.Context,
        reducer: AllReducer | None,
        fetch_buffers: Callable[[], None],
    ) -> None:
        self.pending = False
        """Whether there are gradients that have not been averaged."""
        self._parameters = parameters
        self._context = context
        self._reducer = reducer
        self._fetch_buffers = fetch_buffers
        self._on_device = not all(parameter.is_cpu for parameter in parameters)
        self._thread = threading.get_ident()
        self._hooks: dict[int, Any] = {}
        self._noted = False
        self._batches = 0  # Those that have made a gradient in this step.
        self._reductions = 0  # In the loss of a step that draws on several loaders.

        self._weight = 1.0  # What `.grad` counts for; by default the rows that it is a mean over.
        self._mixed = False  # Whether `.grad` also holds earlier batches.
        # By parameter, the gradients of earlier batches of other weights, each times its weight.
        self._set_aside: dict[int, torch.Tensor] = {}
        self._moved = False  # Whether any were set aside, or dropped for their weight of zero.
        # Weights are divided by this before the all-reduce, which often saves a division after
        # it. A power of two changes no bit of the result, so a repeated step gives the same values.
        self._unit = 1.0
        self._own: list[torch.Tensor | None] = []
        self._own_weight = 0.0

        self._buckets: list[Bucket] = []
        self._bucket_of: dict[int, int] = {}
        self._sent = 0
        self._arrivals = [0] * len(parameters)
        self._expected = [0] * len(parameters)
        # How many gradients each bucket still waits for. Empty while none may be sent early.
        self._missing: list[int] = []
        self._cautious_steps = 0.0
        self._order: dict[int, None] = {}  # The parameters, as their gradients came in this step.
        self._collectives_before: int | None = None
        self._cleared = ClearedGradients()
        self.add_hooks()

    def any(self) -> bool:
        return any(parameter.grad is not None for parameter in self._parameters)

    def place_in_group(self) -> tuple[Any, int]:
        """The process group of the all-reduces, if any, and how many this step has started."""
        return self._reducer and self._reducer.group, self._sent

    def accumulated(self) -> bool:
        """Whether they come from several batches."""
        return self._batches > 1

    def set_weight(self, weight: float) -> None:
        self._noted = False
        if self.pending:
            self._check_for_discard(None, zeroed=True)
        if self.pending and weight != self._weight:
            self._reweigh(weight)
        self._weight = weight
        self._mixed = self.pending and self.any()
        if self.pending:
            self._cleared.note(self._parameters)

    def correct_weight(self, weight: float) -> None:
        if self._mixed:
            raise StateError(
                "weigh came after the backward pass, whose gradient is now added to that of "
                "earlier batches. Call ctx.weigh before each backward pass"
            )
        self._weight = weight
        self._noted = False
        self._put_aside()

    def one_mean(self) -> bool:
        return self._reductions <= 1 and max(self._arrivals, default=0) <= max(self._batches, 1)

    @torch.no_grad()
    def begin_sync(self, weight: float) -> bytes:
        if self.pending:
            self._check_for_discard(None)
        self._weight = self._own_weight = weight
        if self._set_aside:
            self._put_aside()
            self._own = [self._set_aside.pop(i, None) for i in range(len(self._parameters))]
            self._own_weight = 1
        else:
            self._own = [parameter.grad if weight else None for parameter in self._parameters]
        if self._reducer is None:
            # The logged values then arrive while the device still has the update to do.
            readback.start()
            return b""
        stale = self._send_rest(self._reducer)
        kinds = bytes(_NONE if g is None else _SPARSE if g.is_sparse else _DENSE for g in self._own)
        sparse = {
            index: _sparse_parts(gradient, self._own_weight)
            for index, gradient in enumerate(self._own)
            if gradient is not None and kinds[index] == _SPARSE
        }
        unplanned = not self._order.keys() <= self._bucket_of.keys() | sparse.keys()
        others = self._collectives_before not in (None, self._reducer.other_collectives())
        return pickle.dumps((kinds, stale, sparse, [*self._order] if unplanned else [], others))

    def _send_rest(self, reducer: AllReducer) -> list[int]:
        """Returns the numbers of the buckets whose gradients have changed since they were sent."""
        scale = self._own_weight / self._unit
        early = self._buckets[: self._sent]
        likely = [it for it in early if it.seems_sent(self._own_of(it), scale)]
        for bucket in () if self._on_device else self._buckets[self._sent :]:
            bucket.send(self._own_of(bucket), scale)
        digests = digests_of([gradient for it in likely for gradient in self._own_of(it)])
        if self._on_device:
            self._send_and_wait(reducer, scale)
        now = iter(digests.read())
        sent = {it for it in likely if _next_are(now, it.sent_digests.read())}
        return [number for number, bucket in enumerate(early) if bucket not in sent]

    def _send_and_wait(self, reducer: AllReducer, scale: float) -> None:
        """This is the step's one wait for the device. All that the host needs is copied before the
        last all-reduce, and so has arrived once that has ended."""
        if self._context.rank == 0:
            self._fetch_buffers()
        readback.start()
        for bucket in self._buckets[self._sent :]:
            bucket.send(self._own_of(bucket), scale)
        self._context.barrier()
        reducer.wait()

    @torch.no_grad()
    def end_sync(self, notes: list[bytes], total: float) -> None:
        total = total or 1
        if self._reducer is None:
            factor = self._own_weight / total
            means = [g if g is None or factor == 1 else g * factor for g in self._own]
        else:
            means = self._means([_Note(*pickle.loads(it)) for it in notes], total, self._reducer)
        for parameter, mean in zip(self._parameters, means, strict=True):
            if mean is not None and mean.dtype != parameter.dtype:
                parameter.grad = mean.to(parameter.dtype)
            elif mean is not parameter.grad:
                parameter.grad = mean
        self._unit = math.ldexp(0.5, math.frexp(total)[1])
        self._own = []
        self._expected, self._arrivals = self._arrivals, [0] * len(self._parameters)
        self._order, self._collectives_before = {}, None
        self._sent = 0
        self._missing = []  # The gradients now lie in the buckets.
        self._batches = self._reductions = 0
        self.pending = self._noted = self._mixed = self._moved = False

    def clear(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        self._set_aside.clear()
        self.pending = self._moved = False
        # Nothing is gained by sending the last bucket early.
        early = [] if self._cautious_steps else self._buckets[:-1]
        self._missing = [sum(self._expected[i] > 0 for i in it.indices) for it in early]

    def close(self) -> None:
        for hook in self._hooks.values():
            hook.remove()
        self.clear()
        self._buckets = []

    def add_hooks(self) -> None:
        for index, parameter in enumerate(self._parameters):
            if parameter.requires_grad and index not in self._hooks:
                hook = functools.partial(self._on_gradient, index)
                self._hooks[index] = parameter.register_post_accumulate_grad_hook(hook)

    def _on_gradient(self, index: int, parameter: torch.Tensor) -> None:
        if not self._noted:
            if self.pending:
                self._check_for_discard(parameter)
            self.pending = self._noted = True
            self._batches += 1
            if self._collectives_before is None and self._reducer is not None:
                self._collectives_before = self._reducer.other_collectives()
            if self._context.note_gradient():
                self._reductions = max(self._reductions, count_reductions(self._thread))
        self._cleared.note_growth(parameter)
        self._arrivals[index] += 1
        self._order[index] = self._order.pop(index, None)
        missing = self._missing
        if not missing or self._arrivals[index] != self._expected[index]:
            return
        if self._bucket_of.get(index, len(missing)) < len(missing):
            missing[self._bucket_of[index]] -= 1
        while self._sent < len(missing) and missing[self._sent] == 0 and self._weight:
            bucket = self._buckets[self._sent]
            self._sent += 1
            with torch.no_grad():
                gradients = [self._parameters[i].grad for i in bucket.indices]
                bucket.send_early(gradients, self._weight / self._unit)

    def _check_for_discard(self, growing: torch.Tensor | None, zeroed: bool = False) -> None:
        """With `zeroed`, it also looks for gradients that were zeroed since the last backward."""
        gone = self._cleared.were_cleared(growing)
        if growing is None and not self._moved:
            gone = (
                gone or not self.any() or (zeroed and self._cleared.were_zeroed(self._parameters))
            )
        if gone:
            self._set_aside.clear()
            self._context.note_discard()
            self.pending = self._mixed = self._moved = False

    @torch.no_grad()
    def _reweigh(self, weight: float) -> None:
        """Rescales the gradients to another weight. It works in place where that is safe, so
        that the user's `zero_grad` still clears everything accumulated."""
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        if weight == 0 or self._weight == 0 or any(g.dtype == torch.float16 for g in gradients):
            self._put_aside()
            return
        for gradient in gradients:
            gradient.mul_(self._weight / weight)

    @torch.no_grad()
    def _put_aside(self) -> None:
        self._missing = []
        self._moved = True
        for index, parameter in enumerate(self._parameters):
            gradient, parameter.grad = parameter.grad, None
            if gradient is None or self._weight == 0:
                continue
            total = gradient.to(torch.promote_types(gradient.dtype, torch.float32)) * self._weight
            earlier = self._set_aside.get(index)
            self._set_aside[index] = total if earlier is None else earlier + total

    def _own_of(self, bucket: Bucket) -> list[torch.Tensor | None]:
        return [self._own[index] for index in bucket.indices]

    def _plan(self, planned: set[int], notes: Sequence[_Note], reducer: AllReducer) -> None:
        # Gradients that no backward pass has made in this step come last.
        order = [*(i for note in notes for i in note.order), *sorted(planned, reverse=True)]
        indices = [index for index in dict.fromkeys(order) if index in planned]
        self._buckets = plan_buckets(indices, self._parameters, reducer)
        self._bucket_of = {i: n for n, bucket in enumerate(self._buckets) for i in bucket.indices}
        flats = [bucket.flat for bucket in self._buckets]
        if sum(flat.nbytes for flat in flats) > reducer.max_overlapped_bytes:
            self._cautious_steps = math.inf
        _native.keep_freed_memory(2 * sum(flat.nbytes for flat in flats if flat.is_cpu))
        self.add_hooks()

    def _means(
        self, notes: Sequence[_Note], total: float, reducer: AllReducer
    ) -> list[torch.Tensor | None]:
        """A parameter that no rank has used is left without a gradient, as in one process."""
        all_kinds = {note.kinds for note in notes}
        if any(len(kinds) != len(self._parameters) for kinds in all_kinds):
            raise StateError("the ranks have attached different models")
        dense = {i for kinds in all_kinds for i, kind in enumerate(kinds) if kind == _DENSE}
        sparse = {index for note in notes for index in note.sparse}
        reducer.wait()
        again = [self._buckets[n] for n in sorted({n for note in notes for n in note.stale})]
        self._cautious_steps = max(self._cautious_steps - 1, _CAUTIOUS_STEPS if again else 0)
        if any(note.other_collectives for note in notes):
            self._cautious_steps = math.inf
        if not dense <= self._bucket_of.keys():
            self._plan(dense | self._bucket_of.keys(), notes, reducer)
            again = self._buckets
        for bucket in again:
            bucket.send(self._own_of(bucket), self._own_weight / self._unit)
        if again:
            reducer.wait()

        means: list[torch.Tensor | None] = [None] * len(self._parameters)
        for bucket in self._buckets:
            bucket.forget()
            if total != self._unit:
                bucket.flat.mul_(self._unit / total)
            for index, view in zip(bucket.indices, bucket.views, strict=True):
                means[index] = view if index in dense else None
        for index in sparse - dense:
            parts = [note.sparse[index] for note in notes if index in note.sparse]
            means[index] = _sparse_mean(parts, self._parameters[index], total)
        return means


def _next_are(values: Iterator[int], expected: list[int]) -> bool:
    return [next(values) for _ in expected] == expected


def _sparse_parts(gradient: torch.Tensor, weight: float) -> tuple[Any, Any]:
    gradient = gradient.coalesce()
    values = gradient.values().to(torch.promote_types(gradient.dtype, torch.float32)) * weight
    return gradient.indices().cpu().numpy(), values.cpu().numpy()


def _sparse_mean(
    parts: list[tuple[Any, Any]], parameter: torch.Tensor, total: float
) -> torch.Tensor:
    indices = torch.cat([torch.from_numpy(indices) for indices, _ in parts], dim=1)
    values = torch.cat([torch.from_numpy(values) for _, values in parts]) / total
    mean = torch.sparse_coo_tensor(indices, values, parameter.shape, check_invariants=False)
    return mean.coalesce().to(parameter.device)
