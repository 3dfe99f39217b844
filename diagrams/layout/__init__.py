"""Computes the geometry of a scene."""
