"""Driving clang's front end. This module has a `clang -cc1` job as data, and variations on it."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.frontend.cc1_flags import (
    COVERAGE_NOTES,
    DRIVERS_LLVM_OPTIONS,
    FOR_ASSEMBLY,
    SIDE_FILES,
    Role,
    classify,
)
from wavecc.targets import Platform, platform_of, processor_in, triple_for

_USE_LISTS = "-emit-llvm-uselists"
_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n"})


class Flag(NamedTuple):
    name: str  # the option's usual spelling
    role: Role
    words: tuple[str, ...]
    value: str

    @property
    def label(self) -> str:
        """Returns it for a message, without a value that may be a path."""
        if self.name == "-mllvm":
            return f"-mllvm {self.value.partition('=')[0]}"
        is_path = "/" in self.value or self.name in SIDE_FILES
        return self.name.removesuffix("=") if is_path else " ".join(self.words)


class Cc1(NamedTuple):
    clang: str
    flags: tuple[Flag, ...]
    output: str
    language: str
    source: str

    @staticmethod
    def parse(argv: Sequence[str]) -> "Cc1 | None":
        """Returns the job, if it is cc1 with one input and at most one output."""
        if len(argv) < 7 or (argv[1], argv[-3]) != ("-cc1", "-x"):
            return None
        words, output = (argv[2:-5], argv[-4]) if argv[-5] == "-o" else (argv[2:-3], "")
        job = Cc1(argv[0], tuple(_flags(words)), output, argv[-2], argv[-1])
        if not platform_of(job.last("-triple")).has_integrated_assembler:
            job = job.with_role(Role.BACK_END, FOR_ASSEMBLY)
        return job

    @property
    def argv(self) -> tuple[str, ...]:
        words = (word for flag in self.flags for word in flag.words)
        return (self.clang, "-cc1", *words, "-o", self.output, "-x", self.language, self.source)

    @property
    def platform(self) -> Platform:
        return platform_of(*self.values("-triple"), *self.values("-aux-triple"))

    @property
    def processor(self) -> str:
        return self.last("-target-cpu") or processor_in(self.last("-triple"))

    @property
    def search_path(self) -> list[str]:
        return [flag.value for flag in self.flags if flag.role is Role.SEARCH_PATH]

    @property
    def side_files(self) -> list[str]:
        """Returns the files that it writes beside its output, if they are staged as that is."""
        named = ((self.last(name), suffix) for name, suffix in SIDE_FILES.items())
        return [path for path, suffix in named if path == self.output + suffix]

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Returns what follows its output's path in the path of each file that it writes."""
        return ("", *(path.removeprefix(self.output) for path in self.side_files))

    @property
    def keeps_ir(self) -> bool:
        """Returns whether its output is IR, or has some beside the machine code."""
        return any(map(self.has, ("-emit-llvm", "-emit-llvm-bc", "-flto=")))

    @property
    def second_action(self) -> Flag | None:
        """Returns one that `-Xclang` has added, for which clang's other jobs are not prepared."""
        actions = (x for x in self.flags if x.role is Role.ACTION and x.name != _USE_LISTS)
        return next(itertools.islice(actions, 1, None), None)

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

    def beginning_with(self, *words: str) -> "Cc1":
        return self._replace(flags=(*_flags(words), *self.flags))

    def with_value(self, name: str, value: str) -> "Cc1":
        (new,) = _flags([name + value] if name.endswith("=") else [name, value])
        return self._replace(flags=tuple(new if x.name == name else x for x in self.flags))

    def with_staged_side_files(self) -> "Cc1":
        job = self
        for name, suffix in SIDE_FILES.items():
            # IR names the file of its coverage notes, so that must be the real one.
            if job.has(name) and not (name == COVERAGE_NOTES and job.keeps_ir):
                job = job.with_value(name, job.output + suffix)
        return job

    def for_processor(self, name: str) -> "Cc1":
        triple = triple_for(self.last("-triple"), name)
        return self.with_value("-target-cpu", name).with_value("-triple", triple)

    def for_other_purpose(self) -> "Cc1":
        """Returns it without what would write the user's files, or report, a second time."""
        return self.without(*SIDE_FILES, Role.REPORT)

    def doing(self, *action: str, output: str) -> "Cc1":
        job = self.without(Role.ACTION).adding(*action)._replace(output=output)
        return job.with_role(Role.ACTION, ["-disable-llvm-passes"])  # we know what ours is for

    def emitting_raw_bitcode(self, output: str) -> "Cc1":
        # The optimiser's choices depend on the order of use lists, which bitcode normally forgets.
        action = ("-emit-llvm-bc", "-disable-llvm-passes", _USE_LISTS)
        return self.doing(*action, output=output)

    def with_role(self, role: Role, names: Sequence[str]) -> "Cc1":
        flags = (x._replace(role=role) if x.name + x.value in names else x for x in self.flags)
        return self._replace(flags=tuple(flags))


def _flags(words: Sequence[str]) -> Iterator[Flag]:
    position = 0
    while position < len(words):
        (name, joined, following), role = classify(words[position])
        own = tuple(words[position : (position := position + 1 + following)])
        value = own[-1] if following else joined
        if role is Role.SEARCH_PATH and value.startswith(("=", "$SYSROOT")):
            role = Role.HEADER_CONFLICT
        elif name == "-mllvm" and value in DRIVERS_LLVM_OPTIONS:
            role = Role.BACK_END
        elif name == "-mllvm":
            from wavecc.frontend import llvm_options

            role = llvm_options.role_of(value)
        yield Flag(name, role, own, value)


def quoted_path(path: str) -> str:
    """Returns the path as a string for the preprocessor, as in a line marker."""
    return f'"{path.translate(_ESCAPES)}"'
