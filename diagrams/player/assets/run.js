// Queries over the steps and objects of the run. Nothing here touches the page.

const OPEN_EFFECT_STATUSES = ["pending", "delivering", "retrying", "unknown"];

/** For each kind of jump, a function that returns the parts of a step that qualify it. */
const JUMP_TARGETS = {
  transition: (step) => step.objects.filter((object) => object.entered.length),
  rejection: (step) => step.rejections,
  handoff: (step) => step.objects.filter((object) => object.isHandoff),
  undelivered: (step) => step.effects.filter((effect) => effect.isUndelivered),
};

class Run {
  #searchTexts;

  constructor({ steps, objects }) {
    this.steps = steps;
    this.objects = objects;
  }

  /** Returns the refs of `ref` and its parts, or of all objects if `ref` is not one of them. */
  getRefsWithParts(ref) {
    const start = this.objects.findIndex((object) => object.ref === ref);
    if (start < 0) return new Set(this.objects.map((object) => object.ref));
    const refs = new Set([ref]);
    for (const object of this.objects.slice(start + 1)) {
      if (object.depth <= this.objects[start].depth) break;
      refs.add(object.ref);
    }
    return refs;
  }

  /** Returns each existing object's latest update as of the step at `index`, by ref. */
  getObjectsAt(index) {
    const updates = this.steps.slice(0, index + 1).flatMap((step) => step.objects);
    return new Map(updates.map((update) => [update.ref, update]));
  }

  /** Returns the `[path, value]` pairs of an object's data after the step at `index`. */
  getDataAt(index, ref) {
    const data = new Map();
    for (const step of this.steps.slice(0, index + 1)) {
      for (const change of step.objects.find((object) => object.ref === ref)?.changes ?? []) {
        if (change.new === null) data.delete(change.path);
        else data.set(change.path, change.new);
      }
    }
    return [...data];
  }

  /** Returns the effects that the step at `index` updated, and those that were still open then. */
  getEffectsAt(index) {
    const effects = new Map();
    for (const [stepIndex, step] of this.steps.slice(0, index + 1).entries()) {
      for (const effect of step.effects) effects.set(effect.id, { ...effect, stepIndex });
    }
    return [...effects.values()]
      .filter(
        (effect) => effect.stepIndex === index || OPEN_EFFECT_STATUSES.includes(effect.status),
      )
      .sort((first, second) => second.stepIndex - first.stepIndex);
  }

  /** Returns the indexes of the steps that have a jump target of `kind` in one of `refs`. */
  findJumpTargets(kind, refs) {
    return this.#findIndexes((step) => JUMP_TARGETS[kind](step).some(({ ref }) => refs.has(ref)));
  }

  /** Returns the indexes of the steps that contain `query`, ignoring case. */
  searchSteps(query) {
    const normalizedQuery = query.trim().toLowerCase();
    if (!normalizedQuery) return [];
    this.#searchTexts ??= this.steps.map(buildSearchText);
    return this.#findIndexes((_, index) => this.#searchTexts[index].includes(normalizedQuery));
  }

  #findIndexes(predicate) {
    return [...this.steps.keys()].filter((index) => predicate(this.steps[index], index));
  }
}

function buildSearchText(step) {
  const texts = [
    [step.time, step.heading, step.caption, step.trigger.text],
    step.entries.map((entry) => [entry.id, entry.event, entry.code, entry.reason, entry.rules]),
    step.entries.map((entry) => Object.values(entry.data)),
    step.objects.map((object) => [object.exited, object.entered]),
    step.objects.map((object) => object.changes.map((change) => [change.path, change.new])),
    step.rejections.map((rejection) => rejection.reason),
    step.effects.map((effect) => [effect.id, effect.text, translate(`status_${effect.status}`)]),
    step.effects.map((effect) => Object.values(effect.data)),
    step.failures.map(Object.values),
  ];
  return texts.flat(Infinity).join("\n").toLowerCase();
}

/** Returns the first of the sorted `indexes` after `current`, or before it. Wraps around. */
function findAdjacentIndex(indexes, current, isBackward) {
  if (isBackward) return indexes.findLast((index) => index < current) ?? indexes.at(-1);
  return indexes.find((index) => index > current) ?? indexes[0];
}
