"""A reduction whose chunks say all that they have found in their notes, so that their hills hold no values."""

from typing import Any

import numpy as np

from bsp.formats.reader import Reader
from bsp.native.structs import Array
from bsp.steps.reduction import Folded, Forest, Reduction, Share, Slope
from bsp.steps.shapes import Fault


class Noting(Reduction):
    has_contexts = True
    empty = np.empty(0, np.int64)

    def folded(self, reader: Reader, note: Any) -> Folded:
        closes, opens = (np.zeros(count, np.uint8) for count in (reader.scanner.closes, reader.scanner.opens))
        return Folded(Slope(closes, self.empty, None), self.empty, Slope(opens, self.empty, None), note)

    def compose(self, opens: Slope, closes: Slope) -> Array:
        return self.empty

    def pack(self, share: Share) -> Share:
        return Share({}, {number: piece for number, piece in share.pieces.items() if isinstance(piece, Fault)}, [])

    def finish(self, moves: Array, share: Share) -> Forest:
        return self.empty
