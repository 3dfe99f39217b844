// The player: holds the current step and the pinned object, and keeps the panels and URL in sync.

const ZOOM_STEP = 1.25;
const URL_UPDATE_DELAY_MS = 300;

class Player {
  #run = new Run(runDocument);
  #timeline = new TimelinePanel(getById("steps"), this.#run, (index) => this.#goToStep(index));
  #strip = new StateStrip(getById("states"), this.#run, (ref) => this.#togglePin(ref));
  #diagrams = new DiagramPanel(getById("viewport"), this.#run);
  #details = new DetailsPanel(getById("details"), this.#run);
  #failedIndex = this.#run.steps.findIndex((step) => step.failures.length);
  #index = 0;
  #pinnedRef = "";
  #shownRefs;
  #matches = [];
  #urlTimer;

  start() {
    this.#showFailureLink();
    this.#bindStepControls();
    this.#bindDiagramControls();
    this.#bindSearch();
    this.#bindTabs();
    document.addEventListener("keydown", (event) => this.#handleKey(event));
    window.addEventListener("hashchange", () => this.#readUrl());
    window.addEventListener("resize", () => this.#render());
    this.#readUrl();
  }

  #readUrl() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const stepNumber = Number.parseInt(parameters.get("step"), 10);
    this.#pinObject(parameters.get("object") ?? runDocument.pinnedRef);
    this.#goToStep(Number.isNaN(stepNumber) ? this.#failedIndex : stepNumber - 1);
  }

  /** Browsers throttle history updates, so while steps change quickly only the last is written. */
  #writeUrl() {
    const isDefaultPin = this.#pinnedRef === (runDocument.pinnedRef ?? "");
    const objectParameter = isDefaultPin ? "" : `&object=${encodeURIComponent(this.#pinnedRef)}`;
    const hash = `#step=${this.#index + 1}${objectParameter}`;
    clearTimeout(this.#urlTimer);
    try {
      history.replaceState(null, "", hash);
    } catch (error) {
      if (error.name !== "SecurityError") throw error;
    }
    if (location.hash !== hash)
      this.#urlTimer = setTimeout(() => this.#writeUrl(), URL_UPDATE_DELAY_MS);
  }

  #goToStep(index) {
    this.#index = Math.max(0, Math.min(index, this.#run.steps.length - 1));
    this.#writeUrl();
    this.#render();
  }

  #goToAdjacent(indexes, isBackward) {
    if (indexes.length) this.#goToStep(findAdjacentIndex(indexes, this.#index, isBackward));
  }

  #jumpToKind(kind, isBackward) {
    this.#goToAdjacent(this.#run.findJumpTargets(kind, this.#shownRefs), isBackward);
  }

  #togglePin(ref) {
    this.#pinObject(ref === this.#pinnedRef ? "" : ref);
    this.#goToStep(this.#index);
  }

  /** Limits the diagrams, details and jumps to `ref` and its parts. An unknown ref shows all. */
  #pinObject(ref) {
    this.#pinnedRef = this.#run.objects.some((object) => object.ref === ref) ? ref : "";
    this.#shownRefs = this.#run.getRefsWithParts(this.#pinnedRef);
    getById("object-picker").value = this.#pinnedRef;
    this.#timeline.collapseUnrelatedSteps(this.#shownRefs);
    this.#showDiagrams();
    this.#showJumpTargets();
  }

  #showDiagrams() {
    const variant = getById("show-rules").ariaPressed === "true" ? "full" : "compact";
    this.#diagrams.showObjects(this.#shownRefs, variant);
  }

  #showJumpTargets() {
    const markers = [];
    for (const button of document.querySelectorAll("[data-jump]")) {
      const kind = button.dataset.jump;
      const indexes = this.#run.findJumpTargets(kind, this.#shownRefs);
      button.replaceChildren(translate(kind), createElement("span.count", String(indexes.length)));
      setUnavailable(button, !indexes.length);
      for (const index of kind === "transition" ? [] : indexes) {
        const marker = createElement(`span.${kind}`);
        marker.style.left = `${(100 * index) / Math.max(1, this.#run.steps.length - 1)}%`;
        markers.push(marker);
      }
    }
    getById("markers").replaceChildren(...markers);
  }

  #showFailureLink() {
    if (this.#failedIndex < 0) return;
    const stepNumber = this.#failedIndex + 1;
    const textContent = translate("scenario_failed", stepNumber);
    Object.assign(getById("failure-link"), {
      hidden: false,
      href: `#step=${stepNumber}`,
      textContent,
    });
  }

  #render() {
    const index = this.#index;
    const step = this.#run.steps[index];
    const stepCount = this.#run.steps.length;
    const objectsByRef = this.#run.getObjectsAt(index);
    this.#strip.showStep(step, objectsByRef, this.#pinnedRef);
    this.#timeline.showStep(index);
    this.#diagrams.showStep(step, objectsByRef);
    this.#details.showStep(index, this.#shownRefs);
    this.#showSearchResult();
    getById("position").value = `${index + 1} / ${stepCount}`;
    Object.assign(getById("slider"), { max: stepCount, value: index + 1 });
    for (const id of ["first", "back"]) setUnavailable(getById(id), index === 0);
    for (const id of ["next", "last"]) setUnavailable(getById(id), index === stepCount - 1);
  }

  #showSearchResult() {
    const matchNumber = this.#matches.indexOf(this.#index) + 1;
    const matchCount = this.#matches.length;
    const result = matchNumber
      ? translate("match_position", matchNumber, matchCount)
      : translate("match_count", matchCount);
    getById("search-result").value = getById("search").value.trim() ? result : "";
  }

  #bindStepControls() {
    addClickListener("first", () => this.#goToStep(0));
    addClickListener("back", () => this.#goToStep(this.#index - 1));
    addClickListener("next", () => this.#goToStep(this.#index + 1));
    addClickListener("last", () => this.#goToStep(Infinity));
    getById("slider").addEventListener("input", ({ target }) =>
      this.#goToStep(target.valueAsNumber - 1),
    );
    for (const button of document.querySelectorAll("[data-jump]")) {
      button.addEventListener("click", (event) =>
        this.#jumpToKind(button.dataset.jump, event.shiftKey),
      );
    }
  }

  #bindDiagramControls() {
    const picker = getById("object-picker");
    for (const { ref, depth } of this.#run.objects)
      picker.add(new Option("\u2003".repeat(depth) + ref, ref));
    picker.addEventListener("change", () => this.#togglePin(picker.value));
    addClickListener("show-rules", ({ currentTarget: button }) => {
      button.ariaPressed = button.ariaPressed !== "true";
      this.#showDiagrams();
      this.#render();
    });
    const { viewport } = this.#diagrams;
    addClickListener("zoom-in", () => viewport.zoomBy(ZOOM_STEP));
    addClickListener("zoom-out", () => viewport.zoomBy(1 / ZOOM_STEP));
    addClickListener("zoom-fit", () => {
      viewport.fitWidth();
      this.#render();
    });
  }

  #bindSearch() {
    const input = getById("search");
    input.addEventListener("input", () => {
      this.#matches = this.#run.searchSteps(input.value);
      this.#timeline.markMatches(this.#matches);
      this.#showSearchResult();
    });
    input.addEventListener("keydown", (event) => {
      if (event.key === "Escape") input.blur();
      if (event.key === "Enter" && event.shiftKey) {
        event.preventDefault();
        this.#goToAdjacent(this.#matches, true);
      }
    });
    getById("search-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#goToAdjacent(this.#matches, false);
    });
  }

  /** On a narrow screen, the tabs choose the one panel that is visible. */
  #bindTabs() {
    const tabs = [...getById("tabs").children];
    for (const tab of tabs) {
      tab.addEventListener("click", () => {
        document.body.dataset.panel = tab.dataset.panel;
        for (const otherTab of tabs) otherTab.ariaPressed = otherTab === tab;
        this.#render();
      });
    }
  }

  #handleKey(event) {
    const { target, key } = event;
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
    const isArrow = key.startsWith("Arrow");
    const scrollsDetails = /Up|Down/.test(key) && target.closest("#details");
    const pansDiagram = isArrow && target.matches("#viewport:focus-visible");
    if (hasModifier || scrollsDetails || pansDiagram || target.matches("#search, select")) return;
    if (isArrow && target.matches("#slider")) return;
    const buttonIds = {
      Home: "first",
      ArrowLeft: "back",
      ArrowUp: "back",
      ArrowRight: "next",
      ArrowDown: "next",
      End: "last",
    };
    const jumpButton = document.querySelector(
      `[data-jump][aria-keyshortcuts="${CSS.escape(key.toLowerCase())}"]`,
    );
    if (key in buttonIds) getById(buttonIds[key]).click();
    else if (jumpButton) this.#jumpToKind(jumpButton.dataset.jump, event.shiftKey);
    else if (key === "/") getById("search").focus();
    else return;
    event.preventDefault();
  }
}

function addClickListener(id, listener) {
  getById(id).addEventListener("click", listener);
}

new Player().start();
