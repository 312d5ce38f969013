"""The order in which batches are taken."""

import threading
from types import SimpleNamespace

from gpudiff.engine import scheduler
from gpudiff.engine.tasks import Batch


class PassingOn(scheduler.Job):
    def prepare(self, arenas, case, batch):
        return batch

    def checks(self, arenas, outcomes):
        return []


def test_a_busy_device_does_not_hold_up_the_batches_of_another(monkeypatch):
    """The slow device answers only once the last of the other's batches, which come after its own, has run."""
    monkeypatch.setattr(scheduler, "Job", PassingOn)
    tasks = [SimpleNamespace(setup=SimpleNamespace(size=1))]
    batches = [Batch(tasks, {device: None}, seed, 1) for seed, device in enumerate(["slow"] * 3 + ["quick"] * 3)]
    quick_is_done = threading.Event()

    def launch(pair, batch):
        if batch is batches[-1]:
            quick_is_done.set()
        assert "quick" in batch.devices or quick_is_done.wait(60)

    finished = scheduler.schedule([(None, batch) for batch in batches], ["one pair", "another"], launch)
    assert sorted(order for order, _ in finished) == list(range(6))
