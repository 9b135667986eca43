"""Compiling one HIP file: all passes at once, then the bundle and the host object."""

import os
from collections.abc import Callable

from wavecc.backend.job import BackEndJob, Warnings
from wavecc.binary import bundle, host_object, region
from wavecc.errors import Declined, Notice
from wavecc.execute import crash, fast_path, files, steps
from wavecc.execute.fast_path import Attempt
from wavecc.execute.journal import PLAIN_CLANG, Journal
from wavecc.execute.plan import Device, HipCompile, Pass, Plan
from wavecc.execute.pool import Task
from wavecc.frontend import depfile
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.diagnostics import Deduplicator

Say = Callable[[str | Notice], None]


class HipFile:
    """The passes run in parallel, but are judged in clang's order, so the output never varies."""

    def __init__(self, plan: Plan, job: HipCompile, journal: Journal, say: Say) -> None:
        self._plan = plan
        self._job = job
        self._journal = journal
        self._say = say
        self._diagnostics = Deduplicator()
        self._worded: set[Warnings] = {Warnings()}
        self._stubs: set[str] = set()

    async def compile(self) -> bool:
        job, pool = self._job, self._journal.pool
        devices = [
            pool.spawn(fast_path.device_pass(each, self._plan.cache, self._about(each.front_end)))
            for each in job.devices
        ]
        host = self._start_host_early()
        try:
            for device, task in zip(job.devices, devices, strict=True):
                if not await self._finish_device(device, await task.result()):
                    return False
            result = await self._finish_host(host) if await self._write_bundle() else None
        finally:
            pool.cancel([*devices, *([host] if host else [])])
        if result is not None:
            self._write_depfile()
            files.publish(job.output, result)
        return result is not None

    def _about(self, each: Pass) -> Journal:
        return self._journal.about(each.target)

    def _start_host_early(self) -> Task[Attempt] | None:
        host, placeholder = self._job.host, self._job.placeholder
        if isinstance(placeholder, Declined):
            self._about(host).note("waits for the bundle", placeholder.reason)
            return None
        files.write(placeholder, host_object.PLACEHOLDER)
        early = steps.early_host_job(host.clang, placeholder)
        return self._journal.pool.spawn(
            fast_path.front_end(host, early, self._plan.cache, self._about(host))
        )

    async def _finish_device(self, device: Device, first: Attempt) -> bool:
        each = device.front_end
        attempt = await self._word_warnings(each, first) if first.ok else first
        if not attempt.ok and not attempt.as_clang_would:
            attempt = await self._plain_clang(each, attempt)
            attempt = await fast_path.link(device, attempt, self._about(each))
        ok = await self._report(each, attempt)
        if ok and first.back_end_crash and isinstance(device.back_end, BackEndJob):
            script = crash.save_back_end(
                self._plan.crash_folder, device.back_end, first.back_end_crash
            )
            what = f"{self._crashed(each, first.back_end_crash.describe())}; plain clang took over"
            self._say(Notice("warning", what))
            self._say(Notice("note", f"reproducer: {script}"))
        return ok

    async def _finish_host(self, early: Task[Attempt] | None) -> bytes | None:
        host = self._job.host
        if early:
            attempt = await early.result()
        else:
            attempt = await fast_path.front_end(
                host, host.clang, self._plan.cache, self._about(host)
            )
        if early and attempt.ok:
            compiled = files.read(host.clang.output)
            result = host_object.embed_bundle(compiled, files.read(self._job.bundle.path))
            if isinstance(result, bytes):
                await self._report(host, attempt)
                return result
            attempt = attempt._replace(retry=result.reason)
        if not attempt.ok and not attempt.as_clang_would:
            attempt = await self._plain_clang(host, attempt)
        return files.read(host.clang.output) if await self._report(host, attempt) else None

    async def _plain_clang(self, each: Pass, failed: Attempt) -> Attempt:
        """A precompiled header can hide errors or cause them, so clang has the last word."""
        journal = self._about(each)
        journal.note(PLAIN_CLANG, failed.retry or "the fast path failed")
        return Attempt(await journal.run("compile", each.clang.argv), as_clang_would=True)

    async def _word_warnings(self, each: Pass, attempt: Attempt) -> Attempt:
        """Have clang repeat LLVM's warnings. Only it knows their place, pragmas and -Werror."""
        warnings = attempt.warnings
        if warnings in self._worded or each.clang.has("-w"):
            return attempt
        self._worded.add(warnings)
        action = "-emit-obj" if warnings.code_generator else "-emit-llvm-bc"
        job = each.clang.without(Role.DEPFILE).doing(action, output=os.devnull)
        if attempt.header:
            job = steps.with_header(job, attempt.header.header)
        done = await self._about(each).run("word LLVM's warnings", job.argv)
        return attempt._replace(done=done)

    async def _report(self, each: Pass, attempt: Attempt) -> bool:
        done = attempt.done
        if attempt.header:
            self._stubs.add(attempt.header.stub)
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
        job = self._job
        if job.bundle.bundler:
            done = await self._journal.run("bundle", job.bundle.bundler, job.bundle.variables)
            self._say(done.stderr)
            return done.ok
        entries = [bundle.Entry(job.bundle.host_entry_id, region.of_bytes(b"", "the host"))]
        entries += [bundle.Entry(d.entry_id, region.of_path(d.code_object)) for d in job.devices]
        data = b"".join(region.chunks_of(bundle.write(entries)))
        files.write(job.bundle.path, data)
        self._journal.note("bundle", f"done, {len(data)} bytes")
        return True

    def _write_depfile(self) -> None:
        """The union over all passes. clang lists only what the host pass read."""
        job = self._job
        if job.depfile is None:
            return
        passes = [job.host, *(device.front_end for device in job.devices)]
        lists = [os.fsdecode(files.read(each.clang.last("-dependency-file"))) for each in passes]
        words = [word for text in lists for word in depfile.prerequisites(text)]
        words = [word for word in words if depfile.unescape(word) not in self._stubs]
        text = depfile.render(job.depfile.targets, job.source, words, job.depfile.phony)
        files.publish(job.depfile.path, os.fsencode(text))
