// The details of the current step: changed values first, then effects, rules and the raw trail.

class DetailsPanel {
  #container;
  #run;
  #expandedKeys = new Set();

  constructor(container, run) {
    this.#container = container;
    this.#run = run;
  }

  /** Shows the step at `index`, limited to the objects in `refs`. */
  showStep(index, refs) {
    const step = this.#run.steps[index];
    const isShown = ({ ref }) => refs.has(ref);
    const entries = step.entries.filter(isShown);
    const effects = this.#run.getEffectsAt(index).filter(isShown);
    const ruleCount = entries.flatMap((entry) => entry.rules).length;
    const focusedKey = document.activeElement.dataset.key;
    const sections = [
      createElement(
        "h2",
        translate("step", index + 1),
        createElement("span.secondary", `${step.time} UTC`),
      ),
      createSection("changes", createChangeGroups(step.objects.filter(isShown))),
      createSection(
        "effects",
        effects.map((effect) => this.#createEffect(effect, index)),
      ),
      this.#createDisclosure("rules", translate("rules", ruleCount), () =>
        createRuleGroups(entries),
      ),
      this.#createDisclosure("entries", translate("entries", entries.length), () =>
        entries.map(createEntry),
      ),
      this.#createDisclosure("data", translate("all_data"), () =>
        this.#createDataLists(index, refs),
      ),
    ];
    this.#container.replaceChildren(...sections.filter(Boolean));
    this.#container.scrollTop = 0;
    this.#restoreFocus(focusedKey);
  }

  #restoreFocus(key) {
    if (key === undefined) return;
    const summary = this.#container.querySelector(`[data-key="${CSS.escape(key)}"]`);
    (summary ?? this.#container).focus({ preventScroll: true });
  }

  /** Returns a `<details>` that builds its content when opened, and stays open across steps. */
  #createDisclosure(key, summaryContent, createContent) {
    const summary = createElement("summary", summaryContent);
    summary.dataset.key = key;
    const details = createElement("details", summary);
    const updateContent = () => {
      if (details.open) this.#expandedKeys.add(key);
      else this.#expandedKeys.delete(key);
      if (details.open && details.children.length === 1)
        details.append(createElement("div", createContent()));
    };
    details.open = this.#expandedKeys.has(key);
    details.addEventListener("toggle", updateContent);
    updateContent();
    return details;
  }

  #createEffect({ id, ref, status, reason, data, stepIndex }, currentIndex) {
    const summary = [
      createElement("code", id.slice(`${ref}#`.length)),
      createStatusBadge(status),
      stepIndex < currentIndex &&
        createElement("span.secondary", translate("since_step", stepIndex + 1)),
    ];
    return this.#createDisclosure(id, summary, () => [
      createElement("p.secondary", id),
      reason && createElement("p", reason),
      createDescriptionList(Object.entries(data)),
    ]);
  }

  #createDataLists(index, refs) {
    return [...refs].flatMap((ref) => {
      const list = createDescriptionList(this.#run.getDataAt(index, ref));
      return list ? [createElement("h4", ref), list] : [];
    });
  }
}

function createSection(key, children) {
  return children.length
    ? createElement(`section.${key}`, createElement("h3", translate(key)), children)
    : null;
}

/** Values that the event supplied come before those that the chart derived from them. */
function createChangeGroups(objects) {
  const countInputs = (object) => object.changes.filter((change) => change.isInput).length;
  const changedObjects = objects
    .map(({ ref, changes }) => ({ ref, changes: changes.filter(isWorthShowing) }))
    .filter((object) => object.changes.length)
    .toSorted((first, second) => countInputs(second) - countInputs(first));
  if (!changedObjects.length) return [createElement("p.secondary", translate("no_changes"))];
  return changedObjects.flatMap(({ ref, changes }) => [
    createElement("h4", ref),
    ...changes.toSorted((first, second) => second.isInput - first.isInput).map(createChange),
  ]);
}

/** A new object's default values are not news. They are listed with all its data. */
function isWorthShowing(change) {
  return change.isInput || change.old !== null || !["false", "0", '""'].includes(change.new);
}

function createChange(change) {
  const createValue = (tagName, value) =>
    value === null
      ? createElement("span.secondary", translate("no_value"))
      : createElement(tagName, value);
  const values = createElement(
    "span.values",
    createValue("del", change.old),
    " → ",
    createValue("ins", change.new),
  );
  return createElement("p.change", createElement("code", change.path), values);
}

function createRuleGroups(entries) {
  const entriesByRef = Map.groupBy(
    entries.filter((entry) => entry.rules.length),
    (entry) => entry.ref,
  );
  return [...entriesByRef].flatMap(([ref, objectEntries]) => [
    createElement("h4", ref),
    ...objectEntries.flatMap((entry) => entry.rules).map((rule) => createElement("p.rule", rule)),
  ]);
}

function createEntry({ id, event, code, sender, reason, data }) {
  return createElement(
    "article.entry",
    createElement("strong", event),
    createElement(code === "applied" ? "span.badge.succeeded" : "span.badge.failed", code),
    createElement("p.secondary", `${id} · ${formatSender(sender)}`),
    reason && createElement("p", reason),
    createDescriptionList(Object.entries(data)),
  );
}
