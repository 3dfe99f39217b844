import pytest
from transitions.extensions import HierarchicalMachine


@pytest.fixture(params=["machine", "configuration"])
def build_source(request):
    """Return a function that builds one definition as a machine, or as its configuration."""

    def build_machine_or_config(cls=HierarchicalMachine, **config):
        return cls(**config) if request.param == "machine" else config

    return build_machine_or_config
