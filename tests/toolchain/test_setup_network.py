"""What `wavetool setup` does when the network fails. Each real client meets a server of ours."""

import hashlib
import os
import random
import zipfile

import conda_channel
import pytest
from harness import long

from wavecc.errors import WaveccError
from wavecc.toolchain.setup import conda, debian, pins, retries, supply, wheels

_DATA = random.Random(0).randbytes(20_000)
_CONDA, _DEBIAN, _WHEEL = "linux-64/a-1-0.tar.bz2", "a_1_all.deb", "a-1-py3-none-any.whl"


@pytest.fixture
def server(tmp_path, monkeypatch):
    folder = conda_channel.make(tmp_path / "served", {("a", "1"): {"data": _DATA}})
    (folder / _DEBIAN).write_bytes(_DATA)
    with zipfile.ZipFile(folder / _WHEEL, "w") as wheel:
        wheel.writestr("data", _DATA)
        wheel.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
        wheel.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    with conda_channel.serving(folder) as server:
        server.folder = folder
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}simple")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(retries, "_PAUSE_SECONDS", 0)
        monkeypatch.setattr(conda, "_PACKAGE_SECONDS", (3, None, None))
        yield server


def pin(server, name):
    data = (server.folder / name).read_bytes()
    part, digest = pins.CUDA if name == _WHEEL else pins.HIP, hashlib.sha256(data).hexdigest()
    return pins.Pin(part, "a", "1", os.path.basename(name), server.url + name, digest, len(data))


def install(server, name, folder):
    conda.install([pin(server, name)], str(folder), str(folder), f"{folder}-downloads")
    assert (folder / "data").read_bytes() == _DATA


def download(server, name, folder):
    package = pin(server, name)
    supply.download(package, str(folder))
    assert (os.listdir(folder), package.is_at(folder / package.file)) == ([package.file], True)


def read_index(server, _, folder):
    assert conda.Channels([server.url], str(folder)).newest("a")


@pytest.mark.parametrize(
    ("fetch", "name", "faults"),
    [
        (read_index, "linux-64/repodata.json", [502]),
        (read_index, "linux-64/repodata.json", ["reset"]),
        (install, _CONDA, [503]),
        (install, _CONDA, ["reset"]),
        (install, _CONDA, ["cut", "cut"]),
        (install, _CONDA, ["damaged"]),
        (download, _CONDA, [500, "cut"]),
        (download, _CONDA, ["damaged"]),
        (download, _DEBIAN, [503]),
        (download, _DEBIAN, ["damaged"]),
        (download, _WHEEL, ["cut"]),
        long(install, _CONDA, ["stalled"]),
        long(download, _DEBIAN, ["reset", "cut"]),
        long(download, _WHEEL, ["reset", 502]),
    ],
)
def test_a_passing_failure_is_retried(server, tmp_path, fetch, name, faults):
    server.faults[f"/{name}"] = left = list(faults)
    fetch(server, name, tmp_path / "fetched")
    assert not left


@pytest.mark.parametrize(
    ("fetch", "name", "fault", "requests"),
    [
        (read_index, "linux-64/repodata.json", 403, 1),
        (install, _CONDA, 404, 1),
        (install, _CONDA, "damaged", 2),
        (install, _CONDA, "cut", 3),
        (download, _CONDA, "damaged", 2),
        (download, _DEBIAN, 404, 1),
        (download, _DEBIAN, "damaged", 2),
        long(install, _CONDA, 503, 4),
        long(download, _WHEEL, 404, 1),
    ],
)
def test_a_lasting_failure_is_reported(server, tmp_path, fetch, name, fault, requests):
    server.faults[f"/{name}"] = [fault] * 20
    with pytest.raises(WaveccError):
        fetch(server, name, tmp_path / "fetched")
    assert server.asked.count(f"/{name}") == requests
    assert not [*tmp_path.glob("fetched/a*")]


def test_debians_index_is_asked_for_again(server, tmp_path):
    """The server has no such suite, so the second answer is final."""
    server.faults["/dists/suite/InRelease"] = [503]
    with pytest.raises(WaveccError) as caught:
        debian.listed_by_apt("", ("check",), server.url, str(tmp_path / "apt"), "suite")
    assert "does not have a Release file" in str(caught.value.notes)


@pytest.mark.long
def test_pips_index_is_asked_for_again(server, monkeypatch):
    package = pin(server, _WHEEL)
    (server.folder / "simple/a").mkdir(parents=True)
    link = f'<!DOCTYPE html><a href="{package.url}#sha256={package.sha256}">{_WHEEL}</a>'
    (server.folder / "simple/a/index.html").write_text(link)
    server.faults["/simple/a/"] = [504]
    monkeypatch.setattr(wheels, "_SPECS", ["a"])
    monkeypatch.setenv("PIP_VERBOSE", "2")  # it then prints its log, as Debian 12's always does
    assert wheels.select() == [package._replace(size=0)]
