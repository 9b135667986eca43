import pytest

from wavecc.request import target_choice


@pytest.fixture(autouse=True)
def no_local_gpus(monkeypatch):
    """A command that is read in this process gets the same targets on every machine."""
    monkeypatch.setattr(target_choice, "_local_processors", list)
