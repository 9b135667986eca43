"""The part of `wavetool isa` that compiles, which reading a binary need not import."""

import argparse
from collections.abc import Mapping

from wavecc.binary import device_code
from wavecc.driver import side_builds
from wavecc.errors import WaveccError
from wavecc.isa import Kernel, differences
from wavecc.isa.finding import Finder
from wavecc.report.resources import LaunchShape
from wavecc.system import files
from wavecc.tool import inputs, output, subjects
from wavecc.tuner.builds import SideBuilder


def kernels(
    arguments: argparse.Namespace, finder: Finder, environ: Mapping[str, str]
) -> list[Kernel]:
    """Lines come from a second build, and only for the kernels whose code that leaves alone."""
    command = side_builds.read(arguments.paths, environ, "disassemble", needs_library=False)
    path, wanted = subjects.settings_path(command), inputs.targets(arguments.target, "--target")
    settings = b"" if path is None else files.read(path)
    with files.scratch_folder(environ) as scratch, subjects.showing_failure():
        builder = SideBuilder(command, LaunchShape(), scratch, needs_back_end=False)
        for warning in builder.asked.warnings:
            output.warn(warning)

        def build(*words: str) -> list[Kernel]:
            images = [
                x for source in builder.sources for x in builder.images(source, settings, *words)
            ]
            if wanted:
                kept = device_code.serving(wanted, [image for _, image in images])
                if not (images := [pair for pair in images if pair[1] in kept]):
                    raise WaveccError("--target names none of the command's targets")
            return finder.kernels(images)

        built = build()
        has_lines = any(x.place for kernel in built for x in kernel.functions[0].instructions)
        if not built or has_lines or arguments.no_source or arguments.against is not None:
            return built
        pairs = differences.between(build("-gline-tables-only"), built)
        return [_with_lines(pair) for pair in pairs if pair.after]


def _with_lines(pair: differences.Difference) -> Kernel:
    if pair.before and not pair.lines:
        return pair.before._replace(row=pair.kernel.row)
    output.warn(f"{pair.kernel.row.name} has no source lines, as -g would change its code")
    return pair.kernel
