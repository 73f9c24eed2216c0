"""Token files and their packs on S3: the same rows as from a disk, fetched by ranges."""

import pickle

import numpy as np
import pytest

import headrace as hr
from passes import by_id, read_all, steps
from token_files import random_documents, random_tokens, write_megatron

pytest_plugins = ["s3_fixtures"]


@pytest.mark.parametrize("shuffle", ["global", "window"])
def test_rows_documents_and_packs_are_those_of_local_files(store, tmp_path, shuffle):
    write_megatron(tmp_path / "code", random_documents(40, 90, shortest=0))
    np.save(tmp_path / "web.npy", random_tokens(2000, vocabulary=60))
    url = store.upload(tmp_path)
    for read in (
        lambda root: hr.read_tokens(root, length=129, overlap=1),
        lambda root: hr.read_tokens(f"{root}/web.npy", separator=7),
        lambda root: hr.read_tokens(f"{root}/code").pack("input_ids", 64, separator=1),
        lambda root: hr.read_tokens(f"{root}/code").pack("input_ids", 128, "best_fit"),
    ):
        local, remote = read(tmp_path), pickle.loads(pickle.dumps(read(url)))
        assert by_id(remote, shuffle=shuffle) == by_id(local)
        orders = [steps(hr.Loader(it, batch_size=8, shuffle=shuffle)) for it in (local, remote)]
        assert orders[0] == orders[1]


def test_only_the_rows_that_are_read_are_fetched(store, proxy):
    tokens = random_tokens(2**21)
    store.put("a.bin", tokens.tobytes())
    dataset = hr.read_tokens(f"{store.url}/a.bin", dtype="uint16", length=2048)
    assert (dataset[700]["input_ids"] == tokens.reshape(-1, 2048)[700]).all()
    assert sum(len(request.sent) for request in proxy.requests) < 3 * 4096
    assert (read_all(dataset, epochs=1)["input_ids"].ravel() == tokens).all()
    assert len(proxy.requests) < len(dataset) / 16


def test_packing_megatrons_documents_fetches_no_token(store, proxy, tmp_path):
    write_megatron(tmp_path / "a", random_documents(100, 2000))
    packs = hr.read_tokens(f"{store.upload(tmp_path)}/a").pack("input_ids", 2048, "best_fit")
    assert packs.packing.documents == 100
    assert {it.path.rsplit("/", 1)[1] for it in proxy.requests if it.sent} == {"a.idx"}
