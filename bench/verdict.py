"""Holds standings against targets."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.case import GrowthLimit, MemoryLimit, MemoryRatio, Speedup, Target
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
        case Speedup(subject, peer, factor):
            text = f"{subject.name} at least {factor:g}x {peer.name}"
            peer_rate = standings[peer.name].rate
            if own.rate is None or peer_rate is None:
                return Verdict(text, None, met=False)
            ratio = own.rate / peer_rate
            return Verdict(text, f"{ratio:.2f}x", met=ratio >= factor)
        case GrowthLimit(subject, peer, fraction):
            text = f"time per row grows by under {fraction:.0%} from {peer.name} to {subject.name}"
            peer_rate = standings[peer.name].rate
            if own.rate is None or peer_rate is None:
                return Verdict(text, None, met=False)
            growth = peer_rate / own.rate - 1
            return Verdict(text, f"{growth:+.1%}", met=growth < fraction)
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


def _megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.1f} MB"
