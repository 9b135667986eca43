"""Features that leave the preprocessor or the parser in another state at the end of a header."""


def _pragma(choices, text):
    """In one of three spellings, the last of which no search of the text can find."""
    quoted = '"' + text.replace('"', r"\"") + '"'
    pasted = f"#define OPERATOR(x) _Pra##x\nOPERATOR(gma)({quoted})\n#undef OPERATOR"
    return choices.fixed("spelling", (f"#pragma {text}", f"_Pragma({quoted})", pasted))


def _region(part, choices, begin, end, declaration):
    """It begins in the header. Returns whether it reaches the source's copy of the declaration."""
    ends = choices.editable("ends", ("in the header", "in the source", "never"), "in the source")
    part.header += [_pragma(choices, text) for text in begin]
    inline = "" if declaration.startswith("struct") else "inline "
    part.header.append(inline + declaration.replace("@", "Head"))
    if ends == "in the header":
        part.header.append(_pragma(choices, end))
    part.source.append(declaration.replace("@", "Source"))
    if ends == "in the source":
        part.source.append(_pragma(choices, end))
    return ends != "in the header"


def macro_stack(part, choices):
    pushed, later = choices.number("pushed"), choices.number("later")
    part.header += [f"#define MODE {pushed}", _pragma(choices, 'push_macro("MODE")')]
    part.header.append(f"#undef MODE\n#define MODE {later}")
    pop = _pragma(choices, 'pop_macro("MODE")')
    popped = choices.fixed("popped", ("in the source", "in the source", "in the header", "never"))
    if popped == "in the header":
        part.header.append(pop)
    if popped == "in the source":
        part.source.append(pop)
    part.on_both("MODE", later if popped == "never" else pushed)


def marked_macro(part, choices):
    value = choices.number("value")
    marks = ('deprecated(OLD, "use NEW")', "final(OLD)", "restrict_expansion(OLD)")
    mark = choices.fixed("mark", marks)
    part.header += [f"#define OLD {value}", _pragma(choices, f"clang {mark}")]
    part.files["include/old_user.h"] = "constexpr unsigned oldValue = OLD;\n"
    part.source.append("#include <old_user.h>")
    part.source.append(choices.editable("then", ("#undef OLD", "#ifdef OLD\n#endif"), "#undef OLD"))
    part.on_both("oldValue", value)


def poisoned_name(part, choices):
    part.header.append(_pragma(choices, "GCC poison banned"))
    name = choices.editable("name", ("allowed", "banned"), usual="allowed")
    part.source.append(f"constexpr unsigned {name} = 4;")
    part.on_both(name, 4)


def visibility(part, choices):
    begin = f"GCC visibility push({choices.fixed('kind', ('hidden', 'protected'))})"
    _region(part, choices, [begin], "GCC visibility pop", "unsigned seenIn@() { return 6; }")
    part.on_host("seenInHead() + seenInSource()", 12)


def packing(part, choices):
    width = choices.fixed("width", (1, 2))
    pairs = ((f"pack(push, {width})", "pack(pop)"), (f"pack({width})", "pack()"))
    begin, end = choices.fixed("pragmas", pairs)
    part.flags += choices.fixed("warning", ([], ["-Wno-pragma-pack"], ["-Wno-pragma-pack"]))
    is_packed = _region(part, choices, [begin], end, "struct PackedIn@ { char a; int b; };")
    part.on_both("sizeof(PackedInHead)", 4 + width)
    part.on_both("sizeof(PackedInSource)", 4 + width if is_packed else 8)


def section(part, choices):
    kinds = {
        "data": ("unsigned placedIn@ = 7;", "placedInHead + placedInSource"),
        "text": ("unsigned placedIn@() { return 7; }", "placedInHead() + placedInSource()"),
    }
    kind = choices.fixed("kind", kinds)
    declaration, total = kinds[kind]
    begin, end = f'clang section {kind}=".{kind}.mine"', f'clang section {kind}=""'
    _region(part, choices, [begin], end, declaration)
    part.on_host(total, 14)


def floating_point(part, choices):
    pairs = (
        ("clang fp contract(off)", "clang fp contract(fast)"),
        ("STDC FP_CONTRACT OFF", "STDC FP_CONTRACT DEFAULT"),
        ("clang fp reassociate(on)", "clang fp reassociate(off)"),
        ("float_control(precise, off, push)", "float_control(pop)"),
        ("clang fp eval_method(double)", "clang fp eval_method(source)"),
    )
    begin, end = choices.fixed("pragmas", pairs)
    function = "__host__ __device__ float mixIn@(float x) { return x * x + 3 + x + 5; }"
    _region(part, choices, [begin], end, function)
    part.on_both("mixInHead(zero + 2) + mixInSource(zero + 3)", 34)


def function_attributes(part, choices):
    pairs = (
        ("clang attribute push(__attribute__((cold)), apply_to = function)", "clang attribute pop"),
        ("clang attribute push([[gnu::noinline]], apply_to = function)", "clang attribute pop"),
        ("clang optimize off", "clang optimize on"),
    )
    begin, end = choices.fixed("pragmas", pairs)
    function = "__host__ __device__ unsigned twiceIn@(unsigned x) { return x + x; }"
    _region(part, choices, [begin], end, function)
    part.on_both("twiceInHead(zero + 1) + twiceInSource(zero + 2)", 6)


def forced_host_device(part, choices):
    begin, end = "clang force_cuda_host_device begin", "clang force_cuda_host_device end"
    _region(part, choices, [begin], end, "unsigned anywhereIn@() { return 8; }")
    part.on_both("anywhereInHead() + anywhereInSource()", 16)


def diagnostic_state(part, choices):
    level = choices.fixed("level", ("ignored", "warning", "error"))
    group = "-Wunused-parameter"
    if level == "ignored":
        part.flags.append(group)
    begin = ["clang diagnostic push", f'clang diagnostic {level} "{group}"']
    # A header that draws a warning is never precompiled, so it names no parameter.
    part.header.append("#define SPARE_Head")
    name = choices.editable("name", ("", "spare"), usual="" if level == "error" else "spare")
    part.source.append(f"#define SPARE_Source {name}")
    function = "unsigned warnedIn@(int SPARE_@) { return 9; }"
    _region(part, choices, begin, "clang diagnostic pop", function)
    part.on_host("warnedInHead(0) + warnedInSource(0)", 18)


def symbol_declared_later(part, choices):
    texts = ("weak later", "redefine_extname later renamed", "weak alias = later")
    part.header.append(_pragma(choices, choices.fixed("pragma", texts)))
    value = choices.number("value")
    part.source.append('extern "C" unsigned later();')
    part.source.append(f'extern "C" unsigned later() {{ return {value}; }}')
    part.on_host("later()", value)


def message(part, choices):
    number = choices.number("number")
    lines = (
        _pragma(choices, f'message("number {number}")'),
        _pragma(choices, f'GCC warning "number {number}"'),
        f"#ifdef __HIP_DEVICE_COMPILE__\n#warning number {number}\n#endif",
        f"#line {number}00\n[[deprecated]] inline void outdated() {{}}",
    )
    line = choices.fixed("line", lines)
    part.header.append(line)
    if "outdated" in line:
        part.host_setup.append("outdated();")


FEATURES = (
    macro_stack,
    marked_macro,
    poisoned_name,
    visibility,
    packing,
    section,
    floating_point,
    function_attributes,
    forced_host_device,
    diagnostic_state,
    symbol_declared_later,
    message,
)
