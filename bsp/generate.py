"""Write a random tree in one of the paper's three shapes."""

from argparse import ArgumentTypeError, Namespace
from decimal import Decimal, InvalidOperation

from bsp.cli import command
from bsp.cli.arguments import Parser
from bsp.team.team import Team
from bsp.trees.random_trees import SHAPES, SPELLINGS, write_tree


def whole_number(text: str) -> int:
    """Read 300000000, 300_000_000 or 3e8."""
    try:
        number = Decimal(text)
        if number % 1 == 0:
            return int(number)
    except InvalidOperation:
        pass
    raise ArgumentTypeError(f"expected a whole number, such as 1000 or 3e8, not {text!r}")


PARSER = Parser("python -m bsp.generate", __doc__)
PARSER.add_argument("shape", choices=SHAPES, help="depth 10, a random walk, or one chain")
PARSER.add_argument("nodes", type=whole_number, metavar="NODES", help="such as 1000 or 3e8")
PARSER.add_argument("output", metavar="OUTPUT", help="a file ending in .npy, .tokens, .xml or .nwk")
PARSER.add_argument("--seed", type=int, default=0, metavar="N", help="a seed gives the same tree in every format")
PARSER.add_argument("--format", choices=("npy", *SPELLINGS), help="default: by extension")
PARSER.add_argument("--quiet", action="store_true", help="print only errors")


def work(arguments: Namespace, team: Team) -> None:
    shape, nodes, output = arguments.shape, arguments.nodes, arguments.output
    height = team.on_root(lambda: write_tree(shape, nodes, output, seed=arguments.seed, format=arguments.format))
    if team.rank == 0 and not arguments.quiet:
        command.say(f"wrote {output}: {nodes:,} nodes, height {height:,}")


if __name__ == "__main__":
    command.main(PARSER, work)
