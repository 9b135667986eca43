"""The engine does all keyed work: it looks a step up, joins it with equal ones, runs it, keeps it.

A step is a `NamedTuple` with a method `async def run(self, work)`. Its fields are its key, and all
that it may read beyond the toolchain. They are plain data, or of the types in this module. If it
returns a `Result`, that is kept. Anything else is a failure, and only goes to the caller.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

from wavecc.cache import digest_of
from wavecc.cache.manifest import NOTHING, Manifest
from wavecc.errors import Declined
from wavecc.system import files

T = TypeVar("T")


class Blob(NamedTuple):
    """A file that a step reads. Only its digest is in the key."""

    digest: str
    path: str

    @staticmethod
    def of(path: str) -> "Blob":
        return Blob(digest_of(files.read(path)), path)


class Program(NamedTuple):
    """A program that a step runs. Only its contents are in the key."""

    path: str


class Output(NamedTuple):
    """A path at which a step writes files. They are kept with its result, and restored on a hit."""

    path: str
    suffixes: tuple[str, ...] = ("",)  # one for each file that it may write

    @property
    def files(self) -> list[str]:
        return [self.path + suffix for suffix in self.suffixes]


class Hint(NamedTuple, Generic[T]):
    """A value that may change how a step gets its result, but never the result."""

    value: T

    def __repr__(self) -> str:
        return "hint"


class Result(NamedTuple, Generic[T]):
    value: T
    stderr: str = ""  # its diagnostics, which a hit gives again
    observed: Manifest | Declined = NOTHING  # all else that it read, or why it cannot be kept
    was_cached: bool = False
    cpu_seconds: float = 0  # of a step of the back end that has just run


class Shelf(Enum):
    """Where the results of a kind of step are kept."""

    OTHERS = auto()  # in the cache, which is the default
    COMPILATIONS = auto()  # in several versions, with statistics and the reason for a miss
    UNITS = auto()
    HEADERS = auto()  # in a folder of its own, where the step leaves files that are used in place
    ANYWHERE = auto()  # in the private notes, if the cache will not take it
    PRIVATE = auto()  # only there, as others may be able to write the cache
    NOWHERE = auto()  # equal steps of one command are still joined


SHARED = (Shelf.COMPILATIONS, Shelf.UNITS)  # with other checkouts, and through the remote cache
SHELVES: dict[type, Shelf] = {}


def kept_on(shelf: Shelf) -> Callable[[type[T]], type[T]]:
    def register(step: type[T]) -> type[T]:
        SHELVES[step] = shelf
        return step

    return register
