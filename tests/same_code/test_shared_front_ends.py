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
