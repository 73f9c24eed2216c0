"""A prediction on Ray goes on while nodes are lost, drained and added."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace as hr
from doc_samples import blocks_of, given_names, needs_ray, run_sample
from faults import alive
from predictions import Recorder, assert_doubled, doubling, numbers
from processes import wait_until
from ray_usage import taken_cpus

WHOLE_NODE = {"cluster": "ray", "cpus_per_worker": 4}


def test_each_row_is_written_once_as_nodes_die_drain_and_join(
    cluster, disposable, s3, tmp_path, capsys
):
    def hold():
        wait_until((tmp_path / "go").exists, seconds=120)

    def hold_until_drained():
        wait_until((tmp_path / "drained").exists, seconds=120)

    def node_at(row):
        return next(node for node in cluster.nodes if recorder.worker_of(row) in node.pids())

    recorder = Recorder(tmp_path, {0: hold, 20: hold_until_drained, 40: hold, 60: hold})
    folder = f"s3://{s3.bucket}/resized"
    options = {**WHOLE_NODE, "workers": (1, 3), "grace_period": 120}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(hr.predict, recorder.make, numbers(), folder, **options)
        try:
            wait_until(lambda: all(map(recorder.reached, (0, 20, 40))), seconds=90)
            disposable(node_at(20)).drain(600)
            # The job asks for other resources once it knows that these are leaving.
            wait_until(cluster.pending_demand)
            (tmp_path / "drained").touch()
            wait_until(lambda: not alive(recorder.worker_of(20)))
            victim = disposable(node_at(0))
            victim.kill()
            cluster.add_node()
            wait_until(lambda: recorder.reached(60), seconds=90)
        finally:
            (tmp_path / "drained").touch()
            (tmp_path / "go").touch()
        result = running.result()
    assert_doubled(folder)
    assert (result.failures, recorder.repeated()) == (1, list(range(20)))
    assert recorder.worker_of(60) == recorder.starts()[3]
    assert f"rows 0 to 19, was lost with its node {victim.address}" in capsys.readouterr().err
    wait_until(lambda: taken_cpus() == 0)


@pytest.mark.usefixtures("isolated")
def test_a_folder_that_the_nodes_do_not_share_fails_at_the_start(cluster):
    with pytest.raises(hr.TrainingError, match="a node does not see .* write to an s3://"):
        hr.predict(doubling, numbers(), cluster.unshared / "scores", cluster="ray")


def test_a_copy_that_began_on_one_machine_is_finished_on_the_cluster(tmp_path):
    numbers().write_parquet(tmp_path / "out")
    for part in sorted((tmp_path / "out").glob("part-*"))[3:]:
        part.unlink()
    result = numbers().write_parquet(tmp_path / "out", cluster="ray", workers=3, placement="spread")
    assert result.new_rows == 140
    assert hr.read_parquet(tmp_path / "out")[:]["x"].tolist() == list(range(0, 600, 3))


def test_other_nodes_accept_the_same_modules_and_files_and_refuse_changed_ones(tmp_path):
    def make(ctx):
        (tmp_path / "settings.json").read_text()
        return doubling(ctx)

    (tmp_path / "settings.json").write_text("1")
    hr.predict(make, numbers(), tmp_path / "out", workers=0)
    (tmp_path / "out/part-020.parquet").unlink()
    assert hr.predict(make, numbers(), tmp_path / "out", cluster="ray").new_rows == 20
    (tmp_path / "settings.json").write_text("2")
    with pytest.raises(hr.ArgumentError, match="another version of the file .*settings.json"):
        hr.predict(make, numbers(), tmp_path / "out", cluster="ray")


def test_the_manuals_sample_runs(s3, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = given_names()
    samples = [code for language, code in blocks_of("docs/predicting.md") if language == "python"]
    for code in (samples[0], *filter(needs_ray, samples)):
        run_sample("docs/predicting.md", code.replace("s3://bucket", f"s3://{s3.bucket}"), names)
    assert names["result"].folder.startswith("s3://")
    assert len(hr.read_parquet(names["result"].folder)) == names["result"].rows > 0
