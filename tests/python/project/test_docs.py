"""The manual: its samples run, and its links lead somewhere. Those for Ray run in `cluster/`."""

import re

import numpy as np
import pytest

from doc_samples import (
    blocks_of,
    given_names,
    needs_ray,
    run_commands,
    run_sample,
    write_files,
)
from paths import ROOT
from shard_files import write_mds
from tiny_tokenizers import write_sample_tokenizers

pytest_plugins = ["s3_fixtures"]

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
WITH_PYTHON = [page for page in PAGES if "python" in dict(blocks_of(page))]


@pytest.mark.parametrize("page", WITH_PYTHON)
def test_a_pages_samples_run_in_turn(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path)
    blocks = [(language, code) for language, code in blocks_of(page) if not needs_ray(code)]
    places = {}
    if any("read_mds" in code for _, code in blocks):
        samples = [{"tokens": np.arange(3)}] * 2
        write_mds(tmp_path / "c4" / "train", {"tokens": "ndarray"}, samples, hashes=["xxh64"])
    if any(".tokenize(" in code for _, code in blocks):
        write_sample_tokenizers(tmp_path)
    if any("AutoModelForCausalLM" in code for _, code in blocks):
        from trainer_runs import gpt2

        gpt2(vocabulary=512, positions=128).save_pretrained(tmp_path / "openai-community/gpt2")
    if any("s3://" in code for _, code in blocks):
        places["s3://bucket"] = request.getfixturevalue("store").upload(tmp_path)
        places["http://localhost:9000"] = request.getfixturevalue("proxy").endpoint
    names = given_names()
    for language, code in blocks:
        here = re.sub("s3://bucket|http://localhost:9000", lambda it: places[it[0]], code)
        if language == "python":
            run_sample(page, here, names)
        elif language == "sh":
            run_commands(here)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`.*?`", "", (ROOT / page).read_text(), flags=re.DOTALL)
    for link, _, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(#([^)]*))?\)", prose):
        target = (ROOT / page).parent / link if link else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings], link
