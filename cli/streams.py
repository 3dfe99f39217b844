"""Keeps standard output for a command's results, whatever the user's own code prints."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_reserved_stdout: TextIO | None = None


def get_stdout() -> TextIO:
    """Return the stream for a command's results. Commands must not use `sys.stdout`."""
    return _reserved_stdout or sys.stdout


def reserve_stdout() -> None:
    """Send `sys.stdout` to standard error, so that only `get_stdout` reaches standard output."""
    global _reserved_stdout
    _reserved_stdout, sys.stdout = get_stdout(), sys.stderr


def release_stdout() -> None:
    """Undo `reserve_stdout`."""
    global _reserved_stdout
    sys.stdout, _reserved_stdout = get_stdout(), None


@contextmanager
def redirect_stdout_descriptor() -> Iterator[None]:
    """Extend `reserve_stdout` to file descriptor 1, which child processes and C code write to."""
    stdout, stderr = sys.__stdout__, sys.__stderr__
    if stdout is None or stderr is None or _reserved_stdout is not stdout:
        yield
        return
    stdout.flush()
    saved_descriptor = os.dup(stdout.fileno())
    os.dup2(stderr.fileno(), stdout.fileno())
    try:
        yield
    finally:
        stdout.flush()
        os.dup2(saved_descriptor, stdout.fileno())
        os.close(saved_descriptor)


def is_stdin_terminal() -> bool:
    """Return whether standard input is open and is a terminal."""
    return bool(sys.stdin and sys.stdin.isatty())
