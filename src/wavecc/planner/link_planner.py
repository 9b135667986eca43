"""From clang's jobs for the device link of `-fgpu-rdc` to ours."""

import re
from collections.abc import Collection, Mapping

from wavecc.backend import LINK, BackEndJob, CodegenOptions, codegen_options
from wavecc.binary import bundle
from wavecc.clang_driver import link_inputs, tuning_flags
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import LinkJobs, LldJob, output_of, values_of
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.plan import Bundle, Device, DeviceLink, Pass
from wavecc.request import Request
from wavecc.settings import TargetTuning, knobs
from wavecc.toolchain.llvm_install import Llvm

_OPTION = "-plugin-opt="
_USUAL = re.compile(
    r"-flavor|gnu|-m|elf64_amdgpu|-shared|--no-undefined|--lto-(?:partitions=|CGO)\d+"
    r"|-plugin-opt=(?:-.*|mcpu=.*|O[0-3])"
)
_NO_HEADER = Declined("a link has no source")


def of(
    jobs: LinkJobs,
    linker: Argv,
    coming: Collection[str],
    request: Request,
    llvm: Llvm,
    variables: Mapping[str, str],
) -> DeviceLink:
    """`linker` is the host's, and `coming` are the objects that this command compiles."""
    path = values_of(jobs.bundler, "-output=")[0]
    known = {*jobs.originals.values(), *coming}
    objects = (word for word in linker if word in known)
    return DeviceLink(
        devices=tuple(_device(each, request, llvm) for each in jobs.targets),
        # In clang's order, as the first of several weak definitions wins. It takes device code
        # from an archive even if the host takes a shared library instead.
        inputs=tuple(link_inputs.of((linker[0], *objects, *jobs.archives, *linker[1:]), coming)),
        bundle=Bundle.of(path, jobs.bundler, jobs.host_entry_id, variables),
        unbundler=(jobs.bundler[0], "-unbundle", "-type=o", f"-targets={jobs.host_entry_id}"),
        assembler=jobs.assembler,
        assembly=jobs.assembler[-2],
        object=output_of(jobs.assembler) or "",
    )


def _device(link: LldJob, request: Request, llvm: Llvm) -> Device:
    target, stem = bundle.target_of(link.entry_id), link.code_object
    tuning = request.tuning.by_target.get(target, TargetTuning())
    # It is for the files of one command, and a library's kernels may need larger blocks.
    tuning = tuning._replace(flags={k: v for k, v in tuning.flags.items() if k != knobs.BOUND})
    untuned = _as_cc1(link.lld, llvm.clang, f"{stem}.o").adding(*{"-w"} & {*request.flags})
    job = tuning_flags.for_job(untuned, tuning._replace(entries=()))
    added = (_OPTION + each for each in job.values("-mllvm")[len(untuned.values("-mllvm")) :])
    # Another LLVM's lld may not read our bitcode.
    chosen = _settings(
        link.lld, untuned, is_required=tuning.is_set or bool(llvm.borrowed_lld_folder)
    )
    back_end: BackEndJob | Declined
    if not isinstance(chosen, Declined):
        back_end = BackEndJob(
            llvm.libllvm, chosen, f"{stem}.bc", job.output, keeps_bitcode=tuning.is_simulated
        )
    elif option := tuning.beyond_clang:
        raise tuning_flags.refusal(f"{option} for {target}", chosen)
    else:
        back_end = chosen
    lld = (*link.lld, *added, "-o", link.code_object)
    front_end = Pass(target, job, _NO_HEADER)
    return Device(front_end, back_end, tuning, (), lld, link.code_object, link.entry_id)


def _settings(lld: Argv, job: Cc1, is_required: bool) -> CodegenOptions | Declined:
    for word in lld[1:]:
        if not _USUAL.fullmatch(word):
            return Declined(Why.UNHANDLED_LINKER_FLAG, word)
    found = codegen_options.from_cc1(job, is_required)
    return found if isinstance(found, Declined) else found._replace(stage=LINK)


def _as_cc1(lld: Argv, clang: str, output: str) -> Cc1:
    """The job that would set up the optimiser and the code generator as these flags do."""
    words, level = ["-triple", "amdgcn-amd-amdhsa", "-emit-obj", "-discard-value-names"], "O2"
    words += ["-mrelocation-model", "pic", "-pic-level", "2"]
    for option in values_of(lld, _OPTION):
        name, _, value = option.partition("=")
        if name == "mcpu":
            words += ["-target-cpu", value]
        elif name == "-mattr":
            words += [word for each in value.split(",") for word in ("-target-feature", each)]
        elif name.startswith("-"):
            words += ["-mllvm", option]
        elif name.startswith("O"):
            level = name
    words += ["-vectorize-loops", "-vectorize-slp"] if level > "O1" else []
    return Cc1(clang, (), output, "ir", "").adding(f"-{level}", *words)
