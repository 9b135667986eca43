"""The shell examples of the README and the docs work as they are written."""

import re
import shutil

import pytest
from harness import ROOT, RUNTIME

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [(x.name, y) for x in PAGES for y in re.findall(r"(?s)```sh\n(.*?)```", x.read_text())]

# They are slow, or change the machine. These tests run the same commands.
ELSEWHERE = {
    "make demo": "test_docs.py::test_the_demo",
    "pip install .": "test_installing.py::test_installed_outside_the_checkout",
    'pip install ".[cluster]"': "test_cluster.py::test_a_job_goes_only_to_a_worker_that_matches",
    "export DASK_": "test_cluster.py::test_a_client_without_a_certificate_is_refused",
    "export WAVECC_REMOTE": "test_remote_cache.py::test_the_recipe_for_nginx",
    "install -d": "test_shared_cache.py::test_a_teams_cache_is_open_to_it_and_no_writer_waits",
    "wavetool setup --lock": "test_setup.py::test_saved_packages_install_with_no_channel",
    "wavetool setup --cuda": "test_cuda.py::test_cmake_takes_it_for_clang",
    "cmake -B build -DCMAKE_HIP": "test_cmake.py::test_hip_as_a_language",
    "cmake -B simulated": "test_simulator.py::test_the_docs_commands_run_a_cmake_projects_tests",
    "cmake -B build -DCMAKE_CXX": "test_cmake.py::test_hip_as_a_package",
    "cmake -B build -DCMAKE_EXPORT": "test_builds.py::test_clangd_reads_a_project",
    "HIPCXX=": "test_cmake.py::test_a_root_of_shims_has_what_projects_ask_of_rocm",
    "cmake -B build -G Ninja": "test_cmake.py::test_a_root_of_shims_has_what_projects_ask_of_rocm",
    "PYTORCH_ROCM_ARCH": "test_hipcc.py::test_the_commands_of_pytorchs_extension_builder",
    "apt-get install": "test_toolchains.py::test_a_system_llvm_and_sdk_need_no_home",
}
SOURCE = RUNTIME + "__global__ void %s(float *x) { x[threadIdx.x] = 1; }\n"
KERNELS = SOURCE % "filter" + SOURCE % "softmax" + SOURCE % "attention" + "int main() {}\n"
NEEDS = {
    "a.o": "wavecc --offload-arch=gfx90a -c a.hip",
    "libmine.so": "wavecc --gpu-arch=MI300X -shared -fPIC a.hip -o libmine.so; cp *.so build",
}


def is_run_here(block):
    return not block.startswith(tuple(ELSEWHERE))


@pytest.mark.light
@pytest.mark.parametrize(
    "block", [pytest.param(text, id=page) for page, text in BLOCKS if is_run_here(text)]
)
def test_an_example(work, block):
    for name in ("a.hip", "prog.hip", "bench.hip"):
        work.write(name, KERNELS)
    work.write("b.hip", SOURCE % "other")
    work.write("a.ll", "define amdgpu_kernel void @k() { ret void }\n")
    work.write("Makefile", "HIPCC = hipcc\nall:\n\t$(HIPCC) --offload-arch=gfx90a -c a.hip\n")
    (work / "build").mkdir()
    block = re.sub(r"(compare .*--against )\S+", r"\1'wavecc -O3'", block)  # no other is installed
    block = block.replace("--measure ./bench", "--budget 0 --measure ./bench")
    first = [made for name, made in NEEDS.items() if name in block and "-c a.hip" not in block]
    work.run("bash", "-ec", "\n".join((*first, block)), GITHUB_STEP_SUMMARY="summary")


def test_each_other_example_has_its_test():
    for start, place in ELSEWHERE.items():
        file, _, name = place.partition("::")
        assert any(text.startswith(start) for _, text in BLOCKS), start
        (path,) = ROOT.glob(f"tests/*/{file}")
        assert f"def {name}" in path.read_text()


def test_the_demo(work):
    """For its first target alone, as each takes seconds."""
    shutil.copytree(ROOT / "examples", work / "examples")
    script = work / "examples/demo.py"
    script.write_text(re.sub(r'(TARGETS = "[^,]*).*', r'\1"', script.read_text()))
    assert "gfx90a:xnack+" in work.run("python", "examples/demo.py").stdout


def test_each_link_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (name or page.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
            assert anchor in ("", *anchors), (page.name, name, anchor)


@pytest.mark.light
def test_one_row_adds_a_kind_of_threshold(work):
    (row,) = re.findall(r"(?m)^Knob\(.*", (ROOT / "docs/contributing.md").read_text())
    shutil.copytree(ROOT / "src/wavecc", work / "site/wavecc")
    table = work / "site/wavecc/settings/knobs.py"
    table.write_text(table.read_text().replace("KNOBS = (", f"KNOBS = ({row},"))
    kernel = "__global__ void k(int *x, long n) { for (int i = 0; i < 4096; i++) x[i * n] = i; }"
    work.write("a.hip", RUNTIME + kernel)
    work.compile("a.hip", "--gpu-threshold=unroll-max-count=2", PYTHONPATH=work / "site")
    code = work.instructions()
    work.compile("a.hip", "-mllvm", "-unroll-max-count=2")
    assert work.instructions() == code
    work.compile("a.hip")
    assert work.instructions() != code
