"""The scenario format: steps, expectations, durations, and their YAML form."""
