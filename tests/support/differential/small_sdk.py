"""An SDK whose headers take no time to parse, and that wavecc precompiles all the same."""

import shutil
from pathlib import Path

from harness import HOME

# It empties clang's wrapper, which would bring in much of the standard library. Under -nogpuinc,
# nothing would be precompiled.
FLAG = "-D__CLANG_HIP_RUNTIME_WRAPPER_H__"


def install(root):
    """All but one header is the real SDK's, as the simulator's library is built with those."""
    real, headers = Path(HOME.sdk), root / "include/hip"
    headers.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("hip_runtime.h"), headers)
    for path in (*real.iterdir(), *(real / "include/hip").iterdir()):
        link = root / path.relative_to(real)
        if not link.exists():
            link.symlink_to(path)
    return root
