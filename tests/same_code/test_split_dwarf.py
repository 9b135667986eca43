"""Under -gsplit-dwarf, each compilation has a second output."""

import pytest
from harness import BARE

pytestmark = pytest.mark.promise

SOURCE = '#include "bare.h"\n__global__ void kernel(float *x) { *x = *x * x[1] + 1; }\n'
CONSTRUCTOR = "struct S { int n; __device__ S() { n = 1; } };\n__device__ S s;\n"
COMMAND = ("wavecc", *BARE, "--offload-arch=gfx1100,gfx1101", "-g", "-cuid=same", "-c", "a.hip")


def take_outputs(work):
    outputs = {name: (work / name).read_bytes() for name in work.names() if name != "a.hip"}
    for name in outputs:
        (work / name).unlink()
    return outputs


@pytest.mark.parametrize(
    ("flag", "is_shared"), [("-O2", True), ("-ffp-contract=fast", True), ("-fgpu-rdc", False)]
)
def test_the_files_are_clangs_on_a_miss_and_on_a_hit(cold, flag, is_shared):
    cold.write("a.hip", SOURCE)
    for output in ("x.o", "y.o"):  # an object names its .dwo
        argv = (*COMMAND, "-gsplit-dwarf", flag, "-o", output)
        cold.run(*argv, WAVECC_PASSTHROUGH=1)
        clangs = take_outputs(cold)
        assert bool(cold.journal_of(*argv).where("shared front end of gfx1100")) == is_shared
        ours = take_outputs(cold)
        assert cold.journal_of(*argv).hits() == ["gfx1100", "gfx1101", "host"]
        assert take_outputs(cold) == ours
        if flag == "-fgpu-rdc":  # its bitcode is not clang's byte for byte
            ours[output] = clangs[output]
        assert ours == clangs and output.replace(".o", ".dwo") in ours


def test_a_single_file_names_no_temporary_folder(cold):
    cold.write("a.hip", SOURCE)
    assert cold.journal_of(*COMMAND, "-gsplit-dwarf=single").where("shared front end of gfx1100")
    outputs = take_outputs(cold)
    assert [*outputs] == ["a.o"] and bytes(cold.temporary) not in outputs["a.o"]
    assert len(cold.journal_of(*COMMAND, "-gsplit-dwarf=single").hits()) == 3


def test_a_failure_leaves_no_file(work):
    work.write("a.hip", f"{SOURCE}#ifndef __HIP_DEVICE_COMPILE__\n#error host\n#endif\n")
    work.run(*COMMAND, "-gsplit-dwarf", status=1)
    assert work.names() == ["a.hip"]


def test_a_target_that_falls_back_to_clang_writes_its_file_each_time(cold):
    cold.write(
        "a.hip",
        SOURCE + CONSTRUCTOR,
    )
    argv = (*COMMAND, "-gsplit-dwarf", "-fgpu-allow-device-init")
    cold.run(*argv, WAVECC_PASSTHROUGH=1)
    clangs = take_outputs(cold)
    for _ in range(2):
        assert cold.journal_of(*argv).where("plain clang", why="device_constructors")
        assert take_outputs(cold) == clangs
