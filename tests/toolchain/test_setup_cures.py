"""No cure that `wavetool setup` prints tells the user to do what they have just done."""

import json

import conda_channel
import pytest
from harness import BIN, HOME, finish
from test_setup import TINY, setup

from wavecc.checkup import cures
from wavecc.toolchain import cuda_toolkit
from wavecc.toolchain.manifest import InstallRecord

pytestmark = pytest.mark.light


@pytest.mark.parametrize(
    ("cure", "environ", "left"),
    [
        ("run 'wavetool setup' to repair it", {}, cures.LAST_RESORT),
        ("set WAVECC_LLVM to an LLVM, or run 'wavetool setup'", {}, "set WAVECC_LLVM to an LLVM"),
        ("set TMPDIR to a folder", {"TMPDIR": "/a"}, "change TMPDIR from /a to a folder"),
        ("install it, or unset WAVECC_LLVM", {}, "install it"),
        ("unset WAVECC_LLVM", {"WAVECC_LLVM": "/a"}, "unset WAVECC_LLVM"),
        (
            "name a ROCm SDK with ROCM_PATH",
            {"ROCM_PATH": "/a"},
            "name another ROCm SDK with ROCM_PATH",
        ),
        ("unset it", {}, "unset it"),
        ("", {}, ""),
    ],
)
def test_what_is_left_of_a_cure(cure, environ, left):
    assert cures.after_setup(cure, None, environ) == left


@pytest.mark.parametrize(
    ("packages", "is_offered"), [({}, True), ({"nvidia-cuda-nvcc": "13"}, False)]
)
def test_cuda_is_offered_until_it_is_installed(packages, is_offered):
    left = cures.after_setup(cuda_toolkit.CURE, InstallRecord(packages, False, {}, []), {})
    assert ("setup --cuda" in left) == is_offered


@pytest.mark.parametrize("named", [None, HOME.packages])
def test_a_toolchain_that_does_not_work_is_not_cured_by_installing_it_again(work, tmp_path, named):
    """The tiny packages hold neither an LLVM nor device libraries."""
    argv = ("wavetool", "setup", "--json", "--channel", conda_channel.make(tmp_path / "c", TINY))
    done = work.run(*argv, status=1, WAVECC_HOME="my home", WAVECC_LLVM=named, ROCM_PATH=None)
    offered = [problem["cure"] for problem in json.loads(done.stdout)["problems"]]
    assert offered
    assert all(cure and "run 'wavetool setup'" not in cure for cure in offered)


def test_another_channel_is_not_offered_to_those_who_named_one(work, tmp_path):
    work.environ["PATH"] = f"{BIN}:{work / 'bin'}"  # it has no apt
    said = finish(setup(work, conda_channel.make(tmp_path / "empty", {})), status=1).stderr
    assert ("install apt-get" in said, "--channel" in said) == (True, False)


def test_a_lock_file_that_lacks_a_part_is_not_cured_by_asking_for_it(work):
    row = {"name": "a", "version": "1", "file": "a.conda", "url": "file:/a", "sha256": "0" * 64}
    rows = [row | {"part": part, "size": 1} for part in ("hip", "compiler")]
    work.write("my.lock", json.dumps({"format": 1, "packages": rows}))
    said = finish(setup(work, "unused", "--lock", "my.lock", "--libraries"), status=2).stderr
    assert ("move it away" in said, "--libraries" in said) == (True, False)
