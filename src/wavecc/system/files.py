"""The scratch folder, and output files that appear whole or not at all."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.system import cleanup


class Status(NamedTuple):
    mode: int
    device: int
    inode: int
    size: int
    changed_at: int  # by the file system's clock, so it is only ever compared with itself

    @staticmethod
    def of(status: os.stat_result) -> "Status":
        return Status(
            status.st_mode, status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        )


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def read_within(path: str, most_bytes: int, kind: str) -> bytes:
    """Returns the bytes of a file that the user has named. `kind` is what messages call it."""
    try:
        with open(path, "rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise WaveccError(f"cannot read the {kind} '{path}': {error.strerror}") from None
    if len(data) > most_bytes:
        raise WaveccError(f"the {kind} '{path}' is over the limit of {most_bytes >> 20} MiB")
    return data


def not_utf8(path: str, error: UnicodeDecodeError) -> WaveccError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return WaveccError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8")


def write(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def duplicate(path: str, copy: str) -> None:
    try:
        os.link(path, copy)
    except OSError:
        write(copy, read(path))


def append(path: str, data: bytes) -> None:
    if path == "-":
        publish(path, data)
        return
    with open(path, "ab") as file:
        file.write(data)


def new_folder(parent: str, prefix: str, outlives_a_kill: bool = False) -> str:
    """A private folder with a fresh name. (`tempfile` is slow to import.)"""
    path = os.path.abspath(os.path.join(parent, prefix + os.urandom(6).hex()))
    if not outlives_a_kill:
        cleanup.add_folder(path)  # first, as the kill may come at any moment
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


def discard_output(path: str) -> None:
    """The job that writes it has failed. Like clang, we spare a file that we may not write."""
    if os.access(path, os.W_OK):
        discard(path)


def discard_if_begun(output: cleanup.PendingOutput) -> None:
    """Its writer was cut short. A file that it had not touched yet is still the user's."""
    if cleanup.PendingOutput.of(output.path) != output:
        discard(output.path)


def require_writable(path: str) -> None:
    """A rename could replace a read-only file, but clang refuses to."""
    if path != "-" and os.path.isfile(path) and not os.access(path, os.W_OK):
        raise _cannot_open(path, os.strerror(errno.EPERM))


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
        raise _cannot_open(path, error.strerror) from None


def rewrite(path: str, data: bytes) -> None:
    """The result is that of writing into the file: its links, owner and permissions all stay.

    Where a rename gives the same, it is used, so that a full disk cannot cost the old contents.
    """
    if path == "-":
        publish(path, data)
        return
    try:
        if not (_is_replaceable(path) and _rewrite_by_rename(os.path.realpath(path), data)):
            write(path, data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _cannot_open(path, error.strerror) from None


def _rewrite_by_rename(path: str, data: bytes) -> bool:
    """False if a new file could not take the place of the old one in every way."""
    if not os.path.exists(path):
        _replace(path, [data], 0o666)
        return True
    status = os.stat(path)
    is_ours_alone = (status.st_nlink, status.st_uid, status.st_gid) == (1, os.getuid(), os.getgid())
    if not (is_ours_alone and os.access(path, os.W_OK)):
        return False
    if not os.access(os.path.dirname(path), os.W_OK):
        return False
    _replace(path, [data], stat.S_IMODE(status.st_mode))
    os.chmod(path, stat.S_IMODE(status.st_mode))  # whatever the umask
    return True


def _cannot_open(path: str, cause: str | None) -> WaveccError:
    return WaveccError(f"unable to open output file '{path}': '{cause}'")


def _is_replaceable(path: str) -> bool:
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return False  # they may lead to a regular file, but the name is not ours to change
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return True


def _replace(path: str, chunks: Iterable[bytes], mode: int) -> None:
    aside = os.path.join(os.path.dirname(path), f".wavecc-{os.urandom(6).hex()}")
    cleanup.add_file(aside)
    try:
        with open(os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(chunks)
        os.replace(aside, path)
    except BaseException:
        discard(aside)
        raise
