"""The driver must recognise these options. Any other goes to clang as it is."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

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
    OTHER_PRODUCT = auto()  # something other than objects or a program is asked for
    CLANG_ONLY = auto()  # only clang's driver can run the jobs
    HOST_ONLY = auto()
    RELOCATABLE = auto()
    HOST_LTO = auto()
    FOR_HOST = auto()  # it means nothing on a GPU, but clang would pass it on or reject it
    DEPFILE = auto()
    NARROWED = auto()
    SIMULATE = auto()
    TUNING = auto()
    SETTINGS_FILE = auto()
    HIP_LINK = auto()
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
    """A spelling's last character gives its form.

    `=` takes a value after an equals sign or in the next word, `:` one in the next word, `*` a
    joined one, `+` a joined one or else the next word, and `&` a joined one and the next word.
    """

    kind: Kind
    spellings: str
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
    Option(Kind.COMPILE_ONLY, "-c --compile", "-c", "Compile, and do not link"),
    Option(Kind.OUTPUT, "-o+ --output=", "-o FILE", "Write the output to FILE"),
    Option(Kind.DRY_RUN, "-###", "-###", "Print the jobs, and run none"),
    Option(Kind.VERBOSE, "-v --verbose", "-v", "Say what happened to each job"),
    Option(Kind.VERSION, "--version", "--version", "Print the versions of wavecc, HIP and clang"),
    Option(Kind.HELP, "--help -help -h", "--help", "Print this"),
    Option(Kind.HELP_HIDDEN, "--help-hidden", "--help-hidden", "Add experts' and clang's options"),
    Option(Kind.CODE_OBJECT_VERSION, "-mcode-object-version=*"),
    Option(Kind.COMPRESSION, "--offload-compress --no-offload-compress"),
    Option(Kind.LANGUAGE, "-x+ --language="),
    Option(Kind.OPTIMISATION, "-O* --optimize --optimize=*"),
    Option(
        Kind.OTHER_PRODUCT,
        """-E --preprocess -S --assemble -M --dependencies -MM --user-dependencies -fsyntax-only
        -emit-llvm -emit-ast --precompile --analyze --cuda-device-only --offload-device-only""",
    ),
    Option(
        Kind.CLANG_ONLY,
        """--offload-new-driver -save-temps* --save-temps* -MJ+ -MV -gen-cdb-fragment-path:
        -working-directory+ -serialize-diagnostics: --serialize-diagnostics: -gen-reproducer*
        -fproc-stat-report* -fdriver-only -time -ccc-print-* -print-* --print-* -dumpversion
        -dumpmachine --""",
    ),
    Option(Kind.OF_HIPCC, "--hipcc* -use-staticlib -use-sharedlib"),
    Option(Kind.HIPCC_QUESTION, "--short-version --cxxflags --ldflags"),
    Option(Kind.HOST_ONLY, "--cuda-host-only --offload-host-only"),
    Option(Kind.RELOCATABLE, "-fgpu-rdc -fcuda-rdc -fno-gpu-rdc -fno-cuda-rdc"),
    Option(Kind.HOST_LTO, "-flto -flto=* -fno-lto"),
    Option(
        Kind.DEPFILE,
        """-MD -MMD -MP -MF+ -MQ+ -MT+ -Wp,-MD,* -Wp,-MMD,* --write-dependencies
        --write-user-dependencies""",
    ),
    Option(
        Kind.FOR_HOST,
        """-fcf-protection* -fzero-call-used-regs=* -fpatchable-function-entry=* -ftls-model=*
        -fveclib=* -mcmodel=* -mfpmath=* -mfunction-return=* -mindirect-branch-cs-prefix
        -mno-red-zone -mspeculative-load-hardening -mstackrealign -mtls-dialect=*""",
    ),
    Option(Kind.HIP_LINK, "--hip-link"),
    Option(Kind.NO_RUNTIME, "-no-hip-rt -nostdlib -r -static -static-pie --emit-static-lib"),
    Option(Kind.NO_GPU_HEADERS, "-nogpuinc -nocudainc --no-offload-inc"),
    Option(Kind.NO_DEVICE_LIBS, "-nogpulib -nocudalib --no-offloadlib"),
    Option(
        Kind.COLOUR,
        "-fcolor-diagnostics -fno-color-diagnostics -fdiagnostics-color* -fno-diagnostics-color",
    ),
    Option(Kind.CRASH_FOLDER, "-fcrash-diagnostics-dir=*"),
    # These are here so that their values are not taken for inputs or for options of ours.
    Option(
        Kind.OTHER,
        """-A: -B: -D: -F: -G: -I: -L: -T: -U: -b: -e: -l: -u: -z: -Xanalyzer:
        -Xassembler: -Xclang: -Xclangas: -Xcuda-fatbinary: -Xcuda-ptxas: -Xlinker:
        -Xoffload-compiler& -Xoffload-linker& -Xopenmp-target& -Xpreprocessor: -arch:
        -ccc-gcc-name: -ccc-install-dir: -cxx-isystem: -dependency-dot: -dependency-file: -dumpdir:
        -fmodules-user-build-path: -idirafter: -iframework: -imacros: -imultilib: -include:
        -include-pch: -iprefix: -iquote: -isysroot: -isystem: -isystem-after: -ivfsoverlay:
        -iwithprefix: -iwithprefixbefore: -iwithsysroot: -meabi: -mllvm: -module-dependency-dir:
        -mthread-model: -resource-dir: -rpath: -stdlib++-isystem: -target: -vfsoverlay:
        --analyzer-output: --config: --define-macro: --for-linker: --force-link: --imacros:
        --include: --include-directory: --include-directory-after: --library-directory:
        --no-system-header-prefix: --param: --prefix: --rtlib: --std: --stdlib: --sysroot:
        --system-header-prefix: --undefine-macro: -offload-* -object*""",
    ),
)
TARGET_KINDS = (Kind.TARGET, Kind.PRODUCT, Kind.NO_TARGET)
TUNING_KINDS = (Kind.TUNING, Kind.SETTINGS_FILE)
QUESTION_KINDS = (Kind.HELP, Kind.HELP_HIDDEN, Kind.HIPCC_QUESTION, Kind.VERSION)
_OTHER = Option(Kind.OTHER, "")
_INPUT = Option(Kind.INPUT, "")


class Word(NamedTuple):
    text: str
    origin: str  # for messages


class Arg(NamedTuple):
    option: Option
    words: tuple[str, ...]  # as the user typed them
    value: str
    origin: str
    scope: str = ""  # what follows -Xarch_, if that narrows an option of ours

    @property
    def spelling(self) -> str:
        return self.words[1 if self.scope else 0].partition("=")[0]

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
            if form in "=:+":
                whole[name] = (option, True)
            if form in "=*+&":
                prefixes[spelling if form == "=" else name] = (option, form == "&")
            elif form != ":":
                whole[spelling] = (option, False)
    return whole, dict(sorted(prefixes.items(), key=lambda item: -len(item[0])))


_WHOLE, _PREFIXES = _index()


def scan(texts: Iterable[str], origin: str = COMMAND_LINE) -> list[Arg]:
    return scan_words(Word(text, origin) for text in texts)


def scan_words(words: Iterable[Word]) -> list[Arg]:
    arguments: list[Arg] = []
    remaining = iter(words)
    for word in remaining:
        argument = _argument(word, remaining)
        if argument.kind is Kind.NARROWED and _match(argument.value)[0].kind in TUNING_KINDS:
            inner = _argument(Word(argument.value, word.origin), remaining)
            argument = inner._replace(words=(word.text, *inner.words), scope=_match(word.text)[2])
        if word.text.startswith(NARROWING):
            # clang would take a family for a target that is not being built.
            arguments += map(argument.narrowed_to, processors.expanded(word.text[len(NARROWING) :]))
        else:
            arguments.append(argument)
    return arguments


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


def _argument(word: Word, remaining: Iterator[Word]) -> Arg:
    option, takes_next, joined = _match(word.text)
    if not takes_next:
        return Arg(option, (word.text,), joined, word.origin)
    if following := next(remaining, None):
        return Arg(option, (word.text, following.text), following.text, word.origin)
    raise WaveccError(f"argument to '{word.text}' is missing (expected 1 value)")


def _match(text: str) -> tuple[Option, bool, str]:
    """Returns the option, whether the next word is its value, and any value joined to it."""
    if text == "-" or (text and not text.startswith("-")):
        return _INPUT, False, text
    if text in _WHOLE:
        option, takes_next = _WHOLE[text]
        return option, takes_next, ""
    for prefix, (option, takes_next) in _PREFIXES.items():
        if text.startswith(prefix):
            return option, takes_next, text[len(prefix) :]
    return _OTHER, False, ""
