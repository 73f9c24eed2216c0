"""One process of headrace_ranks. It prints a number at each stage, and waits for a line."""

import sys

from bench.contestants.headrace_table import open_loader, read_epoch


def _main(folder: str) -> None:
    _report_and_wait(0)
    with open_loader(folder, {"shuffle": "global"}) as loader:
        rows = read_epoch(loader)
        held = next(iter(loader))
        assert loader.stats()["strategy"] == "row store", loader.stats()
        _report_and_wait(rows)
        del held


def _report_and_wait(rows: int) -> None:
    print(rows, flush=True)
    sys.stdin.readline()


if __name__ == "__main__":
    _main(*sys.argv[1:])
