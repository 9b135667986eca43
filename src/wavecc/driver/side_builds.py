"""The tools that build a user's sources again on the side read the compile command here."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.frontend import llvm_options
from wavecc.frontend.cc1_flags import Role
from wavecc.request import WAVECC, WAVECXX, Input, Request, options, parsing
from wavecc.request.options import Arg, Kind
from wavecc.toolchain import llvm_install
from wavecc.toolchain.discovery import Toolchain

_OF_OUTPUTS = (
    Kind.OUTPUT,
    Kind.DEPFILE,
    Kind.DATABASE_ENTRY,
    Kind.DIAGNOSTICS_FILE,
    Kind.TIME_TRACE,
)
_DROPPED = (Kind.LANGUAGE, Kind.SIDES, Kind.VERBOSE, Kind.DRY_RUN, *_OF_OUTPUTS)


class CompileCommand(NamedTuple):
    asked: Request  # without its targets and its tuning
    toolchain: Toolchain
    environ: Mapping[str, str]

    @property
    def sources(self) -> list[Input]:
        return [
            source for source in dict.fromkeys(self.asked.inputs) if source.is_hip or source.is_cuda
        ]

    def without(self, *kinds: Kind) -> "CompileCommand":
        kept = tuple(argument for argument in self.asked.arguments if argument.kind not in kinds)
        return self._replace(asked=self.asked._replace(arguments=kept))

    def whole(self, *words: str) -> Request:
        asked = self.asked._replace(arguments=(*self.asked.arguments, *options.scan(words)))
        learn = partial(llvm_install.learn_processor, self.toolchain.llvm.clang)
        return parsing.completed(asked, self.environ, learn)

    def of_source(self, source: Input, output: str, *words: str) -> Request:
        """Returns a request for one source, which leaves the user's own outputs alone."""
        alone = self._replace(asked=self.asked._replace(inputs=(source,)))._quiet(Kind.INPUT)
        return alone.whole(*words, *self._plain_code, "-c", "-o", output, source.path)

    def of_link(self, output: str, *words: str) -> Request:
        """Returns a request that compiles all sources, and links them with the other inputs."""
        quiet = self._quiet(Kind.COMPILE_ONLY)
        request = quiet.whole(*words, *self._plain_code, "-shared", "-o", output)
        return request._replace(is_side_link=True)

    @property
    def _plain_code(self) -> tuple[str, ...]:
        """They make the output an ELF object with a plain bundle, and change no device code."""
        compresses = (
            self.toolchain.llvm.version.compresses_bundles and self.asked.platform.uses_rocm
        )
        plain = ["--no-offload-compress"] if compresses else []
        return ("-fno-lto", *plain, "-Qunused-arguments")

    def _quiet(self, *kinds: Kind) -> "CompileCommand":
        kept = tuple(argument for argument in self.asked.arguments if not _reports(argument))
        return self._replace(asked=self.asked._replace(arguments=kept)).without(*_DROPPED, *kinds)


def _reports(argument: Arg) -> bool:
    return argument.name == "-mllvm" and llvm_options.role_of(argument.value) is Role.REPORT


def read(
    argv: Sequence[str], environ: Mapping[str, str], verb: str, needs_library: bool = True
) -> CompileCommand:
    asked = toolchain_choice.read_request(WAVECC, argv, environ)
    if any(flag.value.lower().startswith("sm_") for flag in asked.all(Kind.TARGET)):
        asked = toolchain_choice.read_request(WAVECXX, argv, environ)  # which takes .cu for CUDA
    settings = {**environ, **asked.sdk_paths}
    toolchain = (choice := toolchain_choice.for_platform(asked.platform, settings)).toolchain
    unfit = (Kind.EARLY_PRODUCT, Kind.OTHER_PRODUCT, *([Kind.SIDES] if asked.is_host_only else []))
    if refused := asked.last(*unfit):
        raise WaveccError(f"with {refused.words[0]} there is no object with kernels to {verb}")
    command = CompileCommand(asked, toolchain, environ)
    if not command.sources:
        raise WaveccError("the compile arguments name no HIP or CUDA source")
    if asked.is_relocatable and not asked.platform.uses_rocm:
        raise WaveccError(f"with -fgpu-rdc, CUDA has no kernels to {verb} until NVIDIA's own link")
    for source in command.sources:
        if not os.path.isfile(source.path):
            raise WaveccError(f"no such file: '{source.path}'")
    if toolchain.llvm.libllvm:
        return command
    need = (
        f"'wavetool {verb}'" if needs_library else toolchain_choice.need_of(command.whole(), choice)
    )
    if need:
        toolchain = toolchain_choice.for_tool(settings, need, asked.is_relocatable)
    return command._replace(toolchain=toolchain)
