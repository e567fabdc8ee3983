// The run's state and its stages. The other parts of the page hear of them from here.
import { add, ask, askJson, askState, count, counted, damageOf, disable, element, isBusy, repeat, show, showStatus } from "./common.js";
import { keepFiles, showFiles } from "./files.js";
import { showLearning } from "./learning.js";
import { tellPicture } from "./picture.js";

let last = null; // the state that the run last gave
let hasOutcome = false;

// `gone` is why the program cannot be asked for anything, if it cannot.
function showRun(status, reason, gone = "") {
  showStatus(status, [reason, last && damageOf(last), gone].filter(Boolean).join(" "), status === "finished" && last.damaged > 0);
  element("load").classList.toggle("stale", status !== "running");
  disable("pause", gone || (last?.ended && "The run has ended."));
  tellPicture(last, gone);
  if (last) showFiles(last, gone);
}

function reasonFor(state) {
  const seconds = Math.round(state.idle_seconds);
  return {
    stalled: state.frames ? `No frame has come for ${seconds} s.` : `No frame has come yet, after ${seconds} s.`,
    reconnecting: `A source was lost, and is being tried again. The last frame came ${seconds} s ago.`,
    stopped: `The run was stopped after ${counted(state.frames, "frame")}. Its outputs are complete up to there.`,
    failed: `The run ended with an error: ${state.reason}.`,
  }[state.state];
}

function limitOf({ limit, waiting }) {
  if (!limit) return "";
  if (limit === "source") return "The source sets the rate: the stages keep up with it.";
  return `The ${limit} stage has the most work, ${waiting
    ? "but the run mostly waits: for its input, for the reader of an output, or for a core." : "and sets the rate."}`;
}

function showStages(state) {
  element("stages").replaceChildren();
  for (const stage of state.stages) {
    const row = add(element("stages"), "tr", stage.name === state.limit && !state.waiting ? { class: "limit" } : {});
    const figures = [stage.rate, stage.cpu_ms, stage.latency_ms, stage.queue].map((value) => value.toFixed(value < 1000 ? 1 : 0));
    for (const cell of [stage.name + (stage.processes > 1 ? ` ×${stage.processes}` : ""), ...figures, count(stage.dropped)])
      add(row, "td", {}, cell);
  }
  const skipped = state.stages.some((stage) => stage.name === "learn" && stage.dropped);
  show("limit", [limitOf(state), skipped ? "The frames that learning drops are still matched." : ""].join(" "));
}

function showState(state) {
  last = state;
  showRun(state.state, reasonFor(state));
  show("rate", state.rate.toFixed(1));
  show("source-rate", state.source_rate ? `; the source has ${+state.source_rate.toFixed(1)}` : "");
  show("latency", state.latency_ms.toFixed(0));
  show("dropped", count(state.dropped));
  show("about", `Model: ${state.model}${state.restarts ? ` · ${counted(state.restarts, "stage")} restarted` : ""}`);
  showStages(state);
  show("download", `Download model, version ${state.version}`);
  element("download").hidden = element("model").hidden = !state.has_model;
  element("pause").hidden = element("learning").hidden = !state.learning;
  if (state.learning) showLearning(state.learning, state.ended);
  show("loops", count(state.loops ?? 0));
  element("loop-count").hidden = state.loops === null;
}

async function updateState() {
  const before = last, state = await askState((reason) => { if (!last?.ended) showRun("stalled", "", reason); });
  if (last === before) showState(state); // or else the end has overtaken this answer
}

// The program answers this as it ends, so a page that is busy, or asleep in a hidden tab, learns how.
async function awaitEnd() {
  if (hasOutcome) return;
  const end = await askJson("end", "GET", { seconds: 0 });
  hasOutcome = end.ended;
  keepFiles(end);
  showState(end);
}

// A run that has said how it ended is expected to go away.
function lostContact() {
  if (last?.ended) showRun(last.state, reasonFor(last), "The program has ended, so this page no longer changes, and the controls that need it are off.");
  else showRun("unreachable", "", "The program does not answer: it may have been killed. This is the last that it sent.");
}

// These change only while the run learns, and cost it a picture each time.
function part(id, keyOf) {
  let fetched;
  return async () => {
    const key = last && keyOf(last);
    if (document.hidden || !key || key === fetched) return;
    element(id).innerHTML = await (await ask(id)).text();
    fetched = key;
  };
}

repeat(() => 1000, awaitEnd);
repeat(() => isBusy(last) ? 1000 : 400, updateState, lostContact);
repeat(() => 1000, part("pairs", ({ learning }) => learning?.pairs));
repeat(() => element("filters").firstChild ? 4000 : 400,
  part("filters", ({ version, learning, ended }) => [version, learning?.rbm_updates, ended].join()));
