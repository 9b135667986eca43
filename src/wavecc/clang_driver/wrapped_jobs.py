"""clang's new offload driver hides a file's device links and its bundler in clang-linker-wrapper.

This module asks what that program would run, and lists those jobs as the old driver does.
"""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.cache.manifest import NOTHING
from wavecc.clang_driver import clang_jobs, job_graph
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import output_of, values_of
from wavecc.engine import Result
from wavecc.engine.core import Work
from wavecc.errors import Declined
from wavecc.system import files, process

INPUT, OUTPUT = "wavecc-input", "wavecc-output"
# The wrapper prints its commands without quotes, so it is asked with this in the place of a space.
_SPACE = "\1"
_OPTION = "-plugin-opt="


class Image(NamedTuple):
    path: str
    target: str
    description: str  # all but the path


class Wrapped(NamedTuple):
    """Their files have stand-ins."""

    llds: Sequence[Argv]
    entry_ids: Sequence[str]  # the host's is first
    bundler: Argv  # without its targets and files
    for_host: Argv  # the words of the host's link, if there is one


class ListWrappedJobs(NamedTuple):
    packager: str
    images: tuple[Image, ...]
    wrapper: Argv
    variables: list[tuple[str, str]]

    async def run(self, work: Work) -> Result[Wrapped] | None:
        """A failure is not kept, as the scratch folder may be its cause."""
        programs = (self.packager, self.wrapper[0], os.path.dirname(self.wrapper[0]))
        observed = NOTHING.with_stamps(programs)
        wrapped = self._ask(files.new_folder(work.engine.scratch, "asked"))
        return Result(wrapped, observed=observed) if wrapped else None

    def _ask(self, folder: str) -> Wrapped | None:
        files.write(bitcode := f"{folder}/{INPUT}.o", b"BC\xc0\xde")
        images = (f"--image=file={bitcode},{image.description}" for image in self.images)
        wrapper, *flags = self.wrapper
        places = {INPUT: f"{folder}/package", OUTPUT: f"{folder}/bundle"}
        flags = [places.get(word, word.replace(" ", _SPACE)) for word in flags]
        if _run((self.packager, "-o", places[INPUT], *images), folder) is None:
            return None
        said = _run((wrapper, *flags, "--dry-run"), folder) or ""
        commands = [_words(line, folder) for line in said.splitlines()] or [()]
        for_host = () if job_graph.EMITS_BUNDLE in flags else commands.pop()
        *links, bundler = commands or [()]
        entry_ids = job_graph.entry_ids(bundler)
        by_file = dict(zip(values_of(bundler, "-input="), entry_ids, strict=False))
        llds, ordered = [], entry_ids[:1]
        # It links on several threads, so its own order varies.
        for image in self.images:
            link = next((argv for argv in links if f"-mcpu={image.target}" in argv), ())
            if output_of(link) not in by_file or not (lld := _lld(link, folder, bitcode)):
                return None
            llds.append(lld)
            ordered.append(by_file[output_of(link) or ""])
        flags = [x for x in bundler if not x.startswith(("-targets=", "-input=", "-output="))]
        for_host = tuple(word for word in for_host if folder not in word)
        return Wrapped(llds, ordered, tuple(flags), for_host) if len(links) == len(llds) else None


def images_of(packager: Argv) -> list[Image]:
    rows = (re.fullmatch(r"file=(.*?),(triple=.*?,arch=([^,]*).*)", x) for x in _images(packager))
    return [Image(row[1], row[3], row[2]) for row in rows if row]


def is_packager(argv: Argv) -> bool:
    return bool(_images(argv)) and len(images_of(argv)) == len(argv) - 3


def unwrapped(jobs: Sequence[Argv], work: Work) -> tuple[Argv, ...] | Declined:
    remaining = list(jobs)
    for wrapper in (argv for argv in jobs if job_graph.EMITS_BUNDLE in argv):
        by_output = {output_of(argv): argv for argv in remaining}
        packager = next((x for x in jobs if is_packager(x) and output_of(x) in wrapper), ())
        images, package, bundle = images_of(packager), output_of(packager), output_of(wrapper)
        if not package or not bundle or any(image.path not in by_output for image in images):
            return job_graph.UNKNOWN_SHAPE
        asked = tuple({package: INPUT, bundle: OUTPUT}.get(word, word) for word in wrapper)
        nameless = tuple(image._replace(path="") for image in images)
        variables = [pair for pair in clang_jobs.variables_read(work) if pair[0] != "PWD"]
        if not (answer := work.now(ListWrappedJobs(packager[0], nameless, asked, variables))):
            return job_graph.UNKNOWN_SHAPE
        compiles = [by_output[image.path] for image in images]
        remaining = [argv for argv in remaining if argv not in (packager, *compiles)]
        at = remaining.index(wrapper)
        remaining[at : at + 1] = _as_old_driver(compiles, images, answer.value, bundle)
    return tuple(remaining)


def _as_old_driver(
    compiles: Sequence[Argv], images: Sequence[Image], wrapped: Wrapped, bundle: str
) -> Iterator[Argv]:
    for compile_job, image, lld in zip(compiles, images, wrapped.llds, strict=True):
        yield compile_job
        yield tuple({INPUT: image.path, OUTPUT: f"{image.path}.out"}.get(x, x) for x in lld)
    inputs = (f"-input={path}" for path in (os.devnull, *(f"{x.path}.out" for x in images)))
    yield (
        *wrapped.bundler,
        f"-targets={','.join(wrapped.entry_ids)}",
        *inputs,
        f"-output={bundle}",
    )


def _images(argv: Argv) -> list[str]:
    return values_of(argv, "--image=") if argv[1:2] == ("-o",) else []


def _run(argv: Argv, folder: str) -> str | None:
    done = process.run(argv, {"TMPDIR": folder})
    if done.failed_by_chance:
        raise done.error(os.path.basename(argv[0]))
    return done.stderr if done.ok else None


def _words(line: str, folder: str) -> Argv:
    program, _, rest = line.removeprefix(' "').partition('" ')
    words = rest.replace(folder, folder.replace(" ", _SPACE)).split(" ")
    return (program, *(word.replace(_SPACE, " ") for word in words))


def _lld(link: Argv, folder: str, bitcode: str) -> Argv | None:
    """Returns the job of the clang that the wrapper starts for one target."""
    output = output_of(link)
    given = (bitcode if x.startswith(folder) and x.endswith(".o") else x for x in link)
    listing = clang_jobs.ask(tuple(given), folder)
    if not listing.ok or listing.diagnostics or len(listing.jobs) != 1:
        return None
    program, *flags = ({bitcode: INPUT, output: OUTPUT}.get(x, x) for x in listing.jobs[0])
    if flags.count(INPUT) != 1 or any(folder in word for word in flags):
        return None
    # These are the old driver's words for the same.
    pairs = itertools.pairwise(("", *flags))
    words = (_OPTION + x if before == "-mllvm" else x for before, x in pairs if x != "-mllvm")
    return (program, "-m", "elf64_amdgpu", *(re.sub("^--?mllvm=", _OPTION, x) for x in words))
