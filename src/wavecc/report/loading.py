"""Whether the HIP runtime will find code for a device in a file, and if not, why."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.binary import device_code
from wavecc.binary.libraries import Need
from wavecc.errors import WaveccError
from wavecc.report.inventory import Choice, Inventory, Offer
from wavecc.targets import devices, target_id
from wavecc.targets.devices import RuntimeDevice
from wavecc.targets.processors import SPIRV
from wavecc.targets.target_id import TargetId
from wavecc.toolchain import discovery, folders, sdk
from wavecc.toolchain.sdk import Runtime, Sdk


class LoadVerdict(NamedTuple):
    file: str
    chosen: Counter[str]  # bundles by the target that is taken from them
    failing: int  # bundles with nothing for the device
    objections: dict[str, str]  # by the targets of those
    cures: list[str]
    notes: list[str]


class Judgement(NamedTuple):
    device: RuntimeDevice
    verdicts: list[LoadVerdict]
    notes: list[str]

    @property
    def loads(self) -> bool:
        return not any(verdict.failing for verdict in self.verdicts)


class _Defect(NamedTuple):
    """Why an entry loads on no device that its ID suits."""

    reason: str
    cure: str = ""  # if there is a better one than building it again


def judge(
    device: RuntimeDevice,
    files: Sequence[Inventory],
    runtime: Runtime | None = None,
    named: Collection[str] = (),
) -> Judgement:
    """The files are of one process, so a variable is a cure only if it suits them all."""
    loader = _Loader(device, runtime)
    groups = _side_files(files, named)
    grouped = {file.name for group in groups for file in group}
    bundles = {loader.sound(c) for file in files if file.name not in grouped for c in file.choices}
    passed_over: set[str] = set()
    for group in groups:
        choices = {choice for file in group for choice in file.choices}
        bundles.add(tuple(target for choice in choices for target in loader.sound(choice)))
        others = {file.name for file in group if not any(map(loader.finds, file.choices))}
        if len(others) < len(group):
            passed_over |= others
    settings = list(devices.settings_that_help(device, list(bundles)))
    judged = (file for file in files if file.choices and file.name not in passed_over)
    notes = list(device.notes)
    if runtime:
        notes.append(f"the verdict is for {runtime}")
    if passed_over:
        notes.append(f"kernel files that are for other devices are left out: {len(passed_over)}")
    return Judgement(device, [loader.verdict(file, settings) for file in judged], notes)


class _Loader(NamedTuple):
    device: RuntimeDevice
    runtime: Runtime | None  # None if its release is not known

    def finds(self, choice: Choice) -> Offer | None:
        """Returns the entry that the runtime picks by its ID. It may yet fail to load."""
        index = devices.choose(self.device.target, self._sought(choice))
        return None if index is None else choice.offers[index]

    def sound(self, choice: Choice) -> tuple[TargetId | None, ...]:
        """Returns the targets that some device would load."""
        pairs = zip(self._sought(choice), choice.offers, strict=False)
        return tuple(target for target, offer in pairs if not self._defect(choice, offer))

    def verdict(self, file: Inventory, settings: list[str]) -> LoadVerdict:
        chosen: Counter[str] = Counter()
        objections: dict[str, str] = {}
        cures: dict[str, None] = {}
        lacking, failing = [], 0
        for choice, count in file.choices.items():
            offer = self.finds(choice)
            if offer and not self._failure(choice, offer):
                chosen[offer.target] += count
                continue
            failing += count
            objections |= self._objections(choice)
            if offer and (defect := self._defect(choice, offer)) and defect.cure:
                cures[defect.cure] = None
            else:
                lacking.append(choice)
        if lacking:
            offered = [offer.fits for choice in lacking for offer in choice.offers if offer.fits]
            loads_generic = not self.runtime or self.runtime.loads_portable_code
            rebuilds = devices.rebuilds_that_help(self.device, offered, loads_generic)
            cures |= dict.fromkeys((*rebuilds, *settings))
        notes = list(self._notes(file, chosen))
        return LoadVerdict(file.name, chosen, failing, objections, list(cures), notes)

    def _sought(self, choice: Choice) -> list[TargetId | None]:
        visible = (offer.fits for offer in choice.offers[: choice.visible])
        return [target if target and self._looks_for(target) else None for target in visible]

    def _looks_for(self, target: TargetId) -> bool:
        return not self.runtime or self.runtime.looks_for(target.processor)

    def _objections(self, choice: Choice) -> dict[str, str]:
        reasons = {}
        for index, offer in enumerate(choice.offers):
            if not offer.is_hip:
                why = "it is not HIP code"
            elif offer.fits is None:
                is_known = target_id.recognise(offer.target)
                why = "it is empty" if is_known else "its target is unknown"
            elif index >= choice.visible:
                why = "the bundle has so many entries that the runtime does not read this one"
            elif clash := devices.objection(self.device.target, offer.fits):
                why = clash
            elif not self._looks_for(offer.fits):
                why = f"{self.runtime} takes only code for the device's own processor"
            else:
                why = self._failure(choice, offer)
            reasons[offer.target] = why or "it fits, but the runtime takes an entry that does not"
        return reasons

    def _failure(self, choice: Choice, offer: Offer) -> str:
        """The entry's ID gets it chosen, but the loader believes the code object's own header."""
        if defect := self._defect(choice, offer):
            return defect.reason
        real = target_id.recognise(offer.built_for)
        if real and devices.objection(self.device.target, real):
            return f"its code was built for {offer.built_for}"
        return ""

    def _defect(self, choice: Choice, offer: Offer) -> _Defect | None:
        if offer.format == device_code.EMPTY:
            cause = "when -fgpu-rdc objects are linked for a target that they lack"
            return _Defect(f"it is empty, as {cause}")
        if offer.format == device_code.OTHER:
            return _Defect("it is not a code object")
        if offer.built_for and offer.built_for.partition(":")[0] != offer.target.partition(":")[0]:
            return _Defect(f"its code was built for {offer.built_for}")
        if self.runtime and (defect := _too_new(self.runtime, choice, offer)):
            return defect
        may_merge = self.runtime and self.runtime.may_merge_printf_tables
        if offer.printf_tables > 1 and not may_merge:
            return _Defect(
                "each part of its link has a table of printf's formats, so the runtime sees only "
                "the first part's kernels",
                "link it again with wavecc, or with -Xoffload-linker --lto-partitions=1",
            )
        return None

    def _notes(self, file: Inventory, chosen: Counter[str]) -> Iterator[str]:
        runtime = self.runtime
        if not runtime and any("-generic" in target for target in chosen):
            yield "runtimes before HIP 6.4 do not look for generic targets"
        if SPIRV.name in chosen:
            yield "SPIR-V is compiled as it loads, which only recent runtimes do"
        is_unsure = not runtime or not runtime.surely_reads_compression_3
        if chosen and is_unsure and any(choice.compression == 3 for choice in file.choices):
            yield "compressed bundles of version 3 need a recent runtime; HIP 6.3's rejects them"
        offers = (offer for choice in file.choices for offer in choice.offers)
        if any(offer.printf_tables > 1 and offer.target in chosen for offer in offers):
            yield "it has several tables of printf's formats, which only a recent comgr merges"
        if chosen and any(holding.format == device_code.BITCODE for holding in file.sizes):
            yield f"this is relocatable code, so link it with --offload-arch={','.join(chosen)}"


def _too_new(runtime: Runtime, choice: Choice, offer: Offer) -> _Defect | None:
    if choice.compression and runtime.rejects_compression(choice.compression):
        cure = "rebuild it without --offload-compress"
        if runtime.reads_compression:
            cure = "rebuild it with COMPRESSED_BUNDLE_FORMAT_VERSION=2 in the environment"
        return _Defect(
            f"{runtime} cannot read a compressed bundle of version {choice.compression}",
            f"{cure}, or use a newer runtime",
        )
    if offer.version and offer.version > runtime.newest_code_object:
        flag = f"-mcode-object-version={runtime.newest_code_object}"
        return _Defect(
            f"{runtime} cannot load a code object of version {offer.version}",
            f"rebuild it with {flag}, or use a newer runtime",
        )
    return None


def _side_files(files: Sequence[Inventory], named: Collection[str]) -> list[list[Inventory]]:
    """Returns each folder's kernel files, among which a library such as rocBLAS picks by device.

    A file that the user named must load by itself.
    """
    by_folder: defaultdict[tuple[str, ...], list[Inventory]] = defaultdict(list)
    for file in files:
        targets = (offer.target for choice in file.choices for offer in choice.offers)
        processors = {target.partition(":")[0] for target in targets}
        if file.is_bare and file.name not in named and len(processors) == 1:
            # Some libraries have a subfolder for each processor, and those count as one folder.
            parts = os.path.dirname(file.name).split("/")
            by_folder[tuple(part for part in parts if not re.search(r"gfx\d", part))].append(file)
    return list(by_folder.values())


def runtime_for(needs: list[Need], has_program: bool, environ: Mapping[str, str]) -> Runtime | None:
    """Returns the oldest runtime that may get the code, or None if there is no telling."""
    linked = [need for need in needs if need.name.startswith("libamdhip64.so") and need.path]
    installed = _installed_sdk(environ)
    if not linked:
        return installed.hip_runtime if installed else None
    candidates = [sdk.runtime_of(need.path) for need in linked if need.path]
    # A library gets the runtime that its program has loaded already, whatever its run path says.
    if installed and installed.origin in sdk.ROOT_SETTINGS and not has_program:
        soname = f"libamdhip64.so.{installed.hip_runtime.release[0]}"
        if any(need.name == soname for need in linked):
            candidates.append(installed.hip_runtime)
    return min(filter(None, candidates), default=None)


def _installed_sdk(environ: Mapping[str, str]) -> Sdk | None:
    """The SDK of `wavetool setup` is for building, and says nothing of where code will run."""
    try:
        installed = discovery.sdk_of(environ)
    except WaveccError:
        return None  # reading binaries needs no toolchain
    if installed and installed.root == folders.home(environ).sdk:
        return None
    return installed
