"""Fuzz the readers of binaries: `fuzz.py FOLDER [libFuzzer flags]`. `make fuzz` runs it."""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wavecc"]):
    import samples
    from harness import RUNTIME, Workspace
    from readers import read_every_way


def write_seeds(corpus):
    """Each is small, so that most changes hit a table."""
    code = {samples.entry_id(each): samples.code_object(each) for each in ("gfx90a", "gfx1100")}
    plain = samples.bundle(code)
    seeds = {"code": code[samples.entry_id("gfx90a")], "plain": plain}
    seeds |= {f"v{version}": samples.compressed(plain, version) for version in (1, 2, 3)}
    for name, data in seeds.items():
        (corpus / name).write_bytes(data)
    with zipfile.ZipFile(corpus / "wheel", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("p/a", samples.bundle_for("gfx90a"))
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder), Path(folder, "cache"))
        for name in "ab":
            work.write(f"{name}.hip", RUNTIME + f"__global__ void {name}() {{}}\n")
        build = ("wavecc", "--offload-arch=gfx90a,gfx1100", "-fPIC", "a.hip")
        work.run(*build, "-c", "--offload-compress", "-o", "zstd.o")
        work.run(*build, "-c", "-fgpu-rdc", "-o", "old driver.o")
        work.run(*build, "-c", "-fgpu-rdc", "--offload-new-driver", "-o", "new driver.o")
        work.run(*build, "b.hip", "-shared", "-o", "two.so")
        work.run("ar", "rcs", "lib.a", "zstd.o")
        shutil.copytree(work.folder, corpus, dirs_exist_ok=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_seeds(folder)
    atheris.Setup(sys.argv, read_every_way)
    atheris.Fuzz()
