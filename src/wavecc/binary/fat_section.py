"""Finding the bundle that a host object carries."""

import io

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from wavecc.errors import WaveccError


def read(host_object: bytes) -> bytes:
    """The contents of `.hip_fatbin`. A file with no kernel and no device variable has none."""
    try:
        section = ELFFile(io.BytesIO(host_object)).get_section_by_name(".hip_fatbin")
        return section.data() if section else b""
    except ELFError as error:
        raise WaveccError(f"the compiler's output is not an ELF object: {error}") from None
