"""Compiling one HIP or CUDA file: all passes at once, then the bundle and the host object."""

import os
from collections.abc import Callable, Iterable

from wavecc import own_warnings
from wavecc.backend import BackEndJob, Warnings, remarks
from wavecc.binary import host_object
from wavecc.build import bundling, cached_passes, crash, fast_path, findings, steps
from wavecc.build.crash import Crash
from wavecc.build.fast_path import Attempt
from wavecc.build.journal import PLAIN_CLANG, Journal
from wavecc.build.launch_check import LaunchCheck
from wavecc.build.recording import Recorder
from wavecc.build.shared_front_ends import FrontEnds
from wavecc.errors import Declined, Notice, WaveccError
from wavecc.frontend import depfile, diagnostics
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.diagnostics import Deduplicator
from wavecc.own_warnings import OwnWarning
from wavecc.passes import Decision, Survey
from wavecc.plan import Device, GpuCompile, Pass, Plan
from wavecc.system import files
from wavecc.system.pool import Task

Say = Callable[[str | Notice], None]


class GpuFile:
    """The passes run in parallel, but are judged in clang's order, so the output never varies."""

    def __init__(self, plan: Plan, job: GpuCompile, journal: Journal, say: Say) -> None:
        self._plan = plan
        self._job = job
        self._journal = journal
        self._say = say
        self._diagnostics = Deduplicator()
        self._inputs: dict[str, list[str]] = {}  # by pass, for the depfile
        self._recorder = Recorder(plan.cache, job.source)
        self._front_ends = FrontEnds(job.devices, self._recorder)
        self._launches = LaunchCheck(job, plan.libllvm, self._recorder, self._about(job.host))
        self._survey: Task[Survey | None] | None = None
        self._has_host_ir = True
        self._decisions: dict[str, tuple[Decision, ...]] = {}
        self._fallbacks: dict[OwnWarning, None] = {}

    async def compile(self) -> bool:
        try:
            return await self._compile()
        finally:
            self._recorder.finish()

    async def _compile(self) -> bool:
        job, pool = self._job, self._journal.pool
        if job.infers_bounds:
            self._survey = pool.spawn(self._launches.survey())
        # First, as it cannot be spread over the cores at the end.
        host = None if job.device_outputs else self._start_host_early()
        devices = [pool.spawn(self._device_pass(each)) for each in job.devices]
        try:
            for device, task in zip(job.devices, devices, strict=True):
                if not await self._finish_device(device, await task.result()):
                    return False
            result = None if job.device_outputs else await self._object(host)
        finally:
            pool.cancel([*devices, *(each for each in (host, self._survey) if each)])
        if job.device_outputs:
            self._write_depfile()
            for device, path in zip(job.devices, job.device_outputs, strict=True):
                files.publish(path, files.read(device.code_object))
            return True
        return result is not None and await self._warn() and await self._publish(result)

    async def _publish(self, host_code: bytes) -> bool:
        job = self._job
        if job.weakens_unit_id:
            host_code = host_object.weaken_cuid(host_code)
        is_simulated = any(each.tuning.is_simulated for each in job.devices)
        result = await self._with_simulated_code(host_code) if is_simulated else host_code
        if result is not None:
            self._write_depfile()
            files.publish(job.output, result)
        return result is not None

    async def _object(self, host: Task[Attempt] | None) -> bytes | None:
        if not self._job.is_relocatable:
            return await self._finish_host(host) if await self._write_bundle() else None
        is_made = await self._finish_host(host) is not None and await self._write_bundle()
        return files.read(self._job.bundle.path) if is_made else None

    async def _with_simulated_code(self, host_code: bytes) -> bytes | None:
        """The host comes last, so that each target announces itself before the host registers."""
        host = self._job.host.clang.output
        files.write(host, host_code)
        parts = (*(each.simulated for each in self._job.devices), host)
        # Merging the lists of constructors would change the order in which the host's run.
        argv = (self._plan.lld, "-flavor", "gnu", "-r", "--unique", *parts, "-o", f"{host}.whole.o")
        done = await self._journal.run("join", argv)
        self._say(done.stderr)
        return files.read(argv[-1]) if done.ok else None

    async def _device_pass(self, device: Device) -> Attempt:
        found = (
            await self._survey.result() if self._survey and device.tuning.infers_bounds else None
        )
        inferences, journal = found.inferences if found else {}, self._about(device.front_end)
        attempt = await cached_passes.device(device, inferences, self._front_ends, journal)
        if attempt.ok and not device.tuning.needs_our_passes:
            return await self._word_warnings(device.front_end, attempt)
        return attempt

    async def _warn(self) -> bool:
        """False if one of our warnings is an error."""
        found = [*self._fallbacks, *findings.own_warnings(self._job.source, self._decisions)]
        if steps.checks_launches(self._plan):
            survey = await self._survey.result() if self._survey else None
            if not survey and not self._has_host_ir:
                survey = await self._launches.survey(Role.UNKNOWN)
            found += await self._launches.warnings(survey)
        notices = (own_warnings.notice(each, self._plan.flags) for each in found)
        return self._say_all(filter(None, notices))

    def _about(self, each: Pass) -> Journal:
        return self._journal.about(each.target)

    def _start_host_early(self) -> Task[Attempt] | None:
        host, placeholder = self._job.host, self._job.placeholder
        if isinstance(placeholder, Declined):
            self._about(host).note("waits for the bundle", placeholder.reason)
            return None
        if placeholder:
            files.write(placeholder, host_object.PLACEHOLDER)
        return self._journal.pool.spawn(self._host_pass())

    async def _host_pass(self) -> Attempt:
        host, job = self._job.host, steps.host_job(self._plan, self._job)
        unless = cached_passes.HOLDS_BUNDLE if isinstance(self._job.placeholder, Declined) else ""
        return await cached_passes.host(host, job, unless, self._recorder, self._about(host))

    async def _finish_device(self, device: Device, first: Attempt) -> bool:
        each = device.front_end
        if device.tuning.needs_our_passes:
            return await self._finish_alone(device, first)
        if isinstance(first.failure, WaveccError):
            await self._report(each, first)
            return self._refuse(each, first.failure)
        self._record(device, first)
        if isinstance(first.failure, Declined):
            self._fallbacks |= dict.fromkeys(findings.of_toolchain(first.failure))
        attempt = first
        if _needs_plain_clang(attempt):
            attempt = await self._plain_clang(each, attempt)
            attempt = await fast_path.link(device, attempt, None, self._about(each))
        ok = await self._report(each, attempt)
        if ok and isinstance(first.failure, Crash):
            self._save_crash(each, first.failure, "warning", "; plain clang took over")
        return ok

    async def _finish_alone(self, device: Device, attempt: Attempt) -> bool:
        """Plain clang would not honour the tuning, so it cannot take over."""
        each = device.front_end
        if not await self._report(each, attempt):
            return False
        if isinstance(failure := attempt.failure, Crash):
            self._save_crash(each, failure, "error", "")
        elif isinstance(failure, Declined):
            self._refuse(each, WaveccError(findings.without_place(failure.reason)))
        elif failure:
            self._refuse(each, failure)
        else:
            self._record(device, attempt)
            found = findings.llvm_warnings(attempt.outcome.warnings, each.clang, each.target)
            return self._say_all(found)
        return False

    def _say_all(self, notices: Iterable[Notice]) -> bool:
        """False if one is an error."""
        severities = set()
        for notice in notices:
            self._say(notice)
            self._say(findings.excerpt(notice.place))
            severities.add(notice.severity)
        return "error" not in severities

    def _record(self, device: Device, attempt: Attempt) -> None:
        decisions = self._decisions[device.front_end.target] = attempt.outcome.decisions
        for decision in decisions:
            self._about(device.front_end).note(decision.step, str(decision))
        if isinstance(device.back_end, BackEndJob):
            flags = device.back_end.options.remarks
            self._say("".join(remarks.render(each, flags) for each in attempt.outcome.remarks))

    def _refuse(self, each: Pass, error: WaveccError) -> bool:
        self._say(Notice("error", f"{self._job.source}, {each.target}: {error.message}"))
        for note in error.notes:
            self._say(Notice("note", note))
        return False

    def _save_crash(self, each: Pass, failure: Crash, severity: str, sequel: str) -> None:
        script = crash.save_back_end(self._plan.crash_folder, failure.job, failure.done)
        self._say(Notice(severity, self._crashed(each, failure.done.describe()) + sequel))
        self._say(Notice("note", f"reproducer: {script}"))

    async def _finish_host(self, early: Task[Attempt] | None) -> bytes | None:
        host = self._job.host
        attempt = await (early.result() if early else self._host_pass())
        self._has_host_ir = attempt.ok  # plain clang leaves no copy
        if early and attempt.ok and not self._job.is_relocatable:
            compiled = files.read(host.clang.output)
            result = host_object.embed_bundle(compiled, files.read(self._job.bundle.path))
            if isinstance(result, bytes):
                await self._report(host, attempt)
                return result
            attempt = attempt._replace(retry=result.reason)
        if _needs_plain_clang(attempt):
            attempt = await self._plain_clang(host, attempt)
        if await self._report(host, attempt):
            return files.read(host.clang.output)
        self._leave_depfile_after_error()
        return None

    async def _plain_clang(self, each: Pass, failed: Attempt) -> Attempt:
        journal = self._about(each)
        journal.note(PLAIN_CLANG, failed.retry or "the fast path failed")
        return await cached_passes.plain_clang(each, self._recorder, journal)

    async def _word_warnings(self, each: Pass, attempt: Attempt) -> Attempt:
        """Have clang repeat LLVM's warnings. Only it knows their place, pragmas and -Werror."""
        warnings = attempt.outcome.warnings
        # Equal words for another target may be about other code, so each target is asked.
        if warnings == Warnings() or each.clang.has("-w"):
            return attempt
        action = each.clang.platform.code_action if warnings.code_generator else "-emit-llvm-bc"
        job = each.clang.doing(action, output=f"{each.clang.output}.worded")
        step = "wording LLVM's warnings"
        worded = await cached_passes.variation(each, job, step, self._recorder, self._about(each))
        return attempt._replace(done=worded.done, as_clang_would=True)

    async def _report(self, each: Pass, attempt: Attempt) -> bool:
        done = attempt.done
        self._inputs[each.target] = list(attempt.inputs)
        if each.clang.has("-v") and not self._plan.is_verbose:
            done = done._replace(stderr=diagnostics.without_search_path(done.stderr))
        if not done.crashed:
            self._say(self._diagnostics.novel(done.stderr))
            return done.ok
        # The stack dump goes into the reproducer, for it buries the one line that matters.
        self._say(self._diagnostics.novel(done.stderr.partition("PLEASE submit a bug report")[0]))
        self._say(Notice("error", self._crashed(each, done.describe())))
        script = await crash.save_clang(
            self._plan.crash_folder, each.clang, done, self._about(each)
        )
        self._say(Notice("note", f"reproducer: {script}"))
        return False

    def _crashed(self, each: Pass, how: str) -> str:
        return f"LLVM crashed while compiling {self._job.source} for {each.target} ({how})"

    async def _write_bundle(self) -> bool:
        job, store = self._job, self._recorder.store
        return await bundling.write(job.bundle, job.devices, store, self._journal, self._say)

    def _leave_depfile_after_error(self) -> None:
        """clang's host job still writes it, or else removes it because a header is missing."""
        host = self._job.host.clang
        if depfile.was_written(host):
            self._inputs["host"] = list(depfile.of_job(host))
            self._write_depfile()
        elif self._job.depfile:
            files.discard_output(self._job.depfile.path)

    def _write_depfile(self) -> None:
        """The union over all passes. clang lists only what the host pass read."""
        if wanted := self._job.depfile:
            lists = (self._inputs.get("host", []), *self._inputs.values(), wanted.others)
            paths = (path for each in lists for path in each)
            text = depfile.render(wanted.targets, self._job.source, paths, wanted.phony)
            files.rewrite(wanted.path, os.fsencode(text))


def _needs_plain_clang(attempt: Attempt) -> bool:
    """A front end that crashed may have done so only because of how we ran it."""
    is_final = attempt.as_clang_would and not attempt.retry and not attempt.done.crashed
    return not attempt.ok and not is_final
