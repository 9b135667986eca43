"""Under the new offload driver, clang-linker-wrapper does all of a link of relocatable code.

This module parts its command into the device link of each target and the host's link.
"""

import itertools
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from wavecc.binary import relocatable
from wavecc.clang_driver import clang_jobs, link_inputs, wrapped_jobs
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import GpuJobs, LldJob, WrappedLink, values_of
from wavecc.clang_driver.wrapped_jobs import INPUT, OUTPUT, Image, ListWrappedJobs
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.request import response_files
from wavecc.system.quoting import LINKER_PATH
from wavecc.targets import target_id

_FOR_WRAPPER = re.compile(
    r"--(?:compress|compression-level=.*|wrapper-jobs=.*|device-\w+=.*)", re.S
)
# With these, the wrapper takes other inputs or writes another kind of output.
_UNUSUAL = re.compile(r"-r|--?relocatable|--?save-temps|--sysroot.*|--library.*", re.S)
_FOR_HOST_ALONE = ("-l", "-L", "-o", "-rpath")
_IN_HOSTS_BITCODE = b"llvm.embedded.object"


def parted(argv: Argv, compiles: Sequence[GpuJobs], work: Work) -> WrappedLink | Declined | None:
    """Returns nothing if no input has relocatable code."""
    at = next(n for n, word in enumerate(argv) if word.startswith(LINKER_PATH))
    own = (*argv[:at], *filter(_FOR_WRAPPER.fullmatch, argv[at:]))
    linker = (
        argv[at][len(LINKER_PATH) :],
        *itertools.filterfalse(_FOR_WRAPPER.fullmatch, argv[at + 1 :]),
    )
    coming = {jobs.host.output: jobs for jobs in compiles if jobs.host}
    words = [word.text for word in response_files.expand(linker[1:])]
    is_whole = _inputs(words, coming)
    paths = [*is_whole]
    present = [path for path in paths if path not in coming]
    has_lto = any(jobs.host and jobs.host.has("-flto=") for jobs in compiles)
    if has_lto or any(relocatable.may_have(path, _IN_HOSTS_BITCODE) for path in present):
        return Declined(Why.WRAPPED_LINK, "-flto")
    archives = [path for path in present if not is_whole[path] and relocatable.is_archive(path)]
    objects = [path for path in paths if path not in archives]
    of_objects, of_archives = ([*_images_in(part, coming)] for part in (objects, archives))
    if not (images := _linked(of_objects, of_archives, own)):
        return None
    processors = {image.target.partition(":")[0] for image in images}
    near = [image for image in of_archives if image.target.partition(":")[0] in processors]
    if why := _obstacle([*dict.fromkeys((*of_objects, *near))], words):
        return Declined(Why.WRAPPED_LINK, why)
    flags = tuple(_without_inputs(words, paths))
    asked = (*own, argv[at], *flags, "-o", OUTPUT, INPUT)
    packager = f"{os.path.dirname(argv[0])}/llvm-offload-binary"
    variables = [pair for pair in clang_jobs.variables_read(work) if pair[0] != "PWD"]
    if not (answer := work.now(ListWrappedJobs(packager, images, asked, variables))):
        return Declined(Why.WRAPPED_LINK, "these flags")
    llds, (host_id, *entry_ids), bundler, forwarded = answer.value
    if kept := next((word for word in flags if word[:1] == "-" and word not in forwarded), ""):
        return Declined(Why.WRAPPED_LINK, kept)  # it is one of the wrapper's own
    prefix = f"{work.engine.scratch}/linked"
    targets = []
    for number, (entry_id, lld, image) in enumerate(zip(entry_ids, llds, images, strict=True)):
        bare = tuple(word for word in lld if word not in (INPUT, "-o", OUTPUT))
        (triple,) = values_of(tuple(image.description.split(",")), "triple=")
        targets.append(LldJob(entry_id, bare, f"{prefix}-{number}", triple))
    inputs = (f"-input={path}" for path in (os.devnull, *(x.code_object for x in targets)))
    named = (f"-targets={','.join((host_id, *entry_ids))}", *inputs, f"-output={prefix}.hipfb")
    wrapper = (argv[0], *(word for word in own if word.startswith("--host-triple=")))
    in_order = (*objects, *archives)
    return WrappedLink(tuple(targets), in_order, (*bundler, *named), host_id, wrapper, linker)


def _inputs(words: Sequence[str], coming: Collection[str]) -> dict[str, bool]:
    """Returns each in the wrapper's order, and whether `--whole-archive` holds for it."""
    pairs = [*itertools.pairwise(("", *words))]
    joined = [before + x if before in _FOR_HOST_ALONE else x for before, x in pairs]
    folders = [word for word in joined if word.startswith("-L") and word != "-L"]
    inputs: dict[str, bool] = {}
    is_whole = False
    for word in joined:
        if word.lstrip("-") in ("whole-archive", "no-whole-archive"):
            is_whole = word.lstrip("-") == "whole-archive"
        elif word not in _FOR_HOST_ALONE and (word[:1] != "-" or word.startswith("-l")):
            for path in link_inputs.of(("", *(folders if word[:1] == "-" else ()), word), coming):
                inputs.setdefault(path, is_whole)
    return inputs


def _images_in(paths: Sequence[str], coming: Mapping[str, GpuJobs]) -> Iterator[Image]:
    for path in paths:
        if jobs := coming.get(path):
            yield from (image._replace(path="") for image in wrapped_jobs.images_of(jobs.bundler))
        else:
            for description in relocatable.descriptions_in(path):
                yield Image("", description.get("arch", ""), _as_flag(description))


def _linked(of_objects: list[Image], of_archives: list[Image], own: Argv) -> tuple[Image, ...]:
    """Returns one for each target. An archive adds only those that the command names."""
    named = values_of(own, "--should-extract=")
    first: dict[str, Image] = {}
    for image in (*of_objects, *(image for image in of_archives if image.target in named)):
        first.setdefault(image.target, image)
    return tuple(first.values())


def _as_flag(description: dict[str, str]) -> str:
    pairs = ((key, part) for key, value in description.items() for part in value.split(","))
    return ",".join(f"{key}={part}" for key, part in pairs)


def _obstacle(images: Sequence[Image], words: Sequence[str]) -> str:
    if word := next(filter(_UNUSUAL.fullmatch, words), ""):
        return word
    targets = [target_id.recognise(image.target) for image in images]
    for image, target in zip(images, targets, strict=True):
        if "kind=hip" not in image.description.split(",") or not target:
            return f"code for {image.target} that is not HIP's for an AMD GPU"
        # Which of them then takes the other's code depends on their order.
        if any(other and other != target and other.covers(target) for other in targets):
            return f"two targets that both suit {target}"
    return ""


def _without_inputs(words: Sequence[str], paths: Sequence[str]) -> list[str]:
    pairs = itertools.pairwise(("", *words))
    flags = (x for before, x in pairs if before not in _FOR_HOST_ALONE and x not in paths)
    return [word for word in flags if not word.startswith(_FOR_HOST_ALONE)]
