"""How a worker's checkpoint reaches S3."""

import re
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from s3_mock import signer
from s3_proxy import FAULTS, SLOW_DOWN, Refusal

pytest_plugins = ["s3_fixtures"]

PART_BYTES = 10 * 2**20


def save_folder(ctx):
    ctx.report(loss=1.0, checkpoint=ctx.config["folder"])


@pytest.fixture
def upload(store, tmp_path):
    """Has a worker store a file of that size, and checks what has arrived."""

    def upload(size):
        content = np.random.default_rng(0).bytes(size)
        (tmp_path / "weights").write_bytes(content)
        result = hr.fit(save_folder, config={"folder": tmp_path}, storage=store.url, max_failures=0)
        path = Path(result.checkpoint.removeprefix("s3://"), "weights")
        with store.files.open_input_file(str(path)) as stored:
            assert stored.read() == content

    return upload


def part_number(request):
    found = re.search(r"partNumber=(\d+)", request.query)
    return int(found[1]) if found else None


def test_three_parts_are_sent_at_once_and_no_more(proxy, upload):
    seen, seen_with_first = set(), []

    def hold_the_first_part(request):
        seen.add(part_number(request))
        if part_number(request) != 1:
            return None
        if not {2, 3} <= seen:
            return SLOW_DOWN
        seen_with_first.append(seen - {None})
        return SLOW_DOWN if len(seen_with_first) == 1 else None

    proxy.fault = hold_the_first_part
    upload(4 * PART_BYTES + 1)
    assert seen_with_first == [{1, 2, 3}, {1, 2, 3}]


def test_a_denied_part_ends_the_upload_early_and_aborts_it(proxy, upload):
    proxy.fault = lambda request: FAULTS["403"] if part_number(request) == 1 else None
    with pytest.raises(hr.TrainingError, match="cannot write.*weights.*access is denied"):
        upload(5 * PART_BYTES)
    assert max(part_number(request) or 0 for request in proxy.requests) <= 4
    assert any(it.method == "DELETE" and "uploadId" in it.query for it in proxy.requests)


@pytest.mark.parametrize(("size", "ambient"), [(10, None), (PART_BYTES, "us-west-2")])
def test_a_worker_whose_first_request_is_a_write_finds_the_region(
    proxy, upload, monkeypatch, size, ambient
):
    monkeypatch.delenv("AWS_REGION")
    if ambient:
        monkeypatch.setenv("AWS_REGION", ambient)
    moved = Refusal(301, "PermanentRedirect", headers={"x-amz-bucket-region": "eu-west-3"})
    proxy.fault = lambda request: None if signer(request)[1] == "eu-west-3" else moved
    upload(size)


def test_an_error_within_a_200_does_not_complete_an_upload(proxy, upload):
    def fail_once(request):
        completes = request.method == "POST" and "uploadId" in request.query
        return Refusal(200, "InternalError") if completes and not proxy.faults else None

    proxy.fault = fail_once
    upload(PART_BYTES + 1)
    assert proxy.faults == 1
