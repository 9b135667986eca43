"""Each of clang's options, and each of LLVM's switches, against plain clang."""

import flag_trials
import pytest
from differential import small_sdk

SHARES = 40
KINDS = {
    "driver": lambda: [[word] for word in flag_trials.options_of("driver")],
    "cc1": lambda: [["-Xclang", word] for word in flag_trials.options_of("cc1")],
    "llvm": lambda: [["-mllvm", word] for word in flag_trials.llvm_switches()],
}


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("kind", KINDS)
def test_an_option_gives_clangs_result(work, tmp_path, kind, share):
    trial = flag_trials.Trial(work, small_sdk.install(tmp_path / "sdk"), is_split=kind == "llvm")
    accepted = [flags for flags in KINDS[kind]()[share::SHARES] if trial.is_accepted(*flags)]
    assert accepted
    found = [row for n in range(0, len(accepted), 8) for row in trial.of_each(accepted[n : n + 8])]
    assert {" ".join(flags): lines for flags, lines, _ in found if lines} == {}
