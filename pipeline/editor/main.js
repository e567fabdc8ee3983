// The editor's state, its buttons and its keys.
import { ask, askState, count, counted, damageOf, element, notify, refused, repeat, saveAs, sentence, show, showStatus } from "./common.js";
import * as player from "./player.js";
import { TOOLS, chooseTool, redraw } from "./scene.js";
import { editName, showFrameInStrips, showStrips } from "./strips.js";
import * as model from "./targets.js";

let state = null, reachable = true;
const writing = new Set(); // the downloads that the program is making
const fileName = () => state.source.split("/").at(-1);
const status = () => !reachable ? "unreachable" : model.isCurrent(state) ? state.state : model.targets.length ? "tracking" : "ready";

function reasonFor(now) {
  if (now === "unreachable") return "The program does not answer. Your targets are saved: run the same command again, and open the address that it prints.";
  if (now === "failed") return `Tracking failed. ${sentence(state.reason)}`;
  if (state.reason) return `The clip cannot be read past frame ${count(state.frames - 1)}. ${sentence(state.reason)}`;
  return damageOf(state);
}

function progressFor(now) {
  const { steps, frames } = state;
  if (!model.targets.length) return "There are none yet. Find a frame that shows the thing well, and mark it there.";
  if (now !== "tracking") return "A strip shows the confidence through the clip: amber is doubtful, and red is hidden.";
  return !model.isCurrent(state) || !steps ? "Starting to track…"
    : steps <= frames ? `Tracking forward: frame ${count(steps)} of ${count(frames)}` : `Tracking back: ${counted(2 * frames - 1 - steps, "frame")} to go`;
}

function showControls() {
  const now = status(), target = model.selection(), frame = player.wanted;
  showStatus(now, reasonFor(now));
  show("source", state.source + (state.inputs > 1 ? ` and ${count(state.inputs - 1)} more` : ""));
  show("progress", progressFor(now));
  show("play", player.playing ? "Pause" : "Play");
  element("scrub").max = element("number").max = state.frames - 1;
  element("scrub").value = frame;
  if (document.activeElement !== element("number")) element("number").value = frame;
  const shown = player.shown?.record.frame, inFile = state.start + shown * state.every;
  show("caption", shown === undefined ? "" : [`Frame ${count(shown)}`, `the last is ${count(state.frames - 1)}`,
    ...(inFile !== shown && state.inputs === 1 ? [`frame ${count(inFile)} of the file`] : []),
    ...(shown !== frame && !player.playing ? [`fetching ${count(frame)}`] : []),
    ...(state.complete ? [] : [`still reading the clip, at frame ${count(state.read)}`])].join(" · "));
  for (const id of [...TOOLS, "back", "play", "forward", "scrub", "number"]) element(id).disabled = !reachable;
  element("undo").disabled = !reachable || !model.undoable.length;
  element("redo").disabled = !reachable || !model.redoable.length;
  element("doubt").disabled = !reachable || !model.targets.length;
  element("unplace").disabled = !reachable || !(target?.places.length > 1 && target.places.some(([at]) => at === frame));
  element("retry").hidden = now !== "failed";
  for (const button of element("downloads").children)
    button.disabled = writing.has(button.name) || !(now === "finished" || (button.name === "targets.csv" && ["tracking", "failed"].includes(now)));
  show("waiting", writing.size ? `Writing ${[...writing].join(" and ")}…` : now === "tracking" ? "The paths can be downloaded when tracking has finished." : "");
}

async function download(name) {
  writing.add(name);
  showControls();
  await ask(name, "GET", { seconds: 0 }).then(async (reply) => saveAs(`${fileName().replace(/\.[^.]*$/, "")}-${name}`, await reply.blob()))
    .catch(refused("That cannot be downloaded"));
  writing.delete(name);
  showControls();
}

function goToDoubt() {
  const found = model.nextDoubt(player.wanted, state.frames);
  notify(found ? "" : `${model.selection()?.name ?? "What is tracked"} has no doubtful stretch${status() === "finished" ? "" : " so far"}.`);
  if (!found) return;
  model.select(found.target.id);
  player.go(found.frame);
}

function revert(from, to) {
  const frame = model.revert(from, to);
  if (frame >= 0) player.go(frame);
}

const actions = {
  back: () => player.go(player.wanted - 1), forward: () => player.go(player.wanted + 1), play: player.playOrPause,
  undo: () => revert(model.undoable, model.redoable), redo: () => revert(model.redoable, model.undoable),
  doubt: goToDoubt, unplace: () => model.unplace(model.selection(), player.wanted), retry: model.retry,
};
for (const [id, action] of Object.entries(actions)) element(id).onclick = action;
for (const button of element("downloads").children) button.onclick = () => download(button.name);
element("scrub").oninput = ({ target }) => player.go(target.valueAsNumber);
element("number").onchange = ({ target }) => player.go(Math.floor(target.valueAsNumber) || 0);
// A button that was clicked keeps no focus, or the space bar would press it again.
onclick = ({ target, detail }) => { if (detail && target.matches("button")) target.blur(); };

onkeydown = (event) => {
  const { key, shiftKey, target } = event, selected = model.selection(), stride = shiftKey ? 10 : 1;
  if (!state || !reachable || event.altKey || target.matches("input:not([type=range])") || (target.matches("button") && [" ", "Enter"].includes(key))) return;
  const action = event.ctrlKey || event.metaKey ? { z: shiftKey ? actions.redo : actions.undo, y: actions.redo }[key.toLowerCase()] : {
    ArrowLeft: () => player.go(player.wanted - stride), ArrowRight: () => player.go(player.wanted + stride),
    Home: () => player.go(0), End: () => player.go(Infinity), " ": actions.play, n: goToDoubt, N: goToDoubt,
    1: () => chooseTool("point"), 2: () => chooseTool("box"), 3: () => chooseTool("plane"),
    Enter: () => editName(selected?.id), Delete: () => selected && model.remove(selected), Escape: () => { chooseTool(); model.select(null); },
  }[key];
  if (!action) return;
  event.preventDefault();
  action();
};
onresize = redraw;

model.listeners.push(redraw, () => showStrips(state.frames), showControls);
player.listeners.push(redraw, showFrameInStrips, showControls);

async function update() {
  const frames = state?.frames, latest = await askState((reason) => showStatus("stalled", reason));
  reachable = true;
  state ??= latest;
  await model.catchUp(latest); // so that it is not called finished before its paths are here
  player.tellPlayer(state = latest);
  if (frames !== state.frames) showStrips(state.frames);
  showControls();
}

repeat((took) => Math.min(Math.max(200, 4 * took), 2000), update, () => {
  reachable = false;
  if (state) showControls();
  else showStatus("unreachable", reasonFor("unreachable"));
});
