"""Runs scenarios on a store with a manual clock and fake handlers. Nothing here prints."""
