"""The manual's samples that need Ray: ours on a cluster, and Ray's own that stand beside ours."""

import pytest

from doc_samples import blocks_of, given_names, needs_ray, run_commands, run_sample


def test_the_cluster_guides_sample_runs(s3):
    names = given_names()
    [code] = [code for _, code in blocks_of("docs/guides/clusters.md") if needs_ray(code)]
    run_sample("docs/guides/clusters.md", code.replace("s3://bucket", f"s3://{s3.bucket}"), names)
    assert names["result"].status["state"] == "finished"


@pytest.mark.timeout(400)
def test_the_samples_to_move_from_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = given_names()
    for language, code in blocks_of("docs/migrating.md"):
        if language == "sh":
            run_commands(code)
        elif needs_ray(code):
            run_sample("docs/migrating.md", code, names)
    assert names["result"].checkpoint is not None
    assert names["best"].config["lr"] > 0
