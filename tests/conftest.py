import pytest

from fastgof._engine import groups, large, ordering
from fastgof._kernels import threads
from fastgof._model import problem


def take_large_paths(monkeypatch):
    """Lower the thresholds, so that small inputs are cut into chunks, ranges and histograms."""
    monkeypatch.setattr(threads, "CHUNK_ROWS", 150)
    monkeypatch.setattr(ordering, "SMALL_ROWS", 0)
    monkeypatch.setattr(ordering, "PART_ROWS", 64)
    monkeypatch.setattr(ordering, "LEAST_RUN", 1)
    monkeypatch.setattr(large, "SMALL_ROWS", 0)
    monkeypatch.setattr(large, "ROWS_PER_GROUP", 0)
    monkeypatch.setattr(groups, "GATHER_ROWS", 150)
    monkeypatch.setattr(groups, "THREADED_ROWS", 100)
    monkeypatch.setattr(problem, "CHUNK_WORK", 10_000)


@pytest.fixture(params=["small", "large"])
def either_path(request, monkeypatch):
    if request.param == "large":
        take_large_paths(monkeypatch)


@pytest.fixture
def save(tmp_path):
    def save(content, name="scores.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
