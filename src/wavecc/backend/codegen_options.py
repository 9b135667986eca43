"""Reads the options of the optimiser and the code generator from a device cc1 job."""

from wavecc.backend import BEFORE_LINK, LINK, CodegenOptions
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DIAGNOSTICS_FILE, DWO_NAME, LOSING_OUR_BACK_END, Role
from wavecc.targets import triple_for

# cc1's -O value: (name of LLVM's pipeline, level of the code generator)
_LEVELS = {
    "0": ("O0", 0),
    "1": ("O1", 1),
    "g": ("O1", 1),
    "2": ("O2", 2),
    "s": ("Os", 2),
    "z": ("Oz", 2),
    "3": ("O3", 3),
    "fast": ("O3", 3),
}
_BITCODE_ACTIONS = ["-emit-llvm-bc", "-emit-llvm-uselists"]


def level_name(value: str) -> str:
    """Returns the name of LLVM's pipeline for a value of cc1's `-O`."""
    return _LEVELS.get(value, _LEVELS["3"])[0]


def from_cc1(job: Cc1, stage: str, is_required: bool) -> CodegenOptions | Declined:
    """Returns the options. Unless we are required, it declines what plain clang does better."""
    is_for_lldb = job.last("-debugger-tuning=") == "lldb"
    if stage == BEFORE_LINK:
        job = job.without(Role.CODE_GENERATOR, DWO_NAME)
    if unhandled := _unhandled(job, stage, is_required):
        return Declined(Why.UNHANDLED_FLAG, unhandled)
    options = job.values("-mllvm")
    name, level = _LEVELS[job.last("-O", "0")]

    # A pipeline named in text decides about both vectorisers itself. They can only be turned off.
    for vectoriser in ("-vectorize-loops", "-vectorize-slp"):
        in_pipeline = name in ("O2", "O3", "Os")
        if job.has(vectoriser) and not in_pipeline and level > 0:
            return Declined(Why.VECTORISER_LEVEL, vectoriser, name)
        if in_pipeline and not job.has(vectoriser):
            options.append(f"{vectoriser}=false")

    unroll = [f.name for f in job.flags if f.name in ("-funroll-loops", "-fno-unroll-loops")]
    return CodegenOptions(
        triple=triple_for(job.last("-triple"), ""),
        cpu=job.processor,
        features=_features(job),
        level_name=name,
        level=level,
        unroll_loops=unroll[-1] == "-funroll-loops" if unroll else level > 1,
        fuse_everywhere=_fuses_everywhere(job),
        discard_value_names=job.has("-discard-value-names"),
        llvm_options=tuple(options),
        is_required=is_required,
        clang_generates_code=job.has(DWO_NAME) or bool(job.first_with(*_for_clangs_generator(job))),
        remarks=tuple(flag.words[0] for flag in job.flags if flag.role is Role.REMARKS),
        has_debug_information=job.has("-debug-info-kind="),
        stage=stage,
        is_before_lto=job.has("-flto="),
        splits_dwarf=job.has(DWO_NAME),
        compresses_dwarf=job.has("-compress-debug-sections="),
        tracks_assignments=not job.has("-flto=") and not is_for_lldb,
    )


def _unhandled(job: Cc1, stage: str, is_required: bool) -> str | None:
    # What these print or write would not be what clang's own back end gives.
    telling = (Role.REPORT, Role.REMARKS) if stage == LINK else (Role.REPORT,)
    if flag := job.first_with(*LOSING_OUR_BACK_END, *(() if is_required else telling)):
        return flag.label
    if job.has(DIAGNOSTICS_FILE) and not is_required:
        return DIAGNOSTICS_FILE
    actions = [flag.name for flag in job.flags if flag.role is Role.ACTION]
    usual = _BITCODE_ACTIONS if stage == BEFORE_LINK else [job.platform.code_action]
    if job.has("-flto="):  # clang then drops the order of use lists
        usual = usual[:1]
    if actions != usual:
        return " ".join(actions)
    return None if job.last("-O", "0") in _LEVELS else f"-O{job.last('-O')}"


def _for_clangs_generator(job: Cc1) -> tuple[Role, ...]:
    """Returns the roles of the flags that only clang's own code generator can honour."""
    if job.platform.emits_assembly:  # the C API would name files in a form that ptxas does not read
        return Role.CODE_GENERATOR, Role.DEBUG_INFO
    return (Role.CODE_GENERATOR,)


def _fuses_everywhere(job: Cc1) -> bool:
    return job.last("-ffp-contract=", job.platform.contraction) == "fast"


def _features(job: Cc1) -> str:
    last_sign = {feature[1:]: feature for feature in job.values("-target-feature")}
    return ",".join(sorted(last_sign.values()))
