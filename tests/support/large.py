"""The check beyond 2^31 elements, at a size that a CPU can take."""

from gpudiff.plan import large


def lower_threshold(monkeypatch):
    """Put it where offsets of 16 bits wrap."""
    monkeypatch.setattr(large, "THRESHOLD", 1 << 15)
    monkeypatch.setattr(large, "ORDINARY", 1 << 10)
    monkeypatch.setattr(large, "_TILE", 1 << 9)


def beyond(results):
    """Each kernel's last large check, which is its failure if it has one."""
    return {check.kernel: check for check in results.checks if check.size > large.THRESHOLD}
