"""What a job needs of the phylogenies that it reads."""

from typing import NamedTuple

from bsp.errors import Error
from bsp.formats.format import Tally


class Needs(NamedTuple):
    reads_lengths: bool = False
    lengths: str = ""  # a part of the job that means nothing without them
    one_tree: str = ""  # a part that means nothing when it is added up over trees

    def check(self, tally: Tally) -> set[str]:
        """Raise if they are not met, and return any warnings."""
        if self.one_tree and tally.trees > 1:
            name = f"'{self.one_tree}'" if "(" in self.one_tree else self.one_tree
            raise Error(
                f"{self.one_tree} describes one tree, and the input has {tally.trees:,}; "
                f"for a row for each, use --per-node {name} --nodes roots"
            )
        if not (self.reads_lengths and tally.bare):
            return set()
        if tally.measured:
            return {f"{tally.bare:,} of the {tally.bare + tally.measured:,} branches have no length, and count as 0"}
        fact = f"the {'trees have' if tally.trees > 1 else 'tree has'} no branch lengths"
        if self.lengths:
            raise Error(f"{self.lengths} adds up lengths, and {fact}; if an attribute holds them, pass --value @NAME")
        return {f"{fact}, so each counts as 0"}
