"""Build other people's projects with wavecc, plain clang and ccache, with their own flags."""

import argparse
import sys

import real_composable_kernel
import real_ggml
import real_remote
import real_torch
from contenders import ALL, RejectedError

from wavecc.tool import output

PARTS = {
    "ggml": real_ggml.one_target,
    "ggml-six": real_ggml.six_targets,
    "ggml-upgrade": real_ggml.upgrade,
    "ggml-remote": real_remote.new_machine,
    "composable-kernel": real_composable_kernel.example,
    "torch": real_torch.extensions,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    cases, rejected = [], {}
    for name in parser.parse_args().only:
        try:
            for case in PARTS[name]():
                print(f" {case.name}: {case.gain:.2f}", file=sys.stderr, flush=True)
                cases.append(case)
        except RejectedError as error:
            rejected[name] = error.code
    print("CPU seconds, and the largest job's memory against clang's")
    rows = [
        (
            case.name,
            *(f"{case.costs[name].cpu:.1f}" if name in case.costs else "" for name in ALL),
            f"{case.gain:.2f}",
            f"{case.goal:.2f}" if case.goal else "",
            f"{case.memory:.2f}",
            "MISSED" if case.is_missed else "",
        )
        for case in cases
    ]
    figures = (*ALL, "Times less", "Goal", "Memory")
    output.print_table(("Case", *figures, ""), rows, numbers=figures)
    for case in cases:
        if case.remark:
            print(f"{case.name}: {case.remark}")
    for name, error in rejected.items():
        print(f"{name}: not measured to its end, as {error}")
    return int(bool(rejected) or any(case.is_missed for case in cases))


if __name__ == "__main__":
    sys.exit(main())
