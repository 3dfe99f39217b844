"""`python -m phaseline.cli`."""

from .main import run

run()
