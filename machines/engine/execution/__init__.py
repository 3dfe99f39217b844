"""Turns a command into commits. Nothing here writes, reads a clock or does other I/O."""
