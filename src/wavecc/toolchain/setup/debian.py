"""Header packages from Debian's archive, fetched without root and without changing the system."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from urllib.parse import unquote

from wavecc.errors import WaveccError
from wavecc.toolchain.setup import retries
from wavecc.toolchain.setup.pins import Pin

SUITE = "forky"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_HELPER = "/usr/lib/apt/apt-helper"
_RETRIES = "--option=Acquire::Retries=3"
_LISTED = re.compile(r"^'(.*)' (([^_ ]+)_([^_ ]+)_\S+) (\d+) SHA256:(\w+)", re.MULTILINE)


class UnavailableError(WaveccError):
    """This machine is not set up to fetch from Debian."""


def select(
    part: str, names: Sequence[str], mirror: str | None, work: str, suite: str = SUITE
) -> list[Pin]:
    """Returns the packages alone. apt checks the signature over their hashes."""
    missing = [name for name in ("apt-get", "dpkg-deb") if not shutil.which(name)]
    if not os.path.isfile(_KEYRING):
        missing.append("debian-archive-keyring")
    if missing:
        raise UnavailableError(
            f"the conda channels lack the headers of {', '.join(names)}, and Debian's cannot be "
            f"fetched without {' and '.join(missing)}",
            f"install {' and '.join(missing)}",
        )
    pins = listed_by_apt(part, ("download", "--print-uris", *names), mirror, work, suite)
    if len(pins) != len(names):
        raise WaveccError(f"Debian has no SHA-256 to verify all of {', '.join(names)} with")
    return pins


def listed_by_apt(
    part: str, command: Sequence[str], mirror: str | None, work: str, suite: str
) -> list[Pin]:
    apt = _private_apt(mirror or _configured_mirror(), suite, work)
    retries.patiently(lambda _: _run(*apt, "update", "--error-on=any"))
    listing = _run(*apt, *command, folder=f"{work}/empty")
    return [
        Pin(part, name, unquote(version), file, url, digest, int(size))
        for url, file, name, version, size, digest in _LISTED.findall(listing)
    ]


def download(package: Pin, path: str) -> None:
    """apt does this, as it knows the machine's proxies and passwords."""
    _run(_HELPER, _RETRIES, "download-file", package.url, path, f"SHA256:{package.sha256}")


def extract(path: str, tree: str) -> None:
    os.makedirs(tree, exist_ok=True)
    _run("dpkg-deb", "--extract", path, tree)


def _configured_mirror() -> str:
    # Without --no-release-info apt lists nothing until the system has run `apt-get update`.
    listing = ("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    for uri in _run(*listing).split():
        if uri.rstrip("/").endswith("/debian"):
            return uri
    raise UnavailableError(
        "the conda channels lack some headers, and apt knows no Debian mirror to take them from",
        "name one with --debian-mirror",
    )


def _private_apt(mirror: str, suite: str, work: str) -> list[str]:
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        os.makedirs(f"{work}/{folder}", exist_ok=True)
    with open(f"{work}/sources.list", "w") as sources:
        sources.write(f"deb [arch=amd64 signed-by={_KEYRING}] {mirror} {suite} main\n")
    # The system's hooks would act on the system's own lists and cache.
    with open(f"{work}/apt.conf", "w") as hooks:
        for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"):
            hooks.write(f"#clear APT::Update::{hook};\n")
    settings = {
        "Dir::Etc::SourceList": f"{work}/sources.list",
        "Dir::Etc::SourceParts": f"{work}/empty",
        "Dir::State::Lists": f"{work}/lists",
        "Dir::State::Status": os.devnull,
        "Dir::Cache": f"{work}/cache",
        "Acquire::Languages": "none",
        "Acquire::ForceHash": "SHA256",
    }
    options = [f"--option={name}={value}" for name, value in settings.items()]
    return ["apt-get", "--quiet", _RETRIES, f"--config-file={work}/apt.conf", *options]


def _run(*argv: str, folder: str | None = None) -> str:
    done = subprocess.run(
        argv, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        causes = re.findall(r"(?m)^\S.*", done.stderr)[-5:]  # details are indented
        raise WaveccError(
            f"cannot fetch packages from Debian: {os.path.basename(argv[0])} failed", *causes
        )
    return done.stdout
