"""Build the project as CUDA with wavec++, plain clang and nvcc, and say what each cost."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from compiling import Race, show, total
from contenders import CLANG, WAVECC
from measure import cost_of

from wavecc.clang_driver import clang_command
from wavecc.driver import toolchain_choice
from wavecc.request import WAVECXX, parsing
from wavecc.toolchain import cuda_toolkit

HERE = Path(__file__).parent
ARCHITECTURES = (75, 80, 86, 90)
LEAST_GAIN = 1.5


def races(scratch: str) -> Iterator[Race]:
    """The compilers take turns, so any drift of the machine hits all."""
    environ = {**os.environ, "WAVECC_CACHE_DIR": f"{scratch}/cache"}
    made = Path(scratch, "output.o")
    for source in sorted(HERE.glob("project/*.hip")):
        common = ["-O3", "-std=c++17", f"-I{HERE}/as_cuda", "-c", str(source), "-o", str(made)]
        targets = ",".join(f"sm_{each}" for each in ARCHITECTURES)
        argv = [f"--offload-arch={targets}", "-x", "cuda", *common]
        asked = parsing.parse(WAVECXX, argv, environ)
        toolchain = toolchain_choice.for_platform(asked.platform, environ).toolchain
        commands = {
            WAVECC: [str(Path(sys.executable).with_name("wavec++")), *argv],
            CLANG: [*clang_command.build(asked, toolchain, scratch)],
        }
        if os.path.exists(nvcc := f"{cuda_toolkit.require(toolchain.cuda).root}/bin/nvcc"):
            codes = (f"-gencode=arch=compute_{each},code=sm_{each}" for each in ARCHITECTURES)
            commands["nvcc"] = [nvcc, *codes, "--expt-relaxed-constexpr", "-x", "cu", *common]
        costs, objects = {}, {}
        for name, command in commands.items():
            costs[name] = cost_of(command, environ)
            objects[name] = made.read_bytes()
            print(".", end="", file=sys.stderr, flush=True)
        if objects[WAVECC] != objects[CLANG]:
            raise SystemExit(f"error: the object of {source.name} differs from clang's")
        yield costs


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        project = total(races(scratch))
    show(
        f"The project as CUDA for {len(ARCHITECTURES)} architectures, from an empty cache", project
    )
    gain = project[CLANG].cpu / project[WAVECC].cpu
    print(f"{gain:.2f} times less CPU than clang (goal: at least {LEAST_GAIN})")
    return 0 if gain >= LEAST_GAIN else 1


if __name__ == "__main__":
    sys.exit(main())
