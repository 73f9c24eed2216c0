"""Writes JSON Lines of real text: the manuals, change logs and Python code on this machine.

A tokenizer remembers the words that it has seen, so text from a small vocabulary, or text that
repeats, would make it far quicker than it is on a corpus.
"""

import gzip
import json
import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path

FILES = 8
_PLACES = (
    (Path("/usr/share/doc"), "*"),
    (Path("/usr/share/man"), "*.gz"),
    (Path(sysconfig.get_path("stdlib")), "*.py"),
)


def write(folder: Path, characters: int, median_characters: int) -> None:
    """Writes that many characters, or all that there are, as documents of log-normal lengths."""
    folder.mkdir(parents=True)
    text = _text(characters)
    lengths = random.Random(0)
    for number in range(FILES):
        start, end = len(text) * number // FILES, len(text) * (number + 1) // FILES
        with (folder / f"part-{number}.jsonl").open("w", encoding="utf-8") as file:
            while start < end:
                stop = min(start + 1 + int(median_characters * lengths.lognormvariate(0, 1)), end)
                file.write(json.dumps({"text": text[start:stop]}, ensure_ascii=False) + "\n")
                start = stop


def _text(characters: int) -> str:
    """Leaves out every paragraph that has come before, such as a licence."""
    paragraphs: dict[str, None] = {}
    size = 0
    for content in _contents():
        for paragraph in content.split("\n\n"):
            if paragraph not in paragraphs:
                paragraphs[paragraph] = None
                size += len(paragraph) + 2
        if size >= characters:
            break
    return "\n\n".join(paragraphs)[:characters]


def _contents() -> Iterator[str]:
    paths = sorted(path for root, pattern in _PLACES for path in root.rglob(pattern))
    random.Random(0).shuffle(paths)
    for path in filter(Path.is_file, paths):
        try:
            data = path.read_bytes()
            yield (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
        except (OSError, UnicodeDecodeError):
            continue
