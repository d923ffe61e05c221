"""A run in a thread of its own, read as a `pyarrow.RecordBatchReader`."""

import atexit
import contextlib
import io
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import pyarrow as pa

from bsp.base.turns import standing_still
from bsp.errors import ReaderLeft
from bsp.outputs.outlet import Outlet
from bsp.outputs.writer import Types, Writer, schema_of

WAITING_BATCHES = 2


class _Sender(Writer):
    def __init__(self, types: Types, send: Callable[[Any], None]) -> None:
        super().__init__(types)
        self._schema, self._send = schema_of(types), send
        send(self._schema)

    def _put(self, columns: Sequence[Any]) -> int:
        self._send(pa.RecordBatch.from_arrays(columns, schema=self._schema))
        return 0


class _Messages(io.RawIOBase):
    """Some items, as Arrow's stream format."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._messages, self._held = (memoryview(item.serialize()) for item in items), memoryview(b"")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        self._held = self._held or next(self._messages, self._held)
        taken, self._held = self._held[:size], self._held[size:]
        return taken


class _Reader(pa.ipc.RecordBatchStreamReader):
    """The one kind of reader that can both raise our own errors and hear that it is closed."""

    def __init__(self, items: Generator[Any, None, None]) -> None:
        self._items = items
        super().__init__(pa.PythonFile(_Messages(items), "r"))

    def close(self) -> None:
        self._items.close()
        super().close()


class StreamOutlet(Outlet):
    """Hands over the schema, then batches, and last None or the run's exception."""

    def __init__(self) -> None:
        super().__init__()
        self._items: queue.Queue[Any] = queue.Queue(WAITING_BATCHES)
        self._is_closed = False

    def advance(self, share: float) -> None:
        if self._is_closed:
            raise ReaderLeft

    def _send(self, item: Any) -> None:
        self.advance(0)
        with standing_still():
            self._items.put(item)

    def _receive(self) -> Any:
        with standing_still():
            return self._items.get()

    def _new_writer(self, types: Types) -> Writer:
        return _Sender(types, self._send)

    def _copy(self, path: str) -> None:
        with pa.OSFile(path) as file:
            for batch in pa.ipc.open_stream(file):
                self._send(batch)

    def _produce(self, run: Callable[[], object]) -> None:
        try:
            run()
            self._items.put(None)
        except BaseException as error:
            self._items.put(error)

    def _consume(self, run: Callable[[], object]) -> Generator[Any, None, None]:
        def stop() -> None:
            self._is_closed = True
            while thread.is_alive():
                with standing_still(), contextlib.suppress(queue.Empty):
                    self._items.get(timeout=0.01)
            atexit.unregister(stop)

        thread = threading.Thread(target=self._produce, args=[run], daemon=True)
        thread.start()
        atexit.register(stop)  # or the run's scratch files would stay
        try:
            while (item := self._receive()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            stop()

    def reader(self, run: Callable[[], object]) -> Any:
        """Start a run that writes here. Its errors are raised by the read that reaches them."""
        return _Reader(self._consume(run))
