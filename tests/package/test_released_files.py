"""What the released commit a7cd652 wrote for its users still works.

`toolchain.tar.xz` has a home and the saved packages with their lock file, from a channel of tiny
packages. The baselines in the same folder are read by the tests of baselines.
"""

import json
import shutil

import pytest
from harness import CASES, HOME, ROOT

pytestmark = [pytest.mark.promise, pytest.mark.light]

RELEASED = ROOT / "tests/inputs/released"


@pytest.fixture
def setup(work):
    """The tiny packages cannot compile, so the closing check is pointed at the real LLVM."""
    shutil.unpack_archive(RELEASED / "toolchain.tar.xz", work.folder)
    argv = ("wavetool", "setup", "--channel", "no-channel-is-needed")
    return lambda home, *flags: work.run(*argv, *flags, WAVECC_HOME=home, WAVECC_LLVM=HOME.packages)


def installed(toolchain):
    """Returns the packages' files, without the records and CMake files that setup itself writes."""
    paths = (*toolchain.glob("packages/bin/*"), *toolchain.glob("sdk/include/*/*"))
    return {path.relative_to(toolchain): path.read_bytes() for path in paths}


def test_its_toolchain_is_kept(work, setup):
    before = installed(work / "home/toolchain")
    assert setup("home").stderr == ""  # it renews its own CMake files, and downloads nothing
    assert "is complete" in setup("home", "--lock", "packages/wavecc.lock").stdout
    assert len(before) == 13 and installed(work / "home/toolchain").items() >= before.items()


def test_its_lock_file_installs_the_same_packages(work, setup):
    locked = (work / "packages/wavecc.lock").read_bytes()
    setup("new", "--from", "packages")
    assert installed(work / "new/toolchain").items() >= installed(work / "home/toolchain").items()
    pins = json.loads((work / "new/toolchain/manifest.json").read_bytes())["pins"]
    assert pins == json.loads(locked)["packages"]
    assert (work / "packages/wavecc.lock").read_bytes() == locked


@pytest.mark.real_headers
def test_its_tuners_settings_still_remove_the_spills(work):
    work.compile("-O3", f"--gpu-settings={RELEASED}/tuned.toml", CASES / "bounds_spill.hip")
    assert work.kernels("vgpr_spills")["filter"] == 0
    assert work.kernels("max_threads")["filter"] == 256
