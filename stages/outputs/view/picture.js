// Which frame is shown and how: fetching, freezing and stepping, zooming, and choosing a target.
import { camera, canvas, holds, offerZoom, pan, panes, toPicture } from "./canvas.js";
import { ask, askJson, count, counted, disable, element, isBusy, notify, refused, repeat, sentence, show } from "./common.js";
import { draw, nameOf } from "./drawing.js";
import { inspect } from "./inspector.js";

const VIEWS = ["tracks", "matches", "loop"], TRAIL_POINTS = 6, LEAST_DRAG = 5;
let view = "tracks", state = null, gone = "", scene = null;
let frozen = null; // the first, the last and the wanted number of the frames that the run holds for us, and their `loop`
let fetched = ""; // what the scene was fetched for, so that nothing is fetched twice
let pointer = null, drag = null, boxing = false;

export function tellPicture(latest, whyGone) {
  [state, gone] = [latest, whyGone];
  if (state) showTarget(state.target);
  element("loop").hidden = (state?.loops ?? null) === null;
  showControls();
}

function showTarget(target) {
  element("target").hidden = !target;
  if (!target) return;
  const { kind, frame, failure, follow, live } = target;
  show("following", failure ? `The ${kind} is no longer followed. ${sentence(failure)}`
    : `The ${kind} that was chosen in frame ${count(frame)} is followed, on this page only.` +
      (follow ? ` To have it in the records, run ${live ? "without --live and " : ""}with --follow ${follow}` : ""));
}

function redraw() {
  if (!scene) return;
  const box = drag?.boxing && drag.moved ? [drag.from, pointer] : null;
  show("legend", draw(scene, null, box));
  const pointed = inspect(scene, drag?.moved ? null : pointer);
  if (pointed) draw(scene, pointed, box);
  canvas.classList.toggle("held", boxing || camera.zoom > 1);
}

async function withImage(frame) {
  if (!frame) return null;
  const image = Object.assign(new Image(), { src: frame.picture });
  await image.decode();
  return { ...frame, image };
}

// A trail joins the places at which this page has seen a track.
function trailsOf({ record }) {
  const since = record.frame - scene?.latest.record.frame;
  if (since === 0) return scene.trails;
  const earlier = since > 0 ? scene.trails : new Map();
  return new Map(record.tracks.map((id, j) => [id, [record.keypoints[j], ...earlier.get(id) ?? []].slice(0, TRAIL_POINTS)]));
}

function describe({ latest: { record }, reference, isLoop }) {
  if (isLoop) {
    const { frame, matches } = record.loop;
    return `Frame ${count(record.frame)}${frozen ? " (frozen)" : ""} is back at the place of frame ${count(frame)}` +
      `${reference ? "" : ", whose picture is no longer kept"} · ${counted(matches.length, "match", "matches")}`;
  }
  return [`Frame ${count(record.frame)}${frozen ? " (frozen)" : ""}, ${record.reference === null ? "no reference" : `against ${count(record.reference)}`}`,
    counted(record.keypoints.length, "keypoint"), record.geometry?.kind ?? "no geometry", `model version ${record.model}`].join(" · ");
}

// The picture stands still under a pointer that may be choosing a target.
const isAiming = () => drag && (drag.boxing || !drag.moved);

async function update() {
  if (!state || gone || document.hidden || isAiming()) return;
  const isLoop = view === "loop", moving = !isLoop && !frozen && state.state === "running";
  const path = isLoop ? "loop" : frozen ? `frozen/${frozen.at}` : view === "matches" || pointer || !moving ? "frames" : "frame";
  const wanted = [view, path, state.choice, frozen ? frozen.last : isLoop ? state.loops : state.frames].join();
  if (wanted === fetched && !moving) return;
  const held = frozen, reply = (isLoop && frozen?.loop) || await askJson(path);
  const [latest, reference] = await Promise.all([reply.latest, reply.reference].map(withImage));
  if (isAiming() || held !== frozen) return;
  if (isLoop && frozen) frozen.loop = reply;
  fetched = wanted;
  if (!latest) {
    show("caption", isLoop ? "No loop has been found." : frozen ? "That frame is no longer kept." : "Waiting for the first frame");
    return;
  }
  const { record } = latest;
  scene = { reply, latest, reference, isLoop, paired: view !== "tracks" && reference !== null, matches: (isLoop ? record.loop : record).matches, trails: trailsOf(latest) };
  redraw();
  show("caption", describe(scene));
  show("source", nameOf(record));
  show("count", count(scene.matches.length));
}

function showControls() {
  for (const name of VIEWS) element(name).ariaPressed = name === view;
  element("freeze").ariaPressed = frozen !== null;
  element("box").ariaPressed = boxing;
  for (const id of [...VIEWS, "freeze", "box", "unfollow"]) disable(id, gone);
  const still = gone || (view === "loop" && "A loop has no frames before and after it.");
  disable("back", still || (frozen?.at <= frozen?.first && "No earlier frame is kept."));
  disable("forward", still || (!(frozen?.at < frozen?.last) && "This is the newest frame."));
}

// Holds the frame that is shown, if the run still has it, and then moves by so many frames.
async function step(by) {
  if (!frozen) {
    const span = await askJson("freeze", "POST").catch(refused("The picture cannot be frozen"));
    if (!span || span.last < 0) return;
    frozen = { ...span, at: scene?.isLoop ? span.last : scene?.latest.record.frame ?? span.last, loop: scene?.isLoop && scene.reply };
  }
  frozen.at = Math.min(Math.max(frozen.at + by, frozen.first), frozen.last);
  showControls();
}

function thaw() {
  frozen = null;
  showControls();
}

async function follow(from, to) {
  const pane = panes.find((one) => holds(one, from));
  if (!pane) return;
  const [a, b] = [from, to ?? from].map((point) => toPicture(pane, point));
  const numbers = [Math.min(a[0], b[0]), Math.min(a[1], b[1]), ...(to ? [Math.abs(a[0] - b[0]), Math.abs(a[1] - b[1])] : [])];
  const target = `${numbers.map((value) => +value.toFixed(1)).join()}@${pane.frame.record.frame}`;
  notify(gone && `That cannot be followed. ${gone}`);
  if (!gone) await ask(`follow/${target}`, "POST").catch(refused("That cannot be followed"));
}

function choose() {
  view = VIEWS.find((name) => location.hash === `#view=${name}`) ?? "tracks";
  showControls();
}

canvas.onpointerdown = (event) => {
  pointer = [event.offsetX, event.offsetY];
  drag = { from: pointer, boxing: boxing || event.shiftKey || (camera.zoom === 1 && event.pointerType === "mouse") };
  canvas.setPointerCapture(event.pointerId);
  element("inspector").dataset.touched = event.pointerType === "touch";
  redraw();
};
canvas.onpointermove = (event) => {
  const before = pointer;
  pointer = [event.offsetX, event.offsetY];
  if (drag) drag.moved ||= Math.hypot(pointer[0] - drag.from[0], pointer[1] - drag.from[1]) > LEAST_DRAG;
  if (drag?.moved && !drag.boxing && panes.length) pan(before, pointer);
  redraw();
};
canvas.onpointerup = () => {
  if (drag && (!drag.moved || drag.boxing)) follow(drag.from, drag.moved ? pointer : null);
  drag = null;
  redraw();
};
// A finger leaves as soon as it is lifted, and what it touched should stay on show.
canvas.onpointerleave = canvas.onpointercancel = (event) => {
  if (event.pointerType === "touch" && event.type === "pointerleave") return;
  pointer = drag = null;
  redraw();
};
onkeydown = ({ key, altKey }) => {
  const id = { ArrowLeft: "back", ArrowRight: "forward", Escape: "close" }[key];
  if (id && !altKey) element(id).click();
};
onresize = redraw;
onhashchange = choose;

for (const name of VIEWS) element(name).onclick = () => location.replace(`#view=${name}`);
element("freeze").onclick = () => frozen ? thaw() : step(0);
element("back").onclick = () => step(-1);
element("forward").onclick = () => step(1);
element("box").onclick = () => {
  boxing = !boxing;
  showControls();
  redraw();
};
element("unfollow").onclick = () => ask("unfollow", "POST").catch(refused("That was not done"));
element("close").onclick = () => {
  pointer = null;
  redraw();
};

offerZoom(redraw);
choose();
// Waiting in proportion to a frame's cost keeps the page's share of the machine small.
repeat((took) => frozen || state?.ended ? 80 : Math.min(Math.max(60, (isBusy(state) ? 12 : 3) * took), 1000), update);
