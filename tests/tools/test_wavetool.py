"""What all commands of wavetool have in common."""

import os
import pty
import subprocess

import pytest
from harness import BARE

from wavecc.tool import main

COMPLETE = """eval "$(wavetool completion bash)"
COMP_WORDS=(wavetool "$@") COMP_CWORD=$#
$(complete -p wavetool | sed 's/.*-F \\([^ ]*\\).*/\\1/')
echo "${COMPREPLY[@]}"
"""


def test_each_takes_json_and_explains_its_options():
    _, parts = main.parsers(main.SUMMARIES.keys() - {"completion"})
    assert len(parts) == len(main.SUMMARIES) - 1
    for each in parts:
        assert "--json" in each.format_help()
        assert all(action.help for action in each._actions), each.prog


@pytest.mark.long
def test_json_is_all_that_setup_and_shims_print(work):
    written = work.json("shims", "bin")["files"]
    assert written[:2] == [str(work / "bin/hipcc"), str(work / "bin/hipconfig")]
    found = work.json("setup")
    assert (found["ok"], found["changed"], found["problems"]) == (True, False, [])


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["ins"], "inspect"),
        (["report", "--write"], "--write-baseline"),
        (["inspect", "--device", "gfx94"], "gfx942"),
        (["report", "lib"], "libmine.so"),
        (["cache", "pr"], "prune"),
    ],
)
def test_bash_completes(work, words, offered):
    work.write("libmine.so", "")
    assert work.run("bash", "-c", COMPLETE, "bash", *words).stdout.split() == [offered]


@pytest.mark.parametrize("shell", ["zsh", "Fish"])
def test_other_shells_get_a_script(work, shell):
    assert "write-baseline" in work.run("wavetool", "completion", shell).stdout


def on_terminal(work, *argv, **variables):
    ours, theirs = pty.openpty()
    environ = work.environ | {"TERM": "xterm-256color", **variables}
    subprocess.run(argv, cwd=work.folder, env=environ, stdout=theirs, stderr=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(1 << 16)


@pytest.mark.parametrize(
    "argv",
    [
        ("wavetool", "targets", "MI300X"),
        ("wavecc", "--offload-arch=gfx90a", *BARE, "-Wall", "-c", "a.hip"),
    ],
)
def test_only_a_terminal_that_wants_them_gets_escapes(work, argv):
    work.write("a.hip", "void f() { int unused; }\n")
    assert b"\x1b[" in on_terminal(work, *argv)
    assert b"\x1b[" not in on_terminal(work, *argv, NO_COLOR="1")
    assert b"\x1b[" not in on_terminal(work, *argv, TERM="dumb")
    done = work.run(*argv, TERM="xterm-256color")
    assert "\x1b[" not in done.stdout + done.stderr
