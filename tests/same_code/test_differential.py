"""Seeded programs that are edited and compared with plain clang. `make stress` runs a thousand."""

from collections import Counter

import pytest
from differential import comparison, features, generator, small_sdk, trial
from differential.features import declarations, inputs, shared_data
from differential.generator import Recipe
from harness import BIN, Workspace

pytestmark = pytest.mark.promise

# What must happen among a topic's programs, or their agreeing with clang would show little.
EVENTS = {
    "cache": {"cache hit", "runtime's header"},
    "precompiled pragmas": {"library's header", "warned of", "rejected"},
    "precompiled declarations": {"library's header", "warned of", "rejected"},
    "shared front ends": {"shared front end", "warned of"},
    "units": {"several units", "some units reused"},
}

WRAPPER = """#!/bin/sh
real='{real}'
[ -z "$WAVECC_PASSTHROUGH" ] || exec "$real" "$@"
{command}
"""
# What a wrapper around wavecc does wrong, and what the comparison must then find.
FAULTS = {
    "status": ('"$real" "$@"; exit 1', comparison.VERDICT),
    "no object": ('"$real" "$@" && rm out.o', comparison.VERDICT),
    "lost warning": ('"$real" "$@" -w', comparison.DIAGNOSTICS),
    "lost note": ('"$real" "$@" 2>&1 | grep -v note:', comparison.DIAGNOSTICS),
    "device code": ('"$real" "$@" -Xarch_device -O0', comparison.INSTRUCTIONS),
    "host code": ('"$real" "$@" -Xarch_host -fno-omit-frame-pointer', comparison.INSTRUCTIONS),
    "stale object": (
        '"$real" "$@"; [ -e old ] || cp out.o old; cp old out.o',
        comparison.INSTRUCTIONS,
    ),
    "lost header": ('"$real" "$@" && sed -i "s/own.h/a.hip/" out.d', comparison.DEPENDENCIES),
    "simulated value": (
        'case "$*" in *simulate*) sed -i "s/= LIMIT/= LIMIT + 1/" src/a.hip; esac; "$real" "$@"',
        comparison.OUTPUT,
    ),
}


def warning_with_note(part, _):
    part.source.append("[[deprecated]] inline void old() {}")
    part.host_setup.append("old();")


# With this seed, the program has -MMD and both of its edits change the constant.
PLANTED = Recipe(2, (inputs.constant_in_header, warning_with_note))


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return small_sdk.install(tmp_path_factory.mktemp("sdk"))


@pytest.mark.parametrize("topic", features.BY_TOPIC)
def test_each_feature_as_the_subject_of_a_program(work, tmp_path, sdk, topic):
    recipes = map(generator.recipe, range(len(features.ALL)))
    events, mismatches = Counter(), []
    for recipe in (recipe for recipe in recipes if recipe.topic == topic):
        folder = tmp_path / str(recipe.seed)
        folder.mkdir()
        try:
            events += trial.run(Workspace(folder, work.environ["WAVECC_CACHE_DIR"]), recipe, sdk)
        except trial.MismatchError as mismatch:
            mismatches.append(str(mismatch))
    assert not mismatches, "\n\n".join(mismatches)
    assert set(events) >= EVENTS[topic]
    assert events["simulated"] > len(features.BY_TOPIC[topic]) / 2


@pytest.mark.parametrize(
    ("seed", "chosen", "event"),
    [
        (4, (declarations.deferred_error_of_runtime, inputs.optional_header), "rejected"),
        (8, (declarations.kernel_in_header, declarations.later_overload), "library's header"),
        (8, (shared_data.strings, shared_data.managed_variable), "several units"),
    ],
    ids=["deferred error", "library's header", "units"],
)
def test_a_program_on_the_real_headers(work, seed, chosen, event):
    assert trial.run(work, Recipe(seed, chosen, has_real_headers=True), sdk=None)[event]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(work, tmp_path, sdk, fault):
    command, aspect = FAULTS[fault]
    wrapper = work.write("../bin/wavecc", WRAPPER.format(real=BIN / "wavecc", command=command))
    wrapper.chmod(0o755)
    work.environ["PATH"] = f"{wrapper.parent}:{work.environ['PATH']}"
    with pytest.raises(trial.MismatchError, match=f"seed {PLANTED.seed} ") as mismatch:
        trial.run(work, PLANTED, sdk)
    assert mismatch.value.aspects == {aspect}
    assert (tmp_path / "revision-0/src/a.hip").exists()


def test_nothing_is_found_in_that_program_without_a_fault(work, sdk):
    events = trial.run(work, PLANTED, sdk)
    assert (events["warned of"], events["simulated"]) == (generator.EDITS + 1, 1)
