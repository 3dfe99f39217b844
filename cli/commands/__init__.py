"""One module for each command. The module NAME defines the function `run_NAME`."""
