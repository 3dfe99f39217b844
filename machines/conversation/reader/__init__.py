"""The offline reader, which converts a message to a turn by phrases and the fields' parsers."""

from .turn_builder import MAX_LENGTH, read

__all__ = ["MAX_LENGTH", "read"]
