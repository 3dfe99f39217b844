// DOM helpers. Values from the run are only ever inserted as text nodes, never as markup.

const getById = (id) => document.getElementById(id);
const runDocument = JSON.parse(getById("document").textContent);

/** Returns the text for `key` in the page's language, with `values` in its `{}` placeholders. */
function translate(key, ...values) {
  return runDocument.texts[key].replaceAll("{}", () => values.shift());
}

function formatSender(sender) {
  return runDocument.texts[`actor_${sender}`] ?? sender;
}

/** Returns a new element for a selector such as `p.bubble.user`. Falsy children are skipped. */
function createElement(selector, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  element.classList.add(...classNames);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Returns a description list of `[term, description]` pairs, or null if there are none. */
function createDescriptionList(pairs) {
  const items = pairs.flatMap(([term, value]) => [
    createElement("dt", term),
    createElement("dd", value),
  ]);
  return items.length ? createElement("dl", items) : null;
}

function createStatusBadge(status) {
  return createElement(`span.badge.${status}`, translate(`status_${status}`));
}

function createRejection({ ref, event, code, reason }) {
  return createElement(
    "div.problem.rejection",
    createElement("strong", translate("rejected_event", event)),
    createElement("span.secondary", `${code} · ${ref}`),
    createElement("p", reason),
  );
}

function createFailure({ location, message, expected, actual }) {
  const comparison = [
    [translate("expected"), expected],
    [translate("actual"), actual],
  ];
  return createElement(
    "div.problem.failure",
    createElement("strong", `${translate("failed_expectation")}: ${message}`),
    expected !== null && createDescriptionList(comparison),
    createElement("p.secondary", location),
  );
}

function createStateChange({ ref, exited, entered }) {
  return createElement(
    "p.state-change",
    createElement("span.secondary", ref),
    createElement("span", exited.join(", ") || translate("created")),
    " ",
    createElement("strong", `→ ${entered.join(", ")}`),
  );
}

/** Marks `button` as unavailable. Unlike `disabled`, this does not take away keyboard focus. */
function setUnavailable(button, isUnavailable) {
  button.setAttribute("aria-disabled", isUnavailable);
}
