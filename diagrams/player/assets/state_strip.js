// The strip with every object's active states. Pressing an object pins it.

class StateStrip {
  #buttons = new Map();

  constructor(container, run, onTogglePin) {
    for (const { ref } of run.objects) {
      const button = createElement(
        "button.object",
        createElement("span.ref", ref),
        createElement("span.states"),
      );
      button.dataset.ref = ref;
      button.title = translate("pin");
      button.addEventListener("click", () => onTogglePin(ref));
      container.append(button);
      this.#buttons.set(ref, button);
    }
  }

  /** Shows the states in `objectsByRef`, and marks those that `step` entered. */
  showStep(step, objectsByRef, pinnedRef) {
    for (const [ref, button] of this.#buttons) {
      const object = objectsByRef.get(ref);
      const enteredStates = step.objects.includes(object) ? object.entered : [];
      const chips = (object?.states ?? []).map((state) =>
        createElement(enteredStates.includes(state) ? "span.chip.entered" : "span.chip", state),
      );
      if (object?.isHalted) chips.push(createElement("span.badge.failed", translate("halted")));
      if (!chips.length) chips.push(createElement("span.secondary", translate("not_created")));
      button.lastElementChild.replaceChildren(...chips);
      button.ariaPressed = ref === pinnedRef;
    }
    const changedRef = step.objects.find((object) => object.entered.length)?.ref;
    this.#buttons.get(pinnedRef || changedRef)?.scrollIntoView({ block: "nearest" });
  }
}
