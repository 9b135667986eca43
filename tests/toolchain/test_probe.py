"""The probe of a libLLVM. Each check must notice a fault that is planted in what it covers."""

import ast
import re
import sys

import pytest
from harness import BARE, HOME, ROOT, hooked
from sdks import LLVMS, PROGRAMS_FOR

from wavecc.driver.toolchain_probe import UNUSABLE_LIBRARY
from wavecc.llvm.cxx import Cxx

LIBRARY = f"{HOME.packages}/lib/libLLVM.so.22.1"
# By the method that goes wrong: the fault, and a word of the verdict.
FAULTS = {
    "parse_options": ("lambda *_: True", "options"),
    "set_diagnostic_handler": (
        "lambda c, *x: c._call('setDiagnosticHandler', *x, 0, 0)",
        "remarks",
    ),
    "diagnostic_fields": ("lambda *x: real(*x)._replace(file=0)", "remarks"),
    "demangle": ("lambda c, symbol, _: real(c, symbol, True)", "demangling"),
    "clone_function": ("lambda _, function: function", "copying"),
    "delete_body": ("lambda *_: None", "deleting"),
    "remove_dead_constant_users": ("lambda *_: None", "deleting"),
    "reorder_functions": ("lambda *_: None", "list of functions"),
    "expand_constant_users": ("lambda *_: None", "expanding"),
    "struct_types": ("lambda *x: real(*x)[1:]", "structs"),
    "name_struct": ("lambda c, kind, name: real(c, kind, name[1:])", "structs"),
    "range_in": ("lambda *_: (3, 32)", "ranges"),
    "place_of_subprogram_type": ("lambda _: 0", "debug entry"),
    "place_of_fusion": ("lambda *x: real(*x) + 8", "other options"),
    "fuse_everywhere": ("lambda *_: None", "target options"),
    "place_of_subtarget": ("lambda *x: real(*x) - 8", "processors|died"),
    "has_feature": ("lambda *_: True", "processors"),
    "scheduling_model": ("lambda *_: 1", "processors"),
    "isa_version": ("lambda *x: real(*x)[::-1]", "processors"),
}
# The same for what only LLVM 24 has.
FAULTS_OF_24 = {
    "has_options_in_contexts": ("False", "where options hold"),
    "parse_options_into": ("lambda *_: None", "where options hold"),
    "copy_options": ("lambda *_: None", "where options hold"),
    "isa_version": ("lambda c, cpu, _: real(c, cpu, '<II')", "processors"),
}
PROBE = """import os, sys
from wavecc.driver import toolchain_probe
from wavecc.toolchain import discovery, llvm_install
sdk, llvm = discovery.sdk_of(os.environ), llvm_install.find(os.environ)
request = toolchain_probe._request
bare = (toolchain_probe._BARE_SOURCE, toolchain_probe._BARE_FLAGS)
toolchain_probe._request = lambda *given: request(*bare, given[-1])  # headers take most of the time
{}
print(toolchain_probe.fault(discovery.with_llvm(os.environ, llvm, sdk), sdk, os.environ, True))"""


def verdict(work, fault):
    return work.run(
        sys.executable, "-c", PROBE.format(fault), WAVECC_CACHE_DIR="own"
    ).stdout.strip()


def test_only_one_module_names_a_cxx_symbol_or_reads_llvms_memory():
    pattern = re.compile(r"_ZNK?4llvm|from_address|/proc/self/mem")
    paths = (path for path in ROOT.glob("src/wavecc/**/*.py") if pattern.search(path.read_text()))
    assert [path.name for path in paths] == ["cxx.py"]


@pytest.mark.promise
@pytest.mark.parametrize(
    ("python", "library", "faults"),
    [
        (sys.executable, LIBRARY, FAULTS),
        (PROGRAMS_FOR[24] / "python", f"{LLVMS[24].parent}/lib/libLLVM.so.24.0", FAULTS_OF_24),
    ],
    ids=["22", "24"],
)
def test_each_use_of_cxx_has_a_check_that_can_fail(work, python, library, faults):
    assert {*FAULTS, *FAULTS_OF_24} == {name for name in vars(Cxx) if not name.startswith("_")}
    script = f"""import pickle
from wavecc.backend import library_checks, worker
from wavecc.llvm.cxx import Cxx
from wavecc.system import process

def check(name, fault):
    setattr(Cxx, name, eval(fault, {{"real": getattr(Cxx, name)}}))
    return library_checks.fault({library!r})

worker.prepare({library!r})
verdicts = {{}}
for name, (fault, _) in {faults}.items():
    done = process.Child(lambda: check(name, fault)).wait()
    verdicts[name] = pickle.loads(done.result) if done.ok else f"died: {{done.stderr}}"
print(verdicts)"""
    verdicts = ast.literal_eval(work.run(python, "-c", script).stdout)
    for name, (_, expected) in faults.items():
        assert re.search(expected, verdicts[name]), name
        assert "Traceback" not in verdicts[name]


@pytest.mark.promise
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            "from wavecc.llvm import library\nlibrary.api.TargetMachineEmitToMemoryBuffer = "
            "lambda *_: os.abort()",
            "a check of it died",
        ),
        (
            "from wavecc.llvm.ir import Context, LlvmError\n"
            "def read(*_): raise LlvmError('planted')\nContext.read = read",
            "our back end did not run, as planted",
        ),
        (
            "from wavecc.build import routes\nfrom wavecc.errors import Declined, Why\n"
            "routes.why_not_this_graph = lambda _: Declined(Why.UNUSUAL_JOBS)",
            "our back end did not run, as clang's jobs are not the usual",
        ),
        (
            "from wavecc.llvm.library import api\nreal = api.take_message\n"
            "api.take_message = lambda text: real(text).replace('threshold=', 'limit=')",
            "its inliner's remarks are not worded",
        ),
    ],
    ids=["crash", "fall-back", "whole command", "wording"],
)
def test_a_library_that_fails_us_is_unusable(work, fault, cause):
    assert verdict(work, fault).startswith(f"{UNUSABLE_LIBRARY}: {cause}")


def test_layouts_that_are_not_found_lose_only_their_features(work):
    fault = "from wavecc.llvm import cxx\ncxx._MACHINE_BYTES = 512"
    assert verdict(work, fault) == ""
    work.write("a.hip", "__attribute__((device, used)) float f(float x) { return x * x + 1; }")
    argv = (*hooked("wavecc", fault), *BARE, "--offload-arch=gfx1101", "-c", "a.hip")
    assert not work.journal_of(*argv, WAVECC_CACHE_DIR="own").where("plain clang")
    assert work.journal_of(*argv, "-ffast-math", WAVECC_CACHE_DIR="own").where("plain clang")


def test_an_llvm_with_no_library_needs_only_its_clang(work):
    assert verdict(work, "llvm = llvm._replace(libllvm='')") == ""
