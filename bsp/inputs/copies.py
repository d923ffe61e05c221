"""Tell an input that changed during the run from a copy of it on another host's own disk."""

import os
import time
import zlib
from typing import NamedTuple

SAMPLE_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS = 1 << 12, 16, 64
CHANGED = "the file changed during the run"
DIFFERS = f"{CHANGED}, or the copy on {{}} differs from the first rank's"

_LOADED = time.time_ns()


def _sample(descriptor: int, size: int) -> int:
    """Sum evenly spaced blocks, the first and the last among them. They cover the whole of a small file."""
    if size <= FEWEST_BLOCKS * SAMPLE_BLOCK:
        return zlib.crc32(os.pread(descriptor, size, 0))
    count, checksum = min(max(size >> 20, FEWEST_BLOCKS), MOST_BLOCKS), 0
    for offset in sorted({index * (size - SAMPLE_BLOCK) // (count - 1) for index in range(count)}):
        checksum = zlib.crc32(os.pread(descriptor, SAMPLE_BLOCK, offset), checksum)
    return checksum


class Original(NamedTuple):
    """The file that the first rank found."""

    inode: int
    sample: int
    host: str = ""  # these two stay empty where they would keep a resumed job from knowing its inputs
    seen: int = 0

    @classmethod
    def of(cls, descriptor: int, status: os.stat_result) -> "Original":
        return cls(status.st_ino, _sample(descriptor, status.st_size))

    def seen_now(self) -> "Original":
        return self._replace(host=os.uname().nodename, seen=time.time_ns())

    def is_touched(self, status: os.stat_result) -> bool:
        """Tell whether a file with another modification time has been written since the run began."""
        if status.st_ino != self.inode:
            return status.st_ctime_ns >= max(self.seen, _LOADED)
        # On another host, this is either a shared file or a copy that happens to have its number.
        return self.host == os.uname().nodename or status.st_ctime_ns >= self.seen

    def resembles(self, descriptor: int, size: int) -> bool:
        return _sample(descriptor, size) == self.sample
