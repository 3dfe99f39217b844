"""Run with `uvicorn after_sales_app:app`. Add authentication before you deploy it."""

import os
from contextlib import asynccontextmanager
from pathlib import Path
from threading import Thread
from typing import Literal

from after_sales_handlers import create_handlers
from fastapi import Body, FastAPI
from fastapi.responses import JSONResponse

from phaseline.machines import BadInput, NotFound, Rejected
from phaseline.machines.conversation import Assistant, conversation_chart
from phaseline.persistence import Store, Worker, llm

assistant = Assistant.load(Path(__file__).with_name("after_sales.yaml"))
store = Store(os.getenv("PHASELINE_DB", "after_sales.db"), charts=[conversation_chart(assistant)])
store.handlers.update(create_handlers(store))
if model := os.getenv("PHASELINE_MODEL"):
    store.handlers.update(llm.create_handlers(store, model))


@asynccontextmanager
async def run_worker(app: FastAPI):
    worker = Worker(store)
    thread = Thread(target=worker.run)
    thread.start()
    yield
    worker.stop()
    thread.join()


app = FastAPI(lifespan=run_worker)
for error_type, status in {NotFound: 404, Rejected: 409, BadInput: 422}.items():
    app.add_exception_handler(error_type, lambda _, e, s=status: JSONResponse({"error": str(e)}, s))


@app.post("/customers/{customer}/messages", status_code=202)
def receive_message(customer: str, id: str = Body(), text: str = Body()):
    chat = store.open_conversation(customer)
    chat.send("message_received", {"text": text}, event_id=id).raise_if_rejected()
    return {"conversation": chat.id}


@app.get("/conversations/{id}/transcript")
def get_transcript(id: str):
    messages = store.get_transcript(f"conversation/{id}", limit=100, newest_first=True)
    return [{"speaker": message.speaker, "text": message.text} for message in reversed(messages)]


@app.post("/conversations/{id}/{decision}")
def decide_refund(id: str, decision: Literal["approved", "declined"], agent: str):
    store.get("conversation", id).send(
        decision, {"agent": agent}, actor="human"
    ).raise_if_rejected()
