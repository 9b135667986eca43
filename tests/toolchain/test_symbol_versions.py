"""The table of the versions that a shared library needs of others."""

import struct

from wavecc.binary import symbol_versions


def test_its_lists_end_at_a_link_of_zero_whatever_their_counts_say():
    library = struct.pack("<HHIII", 1, 300, 0, 16, 0)
    versions = struct.pack("<12xI", 16) + struct.pack("<12xI", 0)
    assert symbol_versions._versions(bytearray(library + versions), 0, 300) == [16, 32]
