"""`--cuda-device-only -S` under tuning that clang lacks: a compile that stops at our back end."""

import os

from wavecc.engine import Output
from wavecc.plan import Plan
from wavecc.request import Request, options
from wavecc.request.options import Kind

_DEVICE_ONLY, _ASSEMBLY = {"--cuda-device-only", "--offload-device-only"}, {"-S", "--assemble"}


def is_ours(request: Request) -> bool:
    products = {flag.words[0] for flag in request.all(Kind.OTHER_PRODUCT)}
    has_both = bool(products & _DEVICE_ONLY and products & _ASSEMBLY)
    is_asked = has_both and products <= _DEVICE_ONLY | _ASSEMBLY
    is_tuned = any(tuning.needs_our_passes for tuning in request.tuning.by_target.values())
    has_names = len(request.inputs) == 1 and (len(request.targets) == 1 or not request.output)
    return is_asked and is_tuned and has_names and request.platform.emits_assembly


def as_compile(request: Request) -> Request:
    kept = (flag for flag in request.arguments if flag.kind is not Kind.OTHER_PRODUCT)
    return request._replace(arguments=(*kept, *options.scan(["-c"])))


def trimmed(plan: Plan, request: Request) -> Plan:
    (job,) = plan.compiles
    stem = os.path.splitext(os.path.basename(job.source))[0]
    # These are clang's names for them.
    names = [f"{stem}-{device.entry_id.replace('--', '-')}.s" for device in job.devices]
    outputs = (request.output,) if request.output else tuple(names)
    devices = tuple(x._replace(link_tools=(), outputs=(Output(x.job.output),)) for x in job.devices)
    job = job._replace(devices=devices, output=outputs[0], device_outputs=outputs)
    return plan._replace(compiles=(job,))
