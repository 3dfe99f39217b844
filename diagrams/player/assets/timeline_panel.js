// The timeline: every step as chat messages and one-line events.

const MAX_STATE_CHANGES_PER_STEP = 4;

class TimelinePanel {
  #run;
  #items;

  constructor(list, run, onSelect) {
    this.#run = run;
    this.#items = run.steps.map((step, index) => {
      const item = createStepItem(step, index, run.steps[index - 1]);
      item.addEventListener("click", (event) => {
        event.preventDefault();
        if (getSelection().isCollapsed) onSelect(index); // Selecting text must not move the page.
      });
      list.append(item);
      return item;
    });
  }

  /** Marks the step at `index` as current. Only its link is in the tab order. */
  showStep(index) {
    const hadFocus = document.activeElement.matches(".step-link");
    for (const [itemIndex, item] of this.#items.entries()) {
      item.ariaCurrent = itemIndex === index ? "step" : null;
      item.querySelector(".step-link").tabIndex = itemIndex === index ? 0 : -1;
    }
    const item = this.#items[index];
    if (hadFocus) item.querySelector(".step-link").focus({ preventScroll: true });
    item.scrollIntoView({ block: "nearest" });
    item.lastElementChild.lastElementChild.scrollIntoView({ block: "nearest" });
  }

  markMatches(indexes) {
    const matches = new Set(indexes);
    this.#items.forEach((item, index) => item.classList.toggle("match", matches.has(index)));
  }

  /** Reduces each step that involves none of `refs` to its first line. */
  collapseUnrelatedSteps(refs) {
    for (const [index, step] of this.#run.steps.entries()) {
      const isRelated = step.objects.some(({ ref }) => refs.has(ref));
      this.#items[index].classList.toggle("unrelated", !isRelated);
    }
  }
}

function createStepItem(step, index, previousStep) {
  const link = createElement("a.step-link", String(index + 1));
  link.href = `#step=${index + 1}`;
  link.ariaLabel = translate("step", index + 1);
  const stateChanges = step.objects.filter((object) => object.entered.length);
  const hiddenCount = stateChanges.length - MAX_STATE_CHANGES_PER_STEP;
  const replies = step.effects.filter((effect) => effect.text !== null);
  const otherEffects = step.effects.filter((effect) => effect.text === null);
  const body = createElement(
    "div.step",
    link,
    step.caption && createElement("p.caption", step.caption),
    createTrigger(step.trigger),
    stateChanges.slice(0, MAX_STATE_CHANGES_PER_STEP).map(createStateChange),
    hiddenCount > 0 && createElement("p.secondary", translate("more_lines", hiddenCount)),
    step.rejections.map(createRejection),
    otherEffects.map(createEffectLine),
    replies.map(createReply),
    step.failures.map(createFailure),
  );
  const startsNewMinute = getMinute(step) !== getMinute(previousStep);
  return createElement(
    "li",
    startsNewMinute && createElement("time", `${getMinute(step)} UTC`),
    step.heading && createElement("h2", step.heading),
    body,
  );
}

function getMinute(step) {
  return step?.time.slice(0, -":00".length);
}

function createTrigger({ ref, event, sender, text, data, isErased }) {
  if (text) return createBubble("user", sender, text);
  const summary = Object.entries(data)
    .map(([path, value]) => `${path}: ${value}`)
    .join(", ");
  return createElement(
    "div.trigger",
    createElement("strong.event", runDocument.texts[`event_${event}`] ?? event),
    createElement("span.secondary", `${formatSender(sender)} → ${ref}`),
    isErased && createElement("span.badge", translate("erased")),
    summary && createElement("p.payload", summary),
  );
}

function createBubble(className, sender, text, badge) {
  const header = createElement("span.sender", formatSender(sender), badge);
  return createElement(`div.bubble.${className}`, header, createElement("p", text));
}

/** A reply that was not delivered must not look like one that the user saw. */
function createReply({ sender, text, status }) {
  if (status === "succeeded") return createBubble("reply", sender, text);
  return createBubble("unsent", sender, text, createStatusBadge(status));
}

function createEffectLine({ name, status, data }) {
  const operation =
    data.operation && createElement("span.secondary", data.operation.replaceAll('"', ""));
  return createElement(
    "p.effect",
    createElement("code", name),
    operation,
    createStatusBadge(status),
  );
}
