"""Send an object to a process that Spark has started."""

import contextlib
import os
import pickle
import sys
from typing import Any, NamedTuple


class Shipment(NamedTuple):
    """An object that is unpacked where relative paths and imports mean what they do to the driver."""

    folder: str
    import_path: list[str]
    pickled: bytes

    @classmethod
    def of(cls, value: Any) -> "Shipment":
        import cloudpickle

        return cls(os.getcwd(), list(map(os.path.abspath, sys.path)), cloudpickle.dumps(value))

    def unpack(self) -> Any:
        with contextlib.suppress(OSError):
            os.chdir(self.folder)
        sys.path += [folder for folder in self.import_path if folder not in sys.path]
        return pickle.loads(self.pickled)
