// The diagrams: one figure for each shown object, highlighted for the current step.

class DiagramPanel {
  #container;
  #run;
  #figures = new Map();

  constructor(container, run) {
    this.#container = container;
    this.#run = run;
    this.viewport = new Viewport(container);
  }

  /** Replaces the figures with those of `refs`, in the `compact` or `full` variant. */
  showObjects(refs, variant) {
    const templates = [...document.querySelectorAll(`template[data-variant=${variant}]`)];
    this.#figures.clear();
    for (const { ref, chart } of this.#run.objects) {
      const template = templates.find(({ dataset }) => dataset.chart === chart);
      if (!template || !refs.has(ref)) continue;
      const svg = template.content.firstElementChild.cloneNode(true);
      svg.style.setProperty("--natural-width", `${svg.getAttribute("width")}px`);
      const figure = createElement(
        "figure",
        createElement("figcaption", createElement("span", ref)),
        svg,
      );
      figure.dataset.ref = ref;
      this.#figures.set(ref, figure);
    }
    this.#container.replaceChildren(...this.#figures.values());
  }

  /** Highlights the active states in `objectsByRef` and what `step` did, and scrolls there. */
  showStep(step, objectsByRef) {
    for (const [ref, figure] of this.#figures) {
      const object = objectsByRef.get(ref);
      const { active = [], ...stepHighlights } = object?.highlights ?? {};
      const {
        entered = [],
        applied = [],
        rejecting = [],
      } = step.objects.includes(object) ? stepHighlights : {};
      for (const [className, cssClasses] of Object.entries({
        active,
        entered,
        applied,
        rejecting,
      })) {
        moveHighlight(figure, className, cssClasses);
      }
      figure.classList.toggle("absent", !object);
      figure.querySelector("figcaption span").dataset.note = object ? "" : translate("not_created");
    }
    this.viewport.applyDefaultZoom();
    this.viewport.revealElements(this.#findElementsToReveal(step, objectsByRef));
  }

  /** Returns what is worth seeing, most important first, starting with an active state. */
  #findElementsToReveal(step, objectsByRef) {
    const figuresInStep = step.objects.map(({ ref }) => this.#figures.get(ref)).filter(Boolean);
    const existingFigures = [...this.#figures]
      .filter(([ref]) => objectsByRef.has(ref))
      .map(([, figure]) => figure);
    const figures = figuresInStep.length ? figuresInStep : existingFigures;
    const mainFigure = figures.find((figure) => figure.querySelector(".entered, .rejecting"));
    const selectAll = (selector) =>
      (mainFigure ? [mainFigure] : figures).flatMap((figure) => [
        ...figure.querySelectorAll(selector),
      ]);
    const leaf = ":is(.state, .final)";
    return [
      ...selectAll(`${leaf}:is(.entered, .rejecting)`),
      ...selectAll(`${leaf}.active`),
      ...selectAll(".link.applied"),
      ...selectAll("text.applied"),
      ...selectAll("svg"),
      ...selectAll(".box"),
    ];
  }
}

/** Gives `className` to exactly the elements of `figure` with one of `cssClasses`. */
function moveHighlight(figure, className, cssClasses) {
  for (const element of figure.querySelectorAll(`.${className}`))
    element.classList.remove(className);
  for (const cssClass of cssClasses) {
    for (const element of figure.querySelectorAll(`.${cssClass}`)) {
      element.classList.add(className);
      element.closest(".link")?.classList.add(className);
    }
  }
}
