import pytest
from harness import HOME

from wavecc.engine import core
from wavecc.toolchain import llvm_install


@pytest.fixture
def events():
    return []


@pytest.fixture
def command(tmp_path, monkeypatch, events):
    """Each call opens an engine in this process, as one more command with the same cache would."""
    monkeypatch.chdir(tmp_path)
    environ = {"WAVECC_HOME": HOME.root, "WAVECC_CACHE_DIR": str(tmp_path / "cache")}
    llvm = llvm_install.find(environ)
    return lambda **variables: core.opened(llvm, environ | variables, 2, events.append)
