"""The engine: charts as data, and the pure step from an event to a commit."""
