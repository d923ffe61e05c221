"""Another name for `python -m bsp.sweep`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("bsp.sweep", run_name="__main__")
