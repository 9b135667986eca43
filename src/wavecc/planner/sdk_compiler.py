"""Giving a whole command to the compiler that came with the SDK."""

import os
from collections.abc import Iterator, Mapping

from wavecc import own_warnings
from wavecc.clang_driver import clang_command
from wavecc.errors import Declined, WaveccError, Why
from wavecc.plan import HostLink, PlainClang
from wavecc.planner import ccache
from wavecc.request import Request, hipcc, options, piped_inputs, target_choice, tuning_choice
from wavecc.request.options import Arg, Kind
from wavecc.system import files
from wavecc.toolchain import llvm_install
from wavecc.toolchain.sdk import Sdk

SHIM = b"#!/bin/sh\n# Written by 'wavetool shims'.\n"


def exists(sdk: Sdk) -> bool:
    return bool(_hipcc(sdk) or clang_of(sdk))


def plan(request: Request, sdk: Sdk, environ: Mapping[str, str]) -> PlainClang:
    """The request's targets and tuning need not have been read."""
    if ours := next(filter(_is_only_ours, request.arguments), None):
        raise WaveccError(
            f"'{' '.join(ours.words)}' is an option that only wavecc has, and the SDK's own "
            "compiler is doing the work",
            "'wavetool doctor' shows which LLVMs were tried; WAVECC_PASSTHROUGH=sdk tries none",
        )
    piped_inputs.refuse(request, "the SDK's own compiler would give later passes an empty file")
    # Each compiler knows another spelling, and the output is the same without.
    request = request._replace(arguments=tuple(x for x in request.arguments if x.kind != Kind.JOBS))
    script, clang = _hipcc(sdk), clang_of(sdk)
    variables = {"ROCM_PATH": sdk.root, "HIP_PATH": sdk.root}
    if script and (request.mode.is_hipcc or not clang):
        kept = (flag for flag in request.arguments if flag.flag not in own_warnings.FLAGS)
        argv = (script, *(word for flag in kept for word in flag.words))
        if request.mode.is_hipcc:  # the request has them already
            variables |= dict.fromkeys({hipcc.COMPILE_FLAGS, hipcc.LINK_FLAGS} & {*environ}, "")
        else:
            variables["HIP_COMPILE_CXX_AS_HIP"] = "0"
    elif clang:
        argv = (clang, request.mode.flag, *_for_clang(request, sdk, environ))
    else:
        raise WaveccError(f"the SDK in {sdk.root} has no hipcc and no clang of its own")
    is_dry = request.has(Kind.DRY_RUN)
    output = None if is_dry else request.output
    link = HostLink(tuple(request.flags)) if request.links and not is_dry else None
    epilogue = ccache.epilogue_for_sdk(request, sdk, [*filter(None, (script, clang))], environ)
    why, root = Declined(Why.SDK_COMPILER), files.temporary_root(environ)
    return PlainClang(argv, variables, why, output, root, (), link, epilogue)


def _is_only_ours(argument: Arg) -> bool:
    if argument.kind in options.TUNING_KINDS:
        return not tuning_choice.is_clangs_own(argument)
    return argument.kind in (Kind.PRODUCT, Kind.SIMULATE) or argument.option.hidden


def _for_clang(request: Request, sdk: Sdk, environ: Mapping[str, str]) -> Iterator[str]:
    early = [f"--rocm-path={sdk.root}", f"--hip-path={sdk.root}"]
    if not request.has(Kind.TARGET):
        lists = target_choice.from_variable(request.mode.target_variable, environ)
        early += (f"--offload-arch={named.text}" for named in lists)
    if request.mode.default_optimisation and not request.has(Kind.OPTIMISATION):
        early.append(request.mode.default_optimisation)
    if request.links_hip:
        early.append("--hip-link")
    yield from clang_command.unreported(early)
    yield from clang_command.user_words(request, {Kind.OF_HIPCC} if request.mode.is_hipcc else ())


def _hipcc(sdk: Sdk) -> str | None:
    """Returns the SDK's hipcc, unless that leads back to us."""
    path = f"{sdk.root}/bin/hipcc"
    if not os.path.isfile(path) or os.path.basename(os.path.realpath(path)).startswith("wavec"):
        return None
    with open(path, "rb") as file:
        return None if file.read(len(SHIM)) == SHIM else path


def clang_of(sdk: Sdk) -> str | None:
    return next(map(llvm_install.clang_in, llvm_install.roots_in(sdk.root)), None)
