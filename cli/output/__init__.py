"""Formats runs, trails and listings for the terminal and as JSON."""
