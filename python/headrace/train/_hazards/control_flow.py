"""A function's loops, and which statements decide whether others run."""

import bisect
import functools
from collections.abc import Callable
from types import CodeType

from headrace.train._hazards.bytecode import statements_of


class Flow:
    """A loop is the range of its statements' indices. Every loop is taken to run at least once."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.statements = statements_of(code)
        ends: dict[int, int] = {}
        for index, statement in enumerate(self.statements):
            ends.update((head, index + 1) for head in statement.after if head <= index)
        self.loops: list[range] = []
        """Outer loops come first."""
        for head, end in sorted(ends.items()):
            # An inner loop that ends its outer loop's body leaves from its own head.
            self.loops = [
                range(it.start, max(it.stop, end)) if head in it else it for it in self.loops
            ]
            # Until Python 3.13, a `while` loop has its test at both ends, and a `continue` goes to
            # the first. That makes one loop look like two.
            tests = [self.statements[it.start] for it in self.loops[-1:] if head in it]
            if not any(
                it.kind == "branch" and it.line == self.statements[end - 1].line for it in tests
            ):
                self.loops.append(range(head, end))
        self._set_anew: dict[range, set[str]] = {}
        self._headed_by = {loop.start: loop for loop in self.loops}

    def index_at(self, offset: int) -> int:
        """The statement that an instruction belongs to."""
        index = bisect.bisect_left(self.statements, offset, key=lambda it: it.offset)
        return min(index, len(self.statements) - 1)

    def following(self, index: int, repeated: bool) -> list[int]:
        """The successors. `repeated` says whether control came here from later in a loop."""
        statement = self.statements[index]
        loop = None if repeated else self._headed_by.get(index)
        if loop is None and statement.kind == "branch":
            # Until Python 3.13, a `while` loop has a copy of its test before its head.
            loop = self._headed_by.get(index + 2)
            if loop is None or self.statements[loop[-1]].line != statement.line:
                return statement.after
        return [
            it for it in statement.after if loop is None or index < it < loop.stop
        ] or statement.after

    def leaves_loop(self, index: int) -> bool:
        around = [loop for loop in self.loops if index in loop]
        return bool(around) and any(it not in around[-1] for it in self.statements[index].after)

    @functools.cached_property
    def guards(self) -> list[list[int]]:
        """For each statement, the branches and loops that directly decide whether it runs."""
        count = len(self.statements)
        # Bit j of `certain[i]` says that every way from i to a return passes j.
        certain = [(1 << count) - 1] * count
        before = None
        while certain != before:
            before = list(certain)
            for index in reversed(range(count)):
                statement = self.statements[index]
                common = 0 if statement.kind == "return" else (1 << count) - 1
                for successor in statement.after:
                    common &= certain[successor]
                certain[index] = common | 1 << index
        guards: list[list[int]] = [[] for _ in range(count)]
        for index, statement in enumerate(self.statements):
            ways = [certain[it] for it in statement.after if certain[it] != (1 << count) - 1]
            decided = functools.reduce(int.__or__, ways, 0) & ~certain[index]
            for guarded in range(decided.bit_length()):
                if decided >> guarded & 1:
                    guards[guarded].append(index)
        return guards

    def all_guards(self, index: int) -> list[int]:
        found = list(self.guards[index])
        for guard in found:
            found += [it for it in self.guards[guard] if it not in found]
        return found

    def set_anew(self, loop: range) -> set[str]:
        """The local variables that a loop assigns before it reads them, even under conditions.

        Conditions are ignored if the variable had no value before, or if they are those of a step.
        """
        if loop not in self._set_anew:
            names = self._set_anew[loop] = set()
            earlier = {it.writes for it in self.statements[: loop.start]}
            earlier.update(self.code.co_varnames[: self.code.co_argcount])
            steps = [n for n in loop if self.statements[n].value.name in ("step", "commit")]
            mentioned: set[str] = set()
            for index in loop:
                mentioned |= self.statements[index].reads
                name = self.statements[index].writes
                with_step = any(self.guards[index] == self.guards[step] for step in steps)
                if name not in mentioned and (name not in earlier or with_step):
                    names.add(name)
                mentioned.add(name)
            names.intersection_update(self.code.co_varnames + self.code.co_cellvars)
        return self._set_anew[loop]

    def is_read_after(
        self, loop: range, assigned: set[str], reads: Callable[[int], set[str]]
    ) -> bool:
        """Whether a statement after the loop `reads` one of the `assigned` paths."""
        exits = {it for index in loop for it in self.statements[index].after if it not in loop}
        seen: dict[tuple[int, bool], set[str]] = {}
        work = [(index, index < loop.start, assigned) for index in exits]
        while work:
            index, repeated, names = work.pop()
            known = seen.setdefault((index, repeated), set())
            # On its next turn, the loop itself carries the value, which is another matter.
            if index in loop or not (names := names - known):
                continue
            known |= names
            statement = self.statements[index]
            if not names.isdisjoint(reads(index)):
                return True
            names = names - {statement.writes}
            work += [(it, it <= index, names) for it in self.following(index, repeated)]
        return False


@functools.lru_cache(maxsize=1024)
def _flow_of(code: CodeType, _file: str) -> Flow:
    return Flow(code)


def flow_of(code: CodeType) -> Flow:
    # Code objects are equal even if they come from different files.
    return _flow_of(code, code.co_filename)
