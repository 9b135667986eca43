"""What each flag of clang's cc1 means to us.

We have reviewed all options in `clang_options/cc1.txt`. Those that are not named here have their
whole effect in the IR or in the diagnostics. One that is not in that list may do anything.
"""

import functools
from enum import Enum, auto

from wavecc import clang_options


class Role(Enum):
    # These lose nothing.
    FRONT_END = auto()
    BACK_END = auto()  # backend/codegen_options.py reads it
    CODE_GENERATOR = auto()  # it sets something that LLVM's C API cannot, so clang takes that step
    REMARKS = auto()
    DEBUG_INFO = auto()
    SEARCH_PATH = auto()
    PER_FILE = auto()  # it differs between files and changes nothing in a precompiled header
    DEPFILE = auto()
    ACTION = auto()
    # Each of these loses what the tuples below say.
    HEADER_CONFLICT = auto()  # it needs to see the headers' text, or changes how they are found
    OPTIMISER = auto()  # it changes the optimiser's pipeline in a way that the C API cannot
    INSTRUMENTATION = auto()  # so does it, with passes that see all variables or use files
    WHOLE_JOB = auto()  # it can reach any stage, as a plugin does
    UNKNOWN = auto()
    REPORT = auto()  # it tells of this very run, or writes files that we do not replay
    WHOLE_COMMAND = auto()  # the job is no compilation, or puts its own flags into its output


COLOURS = "-fcolor-diagnostics"
_ANYTHING = (Role.WHOLE_JOB, Role.UNKNOWN, Role.REPORT)
LOSING_HEADERS = (Role.HEADER_CONFLICT, *_ANYTHING)
LOSING_OUR_BACK_END = (Role.OPTIMISER, Role.INSTRUMENTATION, Role.WHOLE_JOB, Role.UNKNOWN)
# With these, the object may depend on more than the IR: on files, paths or the bundle's size.
BEYOND_THE_IR = (Role.INSTRUMENTATION, *_ANYTHING)

# Options stand by their usual spellings. One with a value stands for that value alone, and one with
# a star for all that begin so.
TABLE = {
    Role.ACTION: "-S -emit-obj -emit-llvm -emit-llvm-bc -emit-llvm-uselists -fsyntax-only",
    Role.BACK_END: """
        -triple -target-cpu -target-feature -mllvm -O -ffp-contract= -discard-value-names
        -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops
    """,
    Role.CODE_GENERATOR: """
        -ffunction-sections -fdata-sections -fno-unique-section-names -fseparate-named-sections
        -fbasic-block-* -funique-basic-block-section-names -fsplit-machine-functions
        -fpartition-static-data-sections -fstack-size-section -fexperimental-call-graph-section
        -fno-zero-initialized-in-bss -fno-use-init-array -falign-loops= -fbinutils-version=
        -compress-debug-sections= -ggnu-pubnames -gstrict-dwarf -debugger-tuning= -gdwarf64
        -gcall-site-info -fforce-dwarf-frame -femit-dwarf-unwind= --gsframe
        -femit-compact-unwind-non-canonical -fno-dwarf-directory-asm
        -mnoexecstack -massembler-* -mrelax-* -msave-temp-labels -mincremental-linker-compatible
        --crel -mmapsyms=implicit --reloc-section-sym= --output-asm-variant= -mregnames
        -fno-verbose-asm -fno-preserve-as-comments -fenable-new-pm-codegen
        -exception-model -meabi -mfloat-abi -msoft-float -mlimit-float-precision -femulated-tls
        -mtls-size= -fno-xray-function-index -fms-hotpatch -fswift-async-fp= -mxcoff-roptr
        -mignore-xcoff-visibility
    """,
    Role.REMARKS: "-Rpass -Rpass=* -Rpass-missed* -Rpass-analysis*",
    Role.DEBUG_INFO: """
        -debug-info-kind= -dwarf-version= -dwarf-debug-flags -gkey-instructions -gno-column-info
        -fsplit-dwarf-inlining -gheterogeneous-dwarf=
    """,
    Role.SEARCH_PATH: """
        -I -iquote -isystem -idirafter -cxx-isystem -c-isystem -internal-isystem
        -internal-externc-isystem
    """,
    Role.DEPFILE: "-dependency-file -MT -MQ -MP -sys-header-deps -fdepfile-entry=",
    Role.PER_FILE: """
        -main-file-name -dumpdir -cuid= -fcuda-include-gpubinary -fembed-offload-object=
        -fdebug-compilation-dir=
        -fcoverage-compilation-dir= -fdebug-prefix-map= -fcoverage-prefix-map= -fcolor-diagnostics
        -fmessage-length= -mlink-builtin-bitcode -v -default-function-attr -split-dwarf-file
        -split-dwarf-output -object-file-name= -serialize-diagnostic-file
        -funique-source-file-identifier=
    """,
    Role.FRONT_END: "-debugger-tuning=gdb -fembed-bitcode=off",
    Role.HEADER_CONFLICT: """
        -include-pch -chain-include -ast-merge -preamble-bytes= -pch-through-* -fpch-*
        -building-pch-with-obj -relocatable-pch -fno-validate-pch -fallow-pch-*
        -fmodules -fmodules-decluse -fmodules-strict-decluse -fmodules-local-submodule-visibility
        -fmodule-file= -fmodule-map-file= -fmodule-name= -fimplicit-module-maps
        -fprebuilt-module-path= -fapinotes*
        -imacros -ivfsoverlay -vfsoverlay -remap-file -iprefix -iwithprefix* -iwithsysroot -F
        -iframework* -internal-iframework
        -H -fshow-skipped-includes -MG -MV -module-file-deps* -verify* -fmax-tokens=
        -fdiagnostics-format -fno-show-source-location -fdiagnostics-show-note-include-stack
        -femit-all-decls -fkeep-static-consts -fkeep-persistent-storage-variables
        -debug-info-macro* -fcoverage-mapping -finitial-counter-value= -fdelayed-template-parsing
        -skip-function-bodies -fincremental-extensions -fkeep-inline-functions
    """,
    Role.OPTIMISER: """
        -fmerge-functions -floop-interchange -fexperimental-loop-fusion -fveclib=
        -fdevirtualize-speculatively -fexperimental-assignment-tracking= -disable-llvm-passes
        -llvm-verify-each -no-emit-llvm-uselists -mlink-builtin-bitcode-postopt -mthread-model
        -target-abi -mabi=* -finstrument-function* -pg -ftrap-function= -fjmc -fobjc-arc
        -fno-integrated-as -fdiagnostics-show-hotness -fdiagnostics-hotness-threshold=
        -cl-fast-relaxed-math -cl-unsafe-math-optimizations -fenable-spirv-size-optimization
    """,
    Role.INSTRUMENTATION: """
        -fsanitize= -fsanitize-coverage* -fexperimental-sanitize-metadata*
        -fsanitize-skip-hot-cutoff= -fallow-runtime-check-skip-hot-cutoff=
        -fprofile-instrument* -fprofile-sample-use= -fmemory-profile* -fdebug-info-for-profiling
        -fpseudo-probe-for-profiling -coverage-data-file= -coverage-notes-file=
        -flto= -flto-unit -ffat-lto-objects -funified-lto -fthinlto-index= -fwhole-program-vtables
        -fvirtual-function-elimination -opt-record-file -stack-usage-file
        -fbasic-block-sections=list=* --hipstdpar-interpose-alloc -fcopyprof*
    """,
    Role.WHOLE_JOB: """
        -load -add-plugin -plugin-arg- -fpass-plugin= -R -gembed-source -gsrc-hash= -fclangir
        -fopenmp-host-ir-file-path -foffload-via-llvm --cuda-emit-nvcc-abi -fdynamic-debugging
        --discard-dynamic-debugging-debug-module
    """,
    Role.REPORT: """
        -ftime-report* -ftime-trace= -print-stats -stats-file= -fdebug-pass-manager -mdebug-pass
        -fdump-* -dump-coverage-mapping -dump-deserialized-decls -dump-minimization-hints=
        -print-ivar-layout --show-includes -header-include-file -diagnostic-log-file
        -dependency-dot -module-dependency-dir -as-secure-log-file -save-temps=
        -fthin-link-bitcode= -fmodule-output* -emit-symbol-graph --symbol-graph-dir=
        -fverify-debuginfo-preserve* --ssaf-* --save-dynamic-debugging-temps
        -ftime-trace-compress=
    """,
    Role.WHOLE_COMMAND: """
        -E -Eonly -analyze -analyzer-checker-help* -analyzer-checker-option-help*
        -analyzer-config-help -analyzer-list-enabled-checkers -ast-dump* -ast-list -ast-print
        -ast-view -code-completion-at -compiler-options-dump -dump-raw-tokens -dump-tokens
        -emit-cir* -emit-codegen-only -emit-header-unit -emit-html -emit-interface-stubs
        -emit-llvm-only -emit-merged-ifs -emit-module* -emit-pch -emit-reduced-module-interface
        -extract-api -fixit* -init-only -module-file-info -plugin -print-preamble
        -print-dependency-directives-minimized-source -print-enabled-extensions -print-supported-*
        -rewrite-* -templight-dump -verify-pch -help -version -cc1 -cc1as -o -x -working-directory
        -fembed-bitcode= -gcodeview
    """,
}

# The name by which an object refers to its split debug information, and where that is written.
DWO_NAME, DWO_OUTPUT = "-split-dwarf-file", "-split-dwarf-output"
DIAGNOSTICS_FILE, COVERAGE_NOTES = "-serialize-diagnostic-file", "-coverage-notes-file="
TIME_TRACE = "-ftime-trace="
BUNDLE = "-fcuda-include-gpubinary"  # which the host's object is to hold
PACKAGE = "-fembed-offload-object="  # the new driver's bitcode, which it holds in its place
# The files that a job writes beside its output, each with the suffix under which we stage it.
SIDE_FILES = {
    DWO_OUTPUT: ".dwo",
    DIAGNOSTICS_FILE: ".dia",
    COVERAGE_NOTES: ".gcno",
    TIME_TRACE: ".json",
    "-opt-record-file": ".opt",
    "-stack-usage-file": ".su",
}

# In a device job of -fgpu-rdc, they only choose the pipeline.
BEFORE_LTO = ("-flto=full", "-flto-unit")

# The back end for NVPTX always works so.
FOR_ASSEMBLY = ("-fno-integrated-as", "-fno-dwarf-directory-asm")

# clang's driver gives these `-mllvm` options to every device job. They name no file.
DRIVERS_LLVM_OPTIONS = ("-amdgpu-internalize-symbols", "-enable-memcpyopt-without-libcalls")

# clang has options of their own for a few values of these, such as -Wall.
_WITH_ANY_VALUE = ("-W", "-O", "-R")
_ROLES = {name: role for role, names in TABLE.items() for name in names.split()}
_FAMILIES = {name[:-1]: role for name, role in _ROLES.items() if name.endswith("*")}
_BEGINNINGS = tuple(_FAMILIES)


@functools.cache
def classify(word: str) -> tuple[clang_options.Spelling, Role]:
    if not (known := clang_options.match(clang_options.CC1, word)):
        return clang_options.Spelling(word, "", 0), Role.UNKNOWN
    flag = known.name + known.joined
    if flag.startswith(_WITH_ANY_VALUE):
        known = known._replace(name=flag[:2], joined=flag[2:])
    # The value of an option such as -D could make it look like another one.
    is_telling = known.name.endswith("=") or known.name in _WITH_ANY_VALUE
    flag = flag if is_telling else known.name
    if flag not in _ROLES and flag.startswith(_BEGINNINGS):
        return known, _FAMILIES[max(filter(flag.startswith, _BEGINNINGS), key=len)]
    return known, _ROLES.get(flag) or _ROLES.get(known.name, Role.FRONT_END)
