import pytest

from shoal.large import blocks
from shoal.large import sampling as large
from shoal.workflow import large as tables


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that a few thousand rows count as many."""
    monkeypatch.setattr(large, "MANY_ROWS", 2000)
    monkeypatch.setattr(large, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(large, "sample_size", lambda *_: 300)
    monkeypatch.setattr(blocks, "_BLOCK_NUMBERS", 5000)
    monkeypatch.setattr(blocks, "_RUN", 2)
    monkeypatch.setattr(tables, "_BATCH_ROWS", 500)
    monkeypatch.setattr("shoal.tables.reading.sources._BLOCK", 2**14)
