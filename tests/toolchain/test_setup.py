"""`wavetool setup`. Most tests install tiny packages; the last one installs the real toolchain."""

import json
import os
import shutil
import signal
from pathlib import Path

import conda_channel
import pytest
import sdks
from harness import HOME, PROGRAM, finish, hooked

from wavecc.binary import bitcode_producer
from wavecc.toolchain import manifest
from wavecc.toolchain.folders import Home
from wavecc.toolchain.setup import llvm_need, ownership

pytestmark = pytest.mark.light

_VERSION = b"#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 4\n"
_LLVM = "clang-22 lld libllvm22 compiler-rt22 llvm-tools-22 llvm-openmp clang-tools llvm-tools"
TINY = {
    **{(name, "22.1.0"): {f"bin/{name}": b"program"} for name in _LLVM.split()},
    ("rocm-device-libs", "6.4.3"): {"lib/amdgcn/bitcode/ocml.bc": b"bitcode"},
    ("hip-runtime-amd", "6.4.3"): {"share/runtime": b"runtime"},
    ("hip-devel", "6.4.3"): {"include/hip/hip_version.h": _VERSION},
    **{(n, "6.4.3"): {f"include/{n}/a.hpp": b"text"} for n in ("rocprim", "hipcub", "rocthrust")},
    ("rocm-cmake", "0.14"): {"share/rocm/cmake/ROCMConfig.cmake": b"text"},
}
# The closing check's compiles take longer than all else.
UNCHECKED = """from wavecc.checkup import probe
from wavecc.driver import toolchain_probe
probe.first_failure = toolchain_probe.fault = lambda *_, **__: ""
"""


@pytest.fixture
def channel(tmp_path):
    return conda_channel.make(tmp_path / "channel", TINY)


def setup(work, channel, *flags, checks=False):
    """The tiny packages cannot compile, so the closing check is pointed at the real LLVM."""
    program = ("wavetool",) if checks else hooked("wavetool", UNCHECKED)
    argv = (*program, "setup", "--channel", channel, *flags)
    return work.start(*argv, WAVECC_HOME="my home", WAVECC_LLVM=HOME.packages)


@pytest.mark.promise
def test_repeating_adding_libraries_and_repairing(work, channel):
    sdk, lld = work / "my home/toolchain/sdk", work / "my home/toolchain/packages/bin/lld"
    assert "Downloading and verifying 10 packages" in finish(setup(work, channel)).stderr
    assert not (sdk / "include/rocprim").exists()
    assert "is complete" in finish(setup(work, "no-channel-is-needed")).stdout
    assert "Downloading" not in finish(setup(work, channel, "--libraries")).stderr
    assert (sdk / "include/rocprim/a.hpp").exists() and (sdk / "share/rocm/cmake").exists()
    # As in a toolchain that an earlier wavecc installed.
    package = sdk / "lib/cmake/hip/hip-config.cmake"
    package.write_text(package.read_text().swapcase())
    finish(setup(work, "no-channel-is-needed"))
    assert "GPU_TARGETS" in package.read_text()
    lld.unlink()
    finish(setup(work, channel, checks=True))
    assert lld.exists()
    assert (sdk / "include/rocprim/a.hpp").exists()


@pytest.mark.promise
@pytest.mark.parametrize("name", ["toolchain", "toolchain/cross.cmake", "toolchain/manifest.json"])
def test_a_toolchain_that_is_not_ours_is_refused(work, channel, name):
    mine = work.write(f"my home/{name}", '{"format": 1}')
    assert "did not make it" in finish(setup(work, channel), status=1).stderr
    assert mine.read_text() == '{"format": 1}'


@pytest.mark.promise
def test_the_users_files_outlast_installing_adding_and_repairing(work, channel):
    def plant(*names):
        return {work.write(f"my home/{name}", name): name for name in names}

    planted = plant(".lock", ".staging/draft", ".downloads/data.tar")
    finish(setup(work, channel))
    planted |= plant("toolchain/notes", "toolchain/sdk/lib/cmake/mine/mine-config.cmake")
    plant("toolchain/sdk/include/rocprim/a.hpp")  # --libraries needs this name
    link = work / "my home/toolchain/sdk/include/mine"
    link.symlink_to(channel)
    assert "rocprim/a.hpp to " in finish(setup(work, channel, "--libraries")).stderr
    (displaced,) = work.folder.glob("my home/set-aside-*/sdk/include/rocprim/a.hpp")
    planted[displaced] = "toolchain/sdk/include/rocprim/a.hpp"
    (work / "my home/toolchain/packages/bin/lld").unlink()
    assert "Installed" in finish(setup(work, channel)).stdout
    assert {path: path.read_text() for path in planted} == planted
    assert link.readlink() == channel

    (work / "my home/toolchain/manifest.json").write_text("")
    assert "Moved the damaged toolchain" in finish(setup(work, channel)).stderr
    assert len([*work.folder.glob("my home/set-aside-*/notes")]) == 1


@pytest.mark.promise
def test_the_users_links_and_empty_folders_outlast_adding_and_repairing(work, channel):
    toolchain = work / "my home/toolchain"
    finish(setup(work, channel))
    links = {toolchain / "sdk/llvm": "../packages", toolchain / "packages/programs": "bin"}
    for link, target in links.items():
        link.symlink_to(target)
    (toolchain / "sdk/mine/empty").mkdir(parents=True)
    finish(setup(work, channel, "--libraries"))
    (toolchain / "packages/bin/lld").unlink()
    assert "Installed" in finish(setup(work, channel)).stdout
    assert {link: os.readlink(link) for link in links} == links
    assert (toolchain / "sdk/mine/empty").is_dir()


@pytest.mark.promise
def test_the_links_to_folders_that_packages_bring_are_ours(work):
    home = Home(str(work / "home"))
    work.write(f"{home.packages}/conda-meta/icu.json", '{"files": ["icu/current"]}')
    work.write(f"{home.packages}/icu/78/data", "")
    work.write(f"{home.cuda}/lib/libcudart.so", "")
    os.symlink("78", f"{home.packages}/icu/current")
    os.symlink("lib", f"{home.cuda}/lib64")
    manifest.write(home, {}, False, [])
    os.symlink("78", f"{home.packages}/icu/mine")
    assert ownership.foreign_files(home) == ["packages/icu/mine"]


@pytest.mark.promise
@pytest.mark.parametrize("name", ["wavecc.lock", "lld-22.1.0-0.tar.bz2"])
def test_saving_overwrites_no_file_of_the_users(work, channel, name):
    mine = work.write(f"my packages/{name}", "mine")
    said = finish(setup(work, channel, "--save", "my packages"), status=1).stderr
    assert (f"{name} is there already" in said, mine.read_text()) == (True, "mine")


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("name", ["lld-22.1.0", "hip-devel-6.4.3"])
def test_a_tampered_package_is_refused(work, channel, tmp_path, name, served):
    other = {key: {path: data.upper() + b"\n" for path, data in TINY[key].items()} for key in TINY}
    package = f"linux-64/{name}-0.tar.bz2"
    (conda_channel.make(tmp_path / "other", other) / package).replace(channel / package)
    with conda_channel.serving(channel) as server:
        server.release.set()
        said = finish(setup(work, server.url if served else channel), status=1).stderr
    assert name in said
    assert not (work / "my home/toolchain").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_setup_installs_nothing_and_the_next_succeeds(work, channel, number):
    with conda_channel.serving(channel) as server:
        child = setup(work, server.url)
        assert server.reached.wait(60)
        child.send_signal(number)
        finish(child, -number)
        assert not (work / "my home/toolchain").exists()
        server.release.set()
        assert "Installed" in finish(setup(work, server.url)).stdout
    assert sorted(os.listdir(work / "my home")) == [".lock", "toolchain"]


@pytest.mark.long
def test_two_at_once(work, channel):
    with conda_channel.serving(channel) as server:
        first = setup(work, server.url)
        assert server.reached.wait(60)
        second = setup(work, server.url)
        assert "Waiting for another" in second.stderr.readline()
        server.release.set()
        assert "Installed" in finish(first).stdout
        assert "is complete" in finish(second).stdout


@pytest.mark.long
def test_a_lock_file_is_written_and_then_obeyed(work, channel, tmp_path):
    with conda_channel.serving(channel) as server:
        server.release.set()
        finish(setup(work, server.url.replace("//", "//me:secret@"), "--lock", "my.lock"))
        text = (work / "my.lock").read_text()
        assert ("secret" in text, len(json.loads(text)["packages"])) == (False, 11)
        assert "is complete" in finish(setup(work, "unused", "--lock", "my.lock")).stdout
        shutil.rmtree(work / "my home")
        newer = conda_channel.make(tmp_path / "newer", TINY | {("lld", "22.9"): {"bin/lld": b"9"}})
        finish(setup(work, newer))
        lld = work / "my home/toolchain/packages/bin/lld"
        assert lld.read_bytes() == b"9"
        finish(setup(work, newer, "--lock", "my.lock"))
    assert (lld.read_bytes(), (work / "my.lock").read_text()) == (b"program", text)
    said = finish(setup(work, newer, "--lock", "my.lock", "--libraries"), status=2).stderr
    assert "has no libraries" in said
    for old, new, cause in (
        ('"file": "', '"file": "../', "no valid 'file'"),
        ('"size": ', f'"size": {10**400}', "no valid 'size'"),
        ('"part": "hip"', '"part": "cuda"', "does not suit its 'part'"),
    ):
        work.write("my.lock", text.replace(old, new))
        assert cause in finish(setup(work, newer, "--lock", "my.lock"), status=2).stderr


@pytest.mark.long
def test_saved_packages_install_with_no_channel(work, channel):
    finish(setup(work, channel, "--libraries", "--save", "my packages"))
    for folder in (channel, work / "my home"):
        shutil.rmtree(folder)
    package = work / "my packages/lld-22.1.0-0.tar.bz2"
    original = package.read_bytes()
    package.write_bytes(original + b" ")
    assert "another SHA-256" in finish(setup(work, "none", "--from", "my packages"), 1).stderr
    assert not (work / "my home/toolchain").exists()
    package.write_bytes(original)
    finish(setup(work, "none", "--from", "my packages"))
    assert (work / "my home/toolchain/sdk/include/rocprim/a.hpp").exists()


def test_a_channel_without_the_compiler(work, tmp_path):
    headers = {key: files for key, files in TINY.items() if key[0] == "hip-devel"}
    said = finish(setup(work, conda_channel.make(tmp_path / "few", headers)), status=1).stderr
    assert "cannot find a toolchain" in said


def llvm(major, names="clang-{0} libllvm{0} compiler-rt{0}"):
    return {(x, f"{major}.1.0"): {f"bin/{x}": b"program"} for x in names.format(major).split()}


def bitcode_of(producer):
    """Returns how a file opens if the producer's name has a character that takes over six bits."""
    fields = [1, len(producer), *(x for c in producer.encode() for x in (c & 31 | 32, c >> 5))]
    record = sum(field << 6 * place for place, field in enumerate(fields))
    return bytes.fromhex("4243c0de3514000005000000620c301c") + record.to_bytes(48, "little")


def users_sdk(work, *sets, header=""):
    """Each set of device libraries is a folder and its producer."""
    work.write("rocm/include/hip/hip_version.h", "#define HIP_VERSION_MAJOR 7\n")
    work.write("rocm/include/hip/amd_detail/amd_warp_functions.h", header)
    for folder, producer in sets:
        for name in ("ocml", "oclc_abi_version_600", "oclc_correctly_rounded_sqrt_on"):
            path = work.write(f"rocm/{folder}/amdgcn/bitcode/{name}.bc", "")
            path.write_bytes(bitcode_of(producer))
    work.environ["ROCM_PATH"] = str(work / "rocm")


def warnings_of_setup(work, channel, *flags):
    """With no real LLVM to try, the closing check fails at once."""
    argv = ("wavetool", "setup", "--json", "--channel", channel, *flags)
    report = json.loads(work.run(*argv, status=1, WAVECC_HOME="my home", WAVECC_LLVM=None).stdout)
    return report["changed"], [x for x in report["problems"] if "is needed" in x["message"]]


def test_the_producer_of_real_bitcode(work):
    work.write("a.c", "int value;")
    work.run(sdks.LLVMS[23] / "bin/clang-23", "-c", "-emit-llvm", "a.c")
    paths = (work / "a.bc", sdks.DEVICE_LIBS[7] / "ocml.bc", __file__, work / "a.c")
    assert [*map(bitcode_producer.major_of, paths)] == [23, 22, None, None]


_CALL = "if (__builtin_amdgcn_is_invocable(__builtin_amdgcn_permlane64))"


@pytest.mark.parametrize(
    ("sets", "header", "major"),
    [
        ([(".", "LLVM22.0.0-rc1")], "", None),
        ([(".", "LLVM23.0.0-rc1")], "", 23),
        ([("lib/llvm/lib/clang/24", "LLVM24.0.0-rc1")], _CALL, 24),
        ([(f"lib/llvm-{n}/lib/clang/{n}", f"LLVM{n}.1.0-rc1") for n in (21, 23)], "", None),
        ([], _CALL, 23),
        ([], f"#if __has_builtin(__builtin_amdgcn_is_invocable)\n{_CALL}", None),
    ],
)
def test_which_llvm_an_sdk_needs(work, sets, header, major):
    users_sdk(work, *sets, header=header)
    need = llvm_need.find(work.environ | {"WAVECC_LLVM": HOME.packages})
    assert (need and need.major) == major


def test_an_llvm_that_the_user_names_may_meet_the_need(work):
    users_sdk(work, header=_CALL)
    assert llvm_need.find(work.environ | {"WAVECC_LLVM": str(sdks.LLVMS[23])}) is None


def test_the_llvm_that_the_users_sdk_needs_is_added_once_a_channel_has_it(work, channel, tmp_path):
    newer = conda_channel.make(tmp_path / "newer", TINY | llvm(23))
    programs = work / "my home/toolchain/newer-llvm/bin"
    assert warnings_of_setup(work, newer) == (True, [])
    assert not programs.exists()
    users_sdk(work, header=_CALL)
    changed, (warning,) = warnings_of_setup(work, channel)
    assert warning["message"].endswith(f"LLVM 23 is needed, but there is none in {channel}")
    assert (changed, "set WAVECC_LLVM" in warning["cure"]) == (False, True)
    assert warnings_of_setup(work, newer) == (True, [])
    assert os.readlink(programs / "clang") == "clang-23"
    assert warnings_of_setup(work, "no-channel-is-needed") == (False, [])
    assert ownership.foreign_files(Home(str(work / "my home"))) == []


@pytest.mark.long
def test_a_newer_llvm_is_pinned_repaired_and_replaced(work, tmp_path):
    offered = TINY | llvm(23) | llvm(24, _LLVM.replace("22", "24"))
    newer = conda_channel.make(tmp_path / "newer", offered)
    programs = work / "my home/toolchain/newer-llvm/bin"
    warnings_of_setup(work, newer, "--lock", "old.lock")
    users_sdk(work, header=_CALL)
    _, (warning,) = warnings_of_setup(work, newer, "--lock", "old.lock")
    assert warning["message"].endswith("the lock file lacks it")
    warnings_of_setup(work, newer, "--save", "saved")
    work.environ["ROCM_PATH"] = HOME.sdk
    (programs / "libllvm23").unlink()
    warnings_of_setup(work, newer)
    assert (programs / "libllvm23").exists()
    users_sdk(work, (".", "LLVM24.0.0-rc1"))
    assert warnings_of_setup(work, newer) == (True, [])
    assert {"clang-23", "clang-24", "lld"} & {*os.listdir(programs)} == {"clang-24", "lld"}
    warnings_of_setup(work, "none", "--from", "saved")
    assert {"clang-23", "clang-24", "lld"} & {*os.listdir(programs)} == {"clang-23"}
    assert sorted(os.listdir(work / "my home")) == [".lock", "toolchain"]


@pytest.mark.long
def test_headers_from_a_conda_channel_make_a_working_toolchain(cold, tmp_path):
    headers = (path for path in Path(HOME.sdk, "include/hip").rglob("*") if path.is_file())
    files = {str(path.relative_to(HOME.sdk)): path.read_bytes() for path in headers}
    local = conda_channel.make(tmp_path / "local", {("hip-devel", "6.4.3"): files})
    cold.environ = os.environ | cold.environ  # the network may need the machine's settings
    cold.environ |= {"WAVECC_HOME": "my home", "ROCM_PATH": "my home/toolchain/sdk"}
    said = cold.run("wavetool", "setup", "--channel", local, "--channel", "conda-forge").stderr
    assert "Debian" not in said
    cold.write("a.hip", PROGRAM)
    assert cold.journal_of("wavecc", "--offload-arch=gfx90a", "a.hip").where("back end", "done")
    assert cold.run("./a.out").stdout == "started\n"
