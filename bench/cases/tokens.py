"""Batches for a language model: mixed from token files, packed from raw text, and padded."""

from dataclasses import replace
from functools import partial

from bench import installed_text, token_files
from bench.case import (
    AheadOfAll,
    Case,
    Contestant,
    NoMorePadding,
    PaddingLimit,
    Speedup,
    Target,
    TimeLimit,
)
from bench.contestants.table_work import table_files
from bench.contestants.token_work import BATCH_ROWS, LENGTH
from bench.contestants.tokenizer_work import text_bytes
from bench.inputs import Inputs, kept

_WEIGHTS = [30, 20, 15, 10, 10, 5, 5, 5]
_BATCHES = f"shuffled int64 batches of {BATCH_ROWS} rows of {LENGTH:,} tokens"
_GIGABYTE_ROWS = 10**9 // (2 * LENGTH)


def mixed(inputs: Inputs) -> Case:
    rows = 1024 if inputs.quick else 16_384
    folder = _sources(inputs, len(_WEIGHTS), rows)
    work = {"folder": folder, "weights": _WEIGHTS, "seconds": 0.4 if inputs.quick else 1.5}
    workers = [{"workers": 0}, {"workers": inputs.cores}]
    headrace = Contestant("Headrace", "headrace_tokens.mixed", work)
    peers = [
        Contestant("datasets", "datasets_tokens.mixed", work, workers),
        Contestant("Mosaic", "mosaic_tokens.mixed", work, workers),
        Contestant("LitData", "litdata_tokens.mixed", work, workers, optional=True),
        Contestant("Grain", "grain_tokens.mixed", work, workers, optional=True),
    ]
    files = [word for pair in zip(_WEIGHTS, table_files(folder), strict=True) for word in pair]
    gather = Contestant(
        "bare C++ gather",
        "native.run",
        {
            "program": inputs.program("token_gather"),
            "arguments": [LENGTH, BATCH_ROWS, 4 * rows, inputs.cores, *files],
            "counts": "rows",
        },
    )
    return Case(
        work=f"{len(_WEIGHTS)} files of {rows:,} rows of uint16, mixed by the weights {_WEIGHTS} "
        f"into {_BATCHES}, for {work['seconds']} s after a warm-up. Peers read their own formats, "
        "converted beforehand. The bare gather is a limit: it is given its order, and each thread "
        "writes one batch over and over.",
        unit="rows",
        rows_per_epoch=BATCH_ROWS,
        contestants=[headrace, *peers, gather],
        targets=[AheadOfAll(headrace, peers, 10), Speedup(headrace, gather, 0.5)],
    )


def first_batch(step: int, inputs: Inputs) -> Case:
    sources, rows = 1000, 8 if inputs.quick else 64
    folder = _sources(inputs, sources, rows)
    large = kept(
        inputs.work_dir / f"sparse-tokens-{sources}",
        partial(token_files.write_sparse_sources, sources=sources, rows=_GIGABYTE_ROWS),
    )
    weights = [1 + source % 10 for source in range(sources)]
    # Not "folder", which would have a terabyte of zeros read before each run.
    own = [
        Contestant(
            name, "headrace_tokens.first_batch", {"root": it, "weights": weights, "step": step}
        )
        for name, it in (("Headrace", folder), ("Headrace, files of 1 GB", str(large)))
    ]
    work = {"folder": folder, "weights": weights}
    peers = [
        Contestant("Mosaic", "mosaic_tokens.first_batch", {**work, "step": step}),
        Contestant("Grain", "grain_tokens.first_batch", {**work, "step": step}, optional=True),
    ]
    if not step:
        peers += [
            Contestant("datasets", "datasets_tokens.first_batch", work),
            Contestant("LitData", "litdata_tokens.first_batch", work, optional=True),
        ]
    return Case(
        work=f"From opening {sources:,} token files of {rows} rows, each a source with a weight of "
        f"its own, to the batch of step {step:,}. Peers read their own formats, converted "
        "beforehand. The files of 1 GB are sparse.",
        unit="start",
        rows_per_epoch=1,
        contestants=[*own, *(replace(peer, only_once=True) for peer in peers)],
        targets=[TimeLimit(headrace, 1) for headrace in own],
        as_time=True,
    )


def from_text(library: str, megabytes: int, median_characters: int, inputs: Inputs) -> Case:
    characters = megabytes * 10**6 // (16 if inputs.quick else 1)
    write = partial(
        installed_text.write, characters=characters, median_characters=median_characters
    )
    folder = str(kept(inputs.work_dir / f"text-{characters}-{median_characters}", write))
    work = {"folder": folder, "library": library}
    pools = [{"processes": 0}, {"processes": inputs.cores}]
    headrace = Contestant("Headrace", "headrace_tokens.from_text", work)
    peers = [
        Contestant("datasets with TRL", "datasets_tokens.from_text", work, pools, optional=True),
        Contestant("Mosaic", "mosaic_tokens.from_text", work, pools),
        Contestant("LitData", "litdata_tokens.from_text", work, pools, optional=True),
        Contestant("Grain", "grain_tokens.from_text", work, optional=True),
    ]
    calls = [{"calls": "one"}, {"calls": "blocks"}]
    limits = [Contestant(f"{library} alone", "tokenizer_work.alone", work, calls)]
    targets: list[Target] = [AheadOfAll(headrace, peers)]
    if library == "gigatoken":
        targets.append(Speedup(headrace, limits[0], 0.6))
        other = {**work, "library": "fastokens"}
        limits.append(
            Contestant(
                "fastokens alone",
                "tokenizer_work.alone",
                other,
                calls,
                only_once=True,
                optional=True,
            )
        )
    return Case(
        work=f"{text_bytes(folder) / 1e6:,.0f} MB of JSON Lines in {installed_text.FILES} files, "
        f"with documents of real text whose median is {median_characters:,} characters, through "
        f"GPT-2's tokenizer in {library}, joined and cut into {_BATCHES}. It is timed from empty "
        "caches to the last batch, with the peers' conversions. A tokenizer alone is a limit: it "
        "has the texts in memory, and makes no batch.",
        unit="bytes",
        rows_per_epoch=text_bytes(folder),
        contestants=[headrace, *peers, *limits],
        targets=targets,
    )


def best_fit(lengths: str, inputs: Inputs) -> Case:
    documents = 40_000 if inputs.quick else 1_000_000
    work = {"folder": _documents(inputs, documents, lengths), "documents": documents}
    pools = [{"processes": 0}, {"processes": inputs.cores}]
    headrace = Contestant("Headrace", "headrace_tokens.best_fit", work, figure="delivered")
    trl = Contestant(
        "TRL", "datasets_tokens.best_fit", {**work, "group": 1000}, pools, figure="delivered"
    )
    tighter = replace(
        trl,
        name="TRL, groups of 100,000",
        arguments={**work, "group": 100_000},
        variants=pools[1:],
        only_once=True,
    )
    sample = {**work, "documents": documents // 20}
    grain = Contestant(
        "Grain, a twentieth of the documents",
        "grain_tokens.best_fit",
        sample,
        rows_per_epoch=documents // 20,
        only_once=True,
        optional=True,
    )
    packing = [
        replace(it, name=f"{it.name}, only packing", figure="packed") for it in (headrace, trl)
    ]
    return Case(
        work=f"{documents:,} documents of {lengths} lengths in an Arrow file, packed whole by best "
        f"fit and delivered as {_BATCHES}. TRL packs groups of 1,000 by default. Only packing, "
        "TRL writes the packs and Headrace an index of them.",
        unit="documents",
        rows_per_epoch=documents,
        contestants=[headrace, trl, tighter, grain, *packing],
        targets=[
            Speedup(headrace, trl, 10),
            Speedup(packing[0], packing[1], 10),
            NoMorePadding(headrace, trl),
        ],
    )


def grouped(lengths: str, inputs: Inputs) -> Case:
    documents = 40_000 if inputs.quick else 200_000
    work = {"folder": _documents(inputs, documents, lengths)}
    headrace = Contestant("Headrace", "headrace_tokens.grouped", {**work, "by": "input_ids"})
    others = [
        Contestant("LengthGroupedSampler", "datasets_tokens.grouped", work),
        Contestant("Headrace, not grouped", "headrace_tokens.grouped", {**work, "by": None}),
    ]
    return Case(
        work=f"{documents:,} documents of {lengths} lengths in an Arrow file, as shuffled int64 "
        f"batches of {BATCH_ROWS}, each padded to its longest. Transformers' sampler draws from "
        "datasets.",
        unit="documents",
        rows_per_epoch=documents,
        contestants=[headrace, *(replace(other, only_once=True) for other in others)],
        targets=[PaddingLimit(headrace, 0.1)],
    )


def _sources(inputs: Inputs, sources: int, rows: int) -> str:
    write = partial(token_files.write_sources, sources=sources, rows=rows)
    return str(kept(inputs.work_dir / f"tokens-{sources}-{rows}", write))


def _documents(inputs: Inputs, documents: int, lengths: str) -> str:
    write = partial(token_files.write_documents, documents=documents, lengths=lengths)
    return str(kept(inputs.work_dir / f"{lengths}-documents-{documents}", write))
