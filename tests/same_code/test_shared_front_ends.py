"""One run of the front end for processors that a file cannot tell apart."""

import pytest
from harness import BARE, RUNTIME

from wavecc.engine.journal import SHARED_FRONT_END
from wavecc.frontend import scans

pytestmark = pytest.mark.promise

JOIN = "#define JOIN(a, b) a##b\n"
FAMILY = "--offload-arch=gfx1100,gfx1101"


def is_shared(journal):
    return journal.where("shared front end of gfx1100", "done").targets() == ["gfx1101"]


def write(work, text):
    work.write("a.hip", f"{text}// new to the cache: {work / ''}\n")


def bare(value, before=""):
    return f'#include "bare.h"\n{before}\n__global__ void kernel(int *x) {{ *x = {value}; }}\n'


def test_each_sibling_gets_its_own_isa_version_and_clangs_bytes(work):
    version = 'extern "C" __constant__ int __oclc_ISA_version;\n'
    body = "*x = __oclc_ISA_version; x[1] = exp(x[2]);"
    write(work, f"{RUNTIME}{version}__global__ void kernel(double *x) {{ {body} }}\n")
    assert is_shared(work.same_as_clang(FAMILY, "a.hip"))
    assert work.instructions("gfx1100") != work.instructions("gfx1101")


@pytest.mark.parametrize("flag", ["-g", "-fgpu-rdc", "-O0", "-ffast-math"])
def test_sharing_changes_no_byte(work, flag):
    write(work, bare("twice(*x)", "// for gfx1100\n__device__ int twice(int x) { return 2 * x; }"))
    argv = ("wavecc", *BARE, flag, FAMILY, "-c", "a.hip")
    assert is_shared(work.journal_of(*argv))
    shared = (work / "a.o").read_bytes()
    assert not work.journal_of(*argv, WAVECC_CACHE="off").where("shared front end of gfx1100")
    assert (work / "a.o").read_bytes() == shared


@pytest.mark.parametrize(
    ("value", "before", "flag"),
    [
        ("V", "#ifdef __gfx1101__\n#define V 7\n#else\n#define V 8\n#endif", "-w"),
        (
            "__amdgcn_processor__[6]",
            '#ifndef __HIP_DEVICE_COMPILE__\n#define __amdgcn_processor__ ""\n#endif',
            "-w",
        ),
        (
            "V",
            "#define IS(n) __gfx##n##__\n#if IS(1100)\n#define V 7\n#else\n#define V 8\n#endif",
            "-w",
        ),
        ("V", "#if ASKED\n#define V 7\n#else\n#define V 8\n#endif", "-DASKED=__gfx1100__"),
        ("V", f"{JOIN}#if JOIN(__g, fx1100__)\n#define V 7\n#else\n#define V 8\n#endif", "-w"),
    ],
)
def test_a_file_that_can_tell_them_apart_is_parsed_for_each(work, value, before, flag):
    write(work, bare(value, before))
    assert work.same_as_clang(*BARE, flag, FAMILY, "a.hip").where("shared front end", "unused")
    assert work.instructions("gfx1100") != work.instructions("gfx1101")
    write(work, bare(3))
    work.compile(*BARE, "a.hip", targets="gfx1100,gfx1101")
    assert is_shared(work.journal)


def with_header(cold, header, value="V"):
    """Returns the journal of a file whose header is precompiled, as two others have it too."""
    cold.write("lib/common.h", f'#pragma once\n#include "bare.h"\n{header}\n')
    for name in "abc":
        kernel = f"__global__ void kernel(int *x) {{ *x = {value}; }}"
        cold.write(f"{name}.hip", f"#include <common.h>\n{kernel}\n")
    journal = cold.same_as_clang(*BARE, "-Ilib", FAMILY, "a.hip")
    assert "gfx1100" in journal.users_of("common.h")
    return journal


def either(condition, one="#define V 7", other="#define V 8"):
    return f"#if {condition}\n{one}\n#else\n{other}\n#endif"


POP = '#pragma pop_macro("V")'
BOTH = "defined(__gfx1100__) || defined(__gfx1101__)"


def test_a_header_that_names_both_in_one_condition_is_compared_once(cold):
    journal = with_header(cold, either(BOTH))
    assert is_shared(journal)
    assert len(journal.where("preprocess")) == 4
    journal = cold.same_as_clang(*BARE, "-Ilib", FAMILY, "b.hip")
    assert is_shared(journal)
    assert "preprocess" not in journal.column("step")
    assert not is_shared(with_header(cold, either("defined(__gfx1100__)")))
    assert is_shared(with_header(cold, either(f"1 && ({BOTH})")))


@pytest.mark.parametrize(
    ("header", "value"),
    [
        (either("defined(__gfx1101__)"), "V"),
        (either("defined(__gfx1101__)", "enum { V = 7 };", "enum { V = 8 };"), "V"),
        (
            either(BOTH, "#define V __gfx1100__", "#define V 0"),
            "1",
        ),
        ("#define V 7\n" + either("__gfx1101__", '#pragma push_macro("V")', ""), "V"),
        (
            '#define V 7\n#pragma push_macro("V")\n'
            + either("__gfx1101__", POP, "")
            + "\n#undef V\n#define V 8\n"
            + either("__gfx1101__", "", POP),
            "V",
        ),
        (either("__gfx1101__", "#warning mind", ""), "1"),
        (either("__gfx1101__", "#if __COUNTER__\n#endif", ""), "__COUNTER__"),
        (either("__gfx1100__", "#define __gfx1101__ 1", "#define __gfx1100__ 1"), "1"),
    ],
)
def test_a_header_that_can_tell_them_apart_is_parsed_for_each(cold, header, value):
    assert not is_shared(with_header(cold, header, value))


def test_so_is_one_that_marks_another_file_as_read_once(cold):
    cold.write("lib/one.h", either("__gfx1100__", "#pragma once", "") + "\n#undef V\n#define V 1\n")
    cold.write("lib/two.h", either("__gfx1101__", "#pragma once", "") + "\n#undef V\n#define V 2\n")
    header = '#include "one.h"\n#include "two.h"'
    assert not is_shared(with_header(cold, header, "\n#include <one.h>\nV"))


def test_a_file_that_only_the_sibling_looks_for_is_watched(cold):
    inner = either('__has_include("late.h")', "#define LATE 1", "")
    header = either("__gfx1101__", inner, "") + "\n" + either("LATE")
    assert is_shared(with_header(cold, header))
    cold.write("lib/late.h", "")
    cold.same_as_clang(*BARE, "-Ilib", FAMILY, "a.hip")


def test_other_flags_or_instructions_are_not_shared(work):
    write(work, bare("V"))
    flags = ("-DV=1", "-Xarch_gfx1101", "-DV=2", "-w", "--offload-arch=gfx1151")
    steps = work.same_as_clang(*BARE, *flags, FAMILY, "a.hip").column("step")
    assert not [step for step in steps if step.startswith(SHARED_FRONT_END)]


def test_a_warning_is_kept_for_each_sibling(work):
    write(work, bare(1, "#warning mind"))
    assert work.compile(*BARE, "a.hip", targets="gfx1100,gfx1101").count("warning: mind") == 1
    said = work.compile(*BARE, "a.hip", targets="gfx1101")
    assert "gfx1101" in work.journal.hits()
    assert "1 warning generated when compiling for gfx1101." in said


@pytest.mark.parametrize(
    "before",
    [
        r'R"(a"b/*)";',
        r'u8R"x()" /*)x";',
        r"""f('"', "/*");""",
        r"""f('\'', "'/*");""",
        r"""f(1'000, '/*');""",
        "#error don't /*\n",
        "#include <a/*b>\n",
        "/* a *\\ \n/",
        "// a\r",
    ],
)
def test_code_is_never_taken_for_a_comment(before):
    text = f"{before} IS(gfx1101) /* gfx90a */ // gfx942\n"
    assert scans.processor_words(text.encode()) == ["gfx1101"]
