"""Reading command lines. No clang is needed."""

import codecs
from unittest import mock

import pytest

from wavecc.errors import WaveccError
from wavecc.request import WAVECC, WAVECXX, parsing, response_files, target_choice


def parse(line, mode=WAVECC, gpus=(), **environ):
    with mock.patch.object(target_choice, "_local_processors", lambda: list(gpus)):
        return parsing.parse(mode, line.split(), environ)


def targets(*arguments, **keywords):
    return [str(each) for each in parse(*arguments, **keywords).targets]


def test_no_target_and_no_gpu_names_the_default():
    asked = parse("-c a.hip -Werror")
    assert [str(each) for each in asked.targets] == ["gfx906"]
    assert "no target was given and no GPU was found; building for gfx906" in asked.warnings[0]


def test_our_warnings_can_be_silenced_or_made_errors():
    assert parse("a.hip -Wno-default-offload-arch").warnings == parse("a.hip -w").warnings == ()
    with pytest.raises(WaveccError, match="-Werror,-Wdefault-offload-arch"):
        parse("a.hip -Werror=default-offload-arch")


def test_targets_come_from_flags_then_the_variable_then_the_gpus():
    everywhere = {"gpus": ["gfx1100"], "HCC_AMDGPU_TARGET": "gfx908,gfx90a"}
    assert targets("a.hip --offload-arch gfx942", **everywhere) == ["gfx942"]
    assert targets("a.hip", **everywhere) == ["gfx908", "gfx90a"]
    assert targets("a.hip", WAVECXX, **everywhere) == ["gfx1100"]
    assert targets("a.hip --offload-arch=native,gfx942", **everywhere) == ["gfx1100", "gfx942"]


def test_targets_can_be_dropped():
    assert targets("a.hip --offload-arch=gfx908,gfx90a --no-offload-arch=GFX908") == ["gfx90a"]
    assert targets("a.hip --offload-arch=gfx908 --no-offload-arch=all --offload-arch=gfx942") == [
        "gfx942"
    ]


def test_native_without_a_gpu():
    asked = parse("a.hip --offload-arch=native --offload-arch=gfx90a")
    assert [str(each) for each in asked.targets] == ["gfx90a"]
    assert "no AMD GPU" in asked.warnings[0]
    with pytest.raises(WaveccError, match="no AMD GPU"):
        parse("a.hip --offload-arch=native")


def test_which_inputs_are_hip():
    line = "a.cpp b.CU c.c d.o -x hip e.txt -x none f.hip -include g.hip -o h.hip -MF i.cpp"
    hip = {mode: [] for mode in ("wavecc", "wavec++")}
    for mode in (WAVECC, WAVECXX):
        hip[mode.program] = [each.path for each in parse(line, mode).inputs if each.is_hip]
    assert hip == {"wavecc": ["a.cpp", "b.CU", "e.txt", "f.hip"], "wavec++": ["e.txt", "f.hip"]}


def test_a_flag_outranks_the_jobs_variable():
    assert parse("a.o", WAVECC_JOBS=" 3").jobs == 3
    assert parse("a.o --offload-jobs=2 -parallel-jobs=5", WAVECC_JOBS="3").jobs == 5


@pytest.mark.parametrize(
    ("line", "environ", "cause"),
    [
        ("a.hip -o", {}, "argument to '-o' is missing"),
        ("a.hip --offload-jobs=0", {}, "--offload-jobs must be a number of jobs"),
        ("a.hip", {"WAVECC_JOBS": "many"}, "WAVECC_JOBS must be a number of jobs"),
        ("a.hip", {"WAVECC_PASSTHROUGH": "perhaps"}, "WAVECC_PASSTHROUGH must be"),
        ("a.hip", {"HCC_AMDGPU_TARGET": "gfx_90a"}, "in HCC_AMDGPU_TARGET"),
    ],
)
def test_bad_requests(line, environ, cause):
    with pytest.raises(WaveccError, match=cause):
        parse(line, **environ)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_response_files_as_editors_save_them(encoding):
    text = """-DA="b c"\r\n'd e.hip'\tf\\ g.hip  "é\\"" \r\n"""
    assert response_files.split(text.encode(encoding)) == ["-DA=b c", "d e.hip", "f g.hip", 'é"']


def test_nested_response_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outer").write_bytes(codecs.BOM_UTF8 + b"a.hip @inner")
    (tmp_path / "inner").write_text("--offload-arch=gfx90a")
    assert targets("@outer") == ["gfx90a"]
    (tmp_path / "inner").write_text("--offload-arch=gfx90x")
    with pytest.raises(WaveccError, match="--offload-arch in the response file 'inner'"):
        parse("@outer")
    (tmp_path / "inner").write_text("@outer")
    with pytest.raises(WaveccError, match="includes itself"):
        parse("@outer")
