"""This module chooses an LLVM that works with the user's SDK, or else the SDK's own compiler."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.clang_driver import clang_jobs
from wavecc.errors import WaveccError
from wavecc.own_warnings import TOOLCHAIN_FALLBACK, OwnWarning
from wavecc.request import DriverMode, Request, parsing
from wavecc.request.options import Kind
from wavecc.targets import Platform
from wavecc.toolchain import SearchedPlace, discovery, folders, llvm_install
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import NAMED
from wavecc.toolchain.sdk import Sdk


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
    for llvm in llvms:
        toolchain = discovery.with_llvm(settings, llvm, sdk)
        if fault := _fault(toolchain, settings, afresh):
            verdict = f"LLVM {llvm.major}, which fails: {fault}"
            looks.append(SearchedPlace(llvm.root, llvm.origin, verdict))
            continue
        looks.append(SearchedPlace(llvm.root, llvm.origin, "chosen"))
        if llvms[0] is llvm or llvms[0].origin != NAMED:
            return ToolchainChoice(toolchain, tuple(looks))
        complaint = f"the LLVM in {NAMED} fails with this SDK, so the one in {llvm.root} is used"
        return ToolchainChoice(toolchain, tuple(looks), complaint)
    from wavecc.planner import sdk_compiler

    if sdk and sdk_compiler.exists(sdk):
        cause = "wavecc has no LLVM to load ('wavetool setup' installs one)"
        if llvms:
            cause = f"no LLVM that wavecc can load works with the SDK in {sdk.root}"
        complaint = f"{cause}, so the SDK's own compiler does the work"
        return ToolchainChoice(sdk, tuple(looks), complaint)
    # The user's flags may yet make it work, and if not, clang's errors say the most.
    toolchain = discovery.with_llvm(settings, llvm_install.require(llvms, settings), sdk)
    return ToolchainChoice(toolchain, tuple(looks))


def _fault(toolchain: Toolchain, settings: Mapping[str, str], afresh: bool) -> str:
    """Returns why the LLVM fails with the SDK, if it does. `wavetool setup` has tried its own."""
    home, sdk = folders.home(settings), toolchain.sdk
    if not sdk or (toolchain.llvm.root, sdk.root) == (home.packages, home.sdk):
        return ""
    from wavecc.driver import toolchain_probe

    return toolchain_probe.fault(toolchain, sdk, settings, afresh)
