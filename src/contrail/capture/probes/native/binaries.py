"""Whether a compiled module could open a file or a socket, judged by what it takes from other libraries."""

import re
import struct

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_SECTION = struct.Struct("<4xI16xQQI20x")
"""A section's type, offset, size and linked section."""
_DYNAMIC_SYMBOLS = 11

# A table of names stores `open` as the end of `fdopen`, so these match at the end of any name.
_REACHES_OUT = re.compile(
    rb"""(?x)
    (?: open | openat | creat | mkstemp | mkostemp | mkstemps | rename | renameat | link | linkat | truncate
      | socket | connect | sendto | sendmsg | syscall | dlsym
      | system | exec[lv]p?e? | spawnp? | fork | clone
    )(?:64)?(?:_?2)?\0
    | filebuf | basic_[io]?fstream | basic_file | filesystem | crosscall2
    """
)
_RUNTIME = re.compile(rb"(?:lib(?:c|m|dl|rt|pthread|stdc\+\+|gcc_s|gomp|python)|ld)[.3-]")


def may_move_data(path: str) -> bool:
    """True wherever that cannot be told, as for a module that needs a library of its own or not even the C library."""
    try:
        names = _dynamic_names(path)
    except (OSError, struct.error, IndexError):
        return True
    libraries = [name for name in names.split(b"\0") if b".so" in name]
    if not libraries or not all(map(_RUNTIME.match, libraries)):
        return True
    return bool(_REACHES_OUT.search(names))


def _dynamic_names(path: str) -> bytes:
    """Of the symbols and libraries that the loader has to find. Empty for any format but Linux's."""
    with open(path, "rb") as file:
        header = file.read(64)
        if not header.startswith(_ELF_64_LITTLE_ENDIAN):
            return b""
        table_offset, count = struct.unpack("<40xQ12xH2x", header)
        file.seek(table_offset)
        sections = list(_SECTION.iter_unpack(file.read(count * _SECTION.size)))
        for kind, _, _, linked in sections:
            if kind == _DYNAMIC_SYMBOLS:
                _, offset, size, _ = sections[linked]
                file.seek(offset)
                return file.read(size)
    return b""
