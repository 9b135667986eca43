"""This module chooses the compiler. The user's own comes first, and any other gets a warning."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.clang_driver import clang_jobs
from wavecc.errors import Declined, Notice, WaveccError, Why, render
from wavecc.own_warnings import TOOLCHAIN_FALLBACK, OwnWarning
from wavecc.request import DriverMode, Request, parsing
from wavecc.request.options import Kind
from wavecc.settings import knobs
from wavecc.system import process
from wavecc.targets import Platform
from wavecc.toolchain import SearchedPlace, discovery, folders, llvm_install
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import NAMED, OF_SDK, Llvm
from wavecc.toolchain.sdk import Sdk

_CHOSEN = "chosen"


class ToolchainChoice(NamedTuple):
    chosen: Toolchain | Sdk  # an SDK alone stands for its own compiler
    looks: tuple[SearchedPlace, ...]
    complaint: str = ""  # if that is not what the user expects

    @property
    def warnings(self) -> tuple[OwnWarning, ...]:
        message = f"{self.complaint}; 'wavetool doctor' says more"
        return (OwnWarning(TOOLCHAIN_FALLBACK, message),) if self.complaint else ()

    @property
    def toolchain(self) -> Toolchain:
        """Returns the toolchain, for work that the SDK's own compiler cannot take."""
        if isinstance(self.chosen, Sdk):
            raise WaveccError(self.complaint, "this needs an LLVM that wavecc can use")
        return self.chosen


def read_request(mode: DriverMode, argv: Sequence[str], environ: Mapping[str, str]) -> Request:
    """Only the chosen clang knows where to look for a configuration file with a bare name."""
    request = parsing.read(mode, argv, environ)
    if not request.has(Kind.CONFIGURATION) or request.wants_sdk_compiler:
        return request
    chosen = for_platform(request.platform, {**environ, **request.sdk_paths}).chosen
    if isinstance(chosen, Sdk):
        return request
    return parsing.read(mode, argv, environ, clang_jobs.configuration_folders(chosen.llvm.clang))


def for_platform(platform: Platform, settings: Mapping[str, str]) -> ToolchainChoice:
    if platform.uses_rocm:
        return choose(settings)
    from wavecc.toolchain import cuda_toolkit

    llvm, home = llvm_install.find(settings), folders.home(settings).toolchain
    return ToolchainChoice(Toolchain(llvm, None, None, home, cuda_toolkit.find(settings)[0]), ())


def choose(settings: Mapping[str, str], afresh: bool = False) -> ToolchainChoice:
    """`settings` holds the environment, and the path flags of the command line by name."""
    sdk = discovery.sdk_of(settings)
    llvms, looks = llvm_install.candidates(settings, sdk.root if sdk else None)
    if toolchain := next(_working(llvms, sdk, settings, afresh, looks), None):
        return ToolchainChoice(toolchain, tuple(looks), _passed_over(looks, toolchain.llvm))
    from wavecc.planner import sdk_compiler

    if sdk and sdk_compiler.exists(sdk):
        cause = "wavecc has no clang to drive ('wavetool setup' installs one)"
        if llvms:
            cause = f"no clang that wavecc can drive works with the SDK in {sdk.root}"
        complaint = f"{cause}, so the SDK's own compiler does the work"
        return ToolchainChoice(sdk, tuple(looks), complaint)
    # The user's flags may yet make it work, and if not, clang's errors say the most.
    toolchain = discovery.with_llvm(settings, llvm_install.require(llvms, settings), sdk)
    return ToolchainChoice(toolchain, tuple(looks))


def need_of(request: Request, choice: ToolchainChoice) -> str | None:
    """Returns an option of a completed request that the chosen clang cannot honour by itself."""
    if isinstance(choice.chosen, Sdk) or request.passthrough:
        return None
    if request.is_relocatable and not request.generates_device_code:  # so no bitcode can mix
        return None
    for tuning in request.tuning.by_target.values():
        inlines_all = knobs.effective(tuning.flags).get(knobs.INLINE) == knobs.UNLIMITED
        if option := tuning.option_for_our_passes:
            return option
        if inlines_all and not choice.chosen.llvm.version.can_inline_all:
            return f"--gpu-{knobs.PROFILE}=all"
    return None


def with_library(
    usual: ToolchainChoice, settings: Mapping[str, str], need: str, is_relocatable: bool = False
) -> ToolchainChoice:
    """Returns another choice if the usual one lacks a libLLVM, and another LLVM has one."""
    chosen = usual.chosen
    if isinstance(chosen, Sdk) or chosen.llvm.libllvm or chosen.llvm.origin == NAMED:
        return usual
    lack = f"{need} needs a libLLVM, and the SDK's {chosen.llvm.name} has none that wavecc can use"
    if is_relocatable:
        raise WaveccError(
            lack,
            "with -fgpu-rdc another clang cannot step in, as the link would mix their bitcode",
            f"to build all objects with one that has a libLLVM, set {NAMED} to its root",
        )
    llvms, looks = llvm_install.candidates(settings, chosen.sdk.root if chosen.sdk else None)
    for other in _working([x for x in llvms if x.libllvm], chosen.sdk, settings, False, looks):
        if other.llvm.libllvm:
            return ToolchainChoice(other, tuple(looks), f"{lack}, so {other.llvm.name} is used")
    return usual


def for_tool(settings: Mapping[str, str], need: str, is_relocatable: bool = False) -> Toolchain:
    """Returns a toolchain with a libLLVM, and warns if that is not the one that compiles."""
    choice = with_library(usual := choose(settings), settings, need, is_relocatable)
    if not (llvm := choice.toolchain.llvm).libllvm:
        raise WaveccError(
            f"{need} needs a libLLVM, but {Declined(Why.NO_LIBLLVM, llvm.name)}",
            llvm_install.cure_for_library(llvm),
        )
    if choice is not usual:
        process.show(render("wavetool", Notice("warning", choice.complaint)))
    return choice.toolchain


def _working(
    llvms: Sequence[Llvm],
    sdk: Sdk | None,
    settings: Mapping[str, str],
    afresh: bool,
    looks: list[SearchedPlace],
) -> Iterator[Toolchain]:
    """Yields those that work with the SDK, and adds each verdict to `looks`."""
    for llvm in llvms:
        toolchain = discovery.with_llvm(settings, llvm, sdk)
        fault = _fault(toolchain, settings, afresh)
        if fault and _is_of_library(fault):
            looks.append(SearchedPlace(llvm.root, llvm.origin, f"{_CHOSEN}, but {fault}"))
            yield toolchain._replace(llvm=llvm._replace(libllvm=""))
        elif fault:
            verdict = f"LLVM {llvm.major}, which fails: {fault}"
            looks.append(SearchedPlace(llvm.root, llvm.origin, verdict))
        else:
            looks.append(SearchedPlace(llvm.root, llvm.origin, _CHOSEN))
            yield toolchain


def _passed_over(looks: Sequence[SearchedPlace], chosen: Llvm) -> str:
    """Returns a complaint if the user has a compiler, and it is not the chosen one."""
    origins = {look.origin for look in looks}
    if NAMED in origins and chosen.origin != NAMED:
        return f"the LLVM in {NAMED} fails with this SDK, so the one in {chosen.root} is used"
    if OF_SDK in origins and chosen.origin not in (NAMED, OF_SDK):
        own = next(look.path for look in looks if look.origin == OF_SDK)
        return f"wavecc cannot drive the SDK's own clang in {own}, so {chosen.name} is used"
    return ""


def _is_of_library(fault: str) -> bool:
    from wavecc.driver import toolchain_probe

    return fault.startswith(toolchain_probe.UNUSABLE_LIBRARY)


def _fault(toolchain: Toolchain, settings: Mapping[str, str], afresh: bool) -> str:
    """Returns why the LLVM fails with the SDK, if it does. `wavetool setup` has tried its own."""
    home, sdk = folders.home(settings), toolchain.sdk
    if not sdk or (toolchain.llvm.root, sdk.root) == (home.packages, home.sdk):
        return ""
    from wavecc.driver import toolchain_probe

    return toolchain_probe.fault(toolchain, sdk, settings, afresh)
