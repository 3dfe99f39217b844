"""Connects conversations to any model that pydantic-ai supports. It needs `phaseline[llm]`."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from importlib.util import find_spec
from typing import Any

lazy import pydantic_ai
lazy from pydantic_ai.models import Model, infer_model
lazy from pydantic_ai.settings import ModelSettings

from phaseline.machines import BadInput, Effect, PhaselineError, Receipt
from phaseline.machines.conversation import Assistant, Situation
from phaseline.machines.conversation.prompts import (
    MAX_HISTORY_MESSAGES,
    HistoryMessage,
    Prompt,
    build_answer_prompt,
    build_extraction_prompt,
)
from phaseline.machines.conversation.turn_commands import parse_commands

from .delivery.handlers import Handler
from .store import Store

DEFAULT_TIMEOUT = timedelta(seconds=30)
MAX_OUTPUT_TOKENS = 16_000  # with reasoning; the default if the model's settings give no limit
OUTPUT_RETRIES = 1  # times that a model is shown the error in its output and asked again


class ModelCallError(PhaselineError):
    """A model call gave no usable output. `is_final` is true if repeating it cannot help.

    The message has only the error's class and HTTP status. A provider's own text is left out,
    because it can quote the API key or the user's message.
    """

    def __init__(self, model_name: str, error: Exception) -> None:
        exceptions = pydantic_ai.exceptions
        # The class of an HTTP error is a private combination of `ModelHTTPError` and a category.
        cause = next(
            cls.__name__
            for cls in type(error).__mro__
            if not cls.__name__.startswith("_") and cls is not exceptions.ModelHTTPError
        )
        if isinstance(error, exceptions.ModelHTTPError):
            cause += f" (HTTP {error.status_code})"
        super().__init__(f"the call to the model {model_name} failed with {cause}.")
        self.is_final = isinstance(
            error, exceptions.ModelRequestRejectedError | exceptions.ContentFilterError
        )


def create_handlers(
    store: Store, model: str | Model, *, knowledge: str = "", timeout: timedelta = DEFAULT_TIMEOUT
) -> dict[str, Handler]:
    """Return the handlers for the `extract_turn` and `answer_question` effects, by effect name.

    A timeout, a rate limit, a server error or malformed output is a failure that the store
    retries. A refusal, or a request that the provider rejects, is a final failure.

    Args:
        store: The store from which the handlers read the assistant and the transcript.
        model: A pydantic-ai model, or its name as `provider:model`.
        knowledge: Reference text for side questions, such as opening hours and prices.
        timeout: The limit for one call, with all of its HTTP requests.

    Raises:
        BadInput: The extra is not installed, the model is unknown, or its key is not set.
    """
    client = _ModelClient(model, timeout)

    def load_context(effect: Effect) -> tuple[Assistant, list[HistoryMessage]]:
        limit = MAX_HISTORY_MESSAGES + len(effect.data.get("messages", ()))
        transcript = store.get_transcript(effect.owner, limit=limit, newest_first=True)
        return store.get(effect.owner).chart.settings, [*reversed(transcript)]

    async def extract_turn(effect: Effect) -> Receipt:
        assistant, transcript = await asyncio.to_thread(load_context, effect)
        sent_at = effect.data["messages"][-1].get("sent_at")
        now = datetime.fromisoformat(sent_at) if sent_at else store.clock()
        try:
            prompt = build_extraction_prompt(assistant, effect.data, transcript, now)
            return Receipt.success(await client.request_turn(prompt))
        except ModelCallError as error:
            return Receipt.failure(str(error), final=error.is_final)

    async def answer_question(effect: Effect) -> Receipt:
        assistant, transcript = await asyncio.to_thread(load_context, effect)
        try:
            prompt = build_answer_prompt(assistant, effect.data, transcript, knowledge)
            return Receipt.success({"text": await client.request_text(prompt)})
        except ModelCallError as error:
            return Receipt.failure(str(error), final=error.is_final)

    lease = timeout + timedelta(seconds=30)  # how long a killed worker delays the conversation
    return {
        function.__name__: Handler(function, idempotent=True, lease=lease)
        for function in (extract_turn, answer_question)
    }


def create_reader(
    model: str | Model, *, timeout: timedelta = DEFAULT_TIMEOUT
) -> Callable[[str, Situation], dict[str, Any]]:
    """Return a reader for `chat` and `simulate`, which asks `model` for the turn of one message.

    The reader blocks, and raises `ModelCallError` if the call fails.

    Args:
        model: A pydantic-ai model, or its name as `provider:model`.
        timeout: The limit for one call, with all of its HTTP requests.

    Raises:
        BadInput: The extra is not installed, the model is unknown, or its key is not set.
    """
    client = _ModelClient(model, timeout)

    async def request_turn(prompt: Prompt) -> dict[str, Any]:
        async with client.model:  # closes the connections, which cannot outlive this event loop
            return await client.request_turn(prompt)

    def read_turn(text: str, situation: Situation) -> dict[str, Any]:
        data = {"messages": [{"text": text}], **situation.build_model_context()}
        prompt = build_extraction_prompt(situation.assistant, data, now=situation.now)
        return {"text": text, **asyncio.run(request_turn(prompt))}

    return read_turn


class _ModelClient:
    """Sends prompts to one model, and converts every error to `ModelCallError`."""

    def __init__(self, model: str | Model, timeout: timedelta) -> None:
        if not isinstance(timeout, timedelta) or timeout <= timedelta(0):
            raise BadInput(f"timeout must be a positive timedelta, got {timeout!r}.")
        self.model, self._timeout = _resolve_model(model), timeout

    async def request_turn(self, prompt: Prompt) -> dict[str, Any]:
        output_type = pydantic_ai.StructuredDict(prompt.schema or {})
        agent = pydantic_ai.Agent(self.model, output_type=output_type, retries=OUTPUT_RETRIES)

        @agent.output_validator
        async def convert_to_turn(output: Mapping[str, Any]) -> dict[str, Any]:
            try:
                return parse_commands(output)
            except BadInput as error:
                raise pydantic_ai.ModelRetry(str(error)) from None

        return await self._run_agent(agent, prompt)

    async def request_text(self, prompt: Prompt) -> str:
        return await self._run_agent(pydantic_ai.Agent(self.model, retries=OUTPUT_RETRIES), prompt)

    async def _run_agent[T](self, agent: pydantic_ai.Agent[Any, T], prompt: Prompt) -> T:
        settings: ModelSettings = {"max_tokens": MAX_OUTPUT_TOKENS, **(self.model.settings or {})}
        try:
            async with asyncio.timeout(self._timeout.total_seconds()):
                result = await agent.run(
                    prompt.input, instructions=prompt.instructions, model_settings=settings
                )
        except Exception as error:
            raise ModelCallError(self.model.model_name, error) from None
        return result.output


def _resolve_model(model: str | Model) -> Model:
    if find_spec("pydantic_ai") is None:
        raise BadInput("a model needs the llm extra. Run: pip install 'phaseline[llm]'")
    # The first-run banner writes to the terminal, and starts a version check over the network.
    pydantic_ai.BANNER_ENABLED = False
    try:
        return infer_model(model)
    except (pydantic_ai.UserError, ImportError) as error:
        hint = "" if ":" in str(model) else " Write it as provider:model, such as openai:gpt-5.2."
        raise BadInput(f"cannot use the model {model}: {str(error).rstrip('.')}.{hint}") from None
