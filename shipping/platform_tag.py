"""Give a wheel the platform tag that its kernels need: `python -m shipping.platform_tag WHEEL`.

auditwheel cannot tell, as it looks at shared libraries. A kernel is a relocatable object, whose imports are looked
up by name in the running process. So it needs the first glibc that had them all.
"""

import ctypes
import io
import os
import platform
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import PurePath

from elftools.elf.elffile import ELFFile

LIBRARIES = "libc.so.6", "libm.so.6"


def imports_of(code: bytes) -> Iterator[str]:
    """Read the object's own symbols, since LLVM adds calls such as `memcpy` while it emits."""
    for table in ELFFile(io.BytesIO(code)).iter_sections("SHT_SYMTAB"):
        symbols = table.iter_symbols()  # type: ignore[attr-defined,unused-ignore]
        yield from (each.name for each in symbols if each.name and each["st_shndx"] == "SHN_UNDEF")


def first_glibc(symbol: str) -> int:
    """Return the n of the first glibc 2.n that has a symbol."""
    find = ctypes.CDLL(None).dlvsym
    find.restype, find.argtypes = ctypes.c_void_p, (ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
    libraries = [ctypes.CDLL(name) for name in LIBRARIES]
    for minor in range(int(platform.libc_ver()[1].split(".")[1]) + 1):
        version = "GLIBC_2.2.5" if minor == 2 else f"GLIBC_2.{minor}"  # where x86-64 starts
        if any(find(library._handle, symbol.encode(), version.encode()) for library in libraries):
            return minor
    sys.exit(f"error: a kernel calls {symbol}, which is in neither Python nor glibc, so no manylinux tag fits")


def main(wheel: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        kernels = [name for name in archive.namelist() if name.endswith(".kernel")]
        levels = sorted({PurePath(name).parent.name for name in kernels})
        print(f"{len(kernels)} kernels, for {', '.join(levels)}")
        if platform.libc_ver()[0] != "glibc":
            print(f"there is no glibc here, so the tag stays: {wheel}")
            return
        # Each file has a checksum and a header before its code.
        imports = {symbol for name in kernels for symbol in imports_of(archive.read(name).split(b"\n", 2)[2])}
    needs = {symbol: first_glibc(symbol) for symbol in sorted(imports) if not symbol.startswith("Py")}
    newest = max(needs, key=needs.__getitem__)
    tag = f"manylinux_2_{max(needs[newest], 5)}_{os.uname().machine}"  # pip knows of none before 2.5
    print(f"they call {', '.join(sorted(imports))}")
    print(f"{newest} needs glibc 2.{needs[newest]}, so the platform tag is {tag}", flush=True)
    subprocess.run([sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag", tag, wheel], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
