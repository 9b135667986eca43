"""Output reaches a slow reader whole, also if our parent has left the stream non-blocking."""

import os
import select
import socket
import subprocess

import pytest
from harness import BARE, wait_until

pytestmark = pytest.mark.promise

COMPILER = ("wavecc", "--offload-arch=gfx90a", *BARE)


def through_a_full(work, kind, stream, *argv):
    """Returns what arrives. Nothing is read until the stream is full or the program has ended."""
    if kind == "pipe":
        reader, writer = os.pipe()
    else:
        reader, writer = (end.detach() for end in socket.socketpair())
    os.set_blocking(writer, False)
    child = subprocess.Popen(argv, cwd=work.folder, env=work.environ, **{stream: writer})
    wait_until(lambda: child.poll() is not None or not select.select([], [writer], [], 0)[1])
    assert not os.get_blocking(writer)  # the parent's own end keeps its mode
    os.close(writer)
    with open(reader, "rb", buffering=0) as file:
        # Small reads keep the stream full for longer.
        data = b"".join(iter(lambda: file.read(64), b""))
    return child.wait(), data


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_every_diagnostic_arrives(work, kind):
    work.write("a.hip", f"#warning {'filler ' * 100}\n" * 600 + "#error the last word\n")
    status, said = through_a_full(work, kind, "stderr", *COMPILER, "-c", "a.hip")
    assert (status, said.count(b"warning: filler")) == (1, 600)
    assert b"error: the last word" in said


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_an_object_on_standard_output_is_whole(work, kind):
    work.write("a.hip", "char table[1 << 20] = {1};\n")
    argv = (*COMPILER, "-cuid=same", "-c", "a.hip", "-o")
    work.run(*argv, "a.o")
    assert through_a_full(work, kind, "stdout", *argv, "-") == (0, (work / "a.o").read_bytes())


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_report_is_whole(work, kind):
    kernels = (f"__global__ void {'k' * 4000}{number}() {{}}\n" for number in range(100))
    work.write("a.hip", '#include "bare.h"\n' + "".join(kernels))
    work.run(*COMPILER, "-c", "a.hip")
    argv = ("wavetool", "report", "--json", "a.o")
    assert through_a_full(work, kind, "stdout", *argv) == (0, work.run(*argv).stdout.encode())


def test_a_program_that_we_start_loses_nothing_either(work):
    work.write("linker", "#!/bin/sh\nhead -c 500000 /dev/zero >&2\n").chmod(0o755)
    work.write("a.c", "int value;\n")
    argv = ("wavec++", f"--ld-path={work / 'linker'}", "-x", "c", "a.c")
    assert through_a_full(work, "pipe", "stderr", *argv) == (0, bytes(500000))
