"""Which LLVM compiles with the user's SDK, or that only the SDK's own compiler can."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.driver import toolchain_probe
from wavecc.errors import WaveccError
from wavecc.own_warnings import TOOLCHAIN_FALLBACK, OwnWarning
from wavecc.planner import sdk_compiler
from wavecc.targets.platforms import Platform
from wavecc.toolchain import cuda_toolkit, discovery, folders, llvm_install
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.folders import Look
from wavecc.toolchain.llvm_install import NAMED, Llvm
from wavecc.toolchain.sdk import Sdk


class Choice(NamedTuple):
    chosen: Toolchain | Sdk  # an SDK alone stands for its own compiler
    looks: tuple[Look, ...]
    complaint: str = ""  # if that is not what the user expects

    @property
    def warnings(self) -> tuple[OwnWarning, ...]:
        message = f"{self.complaint}; 'wavetool doctor' says more"
        return (OwnWarning(TOOLCHAIN_FALLBACK, message),) if self.complaint else ()

    @property
    def toolchain(self) -> Toolchain:
        """For work that the SDK's own compiler cannot take."""
        if isinstance(self.chosen, Sdk):
            raise WaveccError(self.complaint, "this needs an LLVM that wavecc can use")
        return self.chosen


def for_platform(platform: Platform, settings: Mapping[str, str]) -> Choice:
    if platform.uses_rocm:
        return choose(settings)
    llvm, home = llvm_install.find(settings), folders.home(settings).toolchain
    return Choice(Toolchain(llvm, None, None, home, cuda_toolkit.find(settings)[0]), ())


def choose(settings: Mapping[str, str], afresh: bool = False) -> Choice:
    """`settings` holds the environment, and the path flags of the command line by name."""
    found = discovery.sdk_of(settings)
    llvms, looks = llvm_install.candidates(settings, found.root if found else None)
    faults: dict[Llvm, str] = {}
    for llvm in llvms:
        toolchain = discovery.with_llvm(settings, llvm, found)
        if fault := toolchain_probe.fault(toolchain, settings, afresh):
            faults[llvm] = fault
            looks.append(Look(llvm.root, llvm.origin, f"LLVM {llvm.major}, which fails: {fault}"))
            continue
        looks.append(Look(llvm.root, llvm.origin, "chosen"))
        if llvms[0] is llvm or llvms[0].origin != NAMED:
            return Choice(toolchain, tuple(looks))
        complaint = f"the LLVM in {NAMED} fails with this SDK, so the one in {llvm.root} is used"
        return Choice(toolchain, tuple(looks), complaint)
    cause = "wavecc has no LLVM to load ('wavetool setup' installs one)"
    if found and llvms:
        cause = f"no LLVM that wavecc can load works with the SDK in {found.root}"
    if found and sdk_compiler.exists(found):
        return Choice(found, tuple(looks), f"{cause}, so the SDK's own compiler does the work")
    # The user's flags may yet make it work, and if not, clang's errors say the most.
    toolchain = discovery.with_llvm(settings, llvm_install.require(llvms, settings), found)
    return Choice(toolchain, tuple(looks))
