"""The player: one self-contained HTML page that steps through a trail."""
