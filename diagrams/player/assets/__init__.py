"""The template, style sheets and scripts of the player."""
