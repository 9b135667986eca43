"""What a user can do about each reason to leave a fast path."""

from wavecc.errors import Declined, Why

_MOVE_IT = "Include that header after the others, so that what comes before it is precompiled"
# With these there is nothing to gain, or the next compile gains it.
_NO_LOSS = "NO_GPU_SOURCE LIGHT_BEGINNING NOT_EDITED_YET FIRST_REQUEST NOTHING_TO_LINK"
# The subject of each is a flag.
OF_FLAGS = """CLANG_ONLY_FLAG NOT_REPLAYED CONFLICTING_FLAG UNKNOWN_HEADER_FLAG NEEDS_BUNDLE
    UNHANDLED_FLAG UNHANDLED_LINKER_FLAG"""
_MODES = ("-S", "-emit-llvm", "-fsyntax-only", "-fgpu-rdc")

_BY_CURE = {
    "To have units, name an LLVM that has one in WAVECC_LLVM": "NO_LIBLLVM",
    "Unset WAVECC_PASSTHROUGH": "PASSTHROUGH",
    "Name each target with --offload-arch": "UNKNOWN_TARGETS",
    "Run 'wavetool doctor'": """SDK_COMPILER OTHER_CLANG_VERSION UNTESTED_NVPTX UNLOADABLE_LLVM
        UNOBSERVED NO_WRAPPER OTHER_TRAITS""",
    "Give it only to the builds that need it": OF_FLAGS,
    "Drop that flag": "VECTORISER_LEVEL",
    "Leave archives out of a command that compiles": "UNUSUAL_LINK",
    "Name the plugin by its path": "SEARCHED_PLUGIN",
    "Drop -fno-eliminate-unused-debug-types": "UNUSED_TYPES",
    "Add -fstandalone-debug": "CONSTRUCTOR_HOMING",
    "Leave the prefix map and SOURCE_DATE_EPOCH out of the build in which you edit": "REPRODUCIBLE",
    "Give the source as an ordinary file": "IRREGULAR_SOURCE IRREGULAR_INPUT",
    "Give that folder by its whole path": "RELATIVE_SYSTEM_FOLDER",
    "Rename that file, or take its folder off the include path": "SHADOWED_HEADER",
    "Name a cache that can be written in WAVECC_CACHE_DIR": "CACHE_READ_ONLY CACHE_UNWRITABLE",
    "Raise WAVECC_CACHE_SIZE": "NO_ROOM CACHE_EMPTY",
    "Unset WAVECC_CACHE": "CACHE_OFF",
    "None is needed, as it passes": "BEING_BUILT PRECOMPILING_FAILED REFUSED_BEFORE",
    "Let the build finish writing that file before it compiles": "CHANGED_MEANWHILE",
    "Mend or silence the warnings in those headers": """HEADER_WARNS DIAGNOSTIC_IN_HEADER
        UNUSED_FIELD""",
    "Mend those loops, or pass -Wno-pass-failed": "WARNS_FROM_IR",
    "Include that header by one spelling of its path": "TWO_SPELLINGS",
    _MOVE_IT: """RESTLESS_HEADER HEADER_FAILS_ALONE SEES_INCLUDER HOST_USES_VARIABLE UNSAVED_STATE
        UNSAVED_PRAGMA DEFINES_DECLARED DEFERRED_ERROR LAMBDA_NUMBERS MISSING_EMBED""",
    "Include HIP's header before the C++ library's": "INCLUDE_ORDER",
    "Do without that macro, or pass -Wno-deprecated-pragma": "DEPRECATED_MACRO",
    "Give the type a name": "UNNAMED_TYPE",
    "Keep what depends on the processor in a header that the file begins with": """PASTED_PROCESSOR
        MENTIONS_PROCESSOR""",
    "Move that assembly to a file of its own": "ASSEMBLY_READS_FILES",
    "Move the device's variables that have constructors to a file of their own": (
        "DEVICE_CONSTRUCTORS"
    ),
    "Mend the error": "COMMAND_REJECTED SUSPECT_HEADER SIBLING_FAILED JOB_FAILED LLVM_ERROR",
    "Report it, with the reproducer that the compile named": "BACK_END_CRASHED",
}
_CURES = {Why[name]: cure for cure, names in _BY_CURE.items() for name in names.split()}


def of(why: Declined) -> str | None:
    """Returns None if no speed was lost that could have been had."""
    if why.why.name in _NO_LOSS.split() or why.subject.startswith(_MODES):
        return None
    if why.why is Why.CLANG_ONLY_FLAG and why.subject == "-E":
        return "If ccache asks for that, do without it, as wavecc has a cache of its own"
    if why.why is Why.UNREPEATABLE and "the time" in why.detail:
        return "Set SOURCE_DATE_EPOCH, or define the date macros with -D"
    return _CURES.get(why.why, "None is known")
