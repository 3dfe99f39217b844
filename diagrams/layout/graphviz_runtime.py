"""Runs the Graphviz library that `pygraphviz` bundles, so that no `dot` has to be installed."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from threading import Lock

lazy from pygraphviz import AGraph

_STDERR_DESCRIPTOR = 2
_LOCK = Lock()  # Graphviz has global state, and standard error is shared by the whole process.
_LIBRARY_WARNING = re.compile(rb"^(Fontconfig |Warning: |\(.*\): Pango-).*\n?", re.MULTILINE)


@contextmanager
def _filter_stderr() -> Iterator[None]:
    """Remove the C libraries' warnings from standard error, and forward all other output."""
    with _LOCK, TemporaryFile() as captured:
        original_descriptor = os.dup(_STDERR_DESCRIPTOR)
        os.dup2(captured.fileno(), _STDERR_DESCRIPTOR)
        try:
            yield
        finally:
            os.dup2(original_descriptor, _STDERR_DESCRIPTOR)
            os.close(original_descriptor)
            captured.seek(0)
            os.write(_STDERR_DESCRIPTOR, _LIBRARY_WARNING.sub(b"", captured.read()))


def run_graphviz(source: str, format: str, program: str = "dot", **attributes: str) -> bytes:
    """Return the DOT graph `source` in `format`. Graph `attributes` need no quoting."""
    with _filter_stderr():
        graph = AGraph(string=source)
        graph.graph_attr.update(attributes)
        return bytes(graph.draw(format=format, prog=program))
