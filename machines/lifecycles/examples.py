"""Example payloads that both the charts and their worlds use."""

from collections.abc import Mapping
from typing import Any

JUDGMENT_EXAMPLE: Mapping[str, Any] = {
    "fin_object": "ACME",
    "thesis": "Margins recover",
    "holds_while": [{"metric": "price", "above": 110}],
    "invalid_if": [{"metric": "price", "below": 100}],
}
EDIT_EXAMPLE: Mapping[str, Any] = {
    "payload": {**JUDGMENT_EXAMPLE, "thesis": "Margins recover slowly"}
}
