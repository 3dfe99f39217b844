"""Timed uses of assistants, raw messages, the offline reader and scenarios."""

from itertools import count

import workloads
from commands import run_program

from phaseline.cli.scenario_files import load_scenarios
from phaseline.diagrams import draw_assistant
from phaseline.machines import Receipt
from phaseline.machines.conversation import Assistant, conversation_chart, situation
from phaseline.machines.conversation.reader import read
from phaseline.persistence import Store

object_ids = map(str, count())

FIELDS = {
    "item": {"change": "key"},
    "units": {"change": "key", "type": "integer", "min": 1},
    "day": {"change": "key", "type": "date"},
}
HANDLERS = dict.fromkeys(["reply", "service_request"], workloads.succeed)
TURNS = [
    {"form": "form1", "fields": {"item": "pump"}},
    {"fields": {"units": 2}},
    {"fields": {"day": "2027-03-10"}},
    {"confirmed": True},
]


def build_assistant_config(form_count):
    form = {"confirm": True, "fields": FIELDS, "required": list(FIELDS)}
    forms = {
        f"form{index}": form | {"description": f"Order from catalogue {index}"}
        for index in range(form_count)
    }
    return {"name": "shop", "timezone": "UTC", "forms": forms}


def open_assistant_store(environment, form_count=2, **handlers):
    chart = conversation_chart(Assistant.parse(build_assistant_config(form_count)))
    return Store(environment.create_path(), charts=[chart], handlers=HANDLERS | handlers)


def prepare_dialogues(environment, form_count):
    store = open_assistant_store(environment, form_count)

    def send_dialogues():
        for _ in range(environment.choose_size(25, 1)):
            conversation = store.open("conversation", next(object_ids))
            assert all(conversation.send("user_spoke", turn, deliver=True) for turn in TURNS)
        assert "SUMMARIZED" in conversation.ask(situation).focus.state

    return send_dialogues


def prepare_assistant_loading(environment, form_count):
    return lambda: conversation_chart(Assistant.parse(build_assistant_config(form_count)))


def prepare_assistant_diagram(environment, form_count):
    assistant = Assistant.parse(build_assistant_config(form_count))
    return lambda: draw_assistant(assistant).text("svg")


def prepare_message_burst(environment, message_count):
    extracted_counts = []

    def extract_turn(effect):
        extracted_counts.append(len(effect.data["messages"]))
        return Receipt.success(TURNS[0])

    store = open_assistant_store(environment, extract_turn=extract_turn)

    def send_burst():
        extracted_counts.clear()
        conversation = store.open("conversation", next(object_ids))
        for index in range(message_count):
            assert conversation.send("message_received", {"text": f"Message {index}"})
        store.drain()
        assert sum(extracted_counts) == message_count

    return send_burst


def prepare_reader(environment, form_count):
    conversation = open_assistant_store(environment, form_count).open("conversation", "1")
    conversation.send("user_spoke", TURNS[0], deliver=True)
    current_situation = conversation.ask(situation)

    def read_answers():
        for units in range(2, 22):
            assert read(f"I think we need {units} of them", current_situation)["fields"]

    return read_answers


def create_long_conversation(path, turn_count):
    store = Store(path, handlers=HANDLERS)
    conversation = store.open("conversation", "long")
    changes = (
        {"text": "Another desk", "fields": {"contact": f"desk {n}"}} for n in range(turn_count)
    )
    for turn in (*workloads.DIALOGUE, *changes):
        assert conversation.send("user_spoke", turn, deliver=True)
    return store


def prepare_transcript_page(environment, turn_count):
    store = create_long_conversation(environment.create_path(), turn_count)
    return lambda: store.get_transcript("conversation/long", newest_first=True, limit=20)


def prepare_scenario_export(environment, turn_count):
    path = environment.create_path()
    create_long_conversation(path, turn_count).close()
    arguments = "log", "conversation/long", "--scenario", "--db", path
    return lambda: run_program(environment, "phaseline", *arguments)


def prepare_copy(environment, turn_count):
    path = environment.create_path()
    workloads.build_turn_workload(path).run(turn_count)
    create_schema = environment.postgres_server.create_schema
    return lambda: run_program(environment, "phaseline", "copy", path, create_schema())


def prepare_scenario_loading(environment, scenario_count):
    scenario = "chart: task\nsteps:\n" + "  - {send: started, expect: {state: EXECUTING}}\n" * 10
    path = environment.directory / f"{scenario_count}.yaml"
    path.write_text("---\n".join([scenario] * scenario_count))
    return lambda: load_scenarios(path)


FEATURES = {
    "Forms of an assistant, for 100 turns": (prepare_dialogues, 2, 50),
    "Forms loaded": (prepare_assistant_loading, 5, 50),
    "Forms drawn": (prepare_assistant_diagram, 5, 50),
    "Forms, for 20 answers to the offline reader": (prepare_reader, 5, 50),
    "Raw messages in one burst": (prepare_message_burst, 20, 200),
    "Turns before one page of the transcript": (prepare_transcript_page, 50, 500),
    "Turns exported by `phaseline log --scenario`": (prepare_scenario_export, 20, 200),
    "Turns copied by `phaseline copy`": (prepare_copy, 120, 1200),
    "Scenarios loaded": (prepare_scenario_loading, 100, 1000),
}
