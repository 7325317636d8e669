"""Drawing figures in a second process, which loads Matplotlib while this one reads the dump."""

import multiprocessing
import signal
from contextlib import suppress
from typing import Any

from evalkit.results import Summary

# Only the real command may fork; a host that calls `run` may have threads.
may_fork = False


class Painter:
    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._line: Any = None
        if is_wanted and may_fork:
            self._line, other_end = multiprocessing.Pipe()
            multiprocessing.Process(target=_serve, args=(other_end, self._line), daemon=True).start()
            other_end.close()

    def begin(self, summary: Summary) -> None:
        self._summary = summary
        if self._line is not None:
            with suppress(OSError):
                self._line.send(summary)

    def finish(self) -> dict[str, bytes]:
        if not self._is_wanted:
            return {}
        if self._line is not None:
            with suppress(EOFError, OSError):  # whatever stopped it happens again below, where it is reported
                return self._line.recv()
        from evalkit.outputs.figures.gallery import draw_all

        return draw_all(self._summary)


def _serve(line: Any, parents_end: Any) -> None:
    parents_end.close()  # so that the parent's death ends the wait below
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(Exception):
        from evalkit.outputs.figures.gallery import draw_all, warm_up

        if not line.poll():
            warm_up()
        line.send(draw_all(line.recv()))
