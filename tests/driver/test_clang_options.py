"""Our tables against clang's whole list of options, and the files of `--config`."""

import option_lists
import pytest
from harness import KERNEL

from wavecc import clang_options
from wavecc.errors import WaveccError
from wavecc.frontend import cc1_flags
from wavecc.frontend.cc1_flags import Role
from wavecc.request import WAVECC, options, parsing
from wavecc.request.options import Kind


@pytest.fixture(scope="module")
def releases():
    return option_lists.tested_releases()


def names_in(releases, program):
    return {x["name"] for release in releases for x in release if program in x["programs"]}


def test_the_lists_are_clangs_own(releases):
    """If this fails, run option_lists.py, and give each new option of cc1 its role."""
    for program in option_lists.PROGRAMS:
        written = (option_lists.FOLDER / f"{program}.txt").read_text()
        assert written == option_lists.text_of(releases, program)


@pytest.mark.parametrize(
    ("program", "table"), [("driver", options.OF_CLANG), ("cc1", cc1_flags.TABLE)]
)
def test_our_tables_have_only_usual_spellings(releases, program, table):
    usual = names_in(releases, program)
    for name in " ".join(table.values()).split():
        known = clang_options.match(program, word := name.removesuffix("*"))
        is_family = name != word and any(other.startswith(word) for other in usual)
        assert is_family or name in usual or (known and known.name + known.joined == word), name


def test_every_action_of_cc1_is_known_as_one(releases):
    actions = (x for release in releases for x in release if x["group"] == "<action group>")
    roles = {x["name"]: cc1_flags.classify(x["name"])[1] for x in actions if "cc1" in x["programs"]}
    assert len(roles) > 30
    assert {
        x for x, role in roles.items() if role not in (Role.ACTION, Role.WHOLE_COMMAND)
    } == set()


def test_every_spelling_takes_its_words_and_has_the_kind_of_its_option(releases):
    rows = [line.split(" ") for line in option_lists.text_of(releases, "driver").splitlines()]
    assert len(rows) > 2500
    for spelling, following, *meaning in rows:
        joined = "v" if spelling.endswith("*") else ""
        word = spelling.removesuffix("*") + joined
        first, *rest = options.scan([word, *["value"] * int(following), "last"])
        assert [argument.value for argument in rest] == ["last"], word
        if meaning and meaning[0].startswith("-"):
            is_separate = clang_options.match("driver", meaning[0]).following
            usual = options.scan([meaning[0] if is_separate else first.flag, "value"])[0]
            assert first.kind is usual.kind, word


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("--no-warnings", "-w"),
        ("--warn-no-launch-bounds", "-Wno-launch-bounds"),
        ("--include-directory here", "-Ihere"),
        ("-mllvm=-x", "-mllvm-x"),
        ("--shared", "-shared"),
        ("-flto=jobserver", "-flto=full"),
        ("--optimize=2", "-O2"),
    ],
)
def test_a_spelling_is_its_option(words, flag):
    assert [argument.flag for argument in options.scan(words.split())] == [flag]


@pytest.mark.parametrize(
    "word", ["-ObjC", "-undef", "-object-file-name=a", "-fno-crash-diagnostics"]
)
def test_an_option_is_not_taken_for_one_that_it_begins_like(word):
    assert [argument.kind for argument in options.scan([word])] == [Kind.OTHER]


def flags_of(*argv):
    request = parsing.read(WAVECC, argv, {})
    return [flag for flag in request.flags if "no-unused-arguments" not in flag]


def test_a_configuration_file_is_read_as_clang_reads_it(work, monkeypatch):
    monkeypatch.chdir(work.folder)
    text = '\ufeff# -DNO\r\n  -DA="a b" -DB=\\\r\n2\n@more --config=sub/inner.cfg\n$-lm\n'
    work.write("my files/top.cfg", text)
    work.write("my files/more", "-I<CFGDIR>/include")
    work.write("my files/sub/inner.cfg", "-O1 -I<CFGDIR>")
    folder, typed = work / "my files", ("-DLAST", "--config", "my files/top.cfg", "a.hip")
    expected = ["-DA=a b", "-DB=2", f"-I{folder}/include", "-O1", f"-I{folder}/sub", "-DLAST"]
    assert flags_of(*typed, "-c") == [*expected, "a.hip", "-c"]
    assert flags_of(*typed) == [*expected, "a.hip", "-lm"]


def test_a_configuration_file_that_names_itself_is_refused(tmp_path):
    (path := tmp_path / "a.cfg").write_text("--config=./a.cfg")
    with pytest.raises(WaveccError, match="includes itself"):
        flags_of(f"--config={path}")


@pytest.mark.light
def test_the_flags_of_a_configuration_file_count_as_typed(work):
    work.write("a.hip", KERNEL)
    text = "--offload-arch=gfx1100 -fcf-protection=full -fzero-call-used-regs=used-gpr -lm -O0"
    work.write("system/hard.cfg", text)
    argv = ("wavecc", "--config-system-dir=system", "-c", "a.hip", "-o", "out.o")
    assert work.run(*argv, "--config=hard.cfg").stderr == ""
    configured = (work / "out.o").read_bytes()
    work.run(*argv, *text.split())
    assert (work / "out.o").read_bytes() == configured
    assert "cannot be found" in work.run(*argv, "--config=absent.cfg", status=1).stderr
