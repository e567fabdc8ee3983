// The editor's picture: draws the targets on the frame, and takes clicks, drags and pinches on it.
import { canvas, drawPicture, label, layOut, line, offerZoom, pan, panes, pen, ring, toCanvas, toPicture, zoom } from "./canvas.js";
import { element, notify, show } from "./common.js";
import { go, playing, shown } from "./player.js";
import { colourOf, correct, create, gradeAt, kindOf, select, selected, sightingAt, targets } from "./targets.js";

const TRAIL_FRAMES = 15, MOST_LABELS = 30, LEAST_DRAG = 4, REACH = { mouse: 12, pen: 16, touch: 24 };
const HINTS = { point: "Click to add a point. Drag a target to correct it.", box: "Drag a box round the thing to follow.",
  plane: "Click the four corners of a flat surface." };
export const TOOLS = Object.keys(HINTS);

let tool = "point", begun = null; // the frame and the corners of a plane that is being placed
let drag = null; // { from, to, moved }, with the `handle` that it holds, or `draws` for a new box
const pointers = new Map();

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const boxOf = ([left, top], [right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];

// A handle that has left the picture waits at its edge, so that it can be dragged back.
function onPicture([x, y]) {
  const { width, height } = shown.record;
  return [Math.min(Math.max(x, 0), width - 1), Math.min(Math.max(y, 0), height - 1)];
}

// Each corner moves alone, and the middle moves them all.
function handlesOf(target, corners) {
  const middle = { target, corners, corner: null, point: middleOf(corners) };
  return [middle, ...(corners.length > 1 ? corners.map((point, corner) => ({ ...middle, corner, point })) : [])];
}

function handleNear(pointer, reach) {
  const distanceTo = ({ target, point }) => apart(toCanvas(panes[0], onPicture(point)), pointer) - (target.id === selected ? 3 : 0);
  return targets.flatMap((target) => handlesOf(target, sightingAt(target, shown.record.frame).corners))
    .filter((handle) => distanceTo(handle) < reach).sort((a, b) => distanceTo(a) - distanceTo(b))[0];
}

// The handle keeps its distance from the pointer, so that a finger need not cover it.
function draggedCorners() {
  const { target, corners, corner, point } = drag.handle, start = onPicture(point);
  const now = start.map((value, axis) => value + (drag.to[axis] - drag.from[axis]) / panes[0].scale);
  if (corner === null) return corners.map((one) => one.map((value, axis) => value + onPicture(now)[axis] - point[axis]));
  return kindOf(target) === "box" ? boxOf(now, corners[(corner + 2) % 4]) : corners.map((one, k) => k === corner ? now : one);
}

function outlined(colour, points, width) {
  line("#000a", points, width + 2);
  line(colour, points, width);
}

function drawTrail(target) {
  const { frame } = shown.record;
  for (const way of [-1, 1]) {
    const points = [];
    for (let k = 0; k <= TRAIL_FRAMES && gradeAt(target, frame + way * k); k++)
      points.push(toCanvas(panes[0], middleOf(sightingAt(target, frame + way * k).corners)));
    pen.setLineDash(way > 0 ? [3, 3] : []);
    line(colourOf(target), points, 1.5);
  }
  pen.setLineDash([]);
}

function drawTarget(target) {
  const held = drag?.moved && drag.handle?.target.id === target.id, isSelected = target.id === selected;
  const { corners, confidence, placed } = held ? { corners: draggedCorners(), confidence: 1, placed: true } : sightingAt(target, shown.record.frame);
  const colour = colourOf(target), points = corners.map((corner) => toCanvas(panes[0], corner)), width = isSelected ? 2.5 : 1.5;
  const handles = handlesOf(target, corners).map(({ point }) => toCanvas(panes[0], onPicture(point)));
  if (isSelected || targets.length <= MOST_LABELS) {
    drawTrail(target);
    const text = target.name + (confidence === null ? ", not tracked yet" : confidence < 0.5 ? ", hidden" : ""), [x, y] = handles[1] ?? handles[0];
    label(text, [x + 10, y - 28], "#000b", colour);
  }
  pen.setLineDash(confidence >= 0.5 ? [] : [4, 3]);
  if (points.length > 1) outlined(colour, [...points, points[0]], width);
  for (const handle of handles) {
    const radius = points.length > 1 ? 4 : 9;
    ring("#000a", handle, radius, width + 2);
    ring(placed ? "#fff" : colour, handle, radius, width);
    if (points.length === 1) ring(colour, handle, 0.8, 1.6);
  }
  pen.setLineDash([]);
}

export function redraw() {
  if (!shown) return;
  if (begun?.frame !== shown.record.frame) begun = null;
  layOut([shown]);
  drawPicture(panes[0], 1);
  targets.forEach(drawTarget);
  if (drag?.moved && drag.draws) outlined("#fff", [...boxOf(drag.from, drag.to), drag.from], 2);
  const corners = begun?.corners.map((corner) => toCanvas(panes[0], corner)) ?? [];
  outlined("#fff", corners, 2);
  for (const corner of corners) ring("#fff", corner, 4, 2);
  show("hint", begun ? `Click corner ${corners.length + 1} of 4.` : HINTS[tool]);
}

// Also gives up a plane or a drag that is under way.
export function chooseTool(name = tool) {
  tool = name;
  begun = drag = null;
  for (const other of TOOLS) element(other).ariaPressed = other === tool;
  redraw();
}

// They may be clicked in any order.
function clockwiseFromTopLeft(corners) {
  const [x, y] = middleOf(corners), angleOf = (corner) => Math.atan2(corner[1] - y, corner[0] - x);
  const turning = [...corners].sort((a, b) => angleOf(a) - angleOf(b)), sums = turning.map((corner) => corner[0] + corner[1]);
  const first = sums.indexOf(Math.min(...sums));
  return [...turning.slice(first), ...turning.slice(0, first)];
}

function addCorner(frame, point) {
  begun = { frame, corners: [...begun?.corners ?? [], point] };
  if (begun.corners.length < 4) return;
  const corners = clockwiseFromTopLeft(begun.corners);
  begun = null;
  create("plane", frame, corners);
}

function finishDrag() {
  const { frame } = shown.record, [from, to] = [drag.from, drag.to].map((pointer) => toPicture(panes[0], pointer));
  if (drag.moved && drag.handle) correct(drag.handle.target, frame, draggedCorners());
  else if (drag.moved && drag.draws) create("box", frame, boxOf(onPicture(from), onPicture(to)));
  else if (drag.moved || drag.handle || !drag.adds) return;
  else if (tool === "plane") addCorner(frame, from);
  else if (apart(from, onPicture(from)) > 0.75) select(null);
  else if (tool === "point") create("point", frame, [onPicture(from)]);
  else notify("To add a box, drag from one of its corners to the opposite one.");
}

function pinch(before, after) {
  pan(middleOf(before), middleOf(after));
  redraw();
  zoom(apart(...after) / Math.max(apart(...before), 1), middleOf(after));
}

canvas.onpointerdown = (event) => {
  if (!shown || !panes.length) return;
  const from = [event.offsetX, event.offsetY], adds = event.button === 0 && !playing;
  go(shown.record.frame);
  document.activeElement.blur();
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, from);
  const handle = adds && !begun && !event.shiftKey && pointers.size === 1 ? handleNear(from, REACH[event.pointerType] ?? REACH.mouse) : null;
  drag = pointers.size > 1 ? null : { from, to: from, handle, adds, draws: adds && !handle && tool === "box" };
  if (handle) select(handle.target.id);
};
canvas.onpointermove = (event) => {
  const to = [event.offsetX, event.offsetY], before = [...pointers.values()];
  if (!pointers.has(event.pointerId)) {
    canvas.style.cursor = panes.length && !begun && handleNear(to, REACH.mouse) ? "move" : "";
    return;
  }
  pointers.set(event.pointerId, to);
  if (pointers.size === 2) pinch(before, [...pointers.values()]);
  if (drag) {
    drag.moved ||= apart(to, drag.from) > (event.pointerType === "touch" ? 2 : 1) * LEAST_DRAG;
    if (drag.moved && !drag.handle && !drag.draws) pan(drag.to, to);
    drag.to = to;
  }
  redraw();
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  pointers.delete(event.pointerId);
  if (drag && event.type === "pointerup") finishDrag();
  drag = null;
  redraw();
};
canvas.oncontextmenu = (event) => event.preventDefault(); // the right button pans

for (const name of TOOLS) element(name).onclick = () => chooseTool(name);
offerZoom(redraw);
chooseTool();
