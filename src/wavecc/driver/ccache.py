"""What ccache must see in our preprocessed output, when it runs in front of us."""

import os
from collections.abc import Mapping

from wavecc.cache import store
from wavecc.driver.request import Request
from wavecc.execute import files
from wavecc.frontend import line_markers
from wavecc.toolchain.discovery import Toolchain


def epilogue(request: Request, toolchain: Toolchain, environ: Mapping[str, str]) -> bytes:
    """ccache knows only what -E shows it, and must not outlive a change of a settings file."""
    paths = request.tuning.files if "-E" in request.flags else ()
    digests = {line_markers.quoted(each): store.digest_of(files.read(each)) for each in paths}
    return os.fsencode("".join(f"# 1 {name}\n/* {each} */\n" for name, each in digests.items()))
