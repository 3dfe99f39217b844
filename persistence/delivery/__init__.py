"""Delivery of effects to handlers, and firing of timers."""
