"""Compiling a source for one target: the front end, our back end, and the link."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from wavecc.backend import CodegenOptions, Warnings
from wavecc.build import Attempt, Compiled, Failed, Line, Route, Stage, routes, tools
from wavecc.engine import Hint, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import PLAIN_CLANG, Verdict
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.passes import Inference
from wavecc.plan import Device, GpuCompile


@kept_on(Shelf.COMPILATIONS)
class CompileTarget(NamedTuple):
    device: Device
    source_digest: str
    host_launches: Mapping[str, Inference]
    others: Hint[tuple[Device, ...]]  # all targets of the file, as one may lend its front end

    async def run(self, work: Work) -> Attempt:
        from wavecc.build import front_end

        async def without_header() -> Attempt:
            parsed = await front_end.without_header(self._first_job, work)
            return await self._after_front_end(parsed, work)

        first = await self._after_front_end(await self.front_end(work, is_for_back_end=True), work)
        needs_our_passes = self.device.tuning.needs_our_passes
        return await routes.follow(
            first, {Route.WITHOUT_PCH: without_header}, work, needs_our_passes
        )

    async def front_end(self, work: Work, is_for_back_end: bool = False) -> Attempt:
        """Only our back end can take bitcode that still has a sibling's name."""
        from wavecc.build import front_end, siblings

        device, job = self.device, self._first_job
        if isinstance(device.codegen_options, Declined):
            work.note(PLAIN_CLANG, Verdict.FELL_BACK, why=device.codegen_options)
            run = partial(front_end.run, job, device.headers.value, work)
            if device.codegen_options.why is not Why.NO_LIBLLVM:
                return await run()
            from wavecc.build import objects_by_ir, siblings_by_clang

            if shared := await siblings_by_clang.run(device, self.others.value, work):
                return shared
            earlier = objects_by_ir.Earlier(job, work)
            earlier.keep(result := await earlier.compile(run))
            return result
        others = Hint(siblings.of(device, self.others.value, work))
        step = siblings.DeviceFrontEnd(
            job, self.source_digest, Output(job.output), device.headers, others
        )
        # Bitcode is large, so it is kept only under a settings file, whose edits do not change it.
        if device.tuning.entries:
            return await work.get(step)
        return await step.run(work, may_keep_name=is_for_back_end)

    def describe(self, work: Work) -> Iterator[Line]:
        from wavecc.build import front_end, siblings, units

        device = self.device
        family = siblings.of(device, self.others.value, work)
        if family and family[0] != device and not isinstance(device.codegen_options, Declined):
            yield siblings.describe(family[0].job)
        yield from front_end.describe(self._first_job, device.headers.value, work)
        yield from units.describe(device, "back end by plain clang")

    @property
    def _first_job(self) -> Cc1:
        """Returns the front end alone if our back end follows, and else all of clang's job."""
        if isinstance(self.device.codegen_options, Declined):
            return self.device.job
        return self.device.job.emitting_raw_bitcode(self.device.bitcode)

    async def _after_front_end(self, parsed: Attempt, work: Work) -> Attempt:
        if isinstance(parsed, Failed):
            return parsed
        if isinstance(self.device.codegen_options, Declined):
            return await tools.link(self.device, parsed, Stage.AS_CLANG, work)
        return await self._by_our_back_end(parsed, self.device.codegen_options, work)

    async def _by_our_back_end(
        self, parsed: Result[Compiled], options: CodegenOptions, work: Work
    ) -> Attempt:
        from wavecc.build import units, wording

        device, route = self.device, parsed.value.route
        back_end = units.BackEnd(device.before_link, options, work)
        others = [other.before_link for other in self.others.value]
        known = (parsed.value.ir_digest, parsed.value.named_for)
        failure = await back_end.run(units.Input(others, self.host_launches, *known))
        if failure:
            return Failed(route, Stage.BACK_END, failure, parsed.stderr)
        outcome = back_end.outcome
        if wording.are_silenced(outcome.warnings, parsed.value.silenced):
            outcome = outcome._replace(warnings=Warnings())
        places = wording.places_of(outcome.warnings, parsed)
        compiled = Result(
            parsed.value._replace(outcome=outcome, silenced=(), places=places),
            parsed.stderr + back_end.stderr,
            back_end.doubt or parsed.observed,
        )
        if device.link_stage:
            from wavecc.build import link_stage

            return await link_stage.run(
                device, device.link_stage.options, self.others.value, back_end, compiled, work
            )
        return await back_end.link(compiled)


def step_for(
    device: Device, file: GpuCompile, host_launches: Mapping[str, Inference], work: Work
) -> CompileTarget:
    source = work.engine.inspector.digest(file.source)
    return CompileTarget(device, source, host_launches, Hint(file.devices))


async def by_plain_clang(device: Device, work: Work) -> Attempt:
    from wavecc.build import front_end

    compiled = await front_end.by_plain_clang(device.job, work)
    if isinstance(compiled, Failed):
        return compiled
    return await tools.link(device, compiled, Stage.AS_CLANG, work)
