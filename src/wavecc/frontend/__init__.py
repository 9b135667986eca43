"""Driving clang's front end. This module has a `clang -cc1` job as data, and variations on it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.frontend.cc1_flags import FOR_ASSEMBLY, Role, classify
from wavecc.targets import Platform, platform_of

_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n"})


class Flag(NamedTuple):
    name: str
    role: Role
    words: tuple[str, ...]

    @property
    def value(self) -> str:
        return self.words[1] if len(self.words) > 1 else self.words[0][len(self.name) :]


class Cc1(NamedTuple):
    clang: str
    flags: tuple[Flag, ...]
    output: str
    language: str
    source: str

    @staticmethod
    def parse(argv: Sequence[str]) -> "Cc1 | None":
        """Returns the job, if it is cc1 with one input and one output."""
        if len(argv) < 7 or (argv[1], argv[-5], argv[-3]) != ("-cc1", "-o", "-x"):
            return None
        job = Cc1(argv[0], tuple(_flags(argv[2:-5])), argv[-4], argv[-2], argv[-1])
        if platform_of(job.last("-triple")).has_integrated_assembler:
            job = job.with_role(Role.UNKNOWN, FOR_ASSEMBLY)
        return job

    @property
    def argv(self) -> tuple[str, ...]:
        words = (word for flag in self.flags for word in flag.words)
        return (self.clang, "-cc1", *words, "-o", self.output, "-x", self.language, self.source)

    @property
    def platform(self) -> Platform:
        return platform_of(*self.values("-triple"), *self.values("-aux-triple"))

    @property
    def search_path(self) -> list[str]:
        return [flag.value for flag in self.flags if flag.role is Role.SEARCH_PATH]

    def has(self, name: str) -> bool:
        return any(flag.name == name for flag in self.flags)

    def values(self, name: str) -> list[str]:
        return [flag.value for flag in self.flags if flag.name == name]

    def last(self, name: str, default: str = "") -> str:
        return [default, *self.values(name)][-1]

    def first_with(self, *roles: Role) -> Flag | None:
        return next((flag for flag in self.flags if flag.role in roles), None)

    def without(self, *unwanted: str | Role) -> "Cc1":
        kept = (f for f in self.flags if f.name not in unwanted and f.role not in unwanted)
        return self._replace(flags=tuple(kept))

    def adding(self, *words: str) -> "Cc1":
        return self._replace(flags=(*self.flags, *_flags(words)))

    def doing(self, *action: str, output: str) -> "Cc1":
        job = self.without(Role.ACTION).adding(*action)._replace(output=output)
        return job.with_role(Role.ACTION, ["-disable-llvm-passes"])  # we know what ours is for

    def emitting_raw_bitcode(self, output: str) -> "Cc1":
        # The optimiser's choices depend on the order of use lists, which bitcode normally forgets.
        action = ("-emit-llvm-bc", "-disable-llvm-passes", "-emit-llvm-uselists")
        return self.doing(*action, output=output)

    def with_role(self, role: Role, names: Sequence[str]) -> "Cc1":
        flags = (flag._replace(role=role) if flag.name in names else flag for flag in self.flags)
        return self._replace(flags=tuple(flags))


def _flags(words: Sequence[str]) -> Iterator[Flag]:
    position = 0
    while position < len(words):
        name, role, takes_next = classify(words[position])
        end = position + (2 if takes_next else 1)
        flag = Flag(name, role, tuple(words[position:end]))
        is_under_sysroot = role is Role.SEARCH_PATH and flag.value.startswith(("=", "$SYSROOT"))
        yield flag._replace(role=Role.UNKNOWN) if is_under_sysroot else flag
        position = end


def quoted_path(path: str) -> str:
    """Returns the path as a string for the preprocessor, as in a line marker."""
    return f'"{path.translate(_ESCAPES)}"'
