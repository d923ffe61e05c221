"""Decode a long gzip file on many cores, with rapidgzip.

It prints its own complaints, and passes over some damage at a file's end. So it runs as another process, and ISA-L
stays the judge: unless rapidgzip gets cleanly to a member that we add after the file, ISA-L takes over.
"""

import contextlib
import gzip
import os
import socket
import subprocess
import sys
import threading
from collections import deque

from bsp.inputs.places import PIECE, Damaged, Pieces, Place, Raw, Unreadable

MOST_THREADS = 16  # with more, one reader could not keep up
HEAD = 1 << 25  # decoded bytes that ISA-L gives first, so that a look at the start begins no process
HELD_BACK = 3  # pieces. What follows a truncated file would pass for more of its text
COMMAND = [sys.executable, "-P", "-c", "import rapidgzip; raise SystemExit(rapidgzip.cli())"]
OPTIONS = ["--decompress", "--stdout", "--verify", "--chunk-size=1024"]


def _feed(place: Place, end: socket.socket, last_member: bytes) -> None:
    """After any trouble the last member is missing, and ISA-L will find the cause."""
    with contextlib.suppress(OSError, Damaged, Unreadable), end, contextlib.ExitStack() as stack:
        stack.callback(end.shutdown, socket.SHUT_WR)
        for piece in stack.enter_context(contextlib.closing(place.open())).pieces():
            end.sendall(piece, socket.MSG_NOSIGNAL)
        end.sendall(last_member, socket.MSG_NOSIGNAL)


def by_rapidgzip(place: Place, threads: int) -> Pieces:
    """Yield the text, or some of it and then raise OSError."""
    token, held = os.urandom(16), deque[bytes]()
    ours, theirs = socket.socketpair()
    with ours, contextlib.ExitStack() as stack:
        with theirs:
            for end in (ours, theirs):
                end.setblocking(True)  # whatever the program's default timeout
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * PIECE)
            words = [*COMMAND, *OPTIONS, f"--decoder-parallelism={min(threads, MOST_THREADS)}"]
            child = subprocess.Popen(words, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.DEVNULL)
        stack.callback(child.wait)
        stack.callback(child.kill)
        threading.Thread(target=_feed, args=[place, ours.dup(), gzip.compress(token)], daemon=True).start()
        while piece := ours.recv(PIECE, socket.MSG_WAITALL):
            held.append(piece)
            if len(held) > HELD_BACK:
                yield held.popleft()
        if child.wait() or not (tail := b"".join(held)).endswith(token):
            raise OSError("rapidgzip did not reach the end")
        yield tail.removesuffix(token)


def hastened(by_isal: Pieces, raw: Raw, place: Place, threads: int) -> Pieces:
    """Yield what `by_isal` would, which reads `raw`, and raise what it would."""
    given = 0
    for piece in by_isal:
        yield piece
        if (given := given + len(piece)) >= HEAD:
            break
    taken = given
    if 0 < 4 * raw.told < place.size:  # or else too little is left to gain
        density, reached = raw.told / given, 0
        with contextlib.suppress(OSError), contextlib.closing(by_rapidgzip(place, threads)) as pieces:
            for piece in pieces:
                if (reached := reached + len(piece)) > given:
                    raw.told = min(round(reached * density), place.size)  # an estimate, for the progress bar
                    yield piece[given - reached :]
                    given = reached
            raw.told = place.size
            return
    for piece in by_isal:
        if (taken := taken + len(piece)) > given:
            yield piece[given - taken :]
            given = taken
