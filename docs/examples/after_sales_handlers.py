"""The effect handlers of the after-sales assistant. Each stands in for a system of your own."""

from phaseline.machines import Effect, Receipt
from phaseline.machines.conversation import situation
from phaseline.machines.conversation.reader import read
from phaseline.persistence import Handler, Store

ORDERS = {
    "100001": {"total": 240, "status": "on its way", "status_zh": "正在运输中"},
    "100002": {"total": 85.5, "status": "delivered", "status_zh": "已签收"},
}
UNKNOWN_ORDER = {"status": "not in our records", "status_zh": "不存在"}


def send_reply(effect: Effect) -> Receipt:
    """Send a message on the customer's channel."""
    print(f"{effect.owner} <- {effect.data['text']}")
    return Receipt.success()


def notify_agent(effect: Effect) -> Receipt:
    """Put the conversation in the agents' queue."""
    print(f"agents <- {effect.owner}: {effect.data['reason']}")
    return Receipt.success()


def look_up_order(effect: Effect) -> Receipt:
    """Return the order's status, which the reply shows as `$result.status`."""
    return Receipt.success(ORDERS.get(effect.data["fields"]["order"], UNKNOWN_ORDER))


def submit_request(effect: Effect) -> Receipt:
    """Create, amend or withdraw a ticket. A refund with a wrong value is rejected."""
    fields = effect.data["fields"]
    if effect.data["form"] == "refund" and effect.data["operation"] != "withdraw":
        order = ORDERS.get(fields["order"])
        errors = {}
        if order is None:
            errors["order"] = "There is no such order. 没有这个订单。"
        elif fields["amount"] > order["total"]:
            errors["amount"] = "That is more than the order's total. 金额超过了订单总额。"
        if errors:
            return Receipt.failure("invalid refund", final=True, data={"fields": errors})
    return Receipt.success({"ticket": f"T-{effect.data['request']}"})


def create_handlers(store: Store) -> dict[str, Handler]:
    """Return a handler for each effect, with the offline reader in place of an LLM."""

    def extract_turn(effect: Effect) -> Receipt:
        text = "\n".join(message["text"] for message in effect.data["messages"])
        current = store.get(effect.owner).ask(situation)
        turn = read(text, current)
        is_greeting = not turn and "UNTRIGGERED" in current.focus.state
        return Receipt.success({"intent": True} if is_greeting else turn)  # asks which form

    functions = {
        "extract_turn": extract_turn,
        "reply": send_reply,
        "notify_agent": notify_agent,
        "lookup": look_up_order,
        "service_request": submit_request,
    }
    return {name: Handler(function) for name, function in functions.items()}
