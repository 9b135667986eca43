"""The host's object is kept by its IR, and no compile parses the source twice for that."""

import shutil

import pytest
from harness import BARE

pytestmark = pytest.mark.promise

SOURCE = """#include "bare.h"
__global__ void kernel(int *x) { *x = %d; }
int host() { return %d; }
"""


def is_reused(work, text, *flags):
    work.write("a.hip", text)
    journal = work.same_as_clang("--offload-arch=gfx90a", *BARE, *flags, "a.hip")
    assert len(journal.where("front end", target="host")) == 1
    return bool(journal.where("cache", "same_ir", target="host"))


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_host_code_is_generated_again_only_if_its_ir_changed(cold, flags):
    edits = ((1, 1), (2, 1), (2, 2), (3, 1))
    assert [is_reused(cold, SOURCE % x, *flags) for x in edits] == [False, True, False, True]


def test_a_macro_or_a_folder_matters_only_if_it_changes_the_ir(cold):
    text = SOURCE % (1, 1) + "int more() { return V; }"
    flags = (("-DV=1",), ("-DV=1", "-DOTHER", "-Iother"), ("-DV=2",))
    assert [is_reused(cold, text, *words) for words in flags] == [False, True, False]


def test_the_front_ends_warnings_are_those_of_the_new_source(cold):
    assert not is_reused(cold, SOURCE % (1, 1))
    cold.write("a.hip", SOURCE % (2, 1) + "#ifndef __HIP_DEVICE_COMPILE__\n#warning new\n#endif\n")
    said = cold.compile(*BARE, "-cuid=test", "a.hip")
    assert cold.journal.where("cache", "same_ir")
    assert "warning: new" in said


@pytest.mark.parametrize(
    ("more", "flags", "said"),
    [
        ('__attribute__((warning("old"))) void f();\nvoid g() { f(); }', (), "declared with"),
        ("int g() { return host(); }", ("-Rpass=inline",), "inlined into"),
    ],
)
def test_what_the_back_end_says_is_said_again(cold, more, flags, said):
    for value in (1, 2):
        assert said in cold.compile(*BARE, *flags, cold.write("a.hip", SOURCE % (value, 1) + more))


def test_assembly_is_read_only_by_the_back_end(cold):
    assembly = '#ifndef __HIP_DEVICE_COMPILE__\nasm(".include \\"value.s\\"");\n#endif\n'
    for value in (1, 2):
        cold.write("include/value.s", f".data\n.byte {value}\n")
        assert not is_reused(cold, SOURCE % (value, 1) + assembly, "-Iinclude")


def test_an_object_that_has_been_pruned_is_made_again(cold):
    assert not is_reused(cold, SOURCE % (1, 1))
    shelf = cold.folder.parent / "cache/units"
    for entry in shelf.glob("*/*"):
        if b"\x7fELF" in entry.read_bytes():
            shutil.move(entry, cold.temporary)
    cold.write("a.hip", SOURCE % (2, 1))
    journal = cold.same_as_clang("--offload-arch=gfx90a", *BARE, "a.hip")
    assert len(journal.where("front end", target="host")) == 2
