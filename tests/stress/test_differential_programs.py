"""A thousand seeded programs that are edited and compared with plain clang.

To run the seed that a failure names, select it as in `test_a_program[123]`.
"""

import os
import shutil

import pytest
from differential import generator, small_sdk, trial
from harness import Workspace

SEEDS = range(int(os.environ.get("STRESS_PROGRAMS", "1000")))
# One program in so many has the real headers. It is a prime, so that their subjects vary.
ONE_IN = 101


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """All programs have one cache, as a user's builds do."""
    folder = tmp_path_factory.mktemp("differential")
    small_sdk.install(folder / "sdk")
    return folder


@pytest.mark.parametrize("seed", SEEDS)
def test_a_program(tmp_path, shared, seed):
    recipe = generator.recipe(seed, has_real_headers=seed % ONE_IN == ONE_IN - 1)
    events = trial.run(Workspace(tmp_path, shared / "cache"), recipe, shared / "sdk")
    assert events["accepted"] + events["rejected"] == generator.EDITS + 1
    shutil.rmtree(tmp_path)  # only the files of failures stay
