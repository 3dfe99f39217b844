"""A research assistant that consists of handlers. The charts schedule, merge, probe and monitor.

`play_story` plays the user and the market against a real worker: three concurrent questions, a
provider outage, a cancellation, a compression, a signal and a review. The market data and the
model's answers are simulated.
"""

from collections import defaultdict
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Thread

from phaseline.machines import Receipt
from phaseline.machines.lifecycles import fallback_providers, pending_candidates, review_chain
from phaseline.persistence import Store, Worker

TIMEOUT_SECONDS = 60
PRICES = {"ACME": 120}

offline_providers = set()
cancellations = defaultdict(Event)  # by task id
notifications = defaultdict(SimpleQueue)  # by effect name; stands in for the user interface


def fetch_price(provider_id, symbol):
    """Stand in for a provider's API."""
    if provider_id in offline_providers:
        raise ConnectionError(f"{provider_id} does not answer")
    return PRICES.get(symbol)


def probe_provider(effect):
    fetch_price(effect.data["provider"], "ACME")  # an exception is a failed probe
    return Receipt.success()


def research_quotes(job):
    for provider_id in store.get("provider_pool/market").ask(fallback_providers):
        provider = store.get("provider", provider_id)
        try:
            price = fetch_price(provider_id, job["input"]["symbol"])
        except ConnectionError as error:
            provider.send("call_failed", {"task": job["task"], "detail": str(error)})
            continue
        provider.send("call_succeeded", {"task": job["task"]})
        if price is None:
            return Receipt.failure(
                "查无此代码" if job["lang"] == "zh" else "not listed", final=True
            )
        quote = {"price": price, "source": provider_id}
        return Receipt.success({"result": quote, "evidence": [{"id": "quote", **quote}]})
    return Receipt.failure("no provider is available")  # not final, so it is retried


def research_news(job):
    return Receipt.success({"result": {"headlines": []}, "gaps": ["no news after Monday"]})


def run_backtest(job):
    """Stand in for a long computation, which stops when its task is cancelled."""
    notifications["backtest_started"].put(job)
    if cancellations[job["task"]].wait(TIMEOUT_SECONDS):
        return Receipt.failure("cancelled", final=True)
    return Receipt.success({"result": {"annual_return": 0.07}})


def write_report(job):
    judgment = {
        "fin_object": job["input"]["symbol"],
        "thesis": "Margins recover this year",
        "invalid_if": {
            "metric": "price",
            "percent_change_from": job["results"]["quotes"]["price"],
            "at_most": -15,
        },
    }
    candidates = [{"kind": "judgment", "payload": judgment}]
    return Receipt.success({"result": "margins look set to recover", "candidates": candidates})


TASK_FUNCTIONS = {
    "quotes": research_quotes,
    "news": research_news,
    "backtest": run_backtest,
    "report": write_report,
}


def run_task(effect):
    return TASK_FUNCTIONS[effect.data["name"]](effect.data)


def cancel_task(effect):
    cancellations[effect.data["task"]].set()
    return notify_user(effect)


def merge_results(effect):
    results = effect.data["results"]
    output = "At {price} (from {source}), ".format(**results["quotes"]) + results["report"]
    return Receipt.success({"output": output})


def compress_context(effect):
    snapshot = {"tokens": effect.data["max_tokens"] // 4, "anchors": effect.data["anchors"]}
    notifications[effect.name].put(effect.data)
    return Receipt.success(snapshot)


def notify_user(effect):
    notifications[effect.name].put(effect.data)
    return Receipt.success()


HANDLERS = {
    "run_task": run_task,
    "cancel_task": cancel_task,
    "merge_results": merge_results,
    "probe_provider": probe_provider,
    "compress_context": compress_context,
    "show_output": notify_user,
    "tier_changed": notify_user,
    "judgment_signal": notify_user,
}


def wait_for_notification(name, **expected):
    """Return the data of the next effect `name` that has the `expected` values."""
    while True:
        data = notifications[name].get(timeout=TIMEOUT_SECONDS)
        if expected.items() <= data.items():
            return data


def ask_question(group_id, symbol, lang="en", **extra_tasks):
    tasks = {"quotes": {}, "news": {}, **extra_tasks}
    tasks["report"] = {"requires": ["quotes"], "uses": ["news", *extra_tasks]}
    plan = {"session": "s1", "main": "report", "tasks": tasks, "lang": lang}
    options = {"input": {"symbol": symbol}, "auto_start": True, "notify": True}
    return store.create("task_group", group_id, plan | options)


def play_story():
    providers = [{"id": name, "probe_interval": 0.2} for name in ("exchange", "vendor")]
    store.create("provider_pool", "market", {"primary": providers[0], "backup": providers[1]})
    wait_for_notification("tier_changed", after="PRIMARY")
    session = store.create("session", "s1", {"user": "u1", "budget": 1000})
    session.send("focus_changed", {"fin_objects": ["ACME"]})

    offline_providers.add("exchange")
    slow_group = ask_question("q1", "ACME", backtest={})
    wait_for_notification("backtest_started")
    ask_question("q2", "ACME")
    ask_question("q3", "NONE", lang="zh")
    outputs = [wait_for_notification("show_output") for _ in range(2)]
    for output in sorted(outputs, key=lambda output: output["group"]):
        text = output["result"] or output["explanation"]
        print(f"{output['group']} ({output['outcome']}): {text} Gaps: {output['gaps']}")
    print("Outage:", wait_for_notification("tier_changed", after="BACKUP")["provider"], "serves")
    offline_providers.clear()
    print("Recovery:", wait_for_notification("tier_changed", after="PRIMARY")["provider"], "serves")

    slow_group.send("cancelled").raise_if_rejected()
    print("Cancelled:", wait_for_notification("cancel_task", task="q1.backtest")["task"])

    [candidate] = session.ask(pending_candidates)
    store.get(candidate.ref).send("confirmed").raise_if_rejected()
    for tokens in (900, 300):
        session.send("message_added", {"tokens": tokens}).raise_if_rejected()
    print("Compression keeps:", wait_for_notification("compress_context")["anchors"])

    for price in (112, 102, 99):
        store.get("fin_object/ACME").send("market_observed", {"metrics": {"price": price}})
    print("Signal:", wait_for_notification("judgment_signal")["metrics"])
    judgment = store.get("judgment", candidate.id)
    review = {"thesis": "Recovery is a year later", "invalid_if": {"metric": "price", "below": 80}}
    judgment.send("reviewed_updated", review | {"note": "Input costs rose"}).raise_if_rejected()
    for version in judgment.ask(review_chain):
        print(f"{version.ref} is {version.state}: {version.data.thesis}")


if __name__ == "__main__":
    with (
        TemporaryDirectory() as directory,
        Store(Path(directory, "research.db"), handlers=HANDLERS) as store,
    ):
        worker = Worker(store)
        worker_thread = Thread(target=worker.run)
        worker_thread.start()
        try:
            play_story()
        finally:
            worker.stop()
            worker_thread.join()
        print("Context:", store.get("session/s1").data.tokens, "tokens")
        print("Differences found by verify:", store.verify().differences)
