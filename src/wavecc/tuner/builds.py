"""Real builds of the user's command under other settings. Every figure that we report is theirs."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from wavecc import planner
from wavecc.binary import Region, device_code
from wavecc.binary.relocatable import Object
from wavecc.build import device_link, run
from wavecc.cache import places
from wavecc.driver.side_builds import CompileCommand
from wavecc.engine import core
from wavecc.engine.core import Work
from wavecc.errors import Declined, Notice, WaveccError, listed
from wavecc.plan import PlainClang, Plan
from wavecc.report import survey
from wavecc.report.resources import LaunchShape, Row
from wavecc.request import Input, Request
from wavecc.request.options import Kind
from wavecc.system import cpus, files

_MOST_NAMED = 2


class BuildFailed(WaveccError):
    def __init__(self, subject: str, said: list[str | Notice]) -> None:
        super().__init__(f"{subject} does not build")
        self.said = said


def objects_of(plan: Plan) -> list[Object]:
    """Returns the inputs of its device link that are there by now."""
    if not (link := plan.device_link):
        return []
    return device_link.objects_of(link._replace(inputs=(*filter(os.path.exists, link.inputs),)))


class SideBuilder:
    def __init__(
        self,
        command: CompileCommand,
        launch: LaunchShape,
        scratch: str,
        needs_back_end: bool = True,
    ) -> None:
        self.launch = launch
        self._needs_back_end = needs_back_end  # or plain clang may do the work
        self.scratch = scratch
        cache = places.cache(command.environ)
        self.is_resumable = not isinstance(cache, Declined) and not cache.is_read_only
        environ = command.environ if self.is_resumable else _with_cache(command.environ, scratch)
        self._command = command._replace(environ=environ).without(Kind.SETTINGS_FILE)
        self._object = f"{scratch}/built.o"
        self.sources = command.sources
        if command.asked.is_relocatable:  # kernels have code only once all sources are linked
            self.sources = [Input(listed([x.path for x in command.sources], _MOST_NAMED), "hip")]
        self.asked = self._command.whole()
        self.slots = self.asked.jobs or cpus.count()

    def rows(self, source: Input, settings: bytes) -> list[Row]:
        return list(survey.rows(self.images(source, settings), self.launch, self._command.environ))

    def images(self, source: Input, settings: bytes, *words: str) -> list[survey.FileImage]:
        request = self._of_source(source, settings, *words)
        if request.is_relocatable:
            made = self._linked(source.path, request)
        else:
            self._execute(source.path, request)
            made = [files.read(self._object)]
        units = (x for data in made for x in device_code.units(Region.of_bytes(data, source.path)))
        images = (image for unit in units for image in unit.images)
        return [(source.path, x) for x in images if x.format in device_code.MACHINE_CODE]

    def make_output(self, settings: bytes) -> None:
        """Runs the whole command, with the output that it names."""
        quiet = self._command.without(Kind.VERBOSE, Kind.DRY_RUN, Kind.DEPFILE)
        self._execute("the command", quiet.whole(*self._flag(settings)), is_to_be_run=True)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Work]:
        environ = {**self._command.environ, "TMPDIR": self.scratch}
        with core.opened(self._command.toolchain.llvm, environ, self.asked.jobs) as work:
            yield work

    @contextlib.contextmanager
    def plan(
        self, source: Input, settings: bytes, *words: str
    ) -> Iterator[tuple[Plan, Request, Work]]:
        """Yields a plan that compiles the source, or under `-fgpu-rdc` all sources."""
        with self.opened() as work:
            request = self._of_source(source, settings, *words)
            yield self._plan(request, work), request, work

    def _of_source(self, source: Input, settings: bytes, *words: str) -> Request:
        if self.asked.is_relocatable:
            return self._command.of_link(self._object, *self._flag(settings), *words)
        return self._command.of_source(source, self._object, *self._flag(settings), *words)

    def _flag(self, settings: bytes) -> list[str]:
        files.write(path := f"{self.scratch}/settings.toml", settings)
        return [f"--gpu-settings={path}"] if settings else []

    def _plan(self, request: Request, work: Work) -> Plan:
        plan = planner.plan(request, self._command.toolchain, work)
        if not isinstance(plan, Plan):
            raise _refusal(plan.why)
        for device in (device for job in plan.compiles for device in job.devices):
            if isinstance(device.codegen_options, Declined) and self._needs_back_end:
                raise _refusal(device.codegen_options)
        return plan

    def _linked(self, subject: str, request: Request) -> list[bytes]:
        """Returns each target's code object. The host's link is left out, as it may lack parts."""
        said: list[str | Notice] = []
        with self.opened() as work:
            plan = self._plan(request, work)
            compiles = plan._replace(commands=(), host_link=None)
            if (link := plan.device_link) and run.execute(compiles, work, said.append):
                linking = device_link.link_targets(plan, link, objects_of(plan), work, said.append)
                if work.engine.pool.complete(linking):
                    return [files.read(device.code_object) for device in link.devices]
        raise BuildFailed(subject, said)

    def _execute(self, subject: str, request: Request, is_to_be_run: bool = False) -> None:
        said: list[str | Notice] = []
        with self.opened() as work:
            work.engine.runs_its_output = is_to_be_run
            if self._needs_back_end:
                plan: Plan | PlainClang = self._plan(request, work)
            else:
                plan = planner.plan(request, self._command.toolchain, work)
            if not run.execute(plan, work, said.append):
                raise BuildFailed(subject, said)


def _with_cache(environ: Mapping[str, str], scratch: str) -> Mapping[str, str]:
    """The same sources are built many times, so we need one for as long as we run."""
    own = {"WAVECC_CACHE": "on", "WAVECC_CACHE_SIZE": places.DEFAULT_SIZE}
    return {**environ, **own, "WAVECC_CACHE_DIR": os.path.join(scratch, "cache")}


def _refusal(why: Declined) -> WaveccError:
    return WaveccError(
        f"this needs wavecc's own back end, but {why}",
        "'wavecc -v' with the same arguments says more",
    )
