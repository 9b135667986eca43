"""`wavetool timings`"""

import itertools
import json

import pytest
from harness import BARE, Workspace

from wavecc.cache import Store
from wavecc.engine.journal import Event, Verdict
from wavecc.engine.recording import Recorder
from wavecc.errors import Declined, Why

SOURCE = (
    '#include "bare.h"\n#include "slow.h"\n__global__ void NAME(unsigned *x) { touch(x, 4, 2); }'
)
SLOW = "".join(
    f"template <class T> struct S{n} {{ T f(T x) {{ return x + {n}; }} }};\n" for n in range(3000)
)
MAKE = ("setsid", "--wait", "make")  # or it would be a part of the make that runs these tests
MAKEFILE = f"""all: a.o b.o dated.o kept.o
kept.o: FLAGS = --save-temps
%.o: %.hip slow.h
\twavecc {" ".join(BARE)} --offload-arch=gfx90a,gfx1100 $(FLAGS) -c $<
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timings")
    work = Workspace(folder, folder / "cache")
    for name in ("a", "b", "dated", "kept"):
        work.write(f"{name}.hip", SOURCE.replace("NAME", name))
    work.write("dated.hip", SOURCE + "const char *when() { return __TIME__; }")
    work.write("slow.h", SLOW)
    work.write("Makefile", MAKEFILE)
    work.run(*MAKE, "-j2", WAVECC_JOURNAL=work.new_journal())
    work.first = work.json("timings", "--trace=trace.json")
    work.text = work.run("wavetool", "timings").stdout
    return work


def test_the_time_of_a_build_is_all_there(built):
    jobs, summary = built.journal.where(verdict="done"), built.first
    assert (summary["commands"], summary["passes"]) == (4, {"hit": 0, "missed": 9, "bypassed": 0})
    stages = {(row["stage"], row["target"]): row["cpu_seconds"] for row in summary["stages"]}
    of_one = jobs.where("front end", target="gfx90a").column("cpu_seconds")
    assert stages["front end", "gfx90a"] == pytest.approx(sum(of_one))
    assert stages["wavecc itself", ""] > 0 < stages["whole commands by clang", ""]
    for rows in (summary["stages"], summary["files"]):
        seconds = [row["cpu_seconds"] for row in rows]
        assert seconds == sorted(seconds, reverse=True)
        assert sum(seconds) == pytest.approx(summary["cpu_seconds"])
    assert summary["headers"][0]["header"] == str(built / "slow.h")
    assert {row["name"].partition("(")[0] for row in summary["kernels"]} == {"a", "b", "NAME"}


def test_each_cost_has_its_files_and_its_cure(built):
    costs = {cost["cause"]: cost for cost in built.first["costs"]}
    assert (costs["--save-temps"]["files"], costs["--save-temps"]["lost"]) == (1, ["everything"])
    dated = costs["the file uses the date or the time"]
    assert (dated["files"], dated["lost"]) == (1, ["cache"])
    assert "SOURCE_DATE_EPOCH" in dated["cure"]
    assert f"    1 file lost: cache. {dated['cure']}." in built.text.splitlines()


def test_no_two_spans_of_a_row_in_the_trace_overlap(built):
    events = json.loads((built / "trace.json").read_text())["traceEvents"]
    spans = sorted((x["pid"], x["tid"], x["ts"], x["dur"]) for x in events if x["ph"] == "X")
    assert len(spans) == 4 + sum(bool(event.get("cpu_seconds")) for event in built.journal)
    for before, after in itertools.pairwise(spans):
        assert before[:2] != after[:2] or sum(before[2:]) <= after[2] + 1


def test_the_last_build_is_shown_with_the_cause_of_its_misses(built):
    built.write("slow.h", "")
    built.run(*MAKE, "a.o", "b.o")
    last = built.json("timings")
    assert (last["commands"], last["misses"]) == (
        2,
        [{"cause": "./slow.h changed", "passes": 6, "files": 2}],
    )
    assert built.json("timings", "--all", "--top=3")["commands"] == 4
    (built / "elsewhere").mkdir()
    said = built.run("wavetool", "timings", "elsewhere", status=2).stderr
    assert "knows of no compile under" in said


def test_the_record_of_a_source_is_small_whatever_happened(tmp_path):
    recorder, store = Recorder(), Store(str(tmp_path), 1 << 30)
    for number in range(20_000):
        facts = {"cpu_seconds": 1, "why": Declined(Why.LLVM_ERROR, f"{number:9}" * 9)}
        recorder.listen(Event("a.hip", "gfx90a", "back end", Verdict.DONE, facts))
    recorder.save(store, ["a.hip"], None)
    assert 0 < store.added < 64 << 10
