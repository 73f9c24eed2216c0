"""Makes each gradient the mean over a step's rows. See `Trainable` in the C++ interface.

During a backward pass, a rank cannot know whether a step or another backward pass follows, so it
guesses: it starts a bucket's all-reduce once the bucket's parameters have received as many
gradients as in the previous step. Every rank sends every bucket once a step, early or not. If any
rank guessed wrong, all ranks send that bucket again.
"""

import functools
import pickle
from collections.abc import Sequence
from typing import Any

import torch

from headrace import _native
from headrace._private_torch import version_of
from headrace.errors import StateError
from headrace.train._torch.all_reduce import AllReducer
from headrace.train._torch.buckets import Bucket, plan_buckets
from headrace.train._torch.cleared_gradients import ClearedGradients

_NONE, _DENSE, _SPARSE = range(3)
_CAUTIOUS_STEPS = 16  # After a wrong guess, no bucket is sent early for this many steps.


class Gradients:
    def __init__(
        self, parameters: list[torch.Tensor], context: _native.Context, reducer: AllReducer | None
    ) -> None:
        self.pending = False
        """Whether there are gradients that have not been averaged."""
        self._parameters = parameters
        self._context = context
        self._reducer = reducer
        self._hooks: dict[int, Any] = {}
        self._noted = False
        self._updated: list[tuple[torch.Tensor, int]] = []

        self._rows = 1  # `.grad` holds a mean over this many rows.
        # By parameter, the gradients of earlier batches of other sizes, each times its rows.
        self._set_aside: dict[int, torch.Tensor] = {}
        # Row counts are divided by this before the all-reduce, which often saves a division after
        # it. A power of two changes no bit of the result, so a repeated step gives the same values.
        self._unit = 1
        self._own: list[torch.Tensor | None] = []
        self._own_weight = 0

        self._buckets: list[Bucket] = []
        self._bucket_of: dict[int, int] = {}
        self._sent = 0
        self._arrivals = [0] * len(parameters)
        self._expected = [0] * len(parameters)
        # How many gradients each bucket still waits for. Empty while none may be sent early.
        self._missing: list[int] = []
        self._cautious_steps = 0
        self._cleared = ClearedGradients()
        self.add_hooks()

    def any(self) -> bool:
        return any(parameter.grad is not None for parameter in self._parameters)

    def weigh(self, rows: int) -> None:
        self._noted = False
        if self.pending:
            self._check_for_discard(None)
        if self.pending and rows != self._rows:
            self._reweigh(rows)
        self._rows = rows
        if self.pending:
            self._cleared.note(self._parameters)

    @torch.no_grad()
    def begin_sync(self, rows: int) -> bytes:
        if self.pending:
            self._check_for_discard(None)
        self._rows = self._own_weight = rows
        if self._set_aside:
            self._put_aside()
            self._own = [self._set_aside.pop(i, None) for i in range(len(self._parameters))]
            self._own_weight = 1
        else:
            self._own = [parameter.grad if rows else None for parameter in self._parameters]
        if self._reducer is None:
            return b""
        scale = self._own_weight / self._unit
        for bucket in self._buckets[self._sent :]:
            bucket.send(self._own_of(bucket), scale)
        early = self._buckets[: self._sent]
        stale = [n for n, it in enumerate(early) if not it.was_sent(self._own_of(it), scale)]
        self._cautious_steps = _CAUTIOUS_STEPS if stale else max(self._cautious_steps - 1, 0)
        kinds = bytes(_NONE if g is None else _SPARSE if g.is_sparse else _DENSE for g in self._own)
        sparse = {
            index: _sparse_parts(gradient, self._own_weight)
            for index, gradient in enumerate(self._own)
            if gradient is not None and kinds[index] == _SPARSE
        }
        return pickle.dumps((kinds, stale, sparse))

    @torch.no_grad()
    def end_sync(self, notes: list[bytes], rows: int) -> None:
        rows = max(rows, 1)
        if self._reducer is None:
            factor = self._own_weight / rows
            means = [g if g is None or factor == 1 else g * factor for g in self._own]
        else:
            means = self._means([pickle.loads(note) for note in notes], rows, self._reducer)
        for parameter, mean in zip(self._parameters, means, strict=True):
            parameter.grad = mean if mean is None else mean.to(parameter.dtype)
        self._unit = 1 << (rows.bit_length() - 1)
        self._own = []
        self._expected, self._arrivals = self._arrivals, [0] * len(self._parameters)
        self._sent = 0
        self._missing = []  # The gradients now lie in the buckets.
        self.pending = self._noted = False

    def as_updated(self) -> bool:
        return all(version_of(parameter) == version for parameter, version in self._updated)

    def clear(self) -> None:
        self._updated = [(p, version_of(p)) for p in self._parameters if p.grad is not None]
        for parameter in self._parameters:
            parameter.grad = None
        self._set_aside.clear()
        self.pending = False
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
            self._context.note_gradient()
        self._arrivals[index] += 1
        missing = self._missing
        if not missing or self._arrivals[index] != self._expected[index]:
            return
        if self._bucket_of.get(index, len(missing)) < len(missing):
            missing[self._bucket_of[index]] -= 1
        while self._sent < len(missing) and missing[self._sent] == 0 and self._rows:
            bucket = self._buckets[self._sent]
            self._sent += 1
            with torch.no_grad():
                gradients = [self._parameters[i].grad for i in bucket.indices]
                bucket.send_early(gradients, self._rows / self._unit)

    def _check_for_discard(self, growing: torch.Tensor | None) -> None:
        gone = self._cleared.were_cleared(growing)
        if gone or (growing is None and not self._set_aside and not self.any()):
            self._set_aside.clear()
            self._context.note_discard()
            self.pending = False

    @torch.no_grad()
    def _reweigh(self, rows: int) -> None:
        """Rescales the gradients to a batch of `rows`. It works in place where that is safe, so
        that the user's `zero_grad` still clears everything accumulated."""
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        if rows == 0 or self._rows == 0 or any(g.dtype == torch.float16 for g in gradients):
            self._put_aside()
            return
        for gradient in gradients:
            gradient.mul_(self._rows / rows)

    @torch.no_grad()
    def _put_aside(self) -> None:
        self._missing = []
        for index, parameter in enumerate(self._parameters):
            gradient, parameter.grad = parameter.grad, None
            if gradient is None or self._rows == 0:
                continue
            total = gradient.to(torch.promote_types(gradient.dtype, torch.float32)) * self._rows
            earlier = self._set_aside.get(index)
            self._set_aside[index] = total if earlier is None else earlier + total

    def _own_of(self, bucket: Bucket) -> list[torch.Tensor | None]:
        return [self._own[index] for index in bucket.indices]

    def _means(
        self, notes: Sequence[Any], rows: int, reducer: AllReducer
    ) -> list[torch.Tensor | None]:
        """A parameter that no rank has used is left without a gradient, as in one process."""
        all_kinds = {kinds for kinds, _, _ in notes}
        if any(len(kinds) != len(self._parameters) for kinds in all_kinds):
            raise StateError("the ranks have attached different models")
        dense = {i for kinds in all_kinds for i, kind in enumerate(kinds) if kind == _DENSE}
        sparse = {index for _, _, parts in notes for index in parts}
        reducer.wait()
        again = [self._buckets[n] for n in sorted({n for _, stale, _ in notes for n in stale})]
        if not dense <= self._bucket_of.keys():
            self._buckets = again = plan_buckets(
                dense | self._bucket_of.keys(), self._parameters, reducer
            )
            self._bucket_of = {i: n for n, bucket in enumerate(again) for i in bucket.indices}
            self.add_hooks()
        for bucket in again:
            bucket.send(self._own_of(bucket), self._own_weight / self._unit)
        if again:
            reducer.wait()

        means: list[torch.Tensor | None] = [None] * len(self._parameters)
        for bucket in self._buckets:
            bucket.forget()
            if rows != self._unit:
                bucket.flat.mul_(self._unit / rows)
            for index, view in zip(bucket.indices, bucket.views, strict=True):
                means[index] = view if index in dense else None
        for index in sparse - dense:
            parts = [parts[index] for _, _, parts in notes if index in parts]
            means[index] = _sparse_mean(parts, self._parameters[index], rows)
        return means


def _sparse_parts(gradient: torch.Tensor, weight: int) -> tuple[Any, Any]:
    gradient = gradient.coalesce()
    values = gradient.values().to(torch.promote_types(gradient.dtype, torch.float32)) * weight
    return gradient.indices().cpu().numpy(), values.cpu().numpy()


def _sparse_mean(parts: list[tuple[Any, Any]], parameter: torch.Tensor, rows: int) -> torch.Tensor:
    indices = torch.cat([torch.from_numpy(indices) for indices, _ in parts], dim=1)
    values = torch.cat([torch.from_numpy(values) for _, values in parts]) / rows
    mean = torch.sparse_coo_tensor(indices, values, parameter.shape, check_invariants=False)
    return mean.coalesce().to(parameter.device)
