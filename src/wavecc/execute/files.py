"""The scratch folder, and output files that appear whole or not at all."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping

from wavecc.errors import WaveccError
from wavecc.execute import estate


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def append(path: str, data: bytes) -> None:
    with open(sys.stdout.fileno() if path == "-" else path, "ab", closefd=path != "-") as file:
        file.write(data)


def new_folder(parent: str, prefix: str, outlives_a_kill: bool = False) -> str:
    """A private folder with a fresh name. (`tempfile` is slow to import.)"""
    path = os.path.abspath(os.path.join(parent, prefix + os.urandom(6).hex()))
    if not outlives_a_kill:
        estate.add_folder(path)  # first, as the kill may come at any moment
    try:
        os.mkdir(path, 0o700)
    except OSError as error:
        raise WaveccError(f"cannot create a folder in {parent}: {error.strerror}") from None
    return path


def temporary_root(environ: Mapping[str, str]) -> str:
    """As with gcc, a TMPDIR that is of no use is passed over."""
    places = (environ.get("TMPDIR") or "/tmp", "/tmp")
    return next((x for x in places if os.access(f"{x}/.", os.W_OK)), places[0])


@contextlib.contextmanager
def scratch_folder(environ: Mapping[str, str]) -> Iterator[str]:
    try:
        path = new_folder(temporary_root(environ), "wavecc-")
    except WaveccError as error:
        raise WaveccError(error.message, "set TMPDIR to a folder that you may write to") from None
    try:
        yield path
    finally:
        remove_tree(path)


def remove_tree(root: str) -> None:
    for folder, _, names in os.walk(root, topdown=False):
        for name in names:
            discard(os.path.join(folder, name))
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def discard(path: str) -> None:
    """Remove a file, but never a device such as /dev/null."""
    with contextlib.suppress(OSError):
        if path != "-" and _is_replaceable(path):
            os.unlink(path)


def publish(path: str, data: bytes | Iterable[bytes], mode: int = 0o666) -> None:
    chunks = [data] if isinstance(data, bytes) else data
    if path == "-":
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    try:
        if _is_replaceable(path):
            _replace(path, chunks, mode)
        else:
            with open(path, "wb") as file:
                file.writelines(chunks)
    except OSError as error:
        raise WaveccError(f"unable to open output file '{path}': '{error.strerror}'") from None


def rewrite(path: str, data: bytes) -> None:
    """A file that the user keeps. It stays where a link points, and keeps its permissions."""
    is_file = _is_replaceable(path) and os.path.isfile(path)
    mode = stat.S_IMODE(os.stat(path).st_mode) if is_file else None
    publish(os.path.realpath(path) if is_file else path, data, mode or 0o666)
    if mode is not None:
        os.chmod(path, mode)  # whatever the umask


def _is_replaceable(path: str) -> bool:
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return False  # they may lead to a regular file, but the name is not ours to change
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return True


def _replace(path: str, chunks: Iterable[bytes], mode: int) -> None:
    aside = os.path.join(os.path.dirname(path), f".wavecc-{os.urandom(6).hex()}")
    estate.add_file(aside)
    try:
        with open(os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(chunks)
        os.replace(aside, path)
    except BaseException:
        discard(aside)
        raise
