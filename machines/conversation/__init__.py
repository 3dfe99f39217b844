"""The conversation machine: forms and fields, the gate, the policy and their three charts."""

from .assistant import Assistant
from .chart import conversation_chart
from .default_charts import CONVERSATION
from .default_form import DEFAULT_FORM
from .fields import Status
from .form import Form
from .gate import Situation, situation
from .policy import Ask, Confirm, Decision, Say, Submit, submit_or_ask
from .progress import Progress, Reason
from .turn import Turn
from .values import InvalidValue
lazy from .prompts import Prompt, build_answer_prompt, build_extraction_prompt
lazy from .turn_commands import build_command_schema, parse_commands

__all__ = [
    "CONVERSATION",
    "DEFAULT_FORM",
    "Ask",
    "Assistant",
    "Confirm",
    "Decision",
    "Form",
    "InvalidValue",
    "Progress",
    "Prompt",
    "Reason",
    "Say",
    "Situation",
    "Status",
    "Submit",
    "Turn",
    "build_answer_prompt",
    "build_command_schema",
    "build_extraction_prompt",
    "conversation_chart",
    "parse_commands",
    "situation",
    "submit_or_ask",
]
