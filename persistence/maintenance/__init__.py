"""Operator tasks that select objects and issue commands for them."""
