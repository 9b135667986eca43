"""The driver must recognise these options. Any other goes to clang as it is."""

import itertools
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from wavecc import clang_options
from wavecc.errors import WaveccError
from wavecc.settings import knobs
from wavecc.settings.knobs import Knob
from wavecc.targets import processors

NARROWING = "-Xarch_"
COMMAND_LINE = "on the command line"

_USAGE_WIDTH = 34


class Kind(Enum):
    INPUT = auto()
    OTHER = auto()
    TARGET = auto()
    PRODUCT = auto()
    NO_TARGET = auto()
    CODE_OBJECT_VERSION = auto()
    COMPRESSION = auto()
    JOBS = auto()
    SDK_PATH = auto()
    LANGUAGE = auto()
    OUTPUT = auto()
    OPTIMISATION = auto()
    COMPILE_ONLY = auto()
    EARLY_PRODUCT = auto()  # each compilation ends before it has an object
    OTHER_PRODUCT = auto()  # something is asked for that no compilation makes on its way to code
    CLANG_ONLY = auto()  # only clang's driver can run the jobs
    SIDES = auto()  # whether the host, the devices or both are compiled for
    CONFIGURATION = auto()
    DATABASE_ENTRY = auto()  # for compile_commands.json
    DIAGNOSTICS_FILE = auto()
    TIME_TRACE = auto()
    RELOCATABLE = auto()
    NEW_DRIVER = auto()
    HOST_LTO = auto()
    FOR_HOST = auto()  # it means nothing on a GPU, but clang would pass it on or reject it
    DEPFILE = auto()
    NARROWED = auto()
    SIMULATE = auto()
    TUNING = auto()
    SETTINGS_FILE = auto()
    HIP_LINK = auto()
    STANDARD_PARALLELISM = auto()
    NO_RUNTIME = auto()
    NO_GPU_HEADERS = auto()
    NO_DEVICE_LIBS = auto()
    COLOUR = auto()
    CRASH_FOLDER = auto()
    VERBOSE = auto()
    DRY_RUN = auto()
    VERSION = auto()
    OF_HIPCC = auto()
    HIPCC_QUESTION = auto()
    HELP = auto()
    HELP_HIDDEN = auto()


class Option(NamedTuple):
    """Its spellings are those that clang lacks, or reads in another way.

    The last character gives the form: `=` takes a value after an equals sign or in the next word,
    `*` a joined one, and `&` a joined one and the next word.
    """

    kind: Kind
    spellings: str = ""
    usage: str = ""
    help: str = ""
    hidden: bool = False  # it is for experts, so only --help-hidden lists it
    knob: str = ""  # the one that it sets


def _of_knob(knob: Knob) -> Option:
    spellings = [f"{flag}=" for flag in knob.flags.split()]
    usage = ", ".join(spelling + knob.usage for spelling in spellings)
    return Option(
        Kind.TUNING, " ".join(spellings), usage, knob.help, knob.is_for_experts, knob.name
    )


OPTIONS = (
    Option(
        Kind.TARGET,
        "--offload-arch= --cuda-gpu-arch= --amdgpu-target=",
        "--offload-arch=IDS",
        "Build for these targets, such as gfx90a:xnack+,gfx110X-all or sm_90, or 'native'",
    ),
    Option(
        Kind.PRODUCT,
        "--gpu-arch=",
        "--gpu-arch=PRODUCTS",
        "Build for these GPUs, such as MI300X,rx7900xtx ('wavetool targets' lists them)",
    ),
    Option(
        Kind.TARGET,
        "--offload-id=",
        "--offload-id=IDS",
        "Build for exactly these target IDs, as --offload-arch does",
        hidden=True,
    ),
    Option(
        Kind.NO_TARGET,
        "--no-offload-arch= --no-cuda-gpu-arch=",
        "--no-offload-arch=IDS",
        "Drop these of the targets named so far, or 'all'",
    ),
    Option(
        Kind.SIMULATE,
        "--gpu-simulate",
        "--gpu-simulate",
        "Build a program whose kernels run on the CPU; give it when linking too",
    ),
    Option(
        Kind.SETTINGS_FILE,
        "--gpu-settings=",
        "--gpu-settings=FILE",
        "Read settings for single kernels from this TOML file",
    ),
    *(_of_knob(knob) for knob in knobs.KNOBS if knob.flags),
    Option(
        Kind.TUNING,
        "--gpu-threshold=",
        "--gpu-threshold KIND=N, --gpu-threshold=KIND=N",
        "Set a threshold for device code. The kinds follow, with LLVM's values",
        hidden=True,
    ),
    Option(
        Kind.JOBS,
        "--offload-jobs= -parallel-jobs=",
        "--offload-jobs=N, -parallel-jobs=N",
        "Run at most N processes at once (default: one for each CPU)",
    ),
    Option(Kind.SDK_PATH, "--rocm-path=", "--rocm-path=DIR", "Use the ROCm SDK in DIR"),
    Option(Kind.SDK_PATH, "--hip-path=", "--hip-path=DIR", "Use HIP's headers and runtime in DIR"),
    Option(
        Kind.SDK_PATH,
        "--rocm-device-lib-path= --hip-device-lib-path=",
        "--rocm-device-lib-path=DIR",
        "Use the device libraries in DIR",
    ),
    Option(Kind.SDK_PATH, "--cuda-path=*", "--cuda-path=DIR", "Use the CUDA toolkit in DIR"),
    Option(Kind.NARROWED, "-Xarch_&", "-Xarch_TARGET OPTION", "Apply OPTION to one target alone"),
    Option(Kind.COMPILE_ONLY, "", "-c", "Compile, and do not link"),
    Option(Kind.OUTPUT, "", "-o FILE", "Write the output to FILE"),
    Option(Kind.DRY_RUN, "", "-###", "Print the jobs, and run none"),
    Option(Kind.VERBOSE, "", "-v", "Say what happened to each job"),
    Option(Kind.VERSION, "", "--version", "Print the versions of wavecc, HIP and clang"),
    Option(Kind.HELP, "-h", "--help", "Print this"),
    Option(Kind.HELP_HIDDEN, "", "--help-hidden", "Add experts' and clang's options"),
    Option(Kind.OF_HIPCC, "--hipcc* -use-staticlib -use-sharedlib"),
    Option(Kind.HIPCC_QUESTION, "--short-version --cxxflags --ldflags"),
)
# clang's options, by their usual spellings. One with a value stands for that value alone, and one
# with a star for all that begin so.
OF_CLANG = {
    Kind.COMPILE_ONLY: "-c",
    Kind.OUTPUT: "-o",
    Kind.DRY_RUN: "-###",
    Kind.VERBOSE: "-v",
    Kind.VERSION: "--version",
    Kind.HELP: "-help",
    Kind.HELP_HIDDEN: "--help-hidden",
    Kind.CODE_OBJECT_VERSION: "-mcode-object-version=",
    Kind.COMPRESSION: "--offload-compress --no-offload-compress",
    Kind.LANGUAGE: "-x",
    Kind.OPTIMISATION: "-O -O0 -O4 -Ofast",
    Kind.EARLY_PRODUCT: "-S -emit-llvm -fsyntax-only",
    Kind.OTHER_PRODUCT: """-E -M -MM -emit-ast -emit-cir --precompile --analyze -extract-api
        -module-file-info -verify-pch -rewrite-objc -rewrite-legacy-objc""",
    Kind.CLANG_ONLY: """-save-temps= -MV -gen-cdb-fragment-path
        -working-directory -gen-reproducer= -fproc-stat-report* -fdriver-only -time -ccc-print-*
        -print-* --print-* -dumpversion -dumpmachine""",
    Kind.OTHER: "-gen-reproducer=off",
    Kind.SIDES: "--offload-host-only --offload-device-only --offload-host-device",
    Kind.CONFIGURATION: "--config=",
    Kind.DATABASE_ENTRY: "-MJ",
    Kind.DIAGNOSTICS_FILE: "-serialize-diagnostics",
    Kind.TIME_TRACE: "-ftime-trace -ftime-trace=",
    Kind.RELOCATABLE: "-fgpu-rdc -fno-gpu-rdc",
    Kind.NEW_DRIVER: "--offload-new-driver --no-offload-new-driver",
    Kind.HOST_LTO: "-flto= -fno-lto",
    Kind.DEPFILE: "-MD -MMD -MP -MF -MQ -MT -Wp,-MD,* -Wp,-MMD,*",
    Kind.FOR_HOST: """-fcf-protection= -fzero-call-used-regs= -fpatchable-function-entry=
        -ftls-model= -fveclib= -mcmodel= -mfpmath= -mfunction-return= -mindirect-branch-cs-prefix
        -mno-red-zone -mspeculative-load-hardening -mstackrealign -mtls-dialect=""",
    Kind.HIP_LINK: "--hip-link",
    Kind.STANDARD_PARALLELISM: "--hipstdpar",
    Kind.NO_RUNTIME: "-no-hip-rt -nostdlib -r -static -static-pie --emit-static-lib",
    Kind.NO_GPU_HEADERS: "--no-offload-inc",
    Kind.NO_DEVICE_LIBS: "--no-offloadlib",
    Kind.COLOUR: "-fcolor-diagnostics -fno-color-diagnostics -fdiagnostics-color=",
    Kind.CRASH_FOLDER: "-fcrash-diagnostics-dir=",
}
TARGET_KINDS = (Kind.TARGET, Kind.PRODUCT, Kind.NO_TARGET)
TUNING_KINDS = (Kind.TUNING, Kind.SETTINGS_FILE)
QUESTION_KINDS = (Kind.HELP, Kind.HELP_HIDDEN, Kind.HIPCC_QUESTION, Kind.VERSION)


class Word(NamedTuple):
    text: str
    origin: str  # for messages


class Arg(NamedTuple):
    option: Option
    words: tuple[str, ...]  # as the user typed them
    name: str  # the usual spelling, which an input lacks
    value: str
    origin: str
    scope: str = ""  # what follows -Xarch_, if that narrows an option of ours

    @property
    def spelling(self) -> str:
        return self.words[1 if self.scope else 0].partition("=")[0]

    @property
    def flag(self) -> str:
        """Returns it as one word, which is the same for all of its spellings."""
        return self.name + self.value

    @property
    def kind(self) -> Kind:
        return self.option.kind

    def narrowed_to(self, target: str) -> "Arg":
        """Returns this argument of -Xarch_ for another target."""
        words = (NARROWING + target, *self.words[1:])
        return self._replace(words=words, scope=target if self.scope else "")


def _index() -> tuple[dict[str, tuple[Option, bool]], dict[str, tuple[Option, bool]]]:
    """Returns whole words and prefixes, each with its option and whether a value follows."""
    whole, prefixes = {}, {}
    for option in OPTIONS:
        for spelling in option.spellings.split():
            name, form = spelling[:-1], spelling[-1]
            if form == "=":
                whole[name] = (option, True)
            if form in "=*&":
                prefixes[spelling if form == "=" else name] = (option, form == "&")
            else:
                whole[spelling] = (option, False)
    return whole, dict(sorted(prefixes.items(), key=lambda item: -len(item[0])))


_WHOLE, _PREFIXES = _index()
_KINDS = {name: kind for kind, names in OF_CLANG.items() for name in names.split()}
_FAMILIES = {name[:-1]: kind for name, kind in _KINDS.items() if name.endswith("*")}


def scan(texts: Iterable[str], origin: str = COMMAND_LINE) -> list[Arg]:
    return scan_words(Word(text, origin) for text in texts)


def scan_words(words: Iterable[Word]) -> list[Arg]:
    arguments: list[Arg] = []
    remaining = iter(words)
    for word in remaining:
        if word.text == "--":  # it is dropped, so that flags of ours can follow the user's
            paths = (x._replace(text=_as_path(x.text)) for x in remaining)
            return [*arguments, *(_argument(path, remaining) for path in paths)]
        argument = _argument(word, remaining)
        if argument.kind is Kind.NARROWED and _match(argument.value).option.kind in TUNING_KINDS:
            inner = _argument(Word(argument.value, word.origin), remaining)
            argument = inner._replace(
                words=(word.text, *inner.words), scope=_match(word.text).joined
            )
        if word.text.startswith(NARROWING):
            # clang would take a family for a target that is not being built.
            arguments += map(argument.narrowed_to, processors.expanded(word.text[len(NARROWING) :]))
        else:
            arguments.append(argument)
    return arguments


def _as_path(text: str) -> str:
    return f"./{text}" if text.startswith("-") and text != "-" else text


def help_lines(with_hidden: bool) -> Iterator[str]:
    for option in OPTIONS:
        if option.help and (with_hidden or not option.hidden):
            yield _help_line(option.usage, option.help)
            if option.kind is Kind.TUNING and not option.knob:
                yield from (_help_line(f"  {k.name}", k.help) for k in knobs.THRESHOLDS.values())


def _help_line(usage: str, text: str) -> str:
    if len(usage) > _USAGE_WIDTH:
        return f"  {usage}\n  {'':{_USAGE_WIDTH}}  {text}"
    return f"  {usage:{_USAGE_WIDTH}}  {text}"


class _Match(NamedTuple):
    option: Option
    name: str
    joined: str = ""
    following: int = 0  # words


def _argument(word: Word, remaining: Iterator[Word]) -> Arg:
    option, name, joined, count = _match(word.text)
    following = [other.text for other in itertools.islice(remaining, count)]
    if len(following) < count:
        values = "1 value" if count == 1 else f"{count} values"
        raise WaveccError(f"argument to '{word.text}' is missing (expected {values})")
    return Arg(option, (word.text, *following), name, [joined, *following][-1], word.origin)


def _match(text: str) -> _Match:
    if text == "-" or (text and not text.startswith("-")):
        return _Match(Option(Kind.INPUT), "", text)
    if text in _WHOLE:
        option, takes_next = _WHOLE[text]
        return _Match(option, f"{text}=" if takes_next else text, "", takes_next)
    for prefix, (option, takes_next) in _PREFIXES.items():
        if text.startswith(prefix):
            return _Match(option, prefix, text[len(prefix) :], takes_next)
    if not (known := clang_options.match(clang_options.DRIVER, text)):
        return _Match(Option(Kind.OTHER), text)
    flag = known.name + known.joined
    of_family = (kind for prefix, kind in _FAMILIES.items() if flag.startswith(prefix))
    # The value of an option such as -u could make it look like another one.
    kind = _KINDS.get(flag) if known.name.endswith("=") else None
    return _Match(Option(kind or _KINDS.get(known.name) or next(of_family, Kind.OTHER)), *known)
