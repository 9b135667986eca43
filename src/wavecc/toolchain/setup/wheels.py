"""NVIDIA's wheels. pip fetches them, as it knows the machine's index, proxies and passwords."""

import glob
import json
import os
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from urllib.parse import unquote

from wavecc import own_programs
from wavecc.errors import WaveccError
from wavecc.toolchain.setup import retries
from wavecc.toolchain.setup.pins import CUDA, Pin

# Those of CUDA 12 have no fatbinary. clang's wrapper includes a header of cuRAND's.
_SPECS = (
    *(f"nvidia-{name}==13.0.*" for name in ("cuda-nvcc", "cuda-runtime", "cuda-crt", "cuda-cccl")),
    "nvidia-nvvm==13.0.*",
    "nvidia-curand==10.4.0.*",
)
_ROOT = "nvidia/cu13"  # into which all of them unpack


def select() -> list[Pin]:
    # The report goes to a file, as Debian 12's pip also prints its log.
    with tempfile.NamedTemporaryFile() as report:
        command = ("install", "--dry-run", "--ignore-installed", f"--report={report.name}", *_SPECS)
        retries.patiently(lambda _: _pip(*command))
        items = json.load(report)["install"]
    wheels = []
    for item in items:
        name, source = item["metadata"]["name"], item["download_info"]
        archive = source.get("archive_info", {})  # before pip 23.1 it has only the second key
        digest = (
            archive.get("hashes", {}).get("sha256")
            or archive.get("hash", "").partition("sha256=")[2]
        )
        if not digest:
            raise WaveccError(f"the package index has no SHA-256 to verify {name} with")
        file = unquote(source["url"].rpartition("/")[2])
        wheels.append(Pin(CUDA, name, item["metadata"]["version"], file, source["url"], digest, 0))
    return wheels


def download(package: Pin, folder: str) -> None:
    _pip("download", f"--dest={folder}", package.url)


def unpack(paths: Sequence[str], work: str, root: str) -> None:
    for path in paths:
        with zipfile.ZipFile(path) as wheel:
            for member in wheel.infolist():
                is_program = member.external_attr >> 16 & 0o100 or "/bin/" in member.filename
                made = wheel.extract(member, work)
                if is_program:
                    os.chmod(made, 0o755)
    os.rename(f"{work}/{_ROOT}", root)
    # Linkers and build systems look for these.
    os.symlink("lib", f"{root}/lib64")
    for library in glob.glob(f"{glob.escape(root)}/lib/*.so.*"):
        if not os.path.lexists(link := library.rpartition(".so.")[0] + ".so"):
            os.symlink(os.path.basename(library), link)


def _pip(command: str, *words: str) -> None:
    flags = ("--quiet", "--no-deps", "--only-binary=:all:", "--disable-pip-version-check")
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        argv = own_programs.command("-m", "pip", command, *flags, f"--log={log.name}", *words)
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)
        # pip takes an index that fails for an empty one, and says otherwise only in its log.
        of_index = re.findall(r"Could not fetch URL .*Server Error.*", log.read())
    if done.returncode:
        causes = done.stderr.strip().splitlines()[-3:]
        raise WaveccError("cannot fetch NVIDIA's wheels: pip failed", *of_index[-1:], *causes)
