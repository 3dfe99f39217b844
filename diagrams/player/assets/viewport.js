// A scrollable area with zoom (buttons, Ctrl+wheel, pinch) and pan (drag, touch, scroll bars).

const MIN_ZOOM = 0.2;
const MAX_ZOOM = 3;
const MIN_LEGIBLE_ZOOM = 0.91; // The smallest label is 11 px, and 10 px at this zoom.
const REVEAL_MARGIN = 6;
const CAPTION_HEIGHT = 26; // A sticky caption covers the top of the viewport.

class Viewport {
  #element;
  #zoom = 1;
  #isZoomManual = false;
  #pinchDistance = 0;

  constructor(element) {
    this.#element = element;
    element.addEventListener("pointerdown", (event) => {
      if (event.pointerType === "mouse") element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      const isDragging =
        event.pointerType === "mouse" && element.hasPointerCapture(event.pointerId);
      if (isDragging) element.scrollBy(-event.movementX, -event.movementY);
    });
    element.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    for (const type of ["touchstart", "touchmove"]) {
      element.addEventListener(type, (event) => this.#handleTouch(event), { passive: false });
    }
  }

  /** Multiplies the zoom by `factor`, keeping the client point `anchor` (or the centre) still. */
  zoomBy(factor, anchor) {
    const element = this.#element;
    const bounds = element.getBoundingClientRect();
    const x = anchor ? anchor.x - bounds.left : bounds.width / 2;
    const y = anchor ? anchor.y - bounds.top : bounds.height / 2;
    const { scrollLeft, scrollTop } = element;
    const oldZoom = this.#zoom;
    this.#setZoom(oldZoom * factor);
    this.#isZoomManual = true;
    const ratio = this.#zoom / oldZoom;
    element.scrollTo((scrollLeft + x) * ratio - x, (scrollTop + y) * ratio - y);
  }

  /** Zooms so that the widest diagram fits, however small that makes its labels. */
  fitWidth() {
    this.#setZoom(this.#computeFittingZoom());
    this.#isZoomManual = true;
  }

  /** Fits the width as far as labels stay legible, unless the user has chosen a zoom. */
  applyDefaultZoom() {
    if (!this.#isZoomManual) this.#setZoom(Math.max(MIN_LEGIBLE_ZOOM, this.#computeFittingZoom()));
  }

  /** Scrolls as little as possible to show the first of `targets`, and all others that fit. */
  revealElements(targets) {
    const element = this.#element;
    const bounds = element.getBoundingClientRect();
    const unbounded = { min: -Infinity, max: Infinity };
    let [xOffsets, yOffsets] = [unbounded, unbounded];
    for (const target of targets) {
      const { left, right, top, bottom } = target.getBoundingClientRect();
      const x = restrictOffsets(
        xOffsets,
        left - bounds.left,
        right - bounds.left,
        element.clientWidth,
      );
      const y = restrictOffsets(
        yOffsets,
        top - bounds.top - CAPTION_HEIGHT,
        bottom - bounds.top,
        element.clientHeight,
      );
      if (x.min <= x.max && y.min <= y.max) [xOffsets, yOffsets] = [x, y];
    }
    element.scrollBy(getSmallestOffset(xOffsets), getSmallestOffset(yOffsets));
  }

  #computeFittingZoom() {
    const widths = [...this.#element.querySelectorAll("svg")].map(
      (svg) => svg.viewBox.baseVal.width,
    );
    return Math.min(1.1, this.#element.clientWidth / Math.max(1, ...widths));
  }

  #setZoom(zoom) {
    this.#zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, zoom));
    this.#element.style.setProperty("--zoom", this.#zoom);
  }

  #handleWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-event.deltaY / 300), { x: event.clientX, y: event.clientY });
  }

  #handleTouch(event) {
    if (event.touches.length !== 2) return;
    if (event.cancelable) event.preventDefault();
    const [first, second] = event.touches;
    const distance = Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
    if (event.type === "touchmove" && this.#pinchDistance) {
      const anchor = {
        x: (first.clientX + second.clientX) / 2,
        y: (first.clientY + second.clientY) / 2,
      };
      this.zoomBy(distance / this.#pinchDistance, anchor);
    }
    this.#pinchDistance = distance;
  }
}

/**
 * Returns the scroll offsets from `min` to `max` that also show the range `start` to `end`,
 * or its beginning if it is larger than `viewportSize`.
 */
function restrictOffsets({ min, max }, start, end, viewportSize) {
  const startOffset = start - REVEAL_MARGIN;
  const endOffset = Math.min(startOffset, end + REVEAL_MARGIN - viewportSize);
  return { min: Math.max(min, endOffset), max: Math.min(max, startOffset) };
}

function getSmallestOffset({ min, max }) {
  return Math.min(max, Math.max(min, 0));
}
