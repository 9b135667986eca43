"""Building one HIP or CUDA file: the host and all targets at once, and then the bundle."""

import os
from functools import partial

from wavecc import own_warnings
from wavecc.backend import Warnings
from wavecc.binary import host_object
from wavecc.build import (
    Attempt,
    Compiled,
    Failed,
    Route,
    Say,
    Stage,
    host,
    launches,
    routes,
    target,
    tools,
)
from wavecc.build.diagnostics import Reporter
from wavecc.engine import Result
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DIAGNOSTICS_FILE, Role
from wavecc.passes import Survey
from wavecc.plan import Device, GpuCompile, Plan
from wavecc.system import files
from wavecc.system.pool import Task


class FileBuild:
    """The compilations run in parallel, but are judged in clang's order, so nothing ever varies."""

    def __init__(self, plan: Plan, file: GpuCompile, work: Work, say: Say) -> None:
        self._plan, self._file, self._work, self._say = plan, file, work, say
        self._on_host = work._replace(target="host")
        self._reporter = Reporter(plan, say)
        self._compiled: dict[str, Compiled] = {}  # by target
        self._survey: Task[Survey | None] | None = None

    async def run(self) -> bool:
        file, pool = self._file, self._work.engine.pool
        if file.surveyed:
            self._survey = pool.spawn(launches.survey(file.surveyed, self._on_host))
        early_host = self._start_host()  # first, as it cannot be spread over the cores at the end
        tasks = [pool.spawn(self._compile_target(device)) for device in file.devices]
        try:
            code = await self._finish_host(early_host) if file.is_host_first else b""
            for device, task in zip(file.devices, tasks, strict=True):
                if code is None or not await self._finish_target(device, await task.result()):
                    return False
            self._say("".join(compiled.said_by_link for compiled in self._compiled.values()))
            if not file.is_host_first:
                code = await self._output(early_host)
        finally:
            pool.cancel([*tasks, *(task for task in (early_host, self._survey) if task)])
        return code is not None and await self._warn() and await self._publish(code)

    def _start_host(self) -> Task[Attempt] | None:
        if not (planned := self._file.host):
            return None
        if planned.waits:
            self._on_host.note("waits for the bundle", Verdict.FELL_BACK, why=planned.waits)
            return None
        return self._work.engine.pool.spawn(host.compile_host(planned, self._on_host))

    async def _compile_target(self, device: Device) -> Attempt:
        work, survey = self._work._replace(target=device.target), None
        if self._survey and device.tuning.infers_bounds:
            survey = await self._survey.result()
        step = target.step_for(device, self._file, survey.inferences if survey else {}, work)
        result = await work.get(step, why_uncached=device.why_uncached)
        if isinstance(result, Failed) or not result.value.outcome or device.tuning.needs_our_passes:
            return result
        # Equal words for another target may be about other code, so each target is asked.
        warnings = result.value.outcome.warnings
        if warnings == Warnings() or (device.job.has("-w") and not device.job.has("-R")):
            return result
        from wavecc.build import wording

        worded = await wording.by_clang(device, result.value, self._file.devices, work)
        return worded if isinstance(worded, Failed) else result._replace(stderr=worded.stderr)

    async def _finish_target(self, device: Device, first: Attempt) -> bool:
        work = self._work._replace(target=device.target)
        fall_back = {Route.PLAIN_CLANG: partial(target.by_plain_clang, device, work)}
        result = await routes.follow(first, fall_back, work, device.tuning.needs_our_passes)
        await self._reporter.compilation(device.job, result, work)
        if isinstance(result, Failed):
            await self._leave_files_after_error(device.job)
            return False
        if isinstance(first, Failed):
            self._reporter.recovery(first, work)
        self._compiled[device.target] = result.value
        outcome, are_worded = result.value.outcome, not device.tuning.needs_our_passes
        return not outcome or self._reporter.back_end(device, outcome, work, are_worded)

    async def _output(self, early_host: Task[Attempt] | None) -> bytes | None:
        if not (bundle := self._file.bundle):
            return await self._finish_host(early_host)
        write_bundle = partial(
            tools.write_bundle, bundle, self._file.devices, self._work, self._say
        )
        if self._file.host and not bundle.holds_host:
            return await self._finish_host(early_host) if await write_bundle() else None
        if await self._finish_host(early_host) is None or not await write_bundle():
            return None
        return files.read(bundle.path)

    async def _finish_host(self, early: Task[Attempt] | None) -> bytes | None:
        """Returns its output, which is empty if it has none, or None after an error."""
        plan, work, code = self._file.host, self._on_host, None
        if not plan:
            return b""
        result = await (early.result() if early else host.compile_host(plan, work))
        if plan.has_placeholder and self._file.bundle and isinstance(result, Result):
            bundle = files.read(self._file.bundle.path)
            embedded = host_object.embed_bundle(files.read(plan.job.output), bundle)
            if isinstance(embedded, Declined):
                result = Failed(Route.WITHOUT_PCH, Stage.LINK, embedded)
            else:
                code = embedded
        fall_back = {Route.PLAIN_CLANG: partial(host.by_plain_clang, plan, work)}
        result = await routes.follow(result, fall_back, work)
        await self._reporter.compilation(plan.job, result, work)
        if isinstance(result, Failed):
            await self._leave_files_after_error(plan.job)
            return None
        self._compiled["host"] = result.value
        return code or (files.read(plan.job.output) if self._file.output else b"")

    async def _warn(self) -> bool:
        """Returns False if one of our warnings is an error."""
        warnings = self._reporter.own_warnings(self._file.source)
        failing = (text for compiled in self._compiled.values() for text in compiled.unlaunchable)
        name, source = own_warnings.LAUNCH_BOUNDS, self._file.source
        warnings += (own_warnings.OwnWarning(name, text, source) for text in failing)
        if (planned := self._file.host) and planned.launch_check:
            survey = await self._survey.result() if self._survey else None
            warnings += await launches.check(
                self._file, planned, self._compiled, survey, self._on_host
            )
        notices = (own_warnings.notice(warning, self._plan.flags) for warning in warnings)
        return self._reporter.say_all(filter(None, notices))

    async def _publish(self, code: bytes) -> bool:
        file = self._file
        if file.weakens_cuid:
            code = host_object.weaken_cuid(code)
        if file.merge and file.host:
            files.write(file.host.job.output, code)
            done = await tools.run(file.merge, self._work)
            self._say(done.stderr)
            if not done.ok:
                return False
            code = files.read(file.merge.output)
        self._write_depfile()
        for staged, path in file.side_files.items():
            if os.path.exists(staged):  # a job that gives bitcode writes no .dwo, for one
                files.publish(path, files.read(staged))
        for staged, path in file.device_outputs.items():
            files.publish(path, files.read(staged))
        if file.output:
            files.publish(file.output, code)
        return True

    async def _leave_files_after_error(self, job: Cc1) -> None:
        """clang still writes the depfile, or else removes it because a header is missing."""
        from wavecc.frontend import depfile

        file = self._file
        if file.diagnostics_file:
            staged = f"{job.output}.failed.dia"
            again = job.for_other_purpose().without(Role.DEPFILE).adding(DIAGNOSTICS_FILE, staged)
            await self._work.run("serialise the diagnostics", again.argv)
            if os.path.exists(staged):
                files.publish(file.diagnostics_file, files.read(staged))
        if file.host and job is not file.host.job:
            return
        if depfile.was_written(job):
            self._compiled["failed"] = Compiled(depfile.of_job(job))
            self._write_depfile()
        elif file.depfile:
            files.discard_output(file.depfile.path)

    def _write_depfile(self) -> None:
        """It lists what any compilation read, where clang lists only what the host's did."""
        if wanted := self._file.depfile:
            from wavecc.frontend import depfile

            paths = [path for compiled in self._compiled.values() for path in compiled.inputs]
            text = depfile.render(
                wanted.targets, self._file.source, [*paths, *wanted.others], wanted.phony
            )
            files.rewrite(wanted.path, os.fsencode(text))
