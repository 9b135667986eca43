"""The commands of a plan's steps. Printing a plan and running it both get them from here."""

import os
from collections.abc import Sequence

from wavecc import own_warnings
from wavecc.backend import BackEndJob
from wavecc.errors import Declined
from wavecc.frontend import Cc1, depfile
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.cc1_flags import Role
from wavecc.plan import Bundle, Device, DeviceLink, GpuCompile, Plan
from wavecc.settings import knobs
from wavecc.system.quoting import one_line, quote

_NO_INLINING = ("-fno-inline", "-fno-inline-functions")
_BUNDLE = "-fcuda-include-gpubinary"


def device_job(device: Device) -> Cc1:
    """The front end alone if our back end follows, else all of clang's job."""
    if isinstance(device.back_end, Declined):
        return device.front_end.clang
    return device.front_end.clang.emitting_raw_bitcode(device.back_end.bitcode)


def code_generator_job(device: Device, job: BackEndJob) -> Cc1:
    """clang turns a unit that we have optimised into an object."""
    for_source = (Role.DEPFILE, "-mlink-builtin-bitcode", "-fgpu-allow-device-init")
    clang = device.front_end.clang.without(*for_source)
    clang = clang.doing(clang.platform.code_action, "-disable-llvm-passes", output=job.output)
    return clang._replace(language="ir", source=job.lowered)


def survey_job(host: Cc1) -> Cc1:
    """The host's IR as it is written, with the line of each launch."""
    dropped = (Role.DEPFILE, Role.DEBUG_INFO, "-fdebug-prefix-map=", "-fdebug-compilation-dir=")
    job = host.without(*dropped, _BUNDLE)
    if not host.platform.registers_without_code:
        job = job.adding(_BUNDLE, os.devnull)
    action = ("-emit-llvm-bc", "-disable-llvm-passes", "-debug-info-kind=line-tables-only")
    return job.doing(*action, output=f"{host.output}.survey.bc")


def inlines(job: Cc1) -> bool:
    return job.last("-O", "0") != "0" and not any(map(job.has, _NO_INLINING))


def ir_copy_folder(host: Cc1) -> str:
    return f"{host.output}.ir"


def ir_copy(host: Cc1) -> str:
    """Empty if none was made."""
    return f"{host.output}.ll"


def listing_inputs(job: Cc1, lists_system_headers: bool) -> Cc1:
    """Each job writes a depfile of its own. Only clang knows which headers are the system's."""
    job = job.without(Role.DEPFILE)
    job = job.adding("-MT", depfile.JOB_TARGET, "-dependency-file", f"{job.output}.d")
    return job.adding("-sys-header-deps") if lists_system_headers else job


def keeping_ir(host: Cc1) -> Cc1:
    """It also leaves its IR as text, from where it is smallest. The object stays the same."""
    if any("print-" in option or "dump" in option for option in host.values("-mllvm")):
        return host
    after = f"-print-after={'deadargelim' if inlines(host) else 'always-inline'}"
    return host.adding("-mllvm", after, "-mllvm", f"-ir-dump-directory={ir_copy_folder(host)}")


def host_job(plan: Plan, job: GpuCompile) -> Cc1:
    host = job.host.clang
    if isinstance(job.placeholder, str):
        host = host.without(_BUNDLE).adding(_BUNDLE, job.placeholder)
    return keeping_ir(host) if checks_launches(plan) else host


def checks_launches(plan: Plan) -> bool:
    return own_warnings.severity(own_warnings.LAUNCH_BOUNDS, plan.flags) is not None


def with_header(job: Cc1, header: str) -> Cc1:
    return job.adding("-include-pch", header)


def describe(device: Device, job: BackEndJob) -> str:
    entries = [f"[{each.match}: {knobs.describe(each.tuning)}]" for each in device.tuning.entries]
    words = (job.options.pipeline, *job.options.llvm_options, knobs.describe(device.tuning.flags))
    return " ".join(filter(None, (*words, *entries)))


def listing(plan: Plan) -> str:
    """What `-###` prints. Steps that are no program of their own appear as comments."""
    lines = [line for each in plan.compiles for line in _compile_lines(plan, each)]
    if plan.library:
        lines += ["# the simulator's library, unless it is cached", quote(plan.library.argv)]
    if plan.device_link:
        lines += _device_link_lines(plan.device_link)
    for command in plan.commands:
        lines += [f"# {command.name} -> {command.output}", quote(command.argv)]
    return "".join(f"{one_line(line) if line[0] == '#' else line}\n" for line in lines)


def _compile_lines(plan: Plan, job: GpuCompile) -> list[str]:
    lines = []
    if job.infers_bounds:
        label = f"# {job.source}, the host's launches:"
        lines += _front_end_lines(plan, label, job.host.header, survey_job(job.host.clang))
    for device in job.devices:
        label = f"# {job.source}, {device.front_end.target}:"
        lines += _front_end_lines(plan, label, device.front_end.header, device_job(device))
        if isinstance(device.back_end, Declined):
            lines.append(f"{label} back end by plain clang: {device.back_end.reason}")
        else:
            lines.append(f"{label} back end in libLLVM: {describe(device, device.back_end)}")
        if device.link:
            lines += [f"{label} link", *map(quote, device.unbundlers), quote(device.link)]
        lines += [f"{label} rewrite for the simulator"] * device.tuning.is_simulated
    if job.device_outputs:
        return [*lines, f"# {job.source}: the devices' code -> {' '.join(job.device_outputs)}"]
    bundling = _bundle_lines(f"# {job.source}:", job.bundle, job.devices)
    host = _front_end_lines(plan, f"# {job.source}, host:", job.host.header, host_job(plan, job))
    lines += [*host, *bundling] if job.is_relocatable else [*bundling, *host]
    return [*lines, f"# {job.source}: host object with the bundle -> {job.output}"]


def _bundle_lines(label: str, bundle: Bundle, devices: Sequence[Device]) -> list[str]:
    lines = [f"{label} bundle {' '.join(device.entry_id for device in devices)}"]
    if bundle.bundler:
        settings = [f"{name}={value}" for name, value in bundle.variables.items()]
        lines.append(quote((*(["env", *settings] if settings else []), *bundle.bundler)))
    return lines


def _device_link_lines(link: DeviceLink) -> list[str]:
    lines = []
    for device in link.devices:
        label = f"# device link, {device.front_end.target}:"
        if isinstance(device.back_end, Declined):
            lines.append(f"{label} the objects' bitcode by lld alone: {device.back_end.reason}")
        else:
            lines.append(f"{label} back end in libLLVM: {describe(device, device.back_end)}")
        lines.append(quote(device.link))
    lines += _bundle_lines("# device link:", link.bundle, link.devices)
    return [*lines, "# device link: an object of the bundle", quote(link.assembler)]


def _front_end_lines(plan: Plan, label: str, header: BaseHeader | Declined, job: Cc1) -> list[str]:
    if isinstance(header, BaseHeader) and not isinstance(plan.cache, Declined):
        unless = "cached" if plan.cache.builds_at_once else "cached or was never asked for before"
        return [
            f"{label} precompile {header.description}, unless it is {unless}",
            quote(plan.cache.build_command(header)),
            f"{label} front end",
            quote(with_header(job, plan.cache.entry(header).header).argv),
        ]
    reason = next(each.reason for each in (plan.cache, header) if isinstance(each, Declined))
    return [f"{label} front end, with no precompiled header: {reason}", quote(job.argv)]
