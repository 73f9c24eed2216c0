"""Holds standings against targets."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.case import (
    AheadOfAll,
    ExtraMemory,
    GrowthLimit,
    MemoryLimit,
    MemoryRatio,
    NoMorePadding,
    NothingRedone,
    OverheadLimit,
    PaddingLimit,
    ReadLimit,
    ReadOnce,
    Speedup,
    Target,
    TimeLimit,
)
from bench.contest import Standing


@dataclass(frozen=True)
class Verdict:
    """A target whose contestant failed has no `measured` figure, and is not met."""

    target: str
    measured: str | None
    met: bool


def judge(target: Target, standings: Mapping[str, Standing]) -> Verdict:
    own = standings[target.subject.name]
    match target:
        case Speedup() | GrowthLimit() | OverheadLimit():
            peer_rate = standings[target.peer.name].rate
            ratio = own.rate / peer_rate if own.rate and peer_rate else None
            return _judge_speed(target, ratio)
        case AheadOfAll():
            return _judge_lead(target, standings)
        case TimeLimit(subject, seconds):
            scale, unit = (1e3, "ms") if seconds < 1e-3 else (1, "s")
            text = f"{subject.name} takes under {scale * seconds:g} {unit}"
            measured = f"{scale / own.rate:.4f} {unit}" if own.rate else None
            return Verdict(text, measured, met=(own.rate or 0) * seconds > 1)
        case NothingRedone(subject):
            text = f"{subject.name} redoes no committed step"
            redone = None if own.redone_steps is None else f"{own.redone_steps:,} redone"
            return Verdict(text, redone, met=own.redone_steps == 0)
        case ReadOnce() | ReadLimit():
            return _judge_reading(target, own)
        case MemoryLimit() | MemoryRatio() | ExtraMemory():
            return _judge_memory(target, standings)
        case PaddingLimit() | NoMorePadding():
            return _judge_padding(target, standings)


def _judge_reading(target: ReadOnce | ReadLimit, own: Standing) -> Verdict:
    match target:
        case ReadOnce(subject, rows):
            text = f"{subject.name} read the {rows:,} rows once"
            counts = [run.rows_read for run in own.runs if run.rows_read is not None]
            if own.error or not counts:
                return Verdict(text, None, met=False)
            worst = max(counts, key=lambda count: abs(count - rows))
            return Verdict(text, f"{worst:,} read", met=worst == rows)
        case ReadLimit(subject, data_bytes, factor):
            text = f"{subject.name} reads under {factor:g}x the data's {_megabytes(data_bytes)}"
            sizes = [run.bytes_read for run in own.runs if run.bytes_read is not None]
            if own.error or not sizes:
                return Verdict(text, None, met=False)
            return Verdict(
                text, f"{max(sizes) / data_bytes:.3f}x", max(sizes) < factor * data_bytes
            )


def _judge_lead(target: AheadOfAll, standings: Mapping[str, Standing]) -> Verdict:
    lead = "ahead of" if target.factor == 1 else f"over {target.factor:g}x as fast as"
    text = f"{target.subject.name} {lead} every peer that ran"
    own_rate = standings[target.subject.name].rate
    rates = {peer.name: rate for peer in target.peers if (rate := standings[peer.name].rate)}
    absent = [peer for peer in target.peers if peer.name not in rates]
    if own_rate is None or not rates or not all(peer.optional for peer in absent):
        return Verdict(text, None, met=False)
    fastest = max(rates, key=rates.__getitem__)
    measured = f"{own_rate / rates[fastest]:.2f}x the fastest, {fastest}"
    if absent:
        measured += f"; not compared with {', '.join(peer.name for peer in absent)}"
    return Verdict(text, measured, met=own_rate > target.factor * rates[fastest])


def _judge_padding(
    target: PaddingLimit | NoMorePadding, standings: Mapping[str, Standing]
) -> Verdict:
    own = standings[target.subject.name].padding
    match target:
        case PaddingLimit(subject, fraction):
            text = f"over {1 - fraction:.0%} real tokens in the batches of {subject.name}"
            if own is not None:
                return Verdict(text, f"{1 - own:.1%}", met=own < fraction)
        case NoMorePadding(subject, peer):
            text = f"{subject.name} pads no more than {peer.name}"
            other = standings[peer.name].padding
            if own is not None and other is not None:
                return Verdict(text, f"{own:.3%} against {other:.3%}", met=own <= other)
    return Verdict(text, None, met=False)


def _judge_memory(
    target: MemoryLimit | MemoryRatio | ExtraMemory, standings: Mapping[str, Standing]
) -> Verdict:
    own = standings[target.subject.name]
    match target:
        case MemoryLimit(subject, limit_bytes):
            text = f"peak memory of {subject.name} under {_megabytes(limit_bytes)}"
            if own.peak_bytes is None:
                return Verdict(text, None, met=False)
            return Verdict(text, _megabytes(own.peak_bytes), met=own.peak_bytes < limit_bytes)
        case MemoryRatio(subject, peer, factor):
            text = f"memory of {subject.name} under {factor:g}x that of {peer.name}"
            peer_bytes = standings[peer.name].peak_bytes
            if own.peak_bytes is None or peer_bytes is None:
                return Verdict(text, None, met=False)
            ratio = own.peak_bytes / peer_bytes
            sizes = f"{_megabytes(own.peak_bytes)} against {_megabytes(peer_bytes)}"
            return Verdict(text, f"{ratio:.2f}x ({sizes})", met=ratio < factor)
        case ExtraMemory(subject, peer, state_bytes, copies):
            text = (
                f"{subject.name} holds at most {copies:g} copies of the state "
                f"({_megabytes(state_bytes)}) more than {peer.name}"
            )
            peer_bytes = standings[peer.name].peak_bytes
            if own.peak_bytes is None or peer_bytes is None:
                return Verdict(text, None, met=False)
            extra = (own.peak_bytes - peer_bytes) / state_bytes
            sizes = f"{_megabytes(own.peak_bytes)} against {_megabytes(peer_bytes)}"
            return Verdict(text, f"{extra:.2f} copies ({sizes})", met=extra <= copies)


def _judge_speed(target: Speedup | GrowthLimit | OverheadLimit, ratio: float | None) -> Verdict:
    """`ratio` is the subject's rate over the peer's, unless one of them failed."""
    subject, peer = target.subject.name, target.peer.name
    match target:
        case Speedup(factor=factor):
            text = f"{subject} at least {factor:g}x as fast as {peer}"
            if ratio is not None:
                return Verdict(text, f"{ratio:.2f}x", met=ratio >= factor)
        case GrowthLimit(fraction=fraction):
            text = f"time per row grows by under {fraction:.0%} from {peer} to {subject}"
            if ratio is not None:
                return Verdict(text, f"{1 / ratio - 1:+.1%}", met=1 / ratio - 1 < fraction)
        case OverheadLimit(fraction=fraction):
            text = f"{subject} takes at most {fraction:.0%} more time than {peer}"
            if ratio is not None:
                return Verdict(text, f"{1 / ratio - 1:+.1%}", met=1 / ratio - 1 <= fraction)
    return Verdict(text, None, met=False)


def _megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.1f} MB"
