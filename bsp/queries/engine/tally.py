"""What the nodes of a condensed table stand for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bsp.native.structs import Array

# A JUDGED node has been through its tests. A PINNED one has closed, but its position depends on an open parent.
# A GHOST was opened by an earlier chunk.
JUDGED, PINNED, OPEN, GHOST = range(4)
NONE = np.empty(0, np.int64)


class Tally(NamedTuple):
    """Nodes are known here by their numbers, from 0."""

    standings: Array
    needs: Array  # the sites at which a judged node has passed; all, for any other
    weights: Array  # how many nodes each stands for
    totals: dict[str, tuple[Array, Array]]  # their sum, least or greatest, with its remainder
    # From each condensing: the new number of each earlier node, some selected nodes' offsets, and those nodes' numbers.
    members: list[tuple[Array, Array, Array]]

    def resolved(self) -> "Tally":
        """List the selected nodes once, each with the number of the node that now stands for it."""
        now, places, owners = np.append(np.arange(len(self.needs)), -1), [NONE], [NONE]
        for earlier, offsets, numbers in reversed(self.members):
            places.append(offsets[now[numbers] >= 0])
            owners.append(now[numbers][now[numbers] >= 0])
            now = np.append(now[earlier], -1)
        return self._replace(members=[(NONE, np.concatenate(places), np.concatenate(owners))])

    def without(self, count: int) -> "Tally":
        """Leave out the first nodes of one that is resolved."""
        totals = {kind: (floats[count:], lacks[count:]) for kind, (floats, lacks) in self.totals.items()}
        members = [(NONE, places, owners - count) for _, places, owners in self.members]
        return Tally(self.standings[count:], self.needs[count:], self.weights[count:], totals, members)

    @classmethod
    def joined(cls, parts: Sequence["Tally"]) -> "Tally":
        starts = np.cumsum([0, *(len(part.needs) for part in parts)])
        places = np.concatenate([part.members[0][1] for part in parts])
        owners = np.concatenate([part.members[0][2] + start for part, start in zip(parts, starts, strict=False)])
        totals = {
            kind: tuple(map(np.concatenate, zip(*(part.totals[kind] for part in parts), strict=True)))
            for kind in parts[0].totals
        }
        standings, needs, weights = (np.concatenate([part[field] for part in parts]) for field in range(3))
        return cls(standings, needs, weights, totals, [(NONE, places, owners)])  # type: ignore[arg-type]


NO_TALLY = Tally(NONE, NONE, NONE, {}, [])
