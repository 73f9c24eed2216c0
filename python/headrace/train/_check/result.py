"""What `check` returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The outcome of a rehearsal. Print it."""

    exact: bool
    """Whether every planned kill took place and changed nothing."""

    summary: str
    """It says "exact" and of what, or else what first differed and after which kill."""

    cause: str | None = None
    """The likely cause of a difference."""

    faults: list[str] = field(default_factory=list)
    """The kills and the resize that took place and changed nothing."""

    warnings: list[str] = field(default_factory=list)
    """The warnings that the runs gave."""

    not_covered: list[str] = field(default_factory=list)
    """What the rehearsal proves nothing about."""

    def __bool__(self) -> bool:
        return self.exact

    def __repr__(self) -> str:
        lines = [self.summary]
        if self.cause:
            lines.append(f"Likely cause: {self.cause}")
        lines += [f"Warning: {warning}" for warning in self.warnings]
        if self.not_covered:
            lines += ["Not covered:", *(f"  - {gap}" for gap in self.not_covered)]
        return "\n".join(lines)
