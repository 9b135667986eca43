"""Target IDs, and the table of processors against LLVM's own."""

import re
import subprocess

import pytest
from harness import KERNEL, ROOT, llvm_tool

from wavecc.driver import faces, request
from wavecc.errors import WaveccError, render
from wavecc.targets import local_gpus, processors

_LINES = (ROOT / "tests/data/target_spellings.tsv").read_text().splitlines()
SPELLINGS = dict(line.split("\t") for line in _LINES if not line.startswith("#"))
# The table describes each error. These are the words that we require for it.
ERRORS = {
    "gfx908,gfx908:xnack+": "'gfx908' .from the command line. with 'gfx908:xnack.' .from the "
    "command line.*this list works: --offload-arch=gfx908\n",
    "gfx908:sramecc+:xnack+,gfx908:xnack+": "sramecc is named in one ID and not in the other",
    "gfx1100:xnack-": "gfx1100 has no xnack",
    "gfx90a:xnack": r"lacks its \+ or -",
    "gfx90a:xnack+:xnack-": "xnack is given twice",
    "gfx90a:sram-ecc+": "did you mean sramecc",
    "gfx_1100": "did you mean gfx1100",
    "gfxgfx906": "did you mean gfx906",
    "gfx940": "withdrawn.*gfx942",
    "gfx1170": "does not know the processor gfx1170",
    "sm_80": "an NVIDIA target",
    "": "is empty",
}


def targets(text):
    asked = request.parse(faces.WAVECC, ["a.hip", f"--offload-arch={text}"], {}, list)
    return " ".join(map(str, asked.targets))


@pytest.mark.parametrize(("typed", "result"), SPELLINGS.items(), ids=list(SPELLINGS))
def test_spellings(typed, result):
    if not result.startswith("error"):
        assert targets(typed) == result
        return
    with pytest.raises(WaveccError) as raised:
        targets(typed)
    assert re.search(ERRORS[typed], render("wavecc", raised.value), re.DOTALL)


def clang(*argv):
    argv = [llvm_tool("clang"), "--target=amdgcn-amd-amdhsa", "-nogpulib", *argv]
    return subprocess.run(argv, input="", capture_output=True, text=True, check=False)


def test_the_table_has_every_name_that_clang_has():
    said = clang("-Xclang", "-target-cpu", "-Xclang", "none", "-E", "-").stderr
    names = re.search("valid target CPU values are: (.*)", said)[1].split(", ")
    assert set(names) == processors.BY_NAME.keys() - {"amdgcnspirv"}


def test_each_row_agrees_with_clang():
    for name, row in processors.BY_NAME.items():
        if row.wave_size is None:
            continue
        source = ("-x", "c", "-S", "-emit-llvm", "-o", "-", f"{ROOT}/tests/data/empty_function.c")
        assert f'"target-cpu"="{row.name}"' in (ir := clang(f"-mcpu={name}", *source).stdout)
        assert f"+wavefrontsize{row.wave_size}" in ir
        if name == row.name:
            features = processors.FEATURES
            known = [f for f in features if not clang(f"-mcpu={name}:{f}+", "-E", "-").returncode]
            assert tuple(known) == row.features, name


def test_one_canonical_form_reaches_the_macro_the_metadata_and_the_bundle(work):
    canonical = "gfx90a:sramecc-:xnack+"
    work.write("a.hip", KERNEL + "#ifdef __gfx90a__\n#pragma message __amdgcn_target_id__\n#endif")
    said = work.run("wavecc", "--offload-arch=GFX90A:XNACK+:sramecc-", "-c", "a.hip").stderr
    assert f"warning: {canonical} [" in said
    code = work.code_objects("a.o")[canonical]
    assert code.metadata["amdhsa.target"] == f"amdgcn-amd-amdhsa--{canonical}"
    assert code.flags == 0x3F | 0x300 | 0x800  # gfx90a, xnack on, sramecc off


def test_the_gpus_of_a_machine(tmp_path):
    for node, version in enumerate((0, 90010, 110001, 90010)):
        (tmp_path / str(node)).mkdir()
        (tmp_path / f"{node}/properties").write_text(f"x 1\ngfx_target_version {version}\n")
    assert local_gpus.processor_names(str(tmp_path)) == ["gfx1101", "gfx90a"]
