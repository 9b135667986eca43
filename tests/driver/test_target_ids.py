"""Target IDs, and the table of processors against LLVM's own."""

import functools
import json
import re
import subprocess

import pytest
import samples
from harness import KERNEL, ROOT, llvm_tool
from sdks import LLVMS

from wavecc.binary import Region, device_code
from wavecc.errors import WaveccError, render
from wavecc.request import WAVECC, parsing
from wavecc.targets import ANY_AMD_GPU, local_gpus, processor_in, processors, products, triple_for

pytestmark = pytest.mark.light

_LINES = (ROOT / "tests/inputs/data/target_spellings.tsv").read_text().splitlines()
SPELLINGS = dict(line.split("\t") for line in _LINES if not line.startswith("#"))
# The table describes each error. These are the words that we require for it.
ERRORS = {
    "gfx908,gfx908:xnack+": "'gfx908' .from --offload-arch on the command line. with "
    "'gfx908:xnack.' .from --offload-arch on the command line"
    ".*this list works: --offload-arch=gfx908\n",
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


def targets(text, flag="--offload-arch", *more):
    asked = parsing.parse(WAVECC, ["a.hip", f"{flag}={text}", *more], {})
    return " ".join(map(str, asked.targets))


def complaint(*arguments):
    with pytest.raises(WaveccError) as raised:
        targets(*arguments)
    return render("wavecc", raised.value)


@pytest.mark.parametrize(("typed", "result"), SPELLINGS.items(), ids=list(SPELLINGS))
def test_spellings(typed, result):
    if result.startswith("error"):
        assert re.search(ERRORS[typed], complaint(typed), re.DOTALL)
    else:
        assert targets(typed) == targets(typed, "--offload-id") == result


@pytest.mark.parametrize(
    ("typed", "result"),
    [
        ("MI300X", "gfx942"),
        ("MI300X MI250 gfx1100, MI100:xnack+", "gfx1100 gfx908:xnack+ gfx90a gfx942"),
        ("AMD Instinct(TM) MI250X; mi-100", "gfx908 gfx90a"),
        ("Radeon RX 7800 XT,rx7900xtx", "gfx1100 gfx1101"),
        ("AMD Radeon™ PRO W6800, 780m, strix_halo", "gfx1030 gfx1103 gfx1151"),
        ("gfx90a:xnack+ gfx908, Radeon VII", "gfx906 gfx908 gfx90a:xnack+"),
        ("MI455X, MI308X, Radeon 860M, 8050S", "gfx1151 gfx1152 gfx1250 gfx942"),
        ("MI100 dcgpu-all", "gfx1250 gfx908 gfx90a gfx942 gfx950"),
    ],
)
def test_products(typed, result):
    assert targets(typed, "--gpu-arch") == result


def test_every_product_is_found_under_its_own_name():
    names = ", ".join(products._NAMES.values()).split(", ")
    assert [products.find(name).name for name in names] == names


@pytest.mark.parametrize(
    ("arguments", "cause", "working"),
    [
        (["gxf90a,gfx1030"], "unknown processor 'gxf90a'; did you mean", "gfx1030,gfx90a"),
        (["gfx941:xnack+"], "withdrawn", "gfx942:xnack+"),
        (["gfx11_generic,1030"], "did you mean gfx11-generic", "gfx1030,gfx11-generic"),
        (["gfx120X-all,fijji"], "did you mean fiji", "gfx1200,gfx1201,gfx803"),
        (["gfx1100:xnack-,gfx90a:sram-ecc+"], "also, invalid", "gfx1100,gfx90a:sramecc+"),
        (["gfx908:xnack+:sramecc+,gfx908:xnack-"], "sramecc is", "gfx908:xnack+,gfx908:xnack-"),
        (["gfx908:xnack+,gfx908:xnack-:sramecc+"], "sramecc is", "gfx908:xnack+,gfx908:xnack-"),
        (["MI300X"], "it is a product; use --gpu-arch", "gfx942"),
        (["MI250", "--gpu-arch", "--offload-id=gfx90a:xnack+"], "from --offload-id", "gfx90a"),
    ],
)
def test_an_error_gives_a_list_that_works(arguments, cause, working):
    said = complaint(*arguments)
    assert cause in said
    assert said.endswith(f"this list works: --offload-arch={working}\n")
    assert targets(working) == working.replace(",", " ")


@pytest.mark.parametrize(
    "name", ["none", "all", "gfx11", "gfx110", "gfx943", "gfx1180", "gfx130X-all", "rdna3", "sm_80"]
)
def test_no_list_is_offered_that_guesses_at_a_chip_or_leaves_one_out(name):
    for typed in (name, f"gfx90a,{name}"):
        said = complaint(typed)
        assert name in said and "works" not in said and "did you mean" not in said


@pytest.mark.parametrize(
    "name", ["MI430X", "MI305X", "Radeon 840M", "RX 6800M", "RX 7700S", "Krackan Point", "Vega 8"]
)
def test_no_product_of_another_chip_is_suggested(name):
    said = complaint(name, "--gpu-arch")
    assert "unknown product" in said and "did you mean" not in said


@pytest.mark.parametrize(
    ("typed", "meant"), [("MI300Z", "Instinct MI300"), ("strix hallo", "Strix Halo")]
)
def test_a_mistyped_product_is_suggested(typed, meant):
    assert f"did you mean {meant}" in complaint(typed, "--gpu-arch")


def test_products_with_one_number_have_one_chip():
    chips = {}
    for key, product in products.by_key().items():
        model = re.match(r"\D*\d*", key)[0]
        assert chips.setdefault(model, product.processor) == product.processor


@pytest.mark.parametrize(
    ("typed", "result"),
    [
        ("gfx110X-all", "gfx1100 gfx1101 gfx1102 gfx1103"),
        ("gfx110x", "gfx1100 gfx1101 gfx1102 gfx1103"),
        ("gfx110X-dgpu", "gfx1100 gfx1101 gfx1102"),
        ("gfx120X-all", "gfx1200 gfx1201"),
        ("gfx90a;gfx94X-dcgpu", "gfx90a gfx942"),
        ("gfx950-dcgpu:xnack+", "gfx950:xnack+"),
        ("gfx90X-dcgpu", "gfx906 gfx908 gfx90a"),
        ("gfx103X-igpu", "gfx1033 gfx1035 gfx1036"),
        ("gfx115X-igpu", "gfx1150 gfx1151 gfx1152 gfx1153"),
    ],
)
def test_a_family_stands_for_its_members(typed, result):
    assert targets(typed) == targets(typed, "--gpu-arch") == result
    asked = parsing.parse(WAVECC, ["a.hip"], {"HCC_AMDGPU_TARGET": typed})
    assert " ".join(map(str, asked.targets)) == result
    assert targets(f"gfx803,{typed}", "--offload-arch", f"--no-offload-arch={typed}") == "gfx803"


def test_the_compiler_and_the_tools_take_a_family(work):
    work.write("a.hip", KERNEL + "#if defined(__GFX12__) && !defined(NARROWED)\n#error\n#endif\n")
    bound = ("-Xarch_gfx120X-all", "--gpu-max-threads-per-block=64")
    work.compile("a.hip", "-Xarch_gfx120X-all", "-DNARROWED", *bound, targets="gfx120X-all,gfx1100")
    rows = work.json("report", "out.o", "--target=gfx120X-all")["kernels"]
    assert {row["target"]: row["max_threads"] for row in rows} == {"gfx1200": 64, "gfx1201": 64}
    work.run("wavetool", "inspect", "out.o", "--device=gfx120X-all")
    work.run("wavetool", "inspect", "out.o", "--device=gfx110X-all", status=1)
    assert [*work.json("slim", "out.o", "--keep=gfx110X-all", "-o", "b.o")["kept"]] == ["gfx1100"]
    listed = work.json("targets", "gfx120X-all")["targets"]
    assert [row["name"] for row in listed] == ["gfx1200", "gfx1201"]


def test_a_generic_target_needs_code_object_version_6():
    version = "-mcode-object-version="
    said = complaint("gfx12-generic", "--offload-arch", f"{version}5")
    assert "needs code object version 6" in said
    assert "--offload-arch=gfx1200,gfx1201" in said
    assert targets("gfx12-generic", "--offload-arch", f"{version}5", f"{version}6")


def test_wavetool_targets(work):
    def found(*query):
        return [each["name"] for each in work.json("targets", *query)["targets"]]

    assert sorted(found()) == sorted(each.name for each in processors.PROCESSORS)
    assert found("Radeon", "RX", "7800", "XT") == found("7700") == ["gfx1101"]
    assert found("gfx9-4-generic") == ["gfx942", "gfx950", "gfx9-4-generic"]
    assert found("fiji,MI21") == ["gfx803", "gfx90a"]
    row = work.run("wavetool", "targets", "mi300x").stdout.splitlines()[1]
    assert row.split()[:5] == ["gfx942", "64", "sramecc", "xnack", "gfx9-4-generic"]
    assert "did you mean gfx1100" in work.run("wavetool", "targets", "gfx_1100", status=1).stderr
    unlisted = work.run("wavetool", "targets", "--json", "gfx1180", status=1)
    assert json.loads(unlisted.stdout) == {"targets": []}
    assert "wavecc has no facts about gfx1180" in unlisted.stderr


def clang(*argv):
    argv = [llvm_tool("clang"), "--target=amdgcn-amd-amdhsa", "-nogpulib", *argv]
    return subprocess.run(argv, input="", capture_output=True, text=True, check=False)


def test_the_table_has_every_name_that_clang_has():
    said = clang("-Xclang", "-target-cpu", "-Xclang", "none", "-E", "-").stderr
    names = re.search("valid target CPU values are: (.*)", said)[1].split(", ")
    old = {name for name, row in processors.BY_NAME.items() if not row.is_new}
    assert set(names) == old - {"amdgcnspirv"}


def test_a_triple_names_its_processor_as_in_clang_24():
    names = re.findall(r"gfx\S+", clang_24("amdgcn", "--print-supported-cpus").stderr)
    flags = [f"--offload-arch={name}" for name in names]
    said = clang_24(
        "amdgpu", "--target=x86_64-linux-gnu", "-###", "-nogpuinc", *flags, "-xhip", "-"
    )
    expected = dict(re.findall(r"triple=(amdgpu[^,]*),arch=([^,]*)", said.stderr))
    assert len(expected) == len(names) > 50
    assert {triple: processor_in(triple) for triple in expected} == expected
    assert [triple_for(ANY_AMD_GPU, name) for name in expected.values()] == [*expected]


def clang_24(architecture, *argv):
    argv = [LLVMS[24] / "bin/clang", f"--target={architecture}-amd-amdhsa", "-nogpulib", *argv]
    return subprocess.run(argv, input="", capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "row", [x for x in processors.PROCESSORS if x.is_new], ids=lambda x: x.name
)
def test_a_new_row_agrees_with_llvm_24(row):
    code = Region.of_bytes(samples.code_object(row.name), row.name)
    assert device_code.image("", code).target == row.name
    # A generic target's triple takes just the processors that it serves.
    triple = "amdgpu" + row.name.removeprefix("gfx").removesuffix("-generic").replace("-", ".")
    for name in ("gfx1151", "gfx1154", "gfx1170", "gfx1172", "gfx1251", "gfx1310"):
        if row.is_generic:
            is_taken = not clang_24(triple, f"-mcpu={name}", "-E", "-").returncode
            assert is_taken == (name in row.members)


@functools.cache
def instructions(name):
    """The real name of a processor, and the features that clang gives its functions."""
    source = ("-S", "-emit-llvm", "-o", "-", f"{ROOT}/tests/inputs/data/empty_function.c")
    ir = clang(f"-mcpu={name}", *source).stdout
    found = re.search('"target-cpu"="(.*?)" "target-features"="(.*?)"', ir)
    return found[1], set(found[2].split(","))


@pytest.mark.parametrize(
    "row", [e for e in processors.PROCESSORS if e.hardware and not e.is_new], ids=lambda e: e.name
)
def test_each_row_agrees_with_llvm(row):
    assert {instructions(name)[0] for name in (row.name, *row.aliases)} == {row.name}
    own = instructions(row.name)[1]
    assert f"+wavefrontsize{row.wave_size}" in own
    assert own == instructions(row.instruction_set)[1]
    if row.generic and not processors.BY_NAME[row.generic].is_new:
        assert own >= instructions(row.generic)[1]
    known = [
        f for f in processors.FEATURES if not clang(f"-mcpu={row.name}:{f}+", "-E", "-").returncode
    ]
    assert tuple(known) == row.features
    settings = ",".join(f"+{name}" for name in known)
    code = Region.of_bytes(samples.code_object(row.name, f"-mattr={settings}"), row.name)
    assert device_code.image("", code).target == row.name + "".join(f":{name}+" for name in known)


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
        text = f"capability {(version == 90010) << 26 | 5}\ngfx_target_version {version}\n"
        (tmp_path / f"{node}/properties").write_text(text)
    assert local_gpus.find(str(tmp_path)) == [("gfx1101", False), ("gfx90a", True)]
    assert local_gpus.processor_names(str(tmp_path)) == ["gfx1101", "gfx90a"]
