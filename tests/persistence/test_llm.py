"""The model handlers, through real HTTP against a loopback server."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from support.llm_server import (
    API_KEY,
    MODELS,
    HttpError,
    Output,
    RawBody,
    Refusal,
    Stall,
    Text,
    build_output,
    set_field,
)

from phaseline.machines import BadInput, Receipt
from phaseline.machines.conversation import Assistant, conversation_chart, situation
from phaseline.persistence import Store
from phaseline.persistence.llm import ModelCallError, create_handlers, create_reader

AFTER_SALES = conversation_chart(
    Assistant.load(Path(__file__).parents[2] / "docs/examples/after_sales.yaml")
)
SELECT_QUOTE = {"command": "select_form", "form": "quote"}
PUMP_QUOTE = build_output(SELECT_QUOTE, set_field("product", "pump"))
each_provider = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


class Application:
    """A store on a SQLite file, with one conversation and the model's handlers."""

    def __init__(self, path, clock, model, **options):
        self.path, self.replies, self.notifications = path, [], []
        handlers = {
            "reply": lambda effect: self._record(self.replies, effect.data["text"]),
            "notify_agent": lambda effect: self._record(self.notifications, effect.data),
        }
        self.store = Store(path, charts=[AFTER_SALES], clock=clock, handlers=handlers)
        self.store.handlers.update(create_handlers(self.store, model, **options))
        self.chat = self.store.open("conversation", "c1")

    def _record(self, items, item):
        items.append(item)
        return Receipt.success()

    def receive_messages(self, *texts):
        for text in texts:
            assert self.chat.send("message_received", {"text": text})
        self.store.drain()

    def get_extraction(self):
        return next(effect for effect in self.store.effects() if effect.name == "extract_turn")

    def get_values(self):
        return self.chat.ask(situation).focus.values

    def read_database_files(self):
        return b"".join(path.read_bytes() for path in self.path.parent.glob(f"{self.path.name}*"))


@pytest.fixture
def start_application(llm_server, tmp_path, clock):
    applications = []

    def start_application(model=MODELS["openai"], **options):
        applications.append(Application(tmp_path / "store.db", clock, model, **options))
        return applications[-1]

    yield start_application
    for application in applications:
        application.store.close()


def get_prompt_input(request):
    """Return the prompt's input from a request to OpenAI's Responses API."""
    return json.loads(request["input"][0]["content"])


@each_provider
def test_a_burst_costs_one_call_and_gets_one_reply(llm_server, start_application, model):
    llm_server.set_responses(PUMP_QUOTE)
    application = start_application(model)

    application.receive_messages("Hello", "I need a quote", "for a pump")

    (request,) = llm_server.requests
    assert all(text in json.dumps(request) for text in ("Hello", "I need a quote", "for a pump"))
    assert application.get_values() == {"product": "pump"}
    assert application.replies == ["How many do you need?"]
    assert llm_server.api_keys == {API_KEY}


def test_the_prompt_has_the_history_the_values_and_the_open_question(llm_server, start_application):
    llm_server.set_responses(PUMP_QUOTE, build_output(set_field("quantity", 3)))
    application = start_application()
    application.receive_messages("A quote for a pump")

    application.receive_messages("three")

    content = get_prompt_input(llm_server.requests[-1])
    assert content["history"] == [
        {"speaker": "user", "text": "A quote for a pump"},
        {"speaker": "assistant", "text": "How many do you need?"},
    ]
    assert content["requirements"][0]["values"] == {"product": "pump"}
    assert (content["open_question"]["field"], content["new_messages"]) == ("quantity", ["three"])
    assert content["now"] == "2027-01-01T00:00, Friday"
    assert application.get_values() == {"product": "pump", "quantity": 3}


def test_a_side_question_is_answered_before_the_open_question(llm_server, start_application):
    llm_server.set_responses(
        PUMP_QUOTE, build_output({"command": "digression"}), Text("We open at nine.")
    )
    application = start_application(knowledge="Opening hours: 9 to 17.")
    application.receive_messages("A quote for a pump")

    application.receive_messages("When do you open?")

    assert "Opening hours: 9 to 17." in llm_server.requests[-1]["instructions"]
    assert " ".join(application.replies[1:]).split() == (
        ["We", "open", "at", "nine.", "How", "many", "do", "you", "need?"]
    )


def test_an_unknown_field_does_not_discard_a_denial_beside_it(llm_server, start_application):
    denial = {"command": "set_permission", "channel": "PHONE_CALL", "permission": "DENIED"}
    llm_server.set_responses(build_output(set_field("colour", "red"), denial))
    application = start_application()

    application.receive_messages("Red. And do not call me.")

    assert application.chat.data.permissions == {"PHONE_CALL": "DENIED"}


def test_an_empty_command_list_is_an_empty_turn(llm_server, start_application):
    llm_server.set_responses(build_output())
    application = start_application()

    application.receive_messages("Nice weather")

    assert (application.get_extraction().status, application.notifications) == ("succeeded", [])


def test_the_model_is_shown_the_error_in_malformed_output(llm_server, start_application):
    llm_server.set_responses(Output({"commands": [{"command": "set_field"}]}), PUMP_QUOTE)
    application = start_application()

    application.receive_messages("A quote for a pump")

    assert "does not match the command schema" in json.dumps(llm_server.requests[1])
    assert application.get_values() == {"product": "pump"}


TRANSIENT_ERRORS = [
    *((model, HttpError(429), "ModelRateLimitError (HTTP 429)") for model in MODELS.values()),
    *((model, Output({"commands": 3}), "OutputRetriesExceeded") for model in MODELS.values()),
    (MODELS["openai"], HttpError(503), "HTTP 503"),
    (MODELS["openai"], Text("Sure, a pump!"), "OutputRetriesExceeded"),
    (MODELS["openai"], RawBody(f"<html>{API_KEY}".encode()), "ModelAPIError"),
]


@pytest.mark.parametrize(("model", "response", "expected_cause"), TRANSIENT_ERRORS)
def test_a_transient_error_is_retried_and_loses_no_message(
    llm_server, start_application, clock, model, response, expected_cause
):
    llm_server.set_responses(response)
    application = start_application(model)
    application.receive_messages("A quote for a pump")
    extraction = application.get_extraction()
    assert (extraction.status, application.replies) == ("pending", [])
    assert expected_cause in extraction.reason

    llm_server.set_responses(PUMP_QUOTE)
    clock.advance(timedelta(minutes=1))
    application.store.drain()

    assert (application.replies, application.notifications) == (["How many do you need?"], [])
    assert API_KEY.encode() not in application.read_database_files()


def test_a_timeout_is_a_failure_and_an_agent_gets_the_text_after_the_last_retry(
    llm_server, start_application, clock
):
    llm_server.set_responses(Stall())
    application = start_application(timeout=timedelta(milliseconds=50))
    application.receive_messages("A quote for a pump")

    while (extraction := application.get_extraction()).status == "pending":
        assert application.notifications == []
        clock.advance(extraction.due - clock())
        application.store.drain()

    assert (extraction.status, extraction.attempts > 1) == ("failed", True)
    assert "TimeoutError" in extraction.reason
    assert [data["text"] for data in application.notifications] == ["A quote for a pump"]


@each_provider
@pytest.mark.parametrize(
    ("response", "expected_cause"),
    [(Refusal(), "ContentFilterError"), (HttpError(401), "ModelAuthenticationError (HTTP 401)")],
)
def test_a_final_error_gives_the_text_to_an_agent_and_stores_no_key(
    llm_server, start_application, model, response, expected_cause
):
    llm_server.set_responses(response)
    application = start_application(model)

    application.receive_messages("A quote for a pump")

    extraction = application.get_extraction()
    assert (extraction.status, len(llm_server.requests)) == ("failed", 1)
    assert expected_cause in extraction.reason
    assert [data["text"] for data in application.notifications] == ["A quote for a pump"]
    stored_bytes = application.read_database_files()
    assert expected_cause.encode() in stored_bytes
    assert API_KEY.encode() not in stored_bytes


def test_a_key_that_is_not_a_valid_header_is_not_stored(start_application, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", f"{API_KEY}\nrest")
    application = start_application(MODELS["google"])

    application.receive_messages("A quote for a pump")

    assert "failed with" in application.get_extraction().reason
    assert API_KEY.encode() not in application.read_database_files()


def test_a_reader_can_be_called_repeatedly_and_raises_on_failure(llm_server):
    llm_server.set_responses(PUMP_QUOTE, PUMP_QUOTE, Refusal())
    read_turn = create_reader(MODELS["openai"])
    current = Store(charts=[AFTER_SALES]).open("conversation", "c1").ask(situation)

    turns = [read_turn("A pump", current) for _ in range(2)]

    assert turns == [{"text": "A pump", "form": "quote", "fields": {"product": "pump"}}] * 2
    with pytest.raises(ModelCallError, match="ContentFilterError"):
        read_turn("A pump", current)


@pytest.mark.parametrize(
    ("model", "expected_text"),
    [
        (MODELS["openai"], "OPENAI_API_KEY"),
        (MODELS["anthropic"], "ANTHROPIC_API_KEY"),
        (MODELS["google"], "GOOGLE_API_KEY"),
        ("gpt-5.2", "provider:model"),
        ("opnai:gpt-5.2", "Unknown model"),
        ("groq:llama", "groq"),
    ],
)
def test_a_missing_key_or_an_unknown_model_says_what_to_set(monkeypatch, model, expected_text):
    for provider in ("OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "GROQ"):
        for suffix in ("API_KEY", "BASE_URL", "AUTH_TOKEN"):
            monkeypatch.delenv(f"{provider}_{suffix}", raising=False)

    with pytest.raises(BadInput, match=expected_text):
        create_reader(model)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)

    with pytest.raises(BadInput, match=r"phaseline\[llm\]"):
        create_handlers(Store(), MODELS["openai"])
