"""Building each revision of a program by wavecc and by plain clang, in one folder and cache."""

import random
import re
import shlex
from collections import Counter

from journal import Journal

from differential import comparison, generator, small_sdk, tree
from differential.comparison import Result

_LINES_SHOWN = 30


class MismatchError(AssertionError):
    def __init__(self, story, differences):
        self.aspects = set(differences)
        for aspect, lines in differences.items():
            story = [*story, f"wavecc differs in its {aspect}:", *lines[:_LINES_SHOWN]]
        super().__init__("\n".join(story))


def run(work, recipe, sdk, simulates=True):
    """Raises `MismatchError`, or counts what happened. `sdk` is the root of the small one."""
    trial = _Trial(work, recipe, sdk)
    programs = [*generator.revisions(recipe, work.folder)]
    references = []
    for program in programs:
        trial.check_out(program, f"edit: {program.edit}")
        references.append(trial.reference(program))
        trial.compare(program, references[-1])
    # Last comes an undo, or no edit at all, for which the cache should hold everything.
    accepted = [number for number, result in enumerate(references) if result.object]
    number = random.Random(f"{recipe.seed} undo").choice(accepted or [len(programs) - 1])
    trial.check_out(programs[number], f"the same as revision {number}")
    trial.compare(programs[number], references[number])
    if simulates and accepted and programs[number].simulated_target:
        trial.simulate(programs[number])
    return trial.events


def _shortcuts(journal):
    """Returns the names of those that a compile took."""
    headers = journal.where("precompiled header", "used").column("header")
    steps, units = journal.where(verdict="done").column("step"), journal.units_reused()
    taken = {
        "cache hit": journal.hits(),
        "runtime's header": any(header.startswith("hip/") for header in headers),
        "library's header": any(re.search(r"\w+/mine", header) for header in headers),
        "shared front end": any(step.startswith("shared front end of") for step in steps),
        "several units": any(count > 1 for _, count in units),
        "some units reused": any(0 < reused < count for reused, count in units),
    }
    return [name for name, is_taken in taken.items() if is_taken]


class _Trial:
    def __init__(self, work, recipe, sdk):
        self.events = Counter()
        self._work, self._rng = work, random.Random(f"{recipe.seed} trial")
        self._story = [f"{recipe}, in {work.folder}"]
        self._history, self._quiet_turn = [{}], self._rng.randrange(4)
        # The default unit ID differs between the two routes, and is part of some names.
        self._command, self._variables = ("wavecc", "-cuid=test"), {}
        if not recipe.has_real_headers:
            self._command += (small_sdk.FLAG,)
            self._variables = {"ROCM_PATH": sdk}

    def check_out(self, program, reason):
        way = self._rng.choice(tree.WAYS_TO_SAVE)
        self._story.append(f"revision {len(self._history) - 1}, saved {way}; {reason}")
        tree.update(self._work.folder, self._history[-1], program.files, way)
        self._history.append(program.files)

    def reference(self, program):
        result = self._compile(program, is_verbose=False, WAVECC_PASSTHROUGH=1)
        self.events["accepted" if result.object else "rejected"] += 1
        self.events["warned of"] += bool(result.object and result.stderr)
        return result

    def compare(self, program, reference):
        """One compile in four goes without -v, under which a stray line would not show."""
        path = self._work.environ["WAVECC_JOURNAL"] = self._work.new_journal()
        ours = self._compile(program, is_verbose=len(self._history) % 4 != self._quiet_turn)
        self.events.update(_shortcuts(Journal.read(path)))
        self._require_none(comparison.differences(self._work, program, reference, ours))

    def simulate(self, program):
        status, said = self._build(program, ("--gpu-simulate", "-o", "simulated"), {})
        if status == 0:
            # The simulator reserves far more address space than it touches.
            argv = ("prlimit", "--data=unlimited", "./simulated")
            status, said = self._run(argv, {"WAVECC_SIMULATE_TARGET": program.simulated_target})
        lines = comparison.diff(
            [*program.output.splitlines(), "status 0"], [*said.splitlines(), f"status {status}"]
        )
        self._require_none({comparison.OUTPUT: lines} if lines else {})
        self.events["simulated"] += 1

    def _compile(self, program, is_verbose, **variables):
        flags = [*program.depfile_flags, "-c", "-o", "out.o"]
        if is_verbose:
            flags.append("-v")
        status, said = self._build(program, flags, variables)
        made, depfile = self._take("out.o"), self._take("out.d") or b""
        return Result(status, said, is_verbose, made, depfile.decode())

    def _build(self, program, flags, variables):
        argv = (*self._command, *program.arguments, *flags)
        variables = self._variables | program.variables | variables
        settings = (f"{name}={value}" for name, value in variables.items())
        if "WAVECC_PASSTHROUGH" not in variables:
            self._story.append(f"  {shlex.join((*settings, *argv))}")
        return self._run(argv, variables)

    def _run(self, argv, variables):
        child = self._work.start(*argv, **variables)
        try:
            stdout, stderr = child.communicate(timeout=180)
        finally:
            child.kill()
        return child.returncode, stdout + stderr

    def _take(self, name):
        path = self._work / name
        if not path.exists():
            return None
        data = path.read_bytes()
        path.unlink()
        return data

    def _require_none(self, differences):
        if differences:
            for number, files in enumerate(self._history[1:]):
                tree.update(self._work.folder.with_name(f"revision-{number}"), {}, files)
            raise MismatchError(self._story, differences)
