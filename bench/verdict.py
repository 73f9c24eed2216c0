"""Holds standings against targets."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.case import MemoryLimit, Speedup, Target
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
        case MemoryLimit(subject, limit_bytes):
            text = f"{subject.name}'s peak memory under {limit_bytes / 1e6:,.0f} MB"
            if own.peak_bytes is None:
                return Verdict(text, None, met=False)
            return Verdict(text, f"{own.peak_bytes / 1e6:,.0f} MB", own.peak_bytes < limit_bytes)
