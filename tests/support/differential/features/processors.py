"""Features that treat the last target otherwise than the rest, or that only seem to."""


def _if_last_target(part, choices):
    number = part.targets[-1].removeprefix("gfx").partition(":")[0]
    tests = (
        f"#ifdef __gfx{number}__",
        f"#define IS(n) __gfx##n##__\n#if IS({number})",
        f"#define IS(a, b) __##a##b##__\n#if IS(g, fx{number})",
        f"#define IS(a, b, c) __##a##b##c##__\n#if IS(gf, x, {number})",
        f"#if __gf\\\nx{number}__",
    )
    return "#undef IS\n" + choices.fixed("test", tests)


def same_for_all(part, choices):
    """The device libraries still know the processor."""
    part.header.append('extern "C" __constant__ const int __oclc_ISA_version;')
    part.on_device("__oclc_ISA_version")
    value = choices.number("value")
    part.on_device(f"zero + {value}", value)


def processor_macro(part, choices):
    value = choices.number("value")
    part.header.append(_if_last_target(part, choices))
    part.header.append(f"#define TILE {value}\n#else\n#define TILE 1\n#endif")
    part.on_device("TILE", value)


def processor_name(part, choices):
    processor = part.targets[-1].partition(":")[0]
    macros = ("__amdgcn_processor__", "__amdgcn_target_id__", "JOIN(__amd, gcn_processor__)")
    macro = choices.editable("macro", macros)
    part.header.append("#define JOIN(a, b) a##b\n#ifdef __HIP_DEVICE_COMPILE__")
    part.header.append(f'#define PROCESSOR {macro}\n#else\n#define PROCESSOR "the host"\n#endif')
    part.on_device(f"PROCESSOR[zero + {len(processor) - 1}]", ord(processor[-1]))


def diagnostic_of_one_target(part, choices):
    lines = ("#warning only here", "#error only here", "inline int noResult() {}")
    line = choices.editable("line", lines, usual=lines[0])
    part.source += [_if_last_target(part, choices), line, "#endif"]


def warning_of_optimiser(part, choices):
    """LLVM's words are the same for two loops, but clang's place and pragmas are not."""
    loop = "#pragma clang loop unroll(full)\n  while (*p) p += *p;\n  *p = 1;"
    function = f"__attribute__((used)) __device__ void chase(int *p) {{\n{loop}\n}}"
    ignore = '#pragma clang diagnostic push\n#pragma clang diagnostic ignored "-Wpass-failed"'
    others = (function, f"{ignore}\n{function}\n#pragma clang diagnostic pop")
    part.source += [_if_last_target(part, choices), function]
    part.source += ["#else", choices.editable("other targets", others), "#endif"]


FEATURES = (
    same_for_all,
    processor_macro,
    processor_name,
    diagnostic_of_one_target,
    warning_of_optimiser,
)
