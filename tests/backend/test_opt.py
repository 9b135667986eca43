"""Each pass alone, through `wavetool opt`, with a case that it must leave alone."""

import re

import pytest


def opt(work, pipeline, ir, *flags):
    """Each function's text with its attributes, by name; then the whole text and the decisions."""
    work.write("in.ll", ir)
    rows = work.json("opt", "-p", pipeline, "in.ll", "-o", "out.ll", *flags)["decisions"]
    text = (work / "out.ll").read_text()
    groups = dict(re.findall(r"(?m)^attributes (#\d+) = (.*)", text))
    found = re.findall(r"(?ms)^(define [^@]*@([\w.]+).*?^})", text)
    functions = {name: re.sub(r"#\d+", lambda n: groups[n[0]], body) for body, name in found}
    return functions, text, [(each["subject"], each["applied"], each["reason"]) for each in rows]


KERNELS = """
define amdgpu_kernel void @open() { ret void }
define amdgpu_kernel void @stated() "amdgpu-flat-work-group-size"="1,1024" { ret void }
define void @helper() { ret void }
declare void @outside()
"""


def test_launch_bounds(work):
    functions, _, decisions = opt(work, "launch-bounds{max=256}", KERNELS)
    assert '"1,256"' in functions["open"]
    assert '"1,1024"' in functions["stated"]
    assert "amdgpu-flat" not in functions["helper"]
    assert [each[:2] for each in decisions] == [("open", True), ("stated", False)]


def test_waves_after_launch_bounds(work):
    pipeline = "launch-bounds{max=256},waves{request=2,4}"
    functions, _, decisions = opt(work, pipeline, KERNELS, "--target=gfx90a")
    assert '"amdgpu-waves-per-eu"="2,4"' in functions["open"]
    assert "waves" not in functions["helper"]
    assert [subject for subject, _, reason in decisions if "dropped" in reason] == ["stated"]


def test_unroll_and_scheduler(work):
    functions, text, _ = opt(work, "unroll{threshold=9},scheduler{strategy=max-ilp}", KERNELS)
    assert '"amdgpu-sched-strategy"="max-ilp" "amdgpu-unroll-threshold"="9"' in functions["helper"]
    assert "declare void @outside()\n" in text


def chain(kind, steps):
    return "".join(f"  %v{n + 1} = mul {kind} %v{n}, %v{n // 2}\n" for n in range(steps))


def arrays(name, first, second):
    return f"""
define amdgpu_kernel void @{name}(i32 %i) {{
  %a = alloca [{first} x i8], addrspace(5)
  %b = alloca [{second} x i8], addrspace(5)
  %inside = getelementptr i8, ptr addrspace(5) %b, i32 4
  %generic = addrspacecast ptr addrspace(5) %inside to ptr
  call void @copy(ptr addrspace(5) %a, ptr %generic, i32 %i)
  ret void
}}"""


COPY = f"""
define void @copy(ptr addrspace(5) %from, ptr %to, i32 %i) {{
  %at = getelementptr i8, ptr addrspace(5) %from, i32 %i
  %v0 = load i32, ptr addrspace(5) %at
{chain("i32", 40)}  store i32 %v40, ptr %to
  ret void
}}"""


def test_the_cutoff_counts_all_arrays_of_a_call(work):
    ir = COPY + arrays("at_cutoff", 128, 128) + arrays("over_cutoff", 128, 129)
    functions, text, decisions = opt(work, "inline{threshold=1;profile=tuned-2019}", ir)
    assert "call" not in functions["at_cutoff"]
    assert "call void @copy" in functions["over_cutoff"]
    assert "wavecc" not in text
    ((subject, applied, reason),) = decisions
    assert (subject, applied) == ("over_cutoff", False)
    assert "257 bytes of private arrays are over the cutoff" in reason


def arithmetic(name, kind):
    return f"""
define {kind} @{name}({kind} %v0) {{
{chain(kind, 30)}  ret {kind} %v30
}}
define amdgpu_kernel void @with_{name}(ptr %p, {kind} %x) {{
  %y = call {kind} @{name}({kind} %x)
  store {kind} %y, ptr %p
  ret void
}}"""


@pytest.mark.parametrize(("bonus", "is_inlined"), [(0, False), (150, True)])
def test_only_the_vector_bonus_inlines_a_dense_callee(work, bonus, is_inlined):
    ir = arithmetic("vectors", "<16 x i32>") + arithmetic("scalars", "i32")
    functions, _, _ = opt(work, f"inline{{threshold=6,multiplier=7,vector-bonus={bonus}}}", ir)
    assert ("call" not in functions["with_vectors"]) == is_inlined
    assert "call" in functions["with_scalars"]


def test_inlining_everything_leaves_noinline_and_recursion(work):
    ir = f"""{arithmetic("large", "i32")}
define void @kept() noinline {{ ret void }}
define void @again() {{ call void @again()\n ret void }}
define amdgpu_kernel void @other() {{ call void @kept()\n call void @again()\n ret void }}"""
    functions, _, decisions = opt(work, "inline{profile=all;multiplier=1}", ir)
    assert "call" not in functions["with_large"]
    assert functions["other"].count("call ") == 2
    assert decisions == []


SHARING = """
@shared = internal addrspace(1) global i32 0
@own = internal addrspace(1) global i32 0
define internal void @common() { store i32 1, ptr addrspace(1) @shared\n ret void }
define amdgpu_kernel void @first() { call void @common()\n ret void }
define amdgpu_kernel void @second() {
  call void @common()
  store i32 2, ptr addrspace(1) @own
  ret void
}"""


def test_split(work):
    functions, text, _ = opt(work, "split{match=sec*}", SHARING)
    assert set(functions) == {"common", "second"}
    assert "@shared = external hidden addrspace(1) global i32\n@own = internal" in text
    functions, text, _ = opt(work, "split{match=sec*;keep=rest}", SHARING)
    assert set(functions) == {"common", "first"}
    assert "@shared = hidden addrspace(1) global i32 0" in text
    assert "@own" not in text
    functions, text, _ = opt(work, "split{match=*}", SHARING)
    assert set(functions) == {"common", "first", "second"}
    assert "@shared = internal" in text


def launched(name, linkage):
    return f"""
@{name} = {linkage} constant ptr @{name}.stub
@{name}.name = private constant [{len(name) + 1} x i8] c"{name}\\00"
define {linkage} void @{name}.stub() {{ call void @hipLaunchKernel(ptr @{name})\n ret void }}
define void @use.{name}() {{
  call void @__hipRegisterFunction(ptr null, ptr @{name}, ptr @{name}.name)
  %status = call i32 @__hipPushCallConfiguration(i64 0, i32 0, i64 {8 << 32 | 16}, i32 2)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %end, label %launch
launch:
  call void @{name}.stub()
  br label %end
end:
  ret void
}}"""


def test_launches(work):
    ir = """target triple = "x86_64-unknown-linux-gnu"
declare void @__hipRegisterFunction(ptr, ptr, ptr)
declare i32 @__hipPushCallConfiguration(i64, i32, i64, i32)
declare void @hipLaunchKernel(ptr)"""
    _, _, decisions = opt(
        work, "launches", ir + launched("inner", "internal") + launched("outer", "")
    )
    assert sorted(decisions) == [
        ("inner", True, "every launch has at most 256 threads"),
        ("outer", False, "it is visible outside this file"),
    ]


def test_bitcode_and_llvms_own_passes(work):
    work.write("in.ll", SHARING)
    work.run("wavetool", "opt", "-p", "launch-bounds{max=64}", "in.ll", "-o", "out.bc")
    assert (work / "out.bc").read_bytes().startswith(b"BC")
    text = work.run("wavetool", "opt", "-p", "default<O2>", "out.bc").stdout
    assert '"1,64"' in text
    assert "@common" not in text


@pytest.mark.parametrize(
    ("pipeline", "ir", "message"),
    [
        ("lanch-bounds{max=1}", KERNELS, "did you mean 'launch-bounds'?"),
        ("inline{treshold=1}", KERNELS, "did you mean 'threshold'?"),
        ("launch-bounds{max=2048}", KERNELS, "from 1 to 1024"),
        ("nonsense", KERNELS, "unknown pass name 'nonsense'"),
        ("inline", "define void @f( {", "in.ll:1:"),
        ("inline", "define void @f() { %a = add i8 %a, 1\n ret void }", "the IR is not valid"),
    ],
    ids=range(6),
)
def test_bad_input(work, pipeline, ir, message):
    work.write("in.ll", ir)
    said = work.run("wavetool", "opt", "-p", pipeline, "in.ll", "-o", "out.ll", status=2).stderr
    assert message in said
    assert work.names() == ["in.ll"]


def test_a_missing_data_layout_is_taken_from_the_triple(work):
    ir = """target triple = "amdgcn-amd-amdhsa"
@placed = addrspace(3) global i32 poison, !absolute_symbol !0
define i64 @read(ptr %p) { %x = load i64, ptr %p\n ret i64 %x }
!0 = !{i32 0, i32 1}"""
    functions, _, _ = opt(work, "lds-table", ir)
    assert "align 8" in functions["read"]


ENTRIES = """@tile = internal addrspace(3) global [64 x i32] poison
define void @fill() noinline { store volatile i32 1, ptr addrspace(3) @tile\n ret void }
define amdgpu_kernel void @native() { call void @fill()\n ret void }
define %s void @other() { call void @fill()\n ret void }"""


@pytest.mark.promise
@pytest.mark.parametrize("strategy", ["lds-module", "lds-table", "lds-clone"])
def test_every_kind_of_entry_point_gets_its_lds_or_is_refused(work, strategy):
    functions, _, _ = opt(work, strategy, ENTRIES % "spir_kernel")
    assert '"amdgpu-lds-size"="256' in functions["other"]
    work.write("in.ll", ENTRIES % "amdgpu_cs")
    assert "is a shader" in work.run("wavetool", "opt", "-p", strategy, "in.ll", status=2).stderr
