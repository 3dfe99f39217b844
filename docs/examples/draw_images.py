"""Draws the manual's diagrams into docs/images, or into the directory in the first argument."""

import sys
from pathlib import Path

from phaseline.diagrams import dependencies, draw, draw_assistant, draw_object, matrix, object_map
from phaseline.machines import BUILT_IN
from phaseline.machines.conversation import Assistant
from phaseline.persistence import Store

EXAMPLES_DIRECTORY = Path(__file__).parent
DEMO_DIRECTORY = EXAMPLES_DIRECTORY.parents[1] / "cli/demo"
BILINGUAL_CHARTS = ["conversation", "requirement"]
LIFECYCLE_CHARTS = ["session", "task", "task_group", "candidate", "judgment", "provider"]
TASKS = {
    "prices": {},
    "filings": {},
    "news": {},
    "model": {"requires": ["prices", "filings"]},
    "report": {"requires": ["model"], "uses": ["news"]},
}

images = {name: draw(BUILT_IN[name]) for name in BILINGUAL_CHARTS + LIFECYCLE_CHARTS}
images |= {f"{name}.zh": draw(BUILT_IN[name], lang="zh") for name in BILINGUAL_CHARTS}
images |= {"matrix": matrix(BUILT_IN["requirement"]), "map": object_map(BUILT_IN.values())}

assistant = Assistant.load(EXAMPLES_DIRECTORY / "after_sales.yaml")
images["assistant"] = draw_assistant(assistant)
images["assistant.zh"] = draw_assistant(assistant, lang="zh")
for name, lang in [("support", "en"), ("support.zh", "zh")]:
    demo_assistant = Assistant.load(DEMO_DIRECTORY / f"assistant.{lang}.yaml")
    images[name] = draw_assistant(demo_assistant, lang=lang)

with Store() as store:
    conversation = store.create("conversation", "wx-42")
    conversation.send("user_spoke", {"intent": True})
    conversation.send("handoff_completed")
    conversation.send("handed_back")
    images["trace"] = draw_object(store.get("requirement/wx-42.1"), trace=True, depth=2)

    group = store.create("task_group", "review", {"main": "report", "tasks": TASKS})
    store.get("task/review.prices").send("started")
    store.get("task/review.prices").send("result_produced", {"result": {"close": 42}})
    store.get("task/review.filings").send("started")
    store.get("task/review.news").send("cancelled")
    tasks = [task.snapshot for task in store.find("task", group="review")]
    images["dependencies"] = dependencies(group.snapshot, tasks)

output_directory = Path(sys.argv[1]) if sys.argv[1:] else EXAMPLES_DIRECTORY.parent / "images"
for name, image in images.items():
    print(image.save(output_directory / f"{name}.svg"))
