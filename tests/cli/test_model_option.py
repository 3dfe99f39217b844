"""`--model` in `chat`, `simulate` and `worker`, against a loopback server."""

from pathlib import Path

from support.cli import assert_in_order, write_file
from support.llm_server import API_KEY, MODELS, HttpError, Text, build_output, set_field

from phaseline.machines.conversation import situation
from phaseline.persistence import Store

AFTER_SALES = Path(__file__).parents[2] / "docs/examples/after_sales.yaml"
MODEL = MODELS["openai"]
INTENT = {"command": "intent"}


def test_chat_holds_a_conversation_through_the_model(cli, llm_server):
    write_file("assistant.yaml", AFTER_SALES.read_text(encoding="utf-8"))
    llm_server.set_responses(
        build_output({"command": "select_form", "form": "quote"}, set_field("product", "pump")),
        build_output({"command": "digression"}),
        Text("We deliver within a week."),
        HttpError(401),
        build_output(set_field("quantity", 2), set_field("email", "buyer@example.com")),
    )
    lines = ["Our cellar floods", "How fast are you?", "A pair", "A pair, to buyer@example.com"]

    result = cli.pipe(f"chat --form assistant.yaml --model {MODEL}", *lines)

    assert_in_order(
        result.stdout,
        "How many do you need?",
        "We deliver within a week.",
        "How many do you need?",
        "submitted",
    )
    assert "HTTP 401" in result.stdout + result.stderr
    assert API_KEY not in result.stdout + result.stderr


def test_simulate_takes_the_model_from_the_environment(cli, llm_server, monkeypatch):
    monkeypatch.setenv("PHASELINE_MODEL", MODELS["anthropic"])
    llm_server.set_responses(build_output(INTENT, set_field("category", "pump")))
    scenario = """
        chart: conversation
        steps:
          - say: Our cellar floods
            expect: {fields: {category: pump}, asked: need}
    """

    cli.check("simulate", write_file("flood.yaml", scenario))

    assert len(llm_server.requests) == 1


def test_a_worker_extracts_the_turns_of_stored_messages(cli, llm_server):
    llm_server.set_responses(build_output(INTENT, set_field("category", "pump")))
    with Store("store.db") as store:
        chat = store.open("conversation", "c1")
        chat.send("message_received", {"text": "Our cellar floods"})

        cli.check("worker", "--db", "store.db", "--model", MODEL, "--once")

        assert chat.ask(situation).focus.values == {"category": "pump"}


def test_a_missing_key_is_reported_before_the_chat_starts(cli, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    assert "OPENAI_API_KEY" in cli.check("chat", "--model", MODEL, exit_code=2).stderr
