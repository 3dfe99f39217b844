"""Writes scenes and charts in each static output format."""
