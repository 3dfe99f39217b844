"""The interactive simulator of `chat` and `simulate`."""
