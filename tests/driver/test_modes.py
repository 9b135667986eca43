"""Compiles that give less than a whole object get headers, parallel targets and the cache."""

import json

import pytest
from differential import small_sdk
from flag_trials import SOURCE
from harness import RUNTIME, hooked

DEVICES, ALL = ["gfx1100", "gfx90a"], ["gfx1100", "gfx90a", "host"]


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return small_sdk.install(tmp_path_factory.mktemp("sdk"))


@pytest.fixture
def compile_in(work, sdk):
    """It returns all that a command has said and written, and removes the files."""
    work.write("a.hip", SOURCE.read_text())

    def run(*flags, status=0, **variables):
        argv = ("wavecc", small_sdk.FLAG, "--offload-arch=gfx90a,gfx1100", "-cuid=test", *flags)
        variables |= {"ROCM_PATH": sdk, "WAVECC_JOURNAL": work.new_journal()}
        done = work.run(*argv, "a.hip", status=status, **variables)
        made = {name: (work / name).read_bytes() for name in work.names() if name != "a.hip"}
        for name in made:
            (work / name).unlink()
        return made, done.stdout, done.stderr.partition(" generated")[0]

    return run


@pytest.mark.promise
@pytest.mark.parametrize(
    ("flags", "passes"),
    [
        ("--genco", DEVICES),
        ("--genco --no-gpu-bundle-output", DEVICES),
        ("--offload-device-only -S", DEVICES),
        ("--offload-host-only -c", ["host"]),
        ("-S -o -", ALL),
        ("-emit-llvm -c", ALL),
        ("-fsyntax-only", ALL),
    ],
)
def test_a_mode_gives_clangs_files(work, compile_in, flags, passes):
    expected = compile_in(*flags.split(), WAVECC_PASSTHROUGH=1)
    compile_in(*flags.split(), "-cuid=first")  # the host alone gets its header only after this
    assert compile_in(*flags.split()) == expected
    assert work.journal.where("precompiled header", "used").targets() == passes
    assert compile_in(*flags.split()) == expected
    assert work.journal.hits() == passes


@pytest.mark.promise
@pytest.mark.parametrize("flags", ["--genco -o out", "--offload-device-only -S", "-fsyntax-only"])
def test_an_error_is_clangs_and_leaves_nothing(work, compile_in, flags):
    work.write("a.hip", "#ifdef __HIP_DEVICE_COMPILE__\n#error device\n#else\n#error host\n#endif")
    expected = compile_in(*flags.split(), status=1, WAVECC_PASSTHROUGH=1)
    assert compile_in(*flags.split(), status=1) == expected
    assert not expected[0]


def test_a_code_object_is_a_hit_under_any_name_and_takes_settings(work, sdk):
    work.write("a.hip", SOURCE.read_text())
    work.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "*"\nmax-threads-per-block = 64\n')
    argv = ("wavecc", small_sdk.FLAG, "--offload-arch=gfx90a", "--genco", "--gpu-settings=s.toml")
    work.run(*argv, "a.hip", "-o", "one.co", ROCM_PATH=sdk)
    assert work.journal_of(*argv, "a.hip", "-o", "out.o", ROCM_PATH=sdk).hits() == ["gfx90a"]
    assert set(work.kernels("max_threads").values()) == {64}


@pytest.mark.promise
@pytest.mark.parametrize(
    ("flags", "questions"), [("", 1), ("-g -gsplit-dwarf", 3), ("-MMD -fstack-usage", 3)]
)
def test_code_objects_of_other_names_share_the_drivers_answer(cold, sdk, flags, questions):
    counting = """from wavecc.clang_driver import clang_jobs
real = clang_jobs._answer
clang_jobs._answer = lambda *given: print("asked", flush=True) or real(*given)"""
    argv = (small_sdk.FLAG, "--offload-arch=gfx90a", "-cuid=test", "--genco", *flags.split())
    asked = 0
    for name in ("one", "sub/two"):
        given, made = (*argv, f"{name}.hip", "-o", f"{name}.co"), []
        for program, passes in ((("wavecc",), 1), (hooked("wavecc", counting), 0)):
            cold.write(
                f"{name}.hip", RUNTIME + "__global__ void k(const char **x) { *x = __FILE__; }"
            )
            done = cold.run(*program, *given, ROCM_PATH=sdk, WAVECC_PASSTHROUGH=passes)
            code = b"" if "-g" in flags else (cold / f"{name}.co").read_bytes()
            made.append((code, paths := sorted(cold.folder.rglob("*.*"))))
            for path in paths:
                path.unlink()
        assert made[0] == made[1]
        asked += done.stdout.count("asked")
    assert asked == questions


@pytest.mark.parametrize(
    ("flags", "stem", "hosts"),
    [
        (("-ftime-trace", "-c", "-o", "x.o"), "x", ["x.json"]),
        (("-ftime-trace=t.json", "--genco"), "t", []),
    ],
)
def test_each_pass_has_a_time_trace(compile_in, flags, stem, hosts):
    made, _, _ = compile_in(*flags, "-ftime-trace-granularity=0")
    traces = {name: json.loads(text) for name, text in made.items() if name.endswith(".json")}
    assert set(traces) == {*hosts, *(f"{stem}-hip-amdgcn-amd-amdhsa-{x}.json" for x in DEVICES)}
    for trace in traces.values():
        names = {event["name"] for event in trace["traceEvents"]}
        assert {"InstantiateFunction", "Optimizer", "CodeGenPasses"} <= names
