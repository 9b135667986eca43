"""Reading the tuning options and the settings file. No clang is needed."""

import codecs

import pytest

from wavecc.errors import WaveccError
from wavecc.request import WAVECC, WAVECXX, options, parsing
from wavecc.settings import knobs, settings_file, thresholds

TARGETS = "--offload-arch=gfx90a:xnack+,gfx90a:xnack-,gfx1100"


def parse(line, mode=WAVECC):
    return parsing.parse(mode, [TARGETS, "-c", *line.split()], {})


def tuning(line, target="gfx1100"):
    found = parse(f"a.hip {line}").tuning.by_target
    return knobs.effective(found[target].flags) if target in found else {}


@pytest.mark.parametrize(
    "line",
    [
        "-fgpu-inline-threshold=7",
        "--gpu-inline-threshold=7",
        "-fgpu-inline-threshold=0x7",
        "--gpu-inline-threshold 7",
        "--gpu-threshold inline=7",
        "--gpu-threshold=Inline=7",
        "--gpu-threshold=inline=3 -fgpu-inline-threshold=7",
        "-fgpu-inline-threshold=3 --gpu-threshold=inline=1,inline=7",
        "-Xarch_device --gpu-threshold inline=7",
        "-Xarch_gfx1100 --gpu-inline-threshold=3 -fgpu-inline-threshold=7",
        "-fgpu-inline-threshold=3 -Xarch_GFX1100 --gpu-inline-threshold=7",
        "-fgpu-inline-threshold=7 -Xarch_gfx90a --gpu-inline-threshold=3",
    ],
)
def test_every_spelling_and_the_last_one_wins(line):
    assert tuning(line) == {"inline": 7}


def test_every_kind_is_read_and_listed_for_experts_alone():
    plain, hidden = ("\n".join(options.help_lines(each)) for each in (False, True))
    assert "threshold" not in plain
    assert len(knobs.THRESHOLDS) == 11
    for kind in knobs.THRESHOLDS:
        assert tuning(f"--gpu-threshold {kind.replace('-', '_')}=1") == {kind: 1}
        assert f" {kind} " in hidden


def test_a_processor_covers_its_ids_but_an_id_only_itself():
    asked = parse(
        "a.hip -Xarch_gfx90a --gpu-unroll-threshold=1 -Xarch_gfx90a:xnack+ -fgpu-inline-threshold=2"
    )
    assert {name: each.flags for name, each in asked.tuning.by_target.items()} == {
        "gfx90a:xnack+": {"unroll": 1, "inline": 2},
        "gfx90a:xnack-": {"unroll": 1},
    }


@pytest.mark.parametrize("scope", ["gfx942", "host"])
def test_an_option_for_no_target_is_not_dropped_in_silence(scope):
    (warning,) = parse(f"a.hip -Xarch_{scope} --gpu-unroll-threshold=1").warnings
    assert "applies to none of the GPU targets [-Wunused-gpu-option]" in warning


def test_nor_is_an_adjustment_to_no_threshold():
    (warning,) = parse(
        "a.hip --gpu-inline-profile=all --gpu-threshold=inline-multiplier=2"
    ).warnings
    assert "inline-multiplier has no effect" in warning


def test_a_threshold_outranks_a_profile_in_any_order():
    profile, threshold = "--gpu-inline-profile=tuned-2019", "--gpu-threshold=inline-multiplier=3"
    expected = {
        "inline-multiplier": 3,
        "inline-alloca-bonus": 1500,
        "inline-alloca-cutoff": 256,
        "inline-vector-bonus": 0,
    }
    assert tuning(f"{profile} {threshold}") == tuning(f"{threshold} {profile}") == expected
    assert list(tuning(f"{profile} --gpu-inline-profile=legacy").values()) == [9, 2200, 256, 150]
    assert tuning(f"{profile} --gpu-inline-profile=llvm") == {}
    assert tuning("--gpu-inline-threshold=5 --gpu-inline-profile=all")["inline"] == 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--gpu-threshold=inlin=5", "unknown kind 'inlin'; did you mean 'inline'?"),
        ("--gpu-threshold=scheduler=1", "unknown kind 'scheduler'; choose from inline,"),
        ("--gpu-threshold 5", "'5' is not of the form KIND=N"),
        ("--gpu-threshold=unroll=-1", "invalid value '-1' for unroll"),
        ("--gpu-threshold=unroll-runtime-local=2", "it must be 0 or 1"),
        ("--gpu-inline-threshold=1e3", "invalid value '1e3' for inline"),
        ("--gpu-inline-threshold=99999999999", "from 0 to 2147483647"),
        ("--gpu-inline-profile=legcy", "did you mean 'legacy'?"),
        ("--gpu-max-threads-per-block=0", "from 1 to 1024, or 'auto'"),
        ("--gpu-max-threads-per-block=2048", "from 1 to 1024, or 'auto'"),
        ("--gpu-max-threads-per-block=many", "from 1 to 1024, or 'auto'"),
        ("-Xarch_gfx-90a --gpu-inline-threshold=1", "did you mean gfx90a"),
        ("--gpu-settings=absent.toml", "cannot read the settings file 'absent.toml'"),
        ("--gpu-threshold", "argument to '--gpu-threshold' is missing"),
    ],
)
def test_bad_options(line, message):
    with pytest.raises(WaveccError) as raised:
        parse(f"a.hip {line}")
    assert message in raised.value.message


def test_cuda_with_no_target_takes_only_what_clang_does():
    parsing.parse(WAVECXX, ["a.cu", "-fgpu-inline-threshold=5"], {})
    with pytest.raises(WaveccError, match="needs the targets to be named"):
        parsing.parse(WAVECXX, ["a.cu", "--gpu-inline-profile=all"], {})


def test_the_multiplier_acts_on_every_threshold_and_on_the_users_own():
    found = thresholds.translate({"inline-multiplier": 22}, "O3", ["-inlinehint-threshold=1000"])
    assert {
        "-inline-threshold=500",
        "-inlinehint-threshold=2000",
        "-amdgpu-inline-arg-alloca-cost=8000",
    } <= set(found.options)
    assert thresholds.translate({"inline-multiplier": 11}, "O3").options == ()


def test_a_huge_threshold_does_not_wrap_around():
    huge = dict.fromkeys(("inline", "inline-multiplier", "inline-alloca-bonus"), knobs.LARGEST)
    numbers = [int(each.partition("=")[2]) for each in thresholds.translate(huge, "O3").options]
    assert 2 * max(numbers) * 11 * 1.5 < 2**31


SETTINGS = """format = 1

[[kernel]]
match = "flash_attn*"  # a comment
inline = 100
inline-profile = "legacy"

[[kernel]]
match = "flash_attn_tile"
target = "gfx90a*"
inline = 5
unroll-runtime-local = false
waves-per-eu = [2, 4]
max-threads-per-block = "auto"
scheduler = "max-ilp"
"""


@pytest.mark.parametrize(
    "data",
    [
        SETTINGS.encode(),
        codecs.BOM_UTF8 + SETTINGS.replace("\n", "\r\n").encode(),
        SETTINGS.replace("\n", "\r").encode(),
    ],
)
def test_settings_outrank_flags_and_later_entries_earlier_ones(tmp_path, data):
    (tmp_path / "s.toml").write_bytes(data)
    flags = "--gpu-threshold=inline=1,unroll=2,inline-multiplier=3"
    found = parse(f"a.hip --gpu-settings={tmp_path}/s.toml {flags}").tuning.by_target
    assert [len(each.entries) for each in found.values()] == [1, 2, 2]
    both = found["gfx90a:xnack+"]
    assert both.entries[1].place == f"{tmp_path}/s.toml:8"
    assert both.of_kernel(both.entries) == {
        "inline": 5,
        "unroll": 2,
        "inline-profile": "legacy",
        "unroll-runtime-local": 0,
        "waves-per-eu": "2,4",
        "max-threads-per-block": "auto",
        "scheduler": "max-ilp",
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("inline = 5", "inlien = 5", ":11: unknown key 'inlien'; did you mean 'inline'?"),
        ("inline = 5", "inline = -5", ":11: invalid value '-5' for inline"),
        ("inline = 5", "inline = 5.0", ":11: invalid value '5.0' for inline"),
        ("inline = 5", "inline = true", ":11: invalid value 'true' for inline"),
        ("inline = 5", 'inline = "5"', ":11: inline is a number, so write inline = 5"),
        ("inline = 5", "inline = 5\nInline = 6", ":12: 'inline' is given twice"),
        ("inline = 5", "inline = ", ":11: invalid TOML"),
        ("inline = 5", f"inline = {'[' * 5000}", "invalid TOML"),
        (
            "max-ilp",
            "max-lip",
            ":15: invalid value 'max-lip' for scheduler: did you mean 'max-ilp'",
        ),
        ("[2, 4]", "[2, 4, 6]", ":13: invalid value '2,4,6' for waves-per-eu"),
        ('"auto"', "2048", ":14: invalid value '2048' for max-threads-per-block"),
        ("gfx90a*", "gfx90z", ":10: invalid target ID 'gfx90z'"),
        ('match = "flash_attn_tile"', "", ":8: this entry has no 'match'"),
        ('"flash_attn_tile"', "3", ":9: match must be one pattern in quotes"),
        ("format = 1", "format = 2\nnovel = 1", ":1: the file has format 2, and this wavecc reads"),
        ("format = 1", 'format = "1"', ":1: invalid format '1'; write format = 1"),
        ("format = 1", "\ninline = 1", ":2: 'inline' stands outside any entry"),
        ('\n\n[[kernel]]\nmatch = "flash_attn_', '\n\n[[kernels]]\nmatch = "', ":8: unknown key"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_settings_name_the_line(tmp_path, old, new, message):
    (tmp_path / "s.toml").write_text(SETTINGS.replace(old, new))
    with pytest.raises(WaveccError) as raised:
        settings_file.read(str(tmp_path / "s.toml"))
    assert message in raised.value.message


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_a_settings_file_must_be_utf8(tmp_path, encoding, line):
    (tmp_path / "s.toml").write_text(f"\n# caf\xe9\n{SETTINGS}", encoding)
    with pytest.raises(WaveccError, match=f"toml:{line}: this is not UTF-8; save the file as"):
        settings_file.read(str(tmp_path / "s.toml"))


def test_an_endless_settings_file_is_refused():
    with pytest.raises(WaveccError, match="over the limit of 1 MiB"):
        settings_file.read("/dev/zero")
