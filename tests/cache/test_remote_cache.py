"""The remote cache, against a real nginx and a real S3 server."""

import base64
import contextlib
import hashlib
import json
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import stores
import trustme
from harness import BARE, HOME, KERNEL, ROOT, Workspace, hooked, processes_in, wait_until

from wavecc import remote
from wavecc.cache.checkouts import Roots
from wavecc.cache.manifest import NOTHING
from wavecc.errors import WaveccError
from wavecc.frontend import Cc1
from wavecc.remote import health, sealing

pytestmark = pytest.mark.promise

BOTH = ["gfx90a", "host"]
SOURCE = """#include "bare.h"
#include "scale.h"
__global__ void kernel(int *x) { int unused; *x = SCALE; }
"""
PASSWORD = "pass/word@7"
WRITING = {"WAVECC_REMOTE_CACHE_MODE": "read-write"}


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """A cache that knows the toolchain, which takes longer to try than these files to compile."""
    folder = tmp_path_factory.mktemp("probed")
    work = Workspace(folder, folder / "cache")
    work.write("other.hip", '#include "bare.h"\n__global__ void other() {}\n')
    work.compile(*BARE, "other.hip")
    return folder / "cache/others"


class Machine(Workspace):
    """Each build starts from a local cache that has no compile, unless it says otherwise."""

    def __init__(self, folder, probed, url):
        super().__init__(folder, folder / "cache")
        self.cache, self._probed = folder / "cache", probed
        self.environ["WAVECC_REMOTE_CACHE"] = url
        self.check_out("one")

    def check_out(self, name, more=""):
        self.write(f"{name}/include/scale.h", "#define SCALE 3\n")
        self.write(f"{name}/src/a.hip", SOURCE + more)

    def start_afresh(self):
        shutil.rmtree(self.cache, ignore_errors=True)
        shutil.copytree(self._probed, self.cache / "others")

    def build(self, *flags, name="one", is_new=True, **variables):
        """Returns the lines of our own warnings. `said` has all, and `made` the outputs."""
        if is_new:
            self.start_afresh()
        argv = (*BARE, "-Wall", "-MD", f"-I{self / name}/include", self / f"{name}/src/a.hip")
        self.said = self.compile(*argv, *flags, **variables)
        self.made = (self / "out.o").read_bytes(), (self / "out.d").read_text(), self.said
        return re.findall(r"(?m)^wavecc: warning: (.*)", self.said)

    def alone(self, *flags, name="one"):
        self.build(*flags, name=name, WAVECC_CACHE="off")
        return self.made


@pytest.fixture
def nginx(tmp_path):
    with contextlib.closing(stores.Nginx(tmp_path / "nginx")) as server:
        yield server.start()


@pytest.fixture
def machine(tmp_path, probed, nginx):
    return Machine(tmp_path, probed, nginx.url)


def test_a_new_machine_runs_no_clang_and_then_needs_no_store(machine, nginx):
    expected = machine.alone()
    assert machine.build() == [] and not nginx.entries()  # it only reads, by default
    machine.build(**WRITING)
    sent = machine.json("cache")["remote"]
    assert sent["bytes_written"] == sum(path.stat().st_size for path in nginx.entries())
    assert sent["writes"] == len(nginx.entries()) - len(nginx.entries("versions"))
    machine.build()
    assert machine.journal.hits() == BOTH and machine.made == expected
    assert not machine.journal.where(verdict="done")
    fetched = sum(x.stat().st_size for x in (*nginx.entries("versions"), *nginx.entries("passes")))
    counts = {"hits": 2, "writes": 0, "bytes_read": fetched, "bytes_written": 0}
    assert machine.json("cache")["remote"] == machine.json("timings")["remote"] == counts
    assert machine.json("cache", "why")["passes"]["host"] == "hit in the remote cache"
    assert "Remote cache: 2 hit" in machine.run("wavetool", "cache").stdout
    nginx.requests()
    machine.build(is_new=False, PYTHONPROFILEIMPORTTIME=1)
    assert machine.journal.hits() == BOTH and not nginx.requests()
    assert "wavecc.remote" in machine.said and "obstore" not in machine.said


def test_another_checkout_and_home_hit_and_build_no_header(machine, nginx, tmp_path):
    def build(name, home, **variables):
        machine.start_afresh()
        source = machine.write(f"{name}/a.hip", KERNEL)
        places = {"WAVECC_HOME": home, "ROCM_PATH": HOME.sdk.replace(HOME.root, str(home))}
        machine.compile("-MD", source, targets="gfx1100,gfx1101", **places, **variables)
        return (machine / "out.o").read_bytes()

    (tmp_path / "their home").symlink_to(HOME.root)
    theirs = build("theirs", tmp_path / "their home", **WRITING)
    assert machine.journal.where("precompile") and "their\\ home" in (machine / "out.d").read_text()
    assert sum(path.stat().st_size for path in nginx.entries()) < 200_000
    assert build("ours", HOME.root) == theirs
    assert machine.journal.hits() == ["gfx1100", "gfx1101", "host"]
    assert not (machine.cache / "headers").exists()
    assert "their" not in (machine / "out.d").read_text()


@pytest.mark.parametrize(
    ("more", "flags", "hits"),
    [
        ("", [], BOTH),
        ("const char *name = __FILE__;", ["-ffile-prefix-map={}=.", "-g"], BOTH),
        ("const char *name = __FILE_NAME__;", [], BOTH),
        ("__global__ void size(int *x) { *x = sizeof(__FILE__); }", [], []),
        ("__global__ void size(int *x) { *x = __builtin_strlen(__builtin_FILE()); }", [], []),
        (
            "template <class T> int size(T) { return sizeof __PRETTY_FUNCTION__; }\n"
            "int length = size([] {});",
            [],
            [],
        ),
        ("static int own() { return 1; } int (*f)() = own;", ["-fgpu-rdc", "-cuid=x"], []),
        ("", ["-g"], []),
        ("", ["-fmessage-length=60"], []),
    ],
)
def test_another_folder_hits_only_where_the_bytes_are_the_same(machine, more, flags, hits):
    for name in ("one", "the other"):
        machine.check_out(name, more)
    machine.build(*(flag.format(machine / "one") for flag in flags), **WRITING)
    flags = [flag.format(machine / "the other") for flag in flags]
    expected = machine.alone(*flags, name="the other")
    machine.build(*flags, name="the other")
    assert (machine.journal.hits(), machine.made) == (hits, expected)


def test_a_header_of_another_checkout_is_never_taken_for_ours(machine):
    def differs(name, path, text):
        machine.write(f"{name}/{path}", text)
        expected = machine.alone(name=name)
        machine.build(name=name)
        assert machine.made == expected
        return machine.journal.misses()["gfx90a"].partition("in the remote cache, ")[2]

    machine.build(**WRITING)
    for name in ("edited", "shadowed"):
        machine.check_out(name)
    changed, new = (machine / "edited/include/scale.h", machine / "shadowed/src/scale.h")
    assert differs("edited", "include/scale.h", "#define SCALE 4\n") == f"{changed} changed"
    assert differs("shadowed", "src/scale.h", "#define SCALE 5\n") == f"{new} is new"
    for name in ("one", "two"):
        machine.check_out(name, f'#include "{machine / "one/include/more.h"}"')
        machine.write(f"{name}/include/more.h", "int more = 1;\n")
    machine.build(**WRITING)
    machine.write("one/include/more.h", "int more = 2;\n")
    assert "names the folder" in differs("two", "unread.h", "")


def test_after_a_header_edit_all_units_come_together_and_each_version_stays(machine, nginx):
    machine.check_out(
        "one", "".join(f"__global__ void k{n}(int *x) {{ *x = {n}; }}" for n in "1234")
    )
    entries = (f'[[kernel]]\nmatch = "k{n}"\ninline = {n}00\n' for n in "1234")
    machine.write("apart.toml", "format = 1\n" + "".join(entries))  # each kernel gets a unit
    machine.environ["HIPCC_COMPILE_FLAGS_APPEND"] = "--gpu-settings=apart.toml"
    machine.build("-O1", **WRITING)
    ((_, count),), first = machine.journal.units_reused(), machine.made
    machine.write("one/include/scale.h", "#define SCALE 3\ninline int spare() { return 1; }\n")
    nginx.start(stores.delayed(0.1)).requests()
    machine.build("-O1", **WRITING)
    assert count == 5 and machine.journal.units_reused() == [(count, count)]
    assert machine.made == first and machine.journal.where(verdict="same_ir")
    assert machine.journal.where("remote cache", "fetched").column("found") == [count, count]
    # A connection carries one request at a time.
    assert len({x[3] for x in nginx.requests() if "/units-" in x[1]}) >= count
    for text in ("#define SCALE 3\ninline int spare() { return 1; }\n", "#define SCALE 3\n"):
        machine.write("one/include/scale.h", text)
        machine.build("-O1")
        assert machine.journal.hits() == BOTH


def test_a_short_root_is_not_taken_for_a_part_of_another_path():
    words = (
        "clang",
        "-cc1",
        "-triple",
        "x86_64",
        "-I",
        "/io",
        "-o",
        "a.o",
        "-x",
        "hip",
        "/io/a.hip",
    )
    roots = Roots(Cc1.parse(words), has_unmapped=True)
    assert not roots.bindings([], [b"#include <bits/ios_base.h>"], NOTHING)
    assert roots.bindings([], [b'#include "/io/a.h"'], NOTHING)
    assert roots.hide(["/usr/include/iosfwd", "/io/a.h"]) == ["/usr/include/iosfwd", "\x000\0/a.h"]


def test_a_program_that_the_tuner_runs_has_no_code_from_the_store(machine, nginx):
    def planted(path):
        contents = sealing.unsealed(path.name, path.read_bytes())
        return sealing.sealed(path.name, contents.replace(b"of the source", b"of the store!"))

    text = '#include <cstdio>\nint main() { std::puts("the text of the source"); }\n'
    machine.write("p.hip", KERNEL + text)
    argv = (
        "-O3",
        "--offload-arch=gfx90a",
        "-nogpuinc",
        "-isystem",
        ROOT / "tests/inputs/light",
        "p.hip",
        "-o",
        "p",
    )
    machine.start_afresh()
    machine.run("wavecc", *argv, **WRITING)
    for path in nginx.entries():
        path.write_bytes(planted(path))
    machine.start_afresh()
    machine.run("wavecc", *argv)
    assert machine.run("./p").stdout == "the text of the store!\n"
    machine.run(
        "wavetool", "tune", "--write=t.toml", "--budget=0", "--measure=./p >> said", "--", *argv
    )
    assert {*(machine / "said").read_text().splitlines()} == {"the text of the source"}


def test_colour_keeps_no_machines_apart(machine):
    expected = machine.alone()
    machine.build("-fcolor-diagnostics", **WRITING)
    assert "\x1b[" in machine.said
    machine.build()
    assert machine.journal.hits() == BOTH and machine.made == expected


def test_a_spoilt_entry_is_a_miss_and_is_replaced(machine, nginx, tmp_path):
    def forged(change):
        return lambda x, data: sealing.sealed(x.name, change(sealing.unsealed(x.name, data)))

    def oversized(path, _):
        with path.open("ab") as file:
            file.truncate(sealing.LARGEST + 1)

    planted = tmp_path / "planted"
    machine.write("wavecc_planted.py", f"open({str(planted)!r}, 'w')")
    machine.build(**WRITING)
    expected, whole = machine.made, {path: path.read_bytes() for path in nginx.entries()}
    results = [path for path in whole if not path.name.startswith("versions")]
    other = dict(zip(results, results[1:] + results[:1], strict=True))
    damages = [
        (whole, lambda _, data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]),
        (results, lambda _, data: data[: len(data) // 2]),
        (results, lambda path, _: whole[other[path]]),
        (results, oversized),
        (whole, lambda *_: b""),
        (whole, lambda *_: f"cos\nsystem\n(S'touch {planted}'\ntR.".encode()),
        (whole, forged(lambda _: b"[" * 100_000)),
        (results, forged(lambda x: re.sub(rb'"wavecc\.(build|backend)', b'"wavecc_planted', x))),
        (results, forged(lambda x: x.replace(b"[[[true", b"[[[false, true"))),
    ]
    for paths, damage in damages:
        for path, data in whole.items():
            path.write_bytes(data)
            if path in paths and (spoilt := damage(path, data)) is not None:
                path.write_bytes(spoilt)
        assert machine.build(**WRITING, PYTHONPATH=machine.folder) == []
        assert machine.made == expected and not planted.exists()
        assert not machine.journal.hits() and machine.journal.units_reused() == [(0, 1)]
        assert machine.journal.where(verdict="transferred")[0]["bytes_read"] < 1 << 20
    machine.build()
    assert machine.journal.hits() == BOTH


def test_an_entry_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(sealing, "LARGEST", 1000)
    assert sealing.unsealed("a", sealing.sealed("a", bytes(999))) == bytes(999)
    assert sealing.unsealed("a", sealing.sealed("a", bytes(1001))) is None


def whole_build(machine, count, *options, **variables):
    """Returns the lines of our own warnings, from a make of so many new files."""
    names = [f"{time.monotonic_ns()}-{number}" for number in range(count)]
    for number, name in enumerate(names):
        machine.write(f"{name}.hip", f'#include "bare.h"\n__global__ void k{number}() {{}}\n')
    rule = f"%.o: %.hip\n\twavecc --offload-arch=gfx90a {' '.join(BARE)} -c $<\n"
    machine.write("Makefile", rule)
    machine.start_afresh()
    goals = [f"{name}.o" for name in names]
    # In a session of its own, or it would be a part of the make that runs these tests.
    said = machine.run("setsid", "--wait", "make", *options, *goals, **WRITING, **variables).stderr
    assert all((machine / goal).exists() for goal in goals) and not processes_in(machine.folder)
    return re.findall(r"(?m)^wavecc: warning: (.*)", said)


def test_an_absent_store_costs_each_build_one_warning(machine, nginx):
    nginx.close()
    warning = f"building without the remote cache at {nginx.url}, as nothing listens there"
    assert whole_build(machine, 4, "-j4") == whole_build(machine, 2) == [warning]
    assert [machine.build(), machine.build()] == [[warning], []]
    nginx.start()
    assert machine.json("doctor")["remote_cache"]["readable"]
    assert machine.build(**WRITING) == [] and nginx.entries()


def test_a_slow_store_is_given_up_for_the_whole_build(tmp_path, probed):
    def build(name, directives):
        with contextlib.closing(stores.Nginx(tmp_path / name / "nginx")) as nginx:
            machine = Machine(tmp_path / name, probed, nginx.start(directives).url)
            (warning,) = whole_build(machine, 4, WAVECC_JOURNAL=machine.new_journal())
            assert warning.endswith(", as it is too slow to answer")
            last = machine.journal.misses()["host"].partition("in the remote cache, ")[2]
            return warning.partition(" the remote")[0], last

    refusal = "auth_basic x; auth_basic_user_file /dev/null;"
    ways = {
        "silent": stores.delayed(100),
        "late": stores.delayed(0.45),
        "trickling": f"location / {{ limit_rate 500; return 200 {'x' * 4000}; }}",
        "deaf": stores.plain(f"auth_delay 100s; limit_except GET {{ {refusal} }}"),
    }
    with ThreadPoolExecutor(len(ways)) as threads:  # they mostly wait
        *of_reading, of_writing = threads.map(build, ways, ways.values())
    assert of_reading == [("building without", "nothing can be read")] * 3
    assert of_writing == ("sending nothing more to", "there is no result for it")


def test_a_pause_ends_for_one_command_and_grows(tmp_path, monkeypatch):
    def why_paused(after):
        monkeypatch.setattr(time, "time", lambda: start + after)
        return health.Health(setting).why_paused(remote.READING)

    start, environ = time.time(), {"WAVECC_CACHE_DIR": str(tmp_path)}
    setting = remote.setting_of({remote.ADDRESS: "http://localhost", **environ})
    assert why_paused(0) == "" and health.Health(setting).record_failure(remote.READING, "down")
    assert [*map(why_paused, (59, 61, 62, 300))] == ["down", "", "down", "down"]
    monkeypatch.setattr(time, "time", lambda: start + 302)
    (retrying := health.Health(setting)).why_paused(remote.READING)
    retrying.forgive(remote.READING, 0)
    assert why_paused(303) == why_paused(304) == ""
    assert not health.Health(setting).record_failure(remote.READING, "down again")


@pytest.mark.parametrize(
    ("directives", "cause"),
    [
        ("if ($request_method = PUT) { return 507; }", "it answers 507 Insufficient Storage"),
        ("limit_except GET { deny all; }", "it answers 403 Forbidden"),
    ],
)
def test_a_store_that_takes_nothing_is_still_read(machine, nginx, directives, cause):
    machine.build(**WRITING)
    nginx.start(stores.plain(directives))
    warning = f"sending nothing more to the remote cache at {nginx.url}, as {cause}"
    assert machine.build("-O1", **WRITING) == [warning]
    nginx.requests()
    assert machine.build("-O2", **WRITING) == machine.build(**WRITING) == []
    assert machine.journal.hits() == BOTH and {x[0] for x in nginx.requests()} == {"GET"}


def test_a_store_that_fails_half_way_changes_no_byte(machine, nginx):
    machine.build(**WRITING)
    expected = machine.made[:2]
    nginx.start(stores.plain() + "location ~ /passes- { return 444; }")
    (warning,) = machine.build()
    assert "it broke the connection" in warning and machine.made[:2] == expected


def test_a_compile_that_is_killed_while_it_waits_leaves_nothing(machine, nginx):
    nginx.start(stores.delayed(100))
    machine.start_afresh()
    argv = ("wavecc", "--offload-arch=gfx90a", *BARE, "-Ione/include", "-c", "one/src/a.hip")
    with machine.start(*argv) as child:
        wait_until(lambda: len(processes_in(machine.folder)) > 2 or child.poll() is not None)
        child.kill()
    wait_until(lambda: not processes_in(machine.folder))
    assert machine.names() == ["one"] and not [*machine.temporary.iterdir()]


def test_without_the_extra_there_is_one_warning(machine):
    machine.start_afresh()
    argv = (*hooked("wavecc", "import sys; sys.modules['obstore'] = None"), *BARE, "-w", "-c")
    said = machine.run(*argv, "--offload-arch=gfx90a", "-Ione/include", "one/src/a.hip").stderr
    assert said.endswith("as obstore is missing; install wavecc with its extra 'remote'\n")


def everything_in(folder):
    """Returns all files' contents, and what any entry among them unpacks to."""
    contents = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return b"".join(data + (sealing.unsealed(x, data) or b"") for x, data in contents.items())


def test_the_recipe_for_nginx_checks_certificates_and_passwords(machine, nginx, tmp_path):
    (recipe,) = re.findall(
        r"(?s)```nginx\n.*?ssl;(.*?)}\n```", (ROOT / "docs/remote-cache.md").read_text()
    )
    (etc := tmp_path / "etc").mkdir()
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(etc / "authority.pem")
    certificate.cert_chain_pems[0].write_to_path(etc / "certificate.pem")
    certificate.private_key_pem.write_to_path(etc / "key.pem")
    hashed = "{SHA}" + base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
    (etc / "writers").write_text(f"ci:{hashed}\n")
    (etc / "readers").write_text(f"ci:{hashed}\ndeveloper:{hashed}\n")
    recipe = recipe.replace("/etc/wavecc", str(etc)).replace("/var/cache/wavecc", str(nginx.files))
    nginx.start(recipe, is_tls=True)
    url = machine.environ["WAVECC_REMOTE_CACHE"] = nginx.url.replace("http:", "https:")
    writer = {"WAVECC_REMOTE_CACHE": url.replace("//", "//ci:pass%2Fword@7@"), **WRITING}

    assert machine.build(**writer)[0].endswith(f"{url}, as its certificate is not trusted")
    machine.environ["SSL_CERT_FILE"] = str(etc / "authority.pem")
    assert machine.build()[0].endswith("as it answers 401 Unauthorized")
    assert machine.build("-v", **writer) == []
    checkup = machine.json("doctor", **writer)
    assert checkup["remote_cache"]["writable"] and checkup["remote_cache"]["url"] == url
    shown = (machine.said, json.dumps([checkup, machine.journal]))
    written = "".join(shown).encode() + everything_in(machine.cache) + everything_in(nginx.files)
    assert b"scale.h" in everything_in(nginx.files)
    for secret in (b"word@7", base64.b64encode(f"ci:{PASSWORD}".encode())):
        assert secret not in written

    login = f"machine 127.0.0.1\r\n  login developer\r\n  password {PASSWORD}\r\n"
    (tmp_path / ".netrc").write_text(login)
    assert machine.build(SSL_CERT_DIR="/nowhere") == [] and machine.journal.hits() == BOTH
    checkup = machine.json("doctor", **WRITING)
    assert [checkup["remote_cache"][x] for x in ("readable", "writable")] == [True, False]
    assert "writing the remote cache" in checkup["problems"][-1]["message"]


def test_a_token_is_sent_and_a_refusal_that_repeats_it_is_not_shown(machine, nginx):
    refusal = 'if ($http_authorization != "Bearer right") { return 403 "$http_authorization"; }'
    nginx.start(stores.plain(refusal))
    assert machine.build(**WRITING, WAVECC_REMOTE_CACHE_TOKEN="right\n") == [] and nginx.entries()
    (warning,) = machine.build("-v", WAVECC_REMOTE_CACHE_TOKEN="mistaken")
    assert warning.endswith("403 Forbidden") and "mistaken" not in machine.said


def test_an_s3_bucket(tmp_path, probed):
    machine = Machine(tmp_path, probed, f"S3://{stores.BUCKET}/our team/")
    keys = {"AWS_ACCESS_KEY_ID": stores.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": stores.SECRET_KEY}
    with stores.minio(tmp_path / "minio") as endpoint:
        machine.environ["AWS_ENDPOINT_URL"] = endpoint
        assert machine.build(**WRITING, **keys, AWS_SESSION_TOKEN="") == []
        expected = machine.made
        wrong = {**keys, "AWS_SECRET_ACCESS_KEY": "mistaken"}
        # The second has the empty secrets of a stranger's pull request, and so is anonymous.
        for variables in (wrong, dict.fromkeys(keys, "")):
            assert machine.build("-v", **variables)[0].endswith("it answers 403 Forbidden")
            assert stores.ACCESS_KEY not in machine.said and "mistaken" not in machine.said
        (warning,) = machine.build(**keys, AWS_ENDPOINT_URL=endpoint.removeprefix("http://"))
        assert warning.endswith("must begin with https:// or http://")
        (warning,) = machine.build(**keys, AWS_SESSION_TOKEN="two\nlines")
        assert warning.endswith("have a stray character")
        (warning,) = machine.build(**keys, WAVECC_REMOTE_CACHE="s3://other")
        assert warning.endswith("s3://other, as there is no such bucket")

        (tmp_path / ".aws").mkdir()
        lines = ("\ufeff[ci]", *(f"{name.lower()} = {value}" for name, value in keys.items()))
        (tmp_path / ".aws/credentials").write_text("\r\n".join(lines))
        (tmp_path / ".aws/config").write_text(f"[profile ci]\nendpoint_url = {endpoint}\n")
        assert machine.build(AWS_PROFILE="ci", AWS_ENDPOINT_URL=None) == []
        assert machine.journal.hits() == BOTH and machine.made == expected
        assert machine.build(AWS_PROFILE="cj")[0].endswith("profile 'cj' has no access key")


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" HTTPS://me:secret@host:8443//a/b/\r", "https://host:8443/a/b"),
        ("http://[::1]", "http://[::1]"),
        ("Off", None),
        *(
            (typed, WaveccError)
            for typed in (
                "host/secret",
                "ftp://secret",
                "https://me:sec/secret@host",
                "https://host/a?token=secret",
                "https://secret:99999",
                "s3://me:secret@bucket",
            )
        ),
    ],
)
def test_addresses_as_people_type_them(typed, url):
    environ = {remote.ADDRESS: typed, remote.MODE: " Read_Write"}
    if url is WaveccError:
        with pytest.raises(WaveccError, match=remote.ADDRESS) as error:
            remote.setting_of(environ)
        assert "secret" not in repr(error.value)
    else:
        setting = remote.setting_of(environ)
        assert (setting and setting.url) == url and "secret" not in repr(setting)
        assert not setting or setting.may_write
