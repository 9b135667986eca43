"""Under other people's flags: clang's code, a precompiled header, a hit, and `explain`."""

import shlex
import tomllib

import pytest
from harness import ROOT, RUNTIME

from wavecc.compare import comparison

PROJECTS = tomllib.loads((ROOT / "tests/inputs/data/project_flags.toml").read_text())
SOURCE = (
    RUNTIME
    + """__global__ void scale(float *x, int size, float by) {
  for (int i = static_cast<int>(threadIdx.x); i < size; i += 64)
    x[i] = x[i] * by + 1;
}
void run(float *x, int size) { scale<<<1, 64>>>(x, size, 2); }
"""
)

# Each set of flags builds its own precompiled headers, and HIP's real ones take ten seconds.
ON_REAL_HEADERS = ("ggml", "pytorch")

pytestmark = pytest.mark.promise


@pytest.mark.parametrize(
    "name",
    [x if x in ON_REAL_HEADERS else pytest.param(x, marks=pytest.mark.small_sdk) for x in PROJECTS],
)
def test_a_projects_flags_lose_nothing(work, name):
    project, variables = PROJECTS[name], PROJECTS[name].get("variables", {})
    work.write("a.hip", SOURCE + f"// {name}\n")
    work.write("flags.cfg", project.get("configuration", ""))
    flags = [word.format(folder=work.folder) for word in shlex.split(project["flags"])]
    argv = (*flags, "-cuid=test", "a.hip")

    def linked(**more):
        """Only a link shows the code of -fgpu-rdc, and the devices' code beside the host's IR."""
        if "link_flags" not in project and "-ffat-lto-objects" not in flags:
            return (work / "out.o").read_bytes()
        words = shlex.split(project.get("link_flags", "-shared"))
        work.run("wavecc", "--offload-arch=gfx90a", *words, "out.o", "-o", "out.so", **more)
        return (work / "out.so").read_bytes()

    work.compile(*argv, "-fPIC", **variables, WAVECC_PASSTHROUGH=1)
    clangs = linked(WAVECC_PASSTHROUGH=1)
    work.compile(*argv, "-fPIC", "-cuid=first", **variables)  # a second request builds the header
    work.compile(*argv, "-fPIC", **variables)
    assert work.journal.where("precompiled header", "used").targets() == ["gfx90a", "host"]
    assert work.journal.units_reused()
    work.compile(*argv, "-fPIC", **variables)
    assert work.journal.hits() == ["gfx90a", "host"]

    verdicts = comparison.compare(linked(WAVECC_JOURNAL=work.new_journal()), clangs)
    assert any(verdict.kind == comparison.KERNEL for verdict in verdicts)
    assert [verdict for verdict in verdicts if verdict.differences] == []
    if "link_flags" in project:
        assert work.journal.units_reused(), "our back end must have made the link"

    explain = ("--budget=0", "--", "--offload-arch=gfx90a", *flags, "-fPIC", "a.hip")
    (kernel,) = work.json("explain", *explain, **variables)["kernels"]
    assert kernel["name"].startswith("scale")
    assert kernel["budget"]["vgprs"] >= kernel["vgprs"] > 0
