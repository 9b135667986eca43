"""Precompiling a project's own headers: which part of a file, when, and with clang's result."""

import random
import re
from functools import partial

import pytest
from harness import BARE, finish, hooked

from wavecc.frontend import directives

pytestmark = pytest.mark.promise

PASSES = ["gfx90a", "host"]
HEADER = "precompiled header"
# It outweighs all else, as a framework does.
LIBRARY = '#pragma once\n#include "bare.h"\n' + "".join(f"int f{n}(int);\n" for n in range(500))
LIBRARY += "inline __device__ const char *where() { return __FILE__; }\n"
KERNEL = "__global__ void kernel(const char **x) { x[%s] = where(); }\n"


@pytest.fixture
def project(cold):
    cold.write("lib/big.h", LIBRARY)
    return cold


def build(project, source, *flags, status=0, **variables):
    """Requires clang's object, diagnostics and dependencies. Returns the journal."""
    argv = ("wavecc", "--offload-arch=gfx90a", *BARE, "-Ilib", "-cuid=test", "-MD", *flags)
    outcomes = []
    for route in ({"WAVECC_PASSTHROUGH": 1}, {"WAVECC_JOURNAL": project.new_journal()}):
        done = project.run(*argv, "-c", source, "-o", "out.o", status=status, **route, **variables)
        # Ours leave out what the host repeats of the device's.
        said = re.split(r"(?<=when compiling for gfx90a\.\n)", done.stderr)[0]
        if status:
            outcomes.append(said)
            continue
        listed = set((project / "out.d").read_text().replace("\\\n", "").split())
        outcomes.append((said, (project / "out.o").read_bytes(), listed))
    assert outcomes[1] == outcomes[0]
    return project.journal


def edited(project, text, *flags, source="a.hip", **variables):
    """Compiles it, and again after an edit. Returns the journal of that."""
    project.write(source, text + KERNEL % 0)
    project.compile(*BARE, "-Ilib", *flags, source, **variables)
    project.write(source, text + KERNEL % 1)
    return build(project, source, *flags, **variables)


def used(journal):
    assert not journal.where(HEADER, "unused", why="other_beginning")
    left = journal.where(HEADER, "unused").targets()
    return {x["header"] for x in journal.where(HEADER, "used") if x["target"] not in left}


def built(journal):
    return journal.where("precompile").targets()


def test_a_define_a_condition_and_a_header_with_no_guard_are_passed_over(project):
    project.write("once.h", "struct Once { char bytes[SIZE]; };\n#undef SIZE\n#define LATE\n")
    text = """\ufeff/* a */ #define SIZE \\\r\n 3 // b\r
#ifndef LATE
#  include "once.h"
#else
#  error can't be
#endif
#include <big.h>
#ifdef SIZE
int wrong;
#endif
int size = sizeof(Once), line = __LINE__;
"""
    assert used(edited(project, text)) == {"once.h, big.h"}


@pytest.mark.parametrize("folder", ["", "src/", "./src/../src/", "{}/src/"])
def test_files_reach_one_header_through_their_own_in_a_first_build(project, folder):
    folder = folder.format(project.folder)
    project.write(f"{folder}common.h", "#include <big.h>\nconst char *name = __FILE__;\n")
    guards = ("#pragma once\n%s", "#ifndef OWN_H\n#define OWN_H\n%s#endif\n", "%s")
    for number, guard in enumerate(guards):
        project.write(f"{folder}{number}.h", guard % '#include "common.h"\nint own = __LINE__;\n')
        project.write(f"{folder}{number}.hip", f'#include "{number}.h"\n{KERNEL % number}')
    for number in range(len(guards)):
        journal = build(project, f"{folder}{number}.hip")
        assert (used(journal), built(journal)) == ({"common.h"}, [] if number else PASSES)


def test_an_edit_samples_the_neighbours_again_only_if_it_is_of_one_in_the_sample(project):
    hook = """from wavecc.build.sharing import SampleFolder
def run(*given, real=SampleFolder.run):
    print("sampled")
    return real(*given)
SampleFolder.run = run"""
    argv = (*hooked("wavecc", hook), "--offload-arch=gfx90a", *BARE, "-Ilib", "-c", "11.hip")

    def samples_after_saving(*numbers, edit=0):
        for number in numbers:  # as an editor does it, which changes the folder's times
            text = "#include <big.h>\n" + KERNEL % edit
            project.write("saved", text).replace(project / f"{number}.hip")
        return project.run(*argv).stdout.count("sampled")

    assert samples_after_saving(*range(10, 30)) == 1  # it takes every second one
    assert samples_after_saving(11, edit=1) == 0
    assert samples_after_saving(11, 12, edit=2) == 1


def test_a_parallel_build_makes_a_shared_header_once(project):
    sources = [project.write(f"{n}.hip", f"#include <big.h>\n{KERNEL % n}") for n in range(4)]
    project.environ["WAVECC_JOURNAL"] = project.new_journal()
    argv = ("wavecc", "--offload-arch=gfx90a", *BARE, "-Ilib", "-c")
    for child in [project.start(*argv, source) for source in sources]:
        finish(child)
    assert built(project.journal) == PASSES
    assert project.journal.users_of("big.h") == sorted(4 * PASSES)


def test_files_in_different_folders_share_unless_one_has_its_own_header(project):
    for name in "abcd":
        project.write(f"{name}/a.hip", f'#include "big.h"\n{KERNEL % 0}')
    journals = [build(project, f"{name}/a.hip") for name in "abc"]
    assert [*map(built, journals)] == [[], PASSES, []]
    assert used(journals[-1]) == {"big.h"}
    project.write("c/big.h", LIBRARY + "int mine;\n")
    assert not build(project, "c/a.hip").hits()


def test_a_comparison_takes_the_header_that_an_edit_would(project):
    project.write("a.hip", f"#include <big.h>\n{KERNEL % 0}")
    argv = ("compare", "--", "--offload-arch=gfx90a", *BARE, "-Ilib", "-O0", "-g", "a.hip")
    (file,) = project.json(*argv)["files"]
    assert file["precompiled_headers"] == dict.fromkeys(PASSES, "using big.h")


def test_forced_headers_are_shared(project):
    for name in "ab":
        project.write(f"{name}.hip", KERNEL % ord(name))
    journals = [build(project, f"{name}.hip", "-include", "lib/big.h") for name in "ab"]
    assert [(used(x), built(x)) for x in journals] == [({"lib/big.h"}, PASSES), ({"lib/big.h"}, [])]


def test_files_with_flags_of_their_own_stop_building_headers(project):
    sources = [project.write(f"{n}.hip", f"#include <big.h>\n{KERNEL % n}") for n in range(4)]
    for source in sources:
        project.compile(*BARE, "-Ilib", f"-DNAME={source.stem}", source)
    assert not built(project.journal)


def change_often(project, source, edits):
    """Yields the headers in use, and the passes that built one, after each edit of `mine.h`."""
    for number in edits:
        project.write("mine.h", f"#pragma once\n#include <big.h>\nint mine = {number};\n")
        project.write(source, (project / source).read_text() + "\n")
        project.compile(*BARE, "-Ilib", source)
        yield used(project.journal), built(project.journal)
        project.compile(*BARE, "-Ilib", "-fPIC", source)  # as for a second library


def test_a_header_that_keeps_changing_drops_out_and_what_is_before_it_stays(project):
    project.write("a.hip", f'#include "mine.h"\n{KERNEL % 0}')
    whole, rest = ({"mine.h"}, PASSES), ({"big.h"}, PASSES)
    expected = [(set(), []), whole, whole, rest, ({"big.h"}, []), ({"big.h"}, [])]
    assert [*change_often(project, "a.hip", range(6))] == expected
    project.write("mine.h", "#pragma once\n#include <big.h>\nint mine = 9;\n")
    assert used(build(project, "a.hip")) == {"big.h"}


def test_a_header_that_has_come_to_rest_is_taken_again(project):
    project.write("a.hip", f'#include "config.h"\n#include <big.h>\n{KERNEL % 0}')
    got = []
    for number, value in enumerate((0, 1, 2, 3, 3, 3, 3)):
        project.write("config.h", f"#define VALUE {value}\n")
        project.write("a.hip", (project / "a.hip").read_text() + f"int v{number} = VALUE;\n")
        project.compile(*BARE, "-Ilib", "a.hip")
        got.append(bool(used(project.journal)))
    assert got == [False, True, True, False, False, False, True]


def test_a_header_that_many_files_share_is_built_again(project):
    for name in "abcd":
        project.write(f"{name}.hip", f'#include "mine.h"\n{KERNEL % 0}')
    assert [*change_often(project, "a.hip", range(5))] == 5 * [({"mine.h"}, PASSES)]


def test_an_update_of_a_shared_header_gives_no_file_one_of_its_own(project):
    for name in "abcd":
        project.write(f"{name}.h", "#include <big.h>\n" + LIBRARY.partition("inline")[0])
        project.write(f"{name}.hip", f'#include "{name}.h"\n{KERNEL % 0}')
    for version in range(2):
        project.write("lib/big.h", f"{LIBRARY}int version = {version};\n")
        journals = [build(project, f"{name}.hip") for name in "ab"]
        assert [*map(built, journals)] == [PASSES, []]
    for edit, header in ((1, "big.h"), (2, "a.h"), (3, "a.h")):
        project.write("a.hip", f'#include "a.h"\n{KERNEL % edit}')
        assert used(build(project, "a.hip")) == {header}


TRAPS = {
    "a macro": "int depth = __INCLUDE_LEVEL__;\n",
    "a pragma": '#pragma clang section data="mine"\n',
}


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_a_header_that_trips_a_guard_costs_only_what_follows(project, trap):
    project.write("trap.h", f"#pragma once\n#include <big.h>\n{trap}")
    project.write("late.h", "int late = 1;\n")
    assert used(edited(project, '#include "trap.h"\n#include "late.h"\n')) == {"big.h"}


def test_a_file_that_trips_a_guard_gets_a_shorter_beginning_next_time(project):
    project.write("mine.h", "#pragma once\n#include <big.h>\nstatic auto one = [] {};\n")
    text = '#include "mine.h"\nstatic auto two = [] {};\n'
    assert edited(project, text).where(why="lambda_numbers")
    project.write("a.hip", text + KERNEL % 2)
    assert used(build(project, "a.hip")) == {"big.h"}


def test_a_header_that_ends_in_the_middle_is_tried_once(project):
    project.write("open.h", "namespace mine {\n")
    text = '#include <big.h>\n#include "open.h"\n}\n'
    assert edited(project, text).where(why="header_fails_alone")
    project.write("a.hip", text + KERNEL % 2)
    journal = build(project, "a.hip")
    assert (used(journal), built(journal)) == ({"big.h"}, PASSES)


@pytest.mark.parametrize(
    "common",
    [
        "#define JOIN(a, b) a##b\n#if JOIN(OWN, _H) + 0\nint seen;\n#endif\n",
        '#include "a.h"\nint after;\n',
    ],
    ids=["it asks for the guard", "it includes it again"],
)
def test_a_header_that_knows_of_the_file_that_leads_to_it(project, common):
    project.write("common.h", f"#pragma once\n#include <big.h>\nint before;\n{common}")
    for name, guard in (("a", "OWN_H"), ("b", "B_H")):
        body = f'#ifndef {guard}\n#define {guard} 1\n#include "common.h"\nint {name};\n#endif\n'
        project.write(f"{name}.h", body)
        project.write(f"{name}.hip", f'#include "{name}.h"\n{KERNEL % 0}')
    assert build(project, "a.hip").where(why="sees_includer")


def test_a_header_with_no_guard_is_read_whole_the_second_time(project):
    project.write("lib/more.h", "#ifdef AGAIN\nint again;\n#endif\n")
    for name in "ab":
        text = f"#include <big.h>\n#include <more.h>\n#ifndef G\n#define G\nint {name};\n#endif\n"
        project.write(f"{name}.h", text)
        twice = f'#include "{name}.h"\nint x;\n#define AGAIN\n#include "{name}.h"\n'
        project.write(f"{name}.hip", twice + KERNEL % 0)
    assert used(build(project, "a.hip"))


def test_a_condition_that_depends_on_where_its_file_was_found(project):
    condition = "#if __has_include_next(<big.h>)\n#define LATER\n#endif\n"
    project.write(
        "lib/mine.h", f"#pragma once\n{condition}#include <big.h>\nint depth = __INCLUDE_LEVEL__;\n"
    )
    assert edited(project, "#include <mine.h>\n#ifdef LATER\nint later;\n#endif\n", "-w").where(
        subject="the folder from which __has_include_next searches"
    )


def test_a_header_under_two_names(project):
    project.write("sub/name.h", "#ifdef AGAIN\nconst char *name = __FILE__;\n#endif\n")
    text = '#include <big.h>\n#include "sub/name.h"\nint x;\n#define AGAIN\n'
    assert edited(project, text + '#include "sub/../sub/name.h"\n').where(why="two_spellings")


def test_warnings_in_and_of_a_header_read_as_clangs(project):
    warning = "inline void %s(int x) { x + 1; }\n"
    template = "template <class T> void late(T x) { x == 1; }\n"
    project.write("common.h", f"#pragma once\n#include <big.h>\n{warning % 'early'}{template}")
    for name in "ab":
        project.write(f"{name}.h", '// own\n#pragma once\n\n#include "common.h"\n')
        rest = f"{warning % name}template void late(int);\n{KERNEL % 0}"
        project.write(f"{name}.hip", f'#define A\n\n#include "{name}.h"\n{rest}')
    for name in "ab":
        assert used(build(project, f"{name}.hip")) == {"common.h"}
    said = project.compile(*BARE, "-Ilib", "-fcolor-diagnostics", "b.hip")
    assert (used(project.journal), built(project.journal)) == ({"common.h"}, [])
    assert "In file included from ./b.h:4:\n\x1b[1m./common.h:3:" in said


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("-Wunused-macros", "#define IDLE\n#include <big.h>\n"),
        (
            "-Wall",
            '#pragma clang diagnostic warning "-Wunused-macros"\n#define A\n#include <big.h>\n',
        ),
        ("-Wreserved-macro-identifier", '#include "guarded.h"\n'),
        ("-Wsource-uses-openmp", '#include "omp.h"\nvoid g() {\n#pragma omp barrier\n}\n'),
    ],
)
def test_warnings_that_a_header_would_lose_or_repeat(project, flag, text):
    pragma = '#pragma clang diagnostic ignored "-Wreserved-macro-identifier"\n'
    body = f"#ifndef _G\n#define _G\n{pragma}#include <big.h>\nint d = __INCLUDE_LEVEL__;\n#endif\n"
    project.write("guarded.h", body)
    project.write("omp.h", "#include <big.h>\nvoid f() {\n#pragma omp barrier\n}\n")
    edited(project, text, flag)
    assert "warning: " in project.compile(*BARE, "-Ilib", flag, "a.hip")


def test_a_flag_that_allows_old_code_holds_for_the_check_of_a_header(project):
    project.write("old.h", "#include <big.h>\nchar narrow[] = {200};\n")
    assert used(edited(project, '#include "old.h"\n', "-Wall", "-Wno-c++11-narrowing")) == {"old.h"}


def test_unused_types_keep_their_debug_entries(project):
    journal = edited(project, "#include <big.h>\n", "-g", "-fno-eliminate-unused-debug-types")
    assert journal.where(why="unused_types")


def test_a_file_that_fails_only_with_a_header_soon_stops_trying(project):
    text = "#pragma clang diagnostic push\n#include <big.h>\nint x;\n#pragma clang diagnostic pop\n"
    assert edited(project, text, "-Werror").where(why="suspect_header")
    for edit in (2, 3):  # the first tries a shorter beginning
        journal = build(project, project.write("a.hip", text + KERNEL % edit).name, "-Werror")
    assert journal.where("front end").targets() == PASSES


def test_an_error_in_a_header_reads_as_clangs_and_its_mending_counts(project):
    project.write("mine.h", "#include <big.h>\n")
    assert used(edited(project, '#include "mine.h"\n'))
    project.write("mine.h", "#include <big.h>\nint wrong\n")
    assert built(build(project, "a.hip", status=1))
    project.write("mine.h", "#include <big.h>\nint right;\n")
    assert used(build(project, "a.hip")) == {"mine.h"}


@pytest.mark.parametrize(
    ("flags", "variables"), [(["-ffile-prefix-map=/a=/b"], {}), ([], {"SOURCE_DATE_EPOCH": 1})]
)
def test_a_reproducible_build_takes_no_header_that_could_show(project, flags, variables):
    journal = edited(project, "#include <big.h>\n", *flags, **variables)
    assert journal.where(HEADER, why="reproducible")
    assert not used(journal)


def test_a_small_cache_builds_no_large_header(project):
    journal = edited(project, "#include <big.h>\n", WAVECC_CACHE_SIZE="50M")
    assert journal.where(why="no_room")
    assert not built(journal)


def test_a_header_that_was_pruned_at_once_is_not_built_again(project):
    assert used(edited(project, "#include <big.h>\n"))
    project.run("rm", "-r", project.folder.parent / "cache/headers")
    project.write("a.hip", f"#include <big.h>\n{KERNEL % 2}")
    journal = build(project, "a.hip")
    assert journal.where(why="no_room")
    assert not built(journal)


def random_opening(chance, headers):
    macro = partial(chance.choice, "ABC")
    simple = (
        lambda: f"#undef {(name := macro())}\n#define {name} {chance.randrange(9)} /* x */\n",
        lambda: f"#undef {macro()}\n",
        lambda: f'#include "{chance.choice(headers)}" // y\n' if headers else "\n",
        lambda: f'#include "{chance.choice(headers)}"\n' if headers else "// z\n",
    )
    text = ""
    for _ in range(chance.randrange(1, 4)):
        one, other = (chance.choice(simple)() for _ in range(2))
        group = f"#if {macro()} + 0 > 3\n{one}#else\n{other}#endif\n"
        text += group if chance.random() < 0.3 else one
    return text


@pytest.mark.parametrize("seed", range(6))
def test_random_trees_of_headers(project, seed):
    chance, headers = random.Random(seed), []
    # Each inclusion leaves a trace of its order, its place and the macros.
    project.write(
        "lib/trace.h",
        "#include <big.h>\n#define J2(a, b) a##b\n#define J(a, b) J2(a, b)\n#define S2(...) "
        "#__VA_ARGS__\n#define S(...) S2(__VA_ARGS__)\n"
        "#define TRACE const char *J(t, __COUNTER__) = __FILE__ S(__LINE__, A, B, C);\n",
    )
    for number in range(5):
        guard = chance.choice(("%s", "#pragma once\n%s", "#ifndef G#\n#define G#\n%s#endif\n"))
        first = "" if headers and chance.random() < 0.7 else "#include <trace.h>\n"
        body = f"{first}{random_opening(chance, headers)}#include <trace.h>\nTRACE\n"
        project.write(f"{number}.h", guard.replace("G#", f"G{number}") % body)
        headers.append(f"{number}.h")
    common = random_opening(chance, headers) + '#include "4.h"\n'
    for name in "ab":
        project.write(f"{name}.h", f"#pragma once\n{common}TRACE\n")
        rest = f"TRACE\n{random_opening(chance, headers)}TRACE\n{KERNEL % 0}"
        project.write(f"{name}.hip", f'#include "{name}.h"\n{rest}')
    assert used(build(project, "a.hip", "-Ilib"))


RUNTIME = "#include <hip/hip_runtime.h>\n"


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("\ufeff/* a */ #  include <cmath> // b\r\n#include<hip/hip_runtime.h>\r\n", 2),
        ('#define A "/*" \'"\' \\\n  1\n' + RUNTIME, 2),
        ("#if 0\n" + RUNTIME + "#endif\n" + RUNTIME, 2),
        ("#if 0\nint x;\n#endif\n" + RUNTIME, 0),
        ("#ifdef A\n#pragma once\n#endif\n" + RUNTIME, 0),
        ("/*\n" + RUNTIME + "*/\n", 0),
        ("/* /* */\n" + RUNTIME, 0),
        ("/* *\\\n/ int x; /* */\n" + RUNTIME, 0),
        ("// spliced \\\n" + RUNTIME, 0),
        ("// spliced \\ \r\n" + RUNTIME, 0),
        ("// spliced ??/\n" + RUNTIME, 0),
        ("// ended\rint x;\n" + RUNTIME, 0),
        ("#define A \\ \n" + RUNTIME, 0),
        ("#define A /\\\n* \n" + RUNTIME + "*/\n", 0),
        ('#define A R"(\n' + RUNTIME + ')"\n', 0),
        ("#line 7\n" + RUNTIME, 0),
        ("int x;\n" + RUNTIME, 0),
        (RUNTIME.rstrip(), 0),
        ("", 0),
    ],
)
def test_where_the_opening_directives_end(tmp_path, text, items):
    (tmp_path / "a.hip").write_bytes(text.encode())
    assert len(directives.read(str(tmp_path / "a.hip")).items) == items


@pytest.mark.parametrize(("lines", "headers"), [(10, 1), (20_000, 2)])
def test_a_small_header_more_is_not_worth_a_second_precompiled_one(project, lines, headers):
    project.write("more.h", "".join(f"int g{n}(int);\n" for n in range(lines)))
    for number in range(6):
        more = '#include "more.h"\n' if number < 4 else ""
        project.write(f"{number}.hip", f"#include <big.h>\n{more}{KERNEL % number}")
    built = [build(project, f"{n}.hip").where("precompile", target="host") for n in (0, 1, 5)]
    assert sum(map(len, built)) == headers
