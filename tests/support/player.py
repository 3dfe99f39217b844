"""Charts, histories and page queries for the tests of the player."""

from phaseline.diagrams import draw_object
from phaseline.machines import Chart, EffectType, Emit, Receipt, Rule, State, Update
from phaseline.persistence import Store

DESKTOP, PHONE = (1366, 768), (390, 720)
TASK_PLAN = {"main": "report", "tasks": {"prices": {}, "news": {}, "report": {"uses": ["news"]}}}

# Whether an element's whole rectangle is inside the window and every ancestor that clips it.
IS_IN_VIEW = """(element) => {
  const { left, top, right, bottom, width } = element.getBoundingClientRect();
  for (let parent = element.parentElement; parent; parent = parent.parentElement) {
    const bounds = parent.getBoundingClientRect();
    const clips = parent === document.body || getComputedStyle(parent).overflow !== "visible";
    const isInside = left >= bounds.left - 1 && right <= bounds.right + 1
      && top >= bounds.top - 1 && bottom <= bounds.bottom + 1;
    if (clips && !isInside) return false;
  }
  return width > 0;
}"""
FIND_LOW_CONTRAST_TEXTS = """() => {
  const parseColor = (color) => color.match(/[\\d.]+/g).map(Number);
  const toLinear = (value) => value <= 10 ? value / 3294 : (value / 269 + 0.052) ** 2.4;
  const getLuminance = ([red, green, blue]) =>
    0.2126 * toLinear(red) + 0.7152 * toLinear(green) + 0.0722 * toLinear(blue);
  const getBackground = (element) => {
    const color = parseColor(getComputedStyle(element).backgroundColor);
    return color[3] === 0 ? getBackground(element.parentElement) : color;
  };
  return [...document.querySelectorAll("body :not(script, svg *, option)")].filter((element) => {
    const hasText = [...element.childNodes].some((node) => node.nodeValue?.trim());
    const colors = [parseColor(getComputedStyle(element).color), getBackground(element)];
    const [dark, light] = colors.map(getLuminance).sort((first, second) => first - second);
    return hasText && (light + 0.05) / (dark + 0.05) < 4.5;
  }).map((element) => element.outerHTML);
}"""


def create_conversation(*turns, handlers=None):
    """Return a conversation after `turns`: payloads of `user_spoke`, or names of other events."""
    store = Store(handlers={"reply": lambda effect: Receipt.success(), **(handlers or {})})
    conversation = store.create("conversation", "c")
    for turn in turns:
        conversation.send(*((turn,) if isinstance(turn, str) else ("user_spoke", turn)))
        store.drain()
    return conversation


def draw_history(handle, **options):
    return draw_object(handle, trace=True, **options)


def get_step_number(page):
    return int(page.inner_text("#position").partition("/")[0])


def get_current_step(page):
    return page.locator("#steps li[aria-current]")


def get_strip_states(page, ref):
    return page.locator(f'#states [data-ref="{ref}"] .chip').all_text_contents()


def get_figure_refs(page):
    return page.locator("figcaption").all_text_contents()


def get_visibilities(page, selector):
    return page.locator(selector).evaluate_all(f"(elements) => elements.map({IS_IN_VIEW})")


def charge_card(data, event):
    return Emit("charge", {"amount": 5})


def record_note(data, event):
    return Update(note=event.data["note"])


ORDER = Chart(
    "order",
    ["NEW", "PAYING", State("PAID"), "HUMAN_HANDOFF"],
    [
        Rule("NEW", "ordered", "PAYING", actions=charge_card),
        Rule("PAYING", "charged", "PAID"),
        Rule("*", "noted", actions=record_note),
        Rule("PAID", "escalated", "HUMAN_HANDOFF"),
    ],
    effects=[EffectType("charge", on_success="charged", retries=1)],
)
