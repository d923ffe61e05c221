"""Test a homomorphism's laws on small random trees."""

import argparse
import sys

from homs import Downward, Homomorphism, LawError, check
from homs.lookup import Finder, UnknownName


def main() -> int:
    parser = argparse.ArgumentParser("python -m homs.check", description=__doc__, allow_abbrev=False)
    parser.add_argument("name", metavar="NAME", help="a built-in, file.py:name or module:name")
    name = parser.parse_args().name
    try:
        held = check(Finder(Homomorphism, Downward).find(name))
    except (Exception, SystemExit) as error:
        is_ours = isinstance(error, LawError | UnknownName)
        print(f"error: {error}" if is_ours else f"error: loading {name} raised {error!r}", file=sys.stderr)
        return 2 if isinstance(error, UnknownName) else 1
    print(f"{name}: the laws held in {held:,} instances. This is a test, not a proof.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
