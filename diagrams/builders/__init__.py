"""Builds scenes from charts, trails and assistants."""
