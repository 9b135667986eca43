"""Link 40 files of relocatable device code with wavecc and with plain clang, and after an edit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from contenders import CLANG, WAVECC
from measure import Cost, cost_of

from wavecc.compare import comparison
from wavecc.tool import output

FILES, TARGETS, LEAST_GAIN = 40, "gfx90a,gfx942,gfx1100", 5
_COMPILER = (str(Path(sys.executable).with_name(WAVECC)), f"--offload-arch={TARGETS}", "-fgpu-rdc")
_SOURCE = Path(__file__).with_name("stage.hip").read_text()


def compile_file(folder: Path, number: int, environ: Mapping[str, str], damping: float) -> str:
    """Its kernels call the functions of the next file."""
    source, made = folder / f"{number}.hip", str(folder / f"{number}.o")
    values = {"THIS": number, "NEXT": (number + 1) % FILES, "DAMPING": f"{damping}f"}
    macros = "".join(f"#define {name} {value}\n" for name, value in values.items())
    source.write_text(_SOURCE.replace("// The benchmark defines", f"{macros}//"))
    subprocess.run((*_COMPILER, "-fPIC", "-c", source, "-o", made), env=environ, check=True)
    print(".", end="", file=sys.stderr, flush=True)
    return made


def link(objects: list[str], made: Path, environ: Mapping[str, str]) -> Mapping[str, Cost]:
    costs, libraries = {}, []
    for name, passes_through in ((WAVECC, "0"), (CLANG, "1")):
        argv = (*_COMPILER, "-shared", *objects, "-o", str(made))
        costs[name] = cost_of(argv, {**environ, "WAVECC_PASSTHROUGH": passes_through})
        libraries.append(made.read_bytes())
    kernels = [each for each in comparison.compare(*libraries) if each.kind == comparison.KERNEL]
    same = sum(not each.differences for each in kernels)
    print(f"\n{same} of {len(kernels)} kernels are the same as clang's")
    if same < len(kernels):
        raise SystemExit("error: the code differs from clang's")
    return costs


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folder, made = Path(scratch), Path(scratch, "all.so")
        compiling, linking = (
            {**os.environ, "WAVECC_CACHE_DIR": f"{scratch}/{each}"} for each in ("one", "other")
        )
        objects = [compile_file(folder, number, compiling, 0.5) for number in range(FILES)]
        # A user's first compile, and not the link, checks that the LLVM works with the SDK.
        subprocess.run((_COMPILER[0], "--version"), env=linking, check=True, capture_output=True)
        cold = link(objects, made, linking)
        compile_file(folder, FILES // 2, compiling, 0.75)
        edited = link(objects, made, linking)
    print(f"The link of {FILES} files for {TARGETS}: CPU / wall seconds")
    rows = [
        (case, *(f"{each.cpu:.2f} / {each.wall:.2f}" for each in costs.values()))
        for case, costs in (("Empty cache", cold), ("One file edited", edited))
    ]
    output.print_table(("Case", WAVECC, CLANG), rows, numbers=(WAVECC, CLANG))
    faster, gain = cold[CLANG].wall / cold[WAVECC].wall, edited[CLANG].cpu / edited[WAVECC].cpu
    print(f"From an empty cache, {faster:.2f} times as fast as clang (goal: at least 1)")
    print(f"After the edit, {gain:.2f} times less CPU (goal: at least {LEAST_GAIN})")
    return 0 if faster >= 1 and gain >= LEAST_GAIN else 1


if __name__ == "__main__":
    sys.exit(main())
