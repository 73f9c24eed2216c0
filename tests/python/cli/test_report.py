"""`headrace report`, whose pages are read from a real browser where there is one."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch

import headrace as hr
from paths import FIXTURES
from processes import network_namespaces_work

HOSTILE = "</title></svg><script>document.title='run'</script><img src=x> \" ' &amp; {0}"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


class Page(HTMLParser):
    """`texts[tag]` and `attributes[tag]` list what each such element starts with."""

    def __init__(self, source):
        super().__init__()
        self.texts, self.attributes, self.open = {}, {}, None
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.attributes.setdefault(tag, []).append(dict(attrs))
        if tag != "i":
            self.open = self.texts.setdefault(tag, [])
            self.open.append("")

    def handle_data(self, data):
        if self.open:
            self.open[-1] += data

    def count(self, tag, kind):
        return sum(it.get("class") == kind for it in self.attributes[tag])

    @property
    def tiles(self):
        return dict(zip(self.texts["dt"], map(str.strip, self.texts["dd"]), strict=True))


def report(folder, output):
    command = [Path(sys.executable).with_name("headrace"), "report", folder, "-o", output]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def page_of(folder, tmp_path):
    done = report(folder, tmp_path / "page.html")
    assert (done.returncode, done.stderr) == (0, "")
    return Page((tmp_path / "page.html").read_text())


def in_browser(folder, tmp_path):
    """The document as a browser has built it. The browser has no network."""
    if BROWSER is None or not network_namespaces_work():
        pytest.skip("needs Chromium, and a network namespace to run it in")
    page_of(folder, tmp_path)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/profile"]
    command = ["unshare", "-rn", BROWSER, *flags, "--dump-dom", (tmp_path / "page.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert not page.attributes.keys() & {"script", "img", "link", "a"}
    return page


def write_journal(folder, *entries):
    (folder / "journal").mkdir(parents=True)
    lines = [json.dumps({"event": event, "time": at, **facts}) for at, event, facts in entries]
    (folder / "journal" / "000000.jsonl").write_text("\n".join(lines))
    return folder


def test_a_run_shows_its_curves_speed_failure_and_resize(tmp_path):
    def train(ctx):
        model = torch.nn.Linear(1, 1)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        for epoch in ctx.epochs(10**6):
            for batch in ctx.data["train"]:
                model(batch["x"]).square().mean().backward()
                ctx.step()
            ctx.report({HOSTILE: epoch, "gone": math.nan}, checkpoint=False)
            time.sleep(0.02)

    def wait_until(condition):
        while not condition(job.status()):
            time.sleep(0.01)

    data = hr.Loader(hr.from_numpy({"x": torch.ones(8, 1)}), global_batch_size=4, output="torch")
    folder = tmp_path / "<b>run"
    job = hr.start(train, data={"train": data}, workers=(1, 2), capacity=1, storage=folder)
    wait_until(lambda status: status["steps"] > 60)
    os.kill(job.status()["pids"][0], signal.SIGKILL)
    wait_until(lambda status: status["recoveries"])
    job.set_capacity(2)
    wait_until(lambda status: len(status["recoveries"]) == 2)
    assert page_of(folder, tmp_path).tiles["state"] == "unfinished"
    job.stop()
    steps = job.wait().status["steps"]

    page = in_browser(folder, tmp_path)
    assert page.texts["h1"] == ["<b>run"]
    assert page.tiles.items() >= {"state": "stopped", "steps": str(steps), "failures": "1"}.items()
    assert page.texts["figcaption"] == [HOSTILE, "Rows a second", "Waiting for data, % of the time"]
    assert (page.count("path", "failure"), page.count("path", "resize")) == (1, 1)
    assert len(page.attributes["rect"]) == 1 + 1 + 2


def test_a_search_shows_its_trials_side_by_side_with_the_best_first(tmp_path):
    def train(ctx):
        if ctx.config["x"] == 2:
            raise ValueError(HOSTILE)
        for i in range(3):
            ctx.report(score=ctx.config["x"] * i)

    space = {"x": hr.grid([1, 2, 3]), HOSTILE: hr.choice([HOSTILE])}
    hr.tune(train, space=space, metric="score", mode="max", max_failures=0, storage=tmp_path / "s")
    page = in_browser(tmp_path / "s", tmp_path)
    assert page.tiles.items() >= {"best trial": "2", "highest score": "6"}.items()
    assert page.texts["th"][:6] == ["trial", "state", "score", "reports", HOSTILE, "x"]
    rows = [page.texts["td"][first : first + 6] for first in (0, 7, 14)]
    assert rows == [
        ["2", "finished", "6", "3", HOSTILE, "3"],
        ["0", "finished", "2", "3", HOSTILE, "1"],
        ["1", "failed", "", "0", HOSTILE, "2"],
    ]
    assert f"ValueError: {HOSTILE}" in page.texts["pre"][0]
    assert page.texts["figcaption"][:2] == ["score", "score by x"]


def test_void_reports_and_the_time_between_drivers_are_left_out(tmp_path):
    def loss(index, value):
        return {"index": index, "metrics": {"loss": value}}

    run = write_journal(
        tmp_path / "run",
        *((100, "start", {}), (101, "report", loss(0, 5)), (102, "report", loss(1, 99))),
        *((9000, "start", {}), (9001, "rewind", {"index": 1}), (9003, "report", loss(1, 4))),
    )
    page = page_of(run, tmp_path)
    assert page.tiles["seconds"] == "5.0"
    assert [text for text in page.texts["title"] if " at " in text] == [
        "the run: 5 at 1",
        "the run: 4 at 2",
    ]


def test_times_add_up_over_drivers_also_of_one_that_was_killed(tmp_path):
    run = write_journal(
        tmp_path / "run",
        *((1, "start", {}), (2, "pace", {"wait_seconds": 1}), (3, "pace", {"wait_seconds": 2})),
        *((4, "start", {}), (5, "end", {"wait_seconds": 3, "advice": "raise threads="})),
        *((6, "start", {}), (7, "end", {"wait_seconds": 0})),
    )
    text = " ".join(page_of(run, tmp_path).texts["p"])
    assert "waited 5.00 s" in text
    assert "raise threads=" in text


def test_a_long_curve_is_thinned_but_keeps_its_spike(tmp_path):
    reports = [{"index": i, "metrics": {"loss": 9 if i == 12345 else 1}} for i in range(20_000)]
    run = write_journal(tmp_path / "run", *((1, "report", facts) for facts in reports))
    [line] = page_of(run, tmp_path).attributes["polyline"]
    heights = [point.split(",")[1] for point in line["points"].split()]
    assert len(heights) <= 600
    assert len(set(heights)) == 2


@pytest.mark.parametrize("name", ["run_v1/run", "search_v1"])
def test_stored_folders_of_version_1_have_a_page(name, tmp_path):
    assert page_of(FIXTURES / name, tmp_path).attributes["polyline"]


def test_a_folder_without_a_run_and_a_page_that_cannot_be_written_are_named(tmp_path):
    done = report(tmp_path, tmp_path / "page.html")
    assert (done.returncode, f"'{tmp_path}' has no journal" in done.stderr) == (1, True)
    done = report(FIXTURES / "search_v1", tmp_path / "missing" / "page.html")
    assert (done.returncode, "page.html': No such file" in done.stderr) == (1, True)
