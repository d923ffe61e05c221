"""URLs, which may hold secrets, and the file systems that fsspec has for them."""

import os
import re
from typing import Any
from urllib.parse import unquote

from bsp.errors import UsageError

FILE_URL = re.compile(r"(?i)file://(localhost(?=/))?")
#: fsspec takes these for the start of a query or a fragment, so other characters stand in while it splits a URL.
MASKS, UNMASKS = str.maketrans("?#", "\uf03f\uf023"), str.maketrans("\uf03f\uf023", "?#")
PLAIN_URL = re.compile(r"([\w+.-]+://[^/]*)((?:[^?:]|:(?!:)|\?(?![^/]*=))*)")  # with no query, and no chain
NO_ACCESS = "the server refuses access"


def is_url(path: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]*(::.*)?://", path))


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def path_of(url: str) -> str | None:
    """Return the path that a file:// URL stands for. Some writers quote it, and others do not."""
    if not (scheme := FILE_URL.match(url)):
        return None
    path = url[scheme.end() :]
    return path if os.path.lexists(path) else unquote(path)


def public_name(url: str) -> str:
    """Leave out the user, the password and the query, in which signatures travel. Outside HTTP, `?` may be a glob."""
    url = re.sub(r"//([^/?]*|[^/@]*:(?!\d+[/?])[^@]*)@", "//", url)
    return re.sub(r"(?s)[?#].*" if re.search("(?i)https?://", url) else r"(?s)\?[^/]*=.*", "", url)


def shown(path: str) -> str:
    """Return what messages call a path or a URL."""
    return path_of(path) or (public_name(path) if is_url(path) else path)


def connect(url: str, verb: str) -> tuple[Any, str]:
    """Return a file system, and the URL's path in it."""
    plain = PLAIN_URL.fullmatch(url)
    try:
        import fsspec

        files, path = fsspec.url_to_fs(plain[1] + plain[2].translate(MASKS) if plain else url)
    except ImportError:
        advice = "run `pip install 'hillfold[remote]'`, and install fsspec's package for this kind of URL"
        raise UsageError(f"cannot {verb} {public_name(url)}; {advice}") from None
    except ValueError:
        raise UsageError(f"fsspec does not know the protocol of {public_name(url)}") from None
    files.invalidate_cache()  # an earlier run may have listed it
    return files, path.translate(UNMASKS)
