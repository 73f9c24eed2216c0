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
    """`texts[tag]` and `attributes[tag]` list what each such element starts with.
    `tables[id]` has the whole text of each cell, by rows."""

    def __init__(self, source):
        super().__init__()
        self.texts, self.attributes, self.open = {}, {}, None
        self.tables, self.rows = {}, None
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.attributes.setdefault(tag, []).append(dict(attrs))
        if tag == "table":
            self.rows = self.tables[dict(attrs)["id"]] = []
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
        if tag != "i":
            self.open = self.texts.setdefault(tag, [])
            self.open.append("")

    def handle_endtag(self, tag):
        if tag == "table":
            self.rows = None

    def handle_data(self, data):
        if self.rows:
            self.rows[-1][-1] += data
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
    assert page.tiles.items() >= {"best trial": "2", "its last score": "6"}.items()
    assert [row[:7] for row in page.tables["trials"]] == [
        ["trial", "state", "last score", "highest of any report", "reports", HOSTILE, "x"],
        ["2", "finished", "6", "6", "3", HOSTILE, "3"],
        ["0", "finished", "2", "2", "3", HOSTILE, "1"],
        ["1", "failed", "", "", "0", HOSTILE, "2"],
    ]
    assert f"ValueError: {HOSTILE}" in page.texts["pre"][0]
    assert page.texts["figcaption"][:2] == ["score", "score by x"]


def test_a_run_shows_its_config_values_checkpoints_and_mix_as_text(tmp_path):
    def train(ctx):
        model = torch.nn.Linear(1, 1)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        for batch in ctx.batches("train", steps=4):
            model(batch["x"]).square().mean().backward()
            ctx.step()
            ctx.report({HOSTILE: [3, 9, 4, 5][ctx.steps - 1], "lr": 0.1, "note": HOSTILE})

    rows = hr.from_numpy({"x": torch.ones(20, 1)})
    mix = hr.mix({"web": rows, HOSTILE: rows}, weights={"web": 3, HOSTILE: 1}, rows=16)
    result = hr.fit(
        train,
        config={"net": {"name": "<b>small</b>"}, HOSTILE: 0.123456789, "password": "hunter2"},
        data=hr.Loader(mix, global_batch_size=8, output="torch"),
        metric=HOSTILE,
        mode="max",
        storage=tmp_path / "run",
    )
    page = in_browser(tmp_path / "run", tmp_path)
    assert result.run_id in page.texts["p"][0]
    assert page.tiles.items() >= {f"last {HOSTILE}": "5", "highest of any report": "9"}.items()
    assert page.texts["figcaption"][:2] == [HOSTILE, "Rows a second"], "a constant has no chart"
    assert page.tables["values"] == [
        ["metric", "last report", "lowest of any report", "highest of any report"],
        [HOSTILE, "5", "3 at step 1", "9 at step 2"],
        ["lr", "0.1", "constant"],
        ["note", HOSTILE, "", ""],
    ]
    _, latest, _, best = page.tables["checkpoints"]
    assert latest == ["latest", "4", "5", str(result.checkpoint)]
    assert best == ["best", "2", "9", str(result.best_checkpoint)]
    config = dict(page.tables["config"][1:])
    assert config.pop("password").startswith("<hidden ")
    assert config == {"net/name": "<b>small</b>", HOSTILE: "0.123456789"}
    assert sorted(page.tables["mix-train"][1:]) == [
        [HOSTILE, "8", "25.0%", "25.0%", "0.40"],
        ["web", "24", "75.0%", "75.0%", "1.20"],
    ]


def write_search(folder, settings, losses, *rounds, space=""):
    """Each round is its number of reports, an heir, its donor, and the heir's new settings."""
    entries = [(1, "search", {"metric": "loss", "mode": "min", "space": space})]
    entries += [(1, "draw", {"trial": i, "metrics": it}) for i, it in enumerate(settings)]
    for reports, heir, donor, config in rounds:
        offspring = [{"trial": heir, "donor": donor, "config": config}]
        entries.append((2, "round", {"reports": reports, "offspring": offspring}))
    for trial, values in enumerate(losses):
        reports = [{"index": i, "metrics": {"loss": it, "size": 7}} for i, it in enumerate(values)]
        write_journal(folder / "trials" / f"{trial:06}", *((1, "report", it) for it in reports))
    return write_journal(folder, *entries)


def test_the_best_trial_is_said_to_be_by_the_last_report_and_categories_get_a_plot(tmp_path):
    settings = [{"act": it, "same": "a"} for it in ("relu", HOSTILE, "relu", None, 2)]
    losses = [[1, 6], [5, 4], [7, 7], [9, 8], [9, 9]]
    page = in_browser(write_search(tmp_path / "s", settings, losses), tmp_path)
    assert page.tiles.items() >= {"best trial": "1", "its last loss": "4"}.items()
    assert "whose last report has the lowest loss" in " ".join(page.texts["p"])
    assert page.tables["trials"][2][:4] == ["0", "unfinished", "6", "1"]
    assert page.texts["figcaption"] == ["loss", "loss by act"]
    assert [it for it in page.texts["title"] if " with " in it] == [
        "trial 4: 9 with 2",
        "trial 3: 8 with null",
        "trial 2: 7 with relu",
        "trial 0: 6 with relu",
        f"trial 1: 4 with {HOSTILE}",
    ]
    heights = [float(it["cy"]) for it in page.attributes["circle"] if "class" in it]
    assert heights[0] > heights[1] > heights[2] == heights[3] > heights[4]
    assert "Lineage" not in page.texts["h2"]


@pytest.mark.parametrize(
    ("domain", "values", "ticks"),
    [
        ("loguniform", [0.003, 0.012, 0.048], ["0.005", "0.01", "0.02"]),
        ("loguniform", [0.025, 0.03, 0.036], ["0.026", "0.028", "0.03"]),
        ("uniform", [0.01, 0.03, 0.05], ["0.01", "0.02", "0.03"]),
    ],
)
def test_a_settings_axis_has_the_scale_of_its_domain(tmp_path, domain, values, ticks):
    space = f"base_lr=loguniform(0.001, 0.1), lr={domain}(0.001, 0.1)"
    drawn = [{"lr": it} for it in values]
    page = page_of(write_search(tmp_path / "s", drawn, [[7], [8], [9]], space=space), tmp_path)
    low, middle, high = sorted(float(it["cx"]) for it in page.attributes["circle"][-3:])
    assert middle - low == pytest.approx(high - middle, abs=0.2)
    assert high - low > 300
    assert [it for it in page.texts["text"] if it.startswith("0.0")][:3] == ticks


def test_the_trials_table_has_no_inherited_settings_beside_an_earlier_score(tmp_path):
    drawn, losses = [{"lr": 1}, {"lr": 2}, {"lr": 3}], [[4], [5, 6], [7]]
    rounds = [(1, 1, 0, {"lr": 1.2}), (1, 2, 0, {"lr": 0.8})]
    page = page_of(write_search(tmp_path / "s", drawn, losses, *rounds), tmp_path)
    assert [row[5] for row in page.tables["trials"]] == ["lr", "1", "1.2", "3"]


def test_a_populations_lineage_leads_from_the_best_trial_back_through_its_donors(tmp_path):
    drawn = [{"lr": 1, "act": HOSTILE}, {"lr": 2, "act": "tanh"}, {"lr": 3, "act": "relu"}]
    losses = [[9, 8, 7, 7, 4, 4], [9, 9.5, 6, 5, 4, 3], [9, 8.5, 8, 8, 2, 1]]
    rounds = [
        (2, 1, 0, {"lr": 1.2, "act": HOSTILE}),
        (4, 2, 1, {"lr": 1.44, "act": HOSTILE}),
        (4, 0, 1, {"lr": 0.96, "act": HOSTILE}),
    ]
    page = in_browser(write_search(tmp_path / "s", drawn, losses, *rounds), tmp_path)
    assert page.tables["descent"] == [
        ["reports", "trial", "act", "lr"],
        ["1 to 2", "0", HOSTILE, "1"],
        ["3 to 4", "1", HOSTILE, "1.2"],
        ["5 to 6", "2", HOSTILE, "1.44"],
    ]
    assert page.count("path", "descent") == 3
    assert sorted(it for it in page.texts["title"] if it.startswith("After")) == [
        "After report 2, trial 1 went on from trial 0\nlr: 1 to 1.2",
        "After report 4, trial 0 went on from trial 1\nlr: 1.2 to 0.96",
        "After report 4, trial 2 went on from trial 1\nlr: 1.2 to 1.44",
    ]
    # All end on one option, so only the first round can compare them.
    assert "trial 1: 9.5 with tanh" in page.texts["title"]


def test_a_changed_config_is_an_event_and_the_table_has_that_of_the_last_report(tmp_path):
    run = write_journal(
        tmp_path / "run",
        *((1, "config", {"metrics": {"lr": 1}}), (2, "report", {"index": 0, "metrics": {"a": 1}})),
        (3, "config", {"metrics": {"lr": 2}}),
    )
    tables = page_of(run, tmp_path).tables
    assert tables["config"][1:] == [["lr", "1"]]
    assert tables["events"][1:] == [["2.0", "The config changed: lr (1 -> 2)"]]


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


@pytest.mark.parametrize(("name", "loss"), [("run_v1/run", "0.828931"), ("search_v1", "4")])
def test_stored_folders_of_version_1_have_a_page(name, loss, tmp_path):
    tables = page_of(FIXTURES / name, tmp_path).tables
    assert tables["values"][1][:2] == ["loss", loss]
    assert "latest" in tables["checkpoints"][1][0]


def test_a_folder_without_a_run_and_a_page_that_cannot_be_written_are_named(tmp_path):
    done = report(tmp_path, tmp_path / "page.html")
    assert (done.returncode, f"'{tmp_path}' has no journal" in done.stderr) == (1, True)
    done = report(FIXTURES / "search_v1", tmp_path / "missing" / "page.html")
    assert (done.returncode, "page.html': No such file" in done.stderr) == (1, True)
