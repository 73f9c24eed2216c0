"""Runs the manual's samples, and supplies the files and names that they take as given."""

import gzip
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import headrace as hr
from headrace import image
from paths import ROOT
from sample_files import photo
from shard_files import write_tar
from token_files import random_documents, random_tokens, write_megatron

ROWS = 128
VOCABULARY = 512


def blocks_of(page):
    """Each block's language and code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def needs_ray(code):
    return bool(re.search(r'^(import|from) ray|cluster="ray"', code, re.MULTILINE))


def write_text_files(folder):
    for name in ("sales", "books"):
        (folder / name).mkdir()
    (folder / "sales" / "may.csv").write_text("zip,price\n10115,1.5\n")
    (folder / "books" / "one.txt").write_text("A line.\n")
    (folder / "chats.jsonl.gz").write_bytes(gzip.compress(b'{"id": 1, "messages": []}\n'))


def write_token_files(folder):
    for name in ("web", "code"):
        (folder / name).mkdir(exist_ok=True)
    (random_tokens(20_000) % VOCABULARY).tofile(folder / "web" / "0.bin")
    write_megatron(folder / "code" / "python_text_document", random_documents(20, 3000))


def write_files(folder):
    write_text_files(folder)
    write_token_files(folder)
    ids = np.arange(ROWS)
    clicks = {
        "user": ids,
        "age": pa.array(ids, mask=ids % 5 == 0),
        "city": [None if i % 7 == 0 else f"city {i % 3}" for i in ids],
        "history": [list(range(i % 30)) for i in ids],
        "label": ids % 2,
        "year": 2020 + ids % 7,
        "country": ["DE", "FR", "PL", "ES"] * (ROWS // 4),
    }
    for name in ("clicks", "clicks/2026-01", "events"):
        (folder / name).mkdir()
        table = pa.table(clicks) if name == "clicks" else pa.table(clicks).drop_null()
        pq.write_table(table, folder / name / "part.parquet")
    labels = {"file": [f"class {i}/a.jpg" for i in range(4)], "label": range(4)}
    pq.write_table(pa.table(labels), folder / "labels.parquet")
    for i in range(4):
        file = io.BytesIO()
        photo(40, 50, i).save(file, "JPEG")
        for root in ("imagenet/train", "imagenet/val", "train"):
            (folder / root / f"class {i}").mkdir(parents=True)
            (folder / root / f"class {i}" / "a.jpg").write_bytes(file.getvalue())
        members = [(f"{i}.jpg", file.getvalue()), (f"{i}.cls", b"1")]
        write_tar(folder / "imagenet" / f"train-{i:04}.tar", members)


def given_names():
    def net():
        return torch.nn.Linear(4, 2)

    def hits(model, batch):
        return int((model(batch["image"]).argmax(1) == batch["label"]).sum())

    def train(ctx):
        ctx.attach(model=net())
        for _ in ctx.epochs(1):
            ctx.report(accuracy=ctx.config.get("lr", 0))

    x, y = np.random.default_rng(0).random((ROWS, 4), np.float32), np.arange(ROWS) % 2
    rows = hr.from_numpy({"image": x, "label": y})
    loader = hr.Loader(rows, global_batch_size=32, output="torch")
    return {
        "__name__": "__main__",
        "hr": hr,
        "image": image,
        "torch": torch,
        "F": torch.nn.functional,
        "Net": net,
        "hits": hits,
        "train": train,
        "data": {"train": loader, "test": loader},
        "train_set": rows,
        "test_set": rows,
        "frame": pa.table({"y": y}),
        "x": x,
        "y": y,
        "mean": [0.5],
        "std": [0.25],
        "device": "cpu",
    }


def run_commands(code):
    """Runs only the `headrace` commands. The rest and the demo have tests of their own."""
    for line in code.splitlines():
        if line.startswith("headrace ") and not line.startswith("headrace demo"):
            words = shlex.split(line, comments=True)
            subprocess.run([Path(sys.executable).with_name("headrace"), *words[1:]], check=True)


def run_sample(page, code, names):
    """Runs a sample, and then any training function or dataset that it defines but never uses."""
    before = dict(names)
    exec(compile(code, page, "exec"), names)
    made = {name: value for name, value in names.items() if before.get(name) is not value}
    if code.count("def train(ctx)") > code.count("hr.fit(") + code.count("hr.tune("):
        assert hr.fit(made["train"], data=names["data"], workers=2).history
    for dataset in made.values():
        if isinstance(dataset, hr.Dataset):
            assert len(next(iter(hr.Loader(dataset, batch_size=2, output="torch")))) > 0
