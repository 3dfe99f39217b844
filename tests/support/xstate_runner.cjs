// Runs machines in the real XState. Reads a JSON list of cases on standard input, and writes a
// list of traces: one observation after the start and one after each step.
const fs = require("node:fs");
const xstate = require(process.argv[2]);

const MAX_MICROSTEPS = 100;

// Replaces the JSON forms of built-in actions and guards with XState's own.
function reviveBuiltIns(key, value) {
  switch (value?.type) {
    case "xstate.raise":
      return xstate.raise(value.event);
    case "not":
      return xstate.not(value.params.guard);
    case "and":
      return xstate.and(value.params.guards);
    case "stateIn":
      return xstate.stateIn(value.params.stateValue);
    default:
      return value;
  }
}

// An actor that runs until it is sent its outcome.
const jobLogic = {
  getInitialSnapshot: () => ({ status: "active" }),
  transition: (snapshot, event) =>
    ({
      success: { status: "done" },
      failure: { status: "error", error: "failed" },
    })[event.type] ?? { status: "stopped" },
  getPersistedSnapshot: (snapshot) => snapshot,
};

function runCase({ config, guards, actions, jobs, initial_guards: initialGuards, steps }) {
  let guardResults = initialGuards;
  const actionLog = [];
  const implement = (names, build) => Object.fromEntries(names.map((name) => [name, build(name)]));
  const machine = xstate.createMachine(
    { ...config, options: { maxIterations: MAX_MICROSTEPS } },
    {
      guards: implement(guards, (name) => () => guardResults[name]),
      actions: implement(actions, (name) => () => actionLog.push(name)),
      actors: implement(jobs, () => jobLogic),
    },
  );
  const clock = new xstate.SimulatedClock();
  const actor = xstate.createActor(machine, { clock });
  actor.subscribe({ error() {} });
  const listJobs = () =>
    Object.values(actor.getSnapshot().children).filter(
      (child) => child?.getSnapshot().status === "active",
    );
  const trace = [];
  const observe = () => {
    const snapshot = actor.getSnapshot();
    if (snapshot.status === "error") {
      trace.push({ error: String(snapshot.error) });
      return false;
    }
    const leaves = snapshot._nodes.filter((node) => ["atomic", "final"].includes(node.type));
    trace.push({
      leaves: leaves.map((node) => node.key).sort(),
      actions: actionLog.splice(0),
      jobs: snapshot.status === "active" ? listJobs().map((child) => child.src).sort() : [],
      tags: [...snapshot.tags].sort(),
      is_done: snapshot.status === "done",
    });
    return true;
  };

  actor.start();
  if (!observe()) return trace;
  for (const step of steps) {
    guardResults = step.guards;
    if (actor.getSnapshot().status === "active") {
      if (step.event) {
        actor.send({ type: step.event });
      } else if (step.outcome) {
        const [job] = listJobs().sort((a, b) => (a.src < b.src ? -1 : 1));
        job?.send({ type: step.outcome });
      } else if (clock.timeouts.size) {
        const dueTimes = [...clock.timeouts.values()].map(({ start, timeout }) => start + timeout);
        clock.set(Math.min(...dueTimes));
      }
    }
    if (!observe()) break;
  }
  return trace;
}

console.warn = () => {};
const cases = JSON.parse(fs.readFileSync(0, "utf8"), reviveBuiltIns);
process.stdout.write(JSON.stringify(cases.map(runCase)));
