"""The manual's samples run. Those for Ray run in `cluster/`."""

import re

import numpy as np
import pytest

from doc_samples import (
    VOCABULARY,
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

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
WITH_PYTHON = [page for page in PAGES if "python" in dict(blocks_of(page))]
# A reader copies these, so their samples get no imports or other names for free.
WHOLE_PROGRAMS = [page for page in PAGES if re.search("README|tutorial|guides/", page)]


@pytest.mark.parametrize("page", WITH_PYTHON)
def test_a_pages_samples_run_in_turn_and_print_what_it_shows(
    page, tmp_path, monkeypatch, request, capsys
):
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

        gpt2(vocabulary=VOCABULARY, positions=128).save_pretrained(
            tmp_path / "openai-community/gpt2"
        )
    if any("s3://" in code for _, code in blocks):
        places["s3://bucket"] = request.getfixturevalue("store").upload(tmp_path)
        places["http://localhost:9000"] = request.getfixturevalue("proxy").endpoint
    names = {"__name__": "__main__"} if page in WHOLE_PROGRAMS else given_names()
    for language, code in blocks:
        here = re.sub("s3://bucket|http://localhost:9000", lambda it: places[it[0]], code)
        if language == "python":
            run_sample(page, here, names)
        elif language == "sh":
            run_commands(here)
        elif language == "output":
            assert code in capsys.readouterr().out


def test_the_sites_navigation_lists_every_page_once():
    listed = re.findall(r"^ +- .*?(\S+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(listed) == PAGES


def test_links_to_files_that_are_not_pages_lead_to_what_the_site_has():
    """The site's builder checks only the links to pages."""
    links = {
        ((ROOT / page).parent / link).resolve().relative_to(ROOT)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)#\s]+)", (ROOT / page).read_text())
        if not link.endswith(".md")
    }
    assert {link.parts[0] for link in links} == {"LICENSE", "docs", "examples"}
    assert [link for link in links if not (ROOT / link).is_file()] == []
