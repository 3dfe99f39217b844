"""The built-in form."""

from pathlib import Path

from .form import Form

DEFAULT_FORM = Form.load(Path(__file__).with_name("service_request.yaml"))
