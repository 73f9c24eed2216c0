"""Training runs and searches of the Fashion-MNIST classifier, on equal terms."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import headrace as hr
from workloads import fashion_classifier

RATE = 1e-3
SEARCHED_RATES = (1e-4, 1e-1)

_WARM_UP = {"epochs": 1, "epoch_steps": 2}


@dataclass(frozen=True)
class FashionRuns:
    data: Mapping[str, hr.Loader]
    storage: str
    epochs: int
    workers: int
    cpus_per_worker: float
    use_gpu: bool = False
    cluster: str | None = None

    def warm_up(self) -> None:
        """Pays what only a first run would: the fork server's start, and decoding the files."""
        self.start(**_WARM_UP).wait()
        self.search(1, **_WARM_UP)

    def start(self, **changes: int) -> hr.Job:
        config = {"lr": RATE, "epochs": self.epochs, **changes}
        return hr.start(fashion_classifier.train, config=config, **self._options("train"))

    def search(self, trials: int, **changes: int) -> hr.SearchResult:
        """Raises if any trial fails, since the search has then done less than its work."""
        result = hr.tune(
            fashion_classifier.train,
            space={"lr": hr.loguniform(*SEARCHED_RATES)},
            trials=trials,
            config={"epochs": self.epochs, **changes},
            **self._options("tune"),
        )
        for trial in result.trials:
            if trial.state != "finished":
                raise hr.TrainingError(f"trial {trial.index} {trial.state}: {trial.error}")
        return result

    def _options(self, kind: str) -> dict[str, Any]:
        return {
            "data": self.data,
            "workers": self.workers,
            "cpus_per_worker": self.cpus_per_worker,
            "use_gpu": self.use_gpu,
            "cluster": self.cluster,
            "placement": "pack",
            "metric": "loss",
            "mode": "min",
            # A folder that was used before would resume its run, and leave nothing to time.
            "storage": f"{self.storage.rstrip('/')}/{kind}-{uuid.uuid4().hex[:12]}",
        }
