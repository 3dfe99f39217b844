"""The format-independent description of a diagram, and its shared styles and texts."""
