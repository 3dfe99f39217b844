"""Replay: rebuilds objects from the trail, runs every commit again, and compares."""
