"""The `hillfold` command."""

import runpy


def main() -> None:
    runpy.run_module("bsp.run", run_name="__main__")
