"""Turn text into UTF-8, from the encoding that its byte-order mark or its XML declaration names."""

import codecs
import re

from bsp.errors import InputError
from bsp.inputs.places import Damaged, Pieces

HEAD = 1024  # bytes within which a declaration ends
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
DECLARATION = re.compile(r"""<\?xml\s[^>]*?encoding\s*=\s*["']([^"'>]*)["']""")
#: Scanners read these as they are, so such a file can be cut.
NATIVE = {"utf-8": "utf-8", "ascii": "utf-8", "iso8859-1": "iso-8859-1"}


def encoding_of(head: bytes) -> str:
    """Follow appendix F of the XML standard. What names no encoding is UTF-8."""
    for mark, name in [*MARKS.items(), *(("<?".encode(name), name) for name in WIDE)]:
        if head.startswith(mark):
            return name
    is_ebcdic = head.startswith(b"Lo\xa7\x94")
    declared = DECLARATION.match(head.decode("cp037" if is_ebcdic else "latin-1"))
    name = declared[1] if declared else "utf-8"
    try:
        is_so = not declared or head[:64].decode(name, "ignore").startswith("<?xml")
        name = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise Damaged(f"the declaration names an unknown encoding, {name!r}") from None
    if not is_so:
        raise Damaged(f"the declaration names {name}, but is not itself written in that; correct the declaration")
    return NATIVE.get(name, name)


def refuse_second_mark(path: str, head: bytes, offset: int = 0) -> None:
    if head.startswith(2 * codecs.BOM_UTF8):
        raise InputError(path, "a second byte-order mark follows the first; remove it", offset + len(codecs.BOM_UTF8))


def as_utf8(encoding: str, pieces: Pieces) -> Pieces:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for piece in pieces:
            yield decoder.decode(piece).encode()
        yield decoder.decode(b"", True).encode()
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(error.encoding if error.encoding != "charmap" else encoding).encode()
        raise Damaged(f"these bytes are not valid {encoding}: {error.object[error.start : error.end]!r}") from None
