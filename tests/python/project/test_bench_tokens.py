"""The language benchmarks: Headrace passes their checks, and a wrong result does not."""

import itertools

import numpy as np
import pytest

from bench import contest, token_files
from bench.case import AheadOfAll, Contestant, Measurement, NoMorePadding, PaddingLimit
from bench.contestants import headrace_tokens, token_work
from bench.contestants.token_work import BATCH_ROWS, LENGTH, PAD
from bench.verdict import judge


@pytest.fixture
def documents(tmp_path):
    token_files.write_documents(tmp_path / "documents", 500, "log-normal")
    return str(tmp_path / "documents")


def test_the_padding_that_is_measured_is_that_of_the_batches(documents):
    lists = token_work.mapped_documents(documents)
    batches = [
        token_work.padded(lists[first : first + BATCH_ROWS], length=None).astype(np.int64)
        for first in range(0, len(lists), BATCH_ROWS)
    ]
    places = np.concatenate([batch.ravel() for batch in batches])
    measured = token_work.document_epoch(documents, lambda: batches, length=None)
    assert measured.padding == np.mean(places == PAD)
    assert headrace_tokens.grouped(documents, by="input_ids").padding < measured.padding
    assert headrace_tokens.best_fit(documents, 500)["delivered"].padding < 0.05

    batches[3][5, 0] = PAD
    with pytest.raises(AssertionError, match="not those of the input"):
        token_work.document_epoch(documents, lambda: batches, length=None)


def test_a_mix_must_have_its_shares_and_be_shuffled(tmp_path):
    token_files.write_sources(tmp_path / "sources", sources=2, rows=256)
    folder = str(tmp_path / "sources")
    assert headrace_tokens.mixed(folder, [3, 1], seconds=0.05).rows % BATCH_ROWS == 0
    assert headrace_tokens.first_batch(folder, [3, 1], step=10**7).rows == 1

    rows = token_work.mapped_rows(f"{folder}/0000.bin").astype(np.int64)
    in_order = itertools.cycle(rows.reshape(-1, BATCH_ROWS, LENGTH))
    with pytest.raises(AssertionError, match="not shuffled"):
        token_work.steady_mix(in_order, [1], seconds=0.05)
    with pytest.raises(AssertionError, match="shares"):
        token_work.steady_mix(in_order, [1, 99], seconds=0.05)


def test_targets_of_padding_and_of_a_lead_are_met_only_by_the_better_side():
    runs = {"tight": Measurement(12, 1, padding=0.05), "loose": Measurement(1, 1, padding=0.2)}
    standings = {name: contest.Standing(runs=[run]) for name, run in runs.items()}
    tight, loose = (Contestant(name, "", {}) for name in runs)
    met = [PaddingLimit(tight, 0.1), NoMorePadding(tight, loose), AheadOfAll(tight, [loose], 10)]
    missed = [PaddingLimit(loose, 0.1), NoMorePadding(loose, tight), AheadOfAll(tight, [loose], 15)]
    assert all(judge(target, standings).met for target in met)
    assert not any(judge(target, standings).met for target in missed)
