"""What a compile that fails, or is cut short, does to the files that were there before."""

import os
import signal
import stat

import pytest
from harness import BARE, finish, wait_until

from wavecc.errors import WaveccError
from wavecc.system import files

pytestmark = pytest.mark.promise

COMPILER = ("wavecc", "--offload-arch=gfx90a", *BARE)
SOURCES = {
    "good.hip": "int good;\n",
    "both.hip": "int value = unknown;\n",
    "host.hip": "#ifndef __HIP_DEVICE_COMPILE__\n#error on the host\n#endif\n",
    "device.hip": "#ifdef __HIP_DEVICE_COMPILE__\n#error on the device\n#endif\n",
    "unlinked.hip": "int absent();\nint main() { return absent(); }\n",
    "bad.c": "int value = unknown;\n",
}
EARLIER = ("out", "out.d", "main.hip", "good.o", "both.o", "host.o", "bad.o", "target")
# In a namespace of its own, root too must heed a file's permissions.
UNPRIVILEGED = ("unshare", "--user") if os.getuid() == 0 else ()


def lay_out(work):
    for name, text in (SOURCES | dict.fromkeys(EARLIER, "earlier")).items():
        (work / name).unlink(missing_ok=True)
        work.write(name, text)
    (work / "link").unlink(missing_ok=True)
    (work / "link").symlink_to("target")


@pytest.mark.parametrize(
    ("command", "removed"),
    [
        ("-o main.hip both.hip", []),
        ("-o out host.hip", []),
        ("-o out bad.c good.hip", []),
        ("-o out unlinked.hip", ["out"]),
        ("-o link unlinked.hip", ["link"]),
        ("-c -o out device.hip -MD -MF out.d", []),
        ("-c -o out host.hip -MD -MF out.d", ["out"]),
        ("-c -o out good.hip -MD -MF absent/out.d", ["out"]),
        ("-c -o link host.hip", ["link"]),
        ("-c -o out -fgpu-rdc host.hip", []),
        ("-c good.hip both.hip host.hip", []),
        ("-c host.hip bad.c", ["bad.o", "host.o"]),
    ],
)
def test_a_failure_removes_what_clang_removes(work, command, removed):
    for passthrough in (1, 0):
        lay_out(work)
        before = set(work.names())
        work.run(*COMPILER, *command.split(), WAVECC_PASSTHROUGH=passthrough, status=1)
        assert sorted(before.symmetric_difference(work.names())) == removed


@pytest.mark.parametrize(("source", "kept"), [("device.hip", True), ("host.hip", False)])
def test_so_does_a_failure_on_standard_input(work, source, kept):
    lay_out(work)
    argv = (*COMPILER, "-c", "-x", "hip", "-", "-o", "out")
    work.run("sh", "-c", f'"$@" <{source}', "sh", *argv, status=1)
    assert (work / "out").exists() == kept


@pytest.mark.parametrize("source", ["good.hip", "host.hip"])
def test_a_read_only_output_is_neither_replaced_nor_removed(work, source):
    for passthrough in (1, 0):
        lay_out(work)
        (work / "out").chmod(0o444)
        argv = (*UNPRIVILEGED, *COMPILER, "-c", source, "-o", "out")
        work.run(*argv, WAVECC_PASSTHROUGH=passthrough, WAVECC_CACHE="off", status=1)
        assert (work / "out").read_text() == "earlier"


@pytest.mark.parametrize("passthrough", [0, 1])
@pytest.mark.parametrize("has_begun", [False, True])
def test_an_interrupted_link_removes_its_output_only_once_it_has_begun_it(
    work, passthrough, has_begun
):
    lay_out(work)
    script = ["#!/bin/sh", "touch started", "exec sleep 600"]
    if has_begun:
        script.insert(1, "echo half >out")
    work.write("linker", "\n".join(script)).chmod(0o755)
    argv = (*COMPILER, f"--ld-path={work / 'linker'}", "good.hip", "-o", "out")
    child = work.start(*argv, WAVECC_PASSTHROUGH=passthrough)
    wait_until((work / "started").exists)
    child.terminate()
    finish(child, -signal.SIGTERM)
    assert (work / "out").exists() != has_begun


def test_a_file_is_rewritten_through_its_links(tmp_path):
    real, soft, hard = (tmp_path / name for name in ("real", "soft", "hard"))
    soft.symlink_to("real")
    files.rewrite(str(soft), b"through a dangling link")
    assert real.read_bytes() == b"through a dangling link"
    real.chmod(0o606)
    files.rewrite(str(soft), b"through a link")
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"through a link", 0o606)
    hard.hardlink_to(real)
    files.rewrite(str(hard), b"shared")
    assert (soft.is_symlink(), soft.read_bytes()) == (True, b"shared")
    with pytest.raises(WaveccError, match="unable to open output file"):
        files.rewrite(str(real / "below"), b"")
