"""`--cuda-device-only -S` under inferred bounds needs the host's job, which clang leaves out."""

import os

from wavecc.engine import Output
from wavecc.plan import Plan
from wavecc.request import Request, options
from wavecc.request.options import Kind


def is_ours(request: Request) -> bool:
    products = {flag.name for flag in request.all(Kind.EARLY_PRODUCT, Kind.OTHER_PRODUCT)}
    infers_bounds = any(tuning.infers_bounds for tuning in request.tuning.by_target.values())
    has_names = len(request.inputs) == 1 and (len(request.targets) == 1 or not request.output)
    return products == {"-S"} and infers_bounds and has_names and request.platform.emits_assembly


def as_compile(request: Request) -> Request:
    kept = (flag for flag in request.arguments if flag.kind not in (Kind.EARLY_PRODUCT, Kind.SIDES))
    return request._replace(arguments=(*kept, *options.scan(["-c"])))


def trimmed(plan: Plan, request: Request) -> Plan:
    (job,) = plan.compiles
    stem = os.path.splitext(os.path.basename(job.source))[0]
    # These are clang's names for them.
    outputs = {
        device.job.output: request.output or f"{stem}-{device.entry_id.replace('--', '-')}.s"
        for device in job.devices
    }
    devices = tuple(x._replace(link_tools=(), outputs=(Output(x.job.output),)) for x in job.devices)
    job = job._replace(devices=devices, bundle=None, host=None, output="", device_outputs=outputs)
    return plan._replace(compiles=(job,))
