// The targets, their changes, and what is known of their paths. A target is { id, name, places }, and
// a place is [frame, ...numbers], as in --follow. Neither is ever changed, so undoing keeps old lists.
import { ask, askJson, notify, sentence } from "./common.js";

// How good a path is in a frame. A result never replaces a better one.
export const UNKNOWN = 0, STALE = 1, FORWARD = 2, PREVIEW = 3, BOTH_WAYS = 4;
export const DOUBTFUL = 0.7;

export let targets = [], selected = null;
export const undoable = [], redoable = [];
export const listeners = [];
const paths = new Map(); // by id: a confidence and the corners for each frame, and their `grades`
let lastId = 0, saved = { revision: -1, moves: -1 }, unsaved = 0, saving = Promise.resolve(), fetched = {};

const announce = () => listeners.forEach((listener) => listener());
export const kindOf = ({ places }) => ({ 3: "point", 5: "box", 9: "plane" })[places[0].length];
export const colourOf = ({ id }) => `hsl(${(163 + 137.5 * id) % 360} 100% 65%)`;
export const selection = () => targets.find(({ id }) => id === selected);
export const isCurrent = (state) => !unsaved && state.moves === saved.moves;
const strideOf = (target) => kindOf(target) === "point" ? 3 : 9;

export function select(id) {
  selected = id;
  announce();
}

export function gradeAt(target, frame) {
  return paths.get(target.id)?.grades[frame] ?? UNKNOWN;
}

export function confidenceAt(target, frame) {
  return paths.get(target.id).values[frame * strideOf(target)];
}

const paired = (numbers) => Array.from({ length: numbers.length / 2 }, (_, k) => [numbers[2 * k], numbers[2 * k + 1]]);

function cornersOf([, ...numbers]) {
  const [x, y, width, height] = numbers;
  return paired(numbers.length === 4 ? [x, y, x + width, y, x + width, y + height, x, y + height] : numbers);
}

// Where nothing is known yet, it is where it was placed in the nearest frame, and has no confidence.
export function sightingAt(target, frame) {
  const nearest = target.places.reduce((a, b) => Math.abs(b[0] - frame) < Math.abs(a[0] - frame) ? b : a);
  if (nearest[0] === frame) return { corners: cornersOf(nearest), confidence: 1, placed: true };
  if (!gradeAt(target, frame)) return { corners: cornersOf(nearest), confidence: null };
  const stride = strideOf(target), [confidence, ...numbers] = paths.get(target.id).values.subarray(frame * stride, (frame + 1) * stride);
  return { corners: paired(numbers), confidence };
}

function adopt(list) {
  for (const { id, places } of list) {
    if (JSON.stringify(targets.find((old) => old.id === id)?.places) === JSON.stringify(places)) continue;
    const path = paths.get(id);
    path?.grades.set(path.grades.map((grade) => Math.min(grade, STALE)));
  }
  targets = list;
  announce();
}

async function load() {
  const reply = await askJson("targets");
  if (unsaved || reply.revision < saved.revision) return;
  if (reply.revision !== saved.revision) undoable.length = redoable.length = 0; // another window has changed them
  saved = reply;
  adopt(reply.targets.map((target) => ({ ...target, id: targets.find(({ name }) => name === target.name)?.id ?? ++lastId })));
}

// The page shows a change at once, and takes it back if the program does not save it.
function save(list, near, takeBack) {
  const before = targets;
  unsaved++;
  adopt(list);
  notify();
  saving = saving.then(async () => {
    try {
      const body = JSON.stringify({ revision: saved.revision, near, targets: list.map(({ name, places }) => ({ name, places })) });
      saved = await askJson("targets", "POST", { body });
      unsaved--;
    } catch (error) {
      notify(`That was not done. ${sentence(error.message)}`);
      takeBack();
      if (!--unsaved) adopt(before);
      await load().catch(() => {});
    }
    announce();
  });
}

function change(list, near = -1) {
  const undone = redoable.splice(0);
  undoable.push({ list: targets, near });
  save(list, near, () => { undoable.pop(); redoable.push(...undone); });
}

// Moves a change from one of the two stacks to the other, and returns its frame or -1.
export function revert(from, to) {
  const entry = from.pop();
  if (!entry) return -1;
  to.push({ list: targets, near: entry.near });
  save(entry.list, entry.near, () => { to.pop(); from.push(entry); });
  return entry.near;
}

function placeOf(kind, frame, corners) {
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis])), [x, y] = [Math.min(...xs), Math.min(...ys)];
  const numbers = kind === "box" ? [x, y, Math.max(...xs) - x, Math.max(...ys) - y] : corners.flat();
  return [frame, ...numbers.map((value) => +value.toFixed(2))];
}

const alter = (target, parts, near) => change(targets.map((one) => one.id === target.id ? { ...one, ...parts } : one), near);
const without = ({ places }, frame) => places.filter((place) => place[0] !== frame);

export function create(kind, frame, corners) {
  let number = 1;
  while (targets.some(({ name }) => name === `${kind} ${number}`)) number++;
  selected = ++lastId;
  change([...targets, { id: selected, name: `${kind} ${number}`, places: [placeOf(kind, frame, corners)] }], frame);
}

export function correct(target, frame, corners) {
  alter(target, { places: [...without(target, frame), placeOf(kindOf(target), frame, corners)].sort((a, b) => a[0] - b[0]) }, frame);
}

export const unplace = (target, frame) => alter(target, { places: without(target, frame) }, frame);
export const rename = (target, name) => alter(target, { name });
export const remove = (target) => change(targets.filter(({ id }) => id !== target.id));
export const retry = () => save(targets, -1, () => {});

function pathWithRoom(target, frames) {
  const old = paths.get(target.id);
  if (old?.grades.length >= frames) return old;
  const path = { values: new Float32Array(frames * strideOf(target)), grades: new Uint8Array(frames) };
  for (const part in old) path[part].set(old[part]);
  paths.set(target.id, path);
  return path;
}

async function fetchPaths(route, state, key) {
  if (fetched[route] === key) return;
  const bytes = new Uint8Array(await (await ask(route)).arrayBuffer()), end = bytes.indexOf(10);
  if (end < 0) return;
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))), rows = new Float32Array(bytes.slice(end + 1).buffer);
  const named = head.names.map((name) => targets.find((target) => target.name === name));
  if (!isCurrent(head) || !isCurrent(state) || state.revision !== saved.revision || named.includes(undefined)) return;
  const backTo = state.state === "finished" ? 0 : head.frames - head.returned;
  let column = 0;
  for (const target of named) {
    const stride = strideOf(target), path = pathWithRoom(target, Math.max(state.frames, head.first + head.frames));
    for (let f = 0, at = column; f < head.frames; f++, at += rows.length / head.frames) {
      const grade = route === "preview" ? PREVIEW : f >= backTo ? BOTH_WAYS : FORWARD, frame = head.first + f;
      if (rows[at] < 0 || grade < path.grades[frame]) continue;
      path.values.set(rows.subarray(at, at + stride), frame * stride);
      path.grades[frame] = grade;
    }
    column += stride;
  }
  fetched[route] = key;
  announce();
}

// Fetches whatever the program's state says is new.
export async function catchUp(state) {
  if (!unsaved && state.revision > saved.revision) await load();
  if (state.preview) await fetchPaths("preview", state, `${state.moves}`);
  if (state.steps) await fetchPaths("paths", state, `${state.moves} ${state.steps} ${state.state}`);
}

// The first start of a doubtful stretch after this frame, going round at the end; or null.
export function nextDoubt(frame, frames) {
  const doubts = (target, at) => gradeAt(target, at) && confidenceAt(target, at) < DOUBTFUL;
  const among = selection() ? [selection()] : targets;
  for (let step = 1; step <= frames; step++) {
    const at = (frame + step) % frames, target = among.find((one) => doubts(one, at) && !doubts(one, at - 1));
    if (target) return { target, frame: at };
  }
  return null;
}
