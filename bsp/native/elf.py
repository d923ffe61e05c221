"""Place self-contained x86-64 object code in memory, in a small part of the time that LLVM takes to import."""

import ctypes
import mmap
import struct
from collections.abc import Sequence
from typing import NamedTuple

MAGIC, X86_64 = b"\x7fELF\x02\x01", b"\x3e\x00"
PROGRAM, SYMBOLS, RELOCATIONS, ZEROS, UNWINDING = 1, 2, 4, 8, 0x70000001  # kinds of section
WRITABLE, LOADED = 1, 2  # their flags
ABSOLUTE = 1  # the one relocation that the large code model needs

_images: list[mmap.mmap] = []  # kernels live as long as the process


class Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    target: int
    alignment: int
    item_size: int


def _in_process(name: str) -> int | None:
    return ctypes.cast(getattr(ctypes.pythonapi, name, 0), ctypes.c_void_p).value


def place(code: bytes, entries: Sequence[str]) -> list[int] | None:
    """Return the addresses of the entry points, or None if the code needs a full linker."""
    if not code.startswith(MAGIC) or code[18:20] != X86_64:
        return None
    table, count = struct.unpack_from("<Q12xH", code, 40)
    sections = [Section(*fields) for fields in struct.iter_unpack("<IIQQQQIIQQ", code[table : table + 64 * count])]

    def content(section: Section) -> bytes:
        return code[section.offset : section.offset + section.size]

    loaded = [index for index, section in enumerate(sections) if section.flags & LOADED and section.kind != UNWINDING]
    if any(sections[index].kind not in (PROGRAM, ZEROS) for index in loaded):
        return None
    starts, size = {}, 0
    for flag in (0, WRITABLE):  # variables get pages of their own
        fixed = size = size + -size % mmap.PAGESIZE
        for index in (index for index in loaded if sections[index].flags & WRITABLE == flag):
            starts[index] = size + -size % max(sections[index].alignment, 1)
            size = starts[index] + sections[index].size
    image = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(image))
    for index, start in starts.items():
        if sections[index].kind == PROGRAM:
            image[start : start + sections[index].size] = content(sections[index])

    symbols = next(section for section in sections if section.kind == SYMBOLS)
    names, addresses, by_name = content(sections[symbols.link]), [], {}
    for name_at, home, offset in struct.iter_unpack("<I2xHQ8x", content(symbols)):
        name = names[name_at : names.index(0, name_at)].decode()
        by_name[name] = base + starts[home] + offset if home in starts else None if home else _in_process(name)
        addresses.append(by_name[name])
    for section in sections:
        if section.kind == RELOCATIONS and section.target in starts:
            for at, kind, symbol, addend in struct.iter_unpack("<QIIq", content(section)):
                if kind != ABSOLUTE or (address := addresses[symbol]) is None:
                    return None
                struct.pack_into("<Q", image, starts[section.target] + at, address + addend)

    if ctypes.pythonapi.mprotect(ctypes.c_void_p(base), ctypes.c_size_t(fixed), mmap.PROT_READ | mmap.PROT_EXEC):
        return None
    _images.append(image)
    return [address for name in entries if (address := by_name[name])]
