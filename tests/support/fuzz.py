"""Fuzz the readers of binaries: `fuzz.py FOLDER [libFuzzer flags]`. `make fuzz` runs it."""

import random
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
        work.write("c.cu", "__global__ void c(int *x) { __shared__ int y[9]; *x = y[*x]; }\n")
        work.run("wavec++", "--offload-arch=sm_80", "-w", "-c", "c.cu")
        work.run("wavetool", "extract", "c.o", "-o", ".")
        work.run("ar", "rcs", "lib.a", "zstd.o")
        shutil.copytree(work.folder, corpus, dirs_exist_ok=True)


def mutate(data, max_size, seed):
    """Half of the time, put an extreme number into a table. Blind changes seldom hit one."""
    chance = random.Random(seed)
    if len(data) < 64 or chance.random() < 0.5:
        return atheris.Mutate(data, max_size)
    changed = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        width = chance.choice((2, 4, 8))
        reach = chance.randrange(min(len(data) - 8, chance.choice((64, 1024, 3072, len(data)))))
        place = chance.choice((reach, len(data) - 8 - reach)) // width * width
        old = int.from_bytes(changed[place : place + width], "little")
        near = old + chance.choice((-4096, -64, -1, 1, 64, 4096))
        value = chance.choice((0, 1, -1, 1 << 8 * width - 1, len(data), near, near))
        changed[place : place + width] = (value % (1 << 8 * width)).to_bytes(width, "little")
    return bytes(changed)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_seeds(folder)
    atheris.Setup(sys.argv, read_every_way, custom_mutator=mutate)
    atheris.Fuzz()
