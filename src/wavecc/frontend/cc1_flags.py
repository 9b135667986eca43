"""What each flag of clang's cc1 means to us.

This is a list of the flags that we understand. A job with any other flag runs exactly as clang's
driver wrote it, so a gap here costs time and never correctness.
"""

from enum import Enum, auto


class Role(Enum):
    FRONT_END = auto()  # its whole effect is in the IR or the diagnostics
    BACK_END = auto()  # backend/codegen_options.py reads it
    CODE_GENERATOR = auto()  # it sets something that LLVM's C API cannot
    REMARKS = auto()
    DEBUG_INFO = auto()
    SEARCH_PATH = auto()
    PER_FILE = auto()  # it differs between files and changes nothing in a precompiled header
    DEPFILE = auto()
    ACTION = auto()
    UNKNOWN = auto()


# A final ":" marks a flag whose value is the next word, and a final "*" one with a joined value.
_TABLE = {
    Role.ACTION: "-S -emit-obj -emit-llvm-bc -emit-llvm-uselists",
    Role.BACK_END: """
        -triple: -target-cpu: -target-feature: -mllvm: -O* -ffp-contract=* -discard-value-names
        -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops
    """,
    Role.CODE_GENERATOR: """
        -ffunction-sections -fdata-sections -fno-unique-section-names -mnoexecstack
        -fno-zero-initialized-in-bss --compress-debug-sections=* -ggnu-pubnames -gstrict-dwarf
        -debugger-tuning=lldb
    """,
    Role.REMARKS: "-Rpass*",
    Role.DEBUG_INFO: """
        -debug-info-kind=* -dwarf-version=* -dwarf-debug-flags: -gkey-instructions
        -gno-column-info -fsplit-dwarf-inlining
    """,
    Role.SEARCH_PATH: """
        -I: -I* -iquote: -isystem: -idirafter: -cxx-isystem: -c-isystem:
        -internal-isystem: -internal-externc-isystem:
    """,
    Role.DEPFILE: "-dependency-file: -MT: -MP -sys-header-deps -fdepfile-entry=*",
    Role.PER_FILE: """
        -main-file-name: -dumpdir: -cuid=* -fcuda-include-gpubinary: -fdebug-compilation-dir=*
        -fcoverage-compilation-dir=* -fdebug-prefix-map=* -fcoverage-prefix-map=*
        -fcolor-diagnostics -fno-color-diagnostics -fmessage-length=* -mlink-builtin-bitcode: -v
        -default-function-attr: -split-dwarf-file: -split-dwarf-output:
    """,
    Role.FRONT_END: """
        -D: -D* -U: -U* -include: -isysroot: -resource-dir: -nostdsysteminc -nostdinc++
        -fmacro-prefix-map=* -source-date-epoch: -std=* -stdlib=* -pthread -fopenmp -fopenmp-simd
        -W* -w -pedantic -pedantic-errors -ferror-limit: -fwarn-stack-size=* -fno-show-column
        -fno-caret-diagnostics -fno-diagnostics-show-option -fdiagnostics-absolute-paths
        -fdiagnostics-show-template-tree -fno-elide-type -ftemplate-backtrace-limit=*
        -fmacro-backtrace-limit=* -fconstexpr-backtrace-limit=* -ftemplate-depth=*
        -fconstexpr-steps=* -fconstexpr-depth=* -fbracket-depth:
        -disable-free -clear-ast-before-backend -disable-llvm-verifier -debugger-tuning=gdb
        -aux-triple: -aux-target-cpu: -aux-target-feature: -tune-cpu: -mprefer-vector-width=*
        -mrelocation-model: -pic-level: -pic-is-pie -fhalf-no-semantic-interposition -fno-plt
        -mframe-pointer=* -mconstructor-aliases -funwind-tables=* -faddrsig -fdwarf2-cfi-asm -Qn
        -stack-protector: -stack-protector-buffer-size: -fstack-clash-protection -fcf-protection=*
        -fzero-call-used-regs=* -fpatchable-function-entry=* -ftls-model=* -enable-tlsdesc
        -mcmodel=* -mlarge-data-threshold=* -mfpmath: -mfunction-return=*
        -mindirect-branch-cs-prefix -disable-red-zone -mspeculative-load-hardening -mstackrealign
        -ftrivial-auto-var-init=* -fstrict-flex-arrays=* -fextend-variable-liveness=*
        -fvisibility=* -fvisibility-inlines-hidden -fapply-global-visibility-to-externs
        -fcxx-exceptions -fexceptions -fno-rtti -fno-threadsafe-statics -fno-autolink
        -fdeprecated-macro -fno-deprecated-macro -fgnuc-version=* -fskip-odr-check-in-gmf
        -fno-implicit-modules -fclang-abi-compat=* -fno-elide-constructors -fchar8_t -fno-char8_t
        -faligned-allocation -fsized-deallocation -fno-sized-deallocation -fshort-enums
        -fno-signed-char -relaxed-aliasing -fwrapv -fwrapv-pointer -fno-delete-null-pointer-checks
        -fno-inline -fno-inline-functions -finline-functions -fno-builtin -fno-builtin-*
        -fmath-errno -frounding-math -fno-rounding-math -ffast-math -ffinite-math-only
        -funsafe-math-optimizations -menable-no-infs -menable-no-nans -fapprox-func -mreassociate
        -fno-signed-zeros -freciprocal-math -complex-range=* -ffp-exception-behavior=*
        -fdenormal-fp-math=* -fdenormal-fp-math-f32=*
        -fcuda-is-device -fcuda-allow-variadic-functions -fhip-new-launch-api -fgpu-defer-diag
        -fgpu-approx-transcendentals -fgpu-default-stream=* --gpu-max-threads-per-block=*
        -fgpu-allow-device-init -fno-hip-fp32-correctly-rounded-divide-sqrt -foffload-uniform-block
        -fno-offload-uniform-block -mcode-object-version=* -mprintf-kind=* -mno-amdgpu-ieee
        -fatomic-ignore-denormal-mode -fatomic-remote-memory -fatomic-fine-grained-memory
        --no-offloadlib -fgpu-rdc
        -target-sdk-version=* -no-integrated-as -fno-dwarf-directory-asm --offload-new-driver
    """,
}

# The name by which an object refers to its split debug information, and where that is written.
DWO_NAME, DWO_OUTPUT = "-split-dwarf-file", "-split-dwarf-output"

# They are known only in a device job of -fgpu-rdc, where they choose the pipeline.
BEFORE_LTO = ("-flto=full", "-flto-unit")

# These are known only in a job for NVPTX, whose back end always works so.
FOR_ASSEMBLY = ("-S", "-no-integrated-as", "-fno-dwarf-directory-asm")

_ROWS = [(word, role) for role, words in _TABLE.items() for word in words.split()]
_EXACT = {word.removesuffix(":"): (role, word[-1] == ":") for word, role in _ROWS}
_JOINED = [(word[:-1], role) for word, role in _ROWS if word[-1] == "*"]


def classify(word: str) -> tuple[str, Role, bool]:
    """Returns its name without any joined value, its role, and whether it takes the next word."""
    if word in _EXACT:
        return word, *_EXACT[word]
    for prefix, role in _JOINED:
        if word.startswith(prefix):
            return prefix, role, False
    return word, Role.UNKNOWN, False
