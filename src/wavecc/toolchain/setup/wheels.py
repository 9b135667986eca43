"""NVIDIA's wheels. pip fetches them, as it knows the machine's index, proxies and passwords."""

import glob
import json
import os
import shutil
import subprocess
import zipfile
from collections.abc import Sequence
from urllib.parse import unquote

from wavecc import own_programs
from wavecc.errors import WaveccError
from wavecc.toolchain.setup import pins
from wavecc.toolchain.setup.pins import Pin

MARK = "nvidia-cuda-nvcc"
# Those of CUDA 12 have no fatbinary. clang's wrapper includes a header of cuRAND's.
_SPECS = (
    *(f"nvidia-{name}==13.0.*" for name in ("cuda-nvcc", "cuda-runtime", "cuda-crt", "cuda-cccl")),
    "nvidia-nvvm==13.0.*",
    "nvidia-curand==10.4.0.*",
)
_ROOT = "nvidia/cu13"  # into which all of them unpack


def select() -> list[Pin]:
    report = _pip("install", "--dry-run", "--ignore-installed", "--report=-", *_SPECS)
    found = []
    for each in json.loads(report)["install"]:
        name, source = each["metadata"]["name"], each["download_info"]
        digest = source.get("archive_info", {}).get("hashes", {}).get("sha256")
        if not digest:
            raise WaveccError(f"the package index has no SHA-256 to verify {name} with")
        file = unquote(source["url"].rpartition("/")[2])
        version = each["metadata"]["version"]
        found.append(Pin(pins.CUDA, name, version, file, source["url"], digest, size=0))
    return found


def download(package: Pin, path: str) -> None:
    folder = f"{path}.folder"
    try:
        _pip("download", f"--dest={folder}", package.url)
        os.replace(f"{folder}/{package.file}", path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def unpack(paths: Sequence[str], work: str, root: str) -> None:
    for path in paths:
        with zipfile.ZipFile(path) as wheel:
            for member in wheel.infolist():
                is_program = member.external_attr >> 16 & 0o100 or "/bin/" in member.filename
                if (made := wheel.extract(member, work)) and is_program:
                    os.chmod(made, 0o755)
    os.rename(f"{work}/{_ROOT}", root)
    # Linkers and build systems look for these.
    os.symlink("lib", f"{root}/lib64")
    for library in glob.glob(f"{glob.escape(root)}/lib/*.so.*"):
        if not os.path.lexists(link := library.rpartition(".so.")[0] + ".so"):
            os.symlink(os.path.basename(library), link)


def _pip(command: str, *words: str) -> str:
    flags = ("--quiet", "--no-deps", "--only-binary=:all:", "--disable-pip-version-check")
    argv = own_programs.command("-m", "pip", command, *flags, *words)
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        causes = done.stderr.strip().splitlines()[-3:]
        raise WaveccError("cannot fetch NVIDIA's wheels: pip failed", *causes)
    return done.stdout
