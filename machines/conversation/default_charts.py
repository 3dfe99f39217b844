"""The three charts of the built-in form."""

from .chart import conversation_chart
from .default_form import DEFAULT_FORM

CONVERSATION = conversation_chart(DEFAULT_FORM)
REQUIREMENT, REQUEST = CONVERSATION.parts
