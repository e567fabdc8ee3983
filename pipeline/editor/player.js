// Which frame is shown. A draft comes at once, and the frame itself when the user has come to rest.
import { ask, notify, sentence } from "./common.js";

const REST_MS = 60;

export let wanted = Math.max(parseInt(location.hash.slice(1)) || 0, 0), playing = null;
export let shown = null; // a frame as canvas.js takes it, with `exact` if it is no draft
export const listeners = [];
let clip = null, wantedAt = 0, turns = 0, failed = -1, resting = 0;
let undrafted = -1; // the frame whose draft was last asked for, if there was none
const busy = { draft: false, frame: false };

const announce = () => listeners.forEach((listener) => listener());

async function load(route) {
  const frame = wanted, turn = ++turns, exact = route === "frame";
  busy[route] = true;
  try {
    const file = await (await ask(`${route}/${frame}`, "GET", { seconds: 0 })).blob();
    const image = file.size ? await createImageBitmap(file) : null, { width, height } = exact ? image : clip;
    if (!exact) undrafted = image ? -1 : frame;
    if (image && (!shown || turn > shown.turn || (exact && frame === shown.record.frame))) {
      shown?.image.close();
      shown = { record: { frame, width, height }, image, exact, turn };
      announce();
    }
  } catch (error) {
    failed = frame;
    notify(`Frame ${frame} cannot be shown. ${sentence(error.message)}`);
  }
  busy[route] = false;
  update();
}

function update() {
  if (!clip || wanted === failed) return;
  const isShown = shown?.record.frame === wanted, rests = !playing && performance.now() - wantedAt >= REST_MS;
  if (!isShown && wanted !== undrafted && !busy.draft) load("draft");
  if (!(isShown && shown.exact) && (rests || undrafted >= 0) && !busy.frame) load("frame");
}

function want(frame) {
  wanted = Math.min(Math.max(frame, 0), clip.frames - 1);
  wantedAt = performance.now();
  failed = -1;
  clearTimeout(resting);
  resting = setTimeout(() => {
    location.replace(`#${wanted}`); // for a reload
    update();
  }, REST_MS + 5);
  update();
  announce();
}

export function go(frame) {
  playing = null;
  if (clip) want(frame);
}

// It keeps to the clip's time, and so leaves out frames that come too slowly.
export function playOrPause() {
  if (playing) return go(shown?.record.frame ?? wanted);
  const own = playing = { from: wanted < clip.frames - 1 ? wanted : 0, began: performance.now() };
  const tick = () => {
    if (playing !== own) return;
    const frame = own.from + Math.floor((performance.now() - own.began) / 1000 * clip.rate);
    if (frame >= clip.frames - 1) return go(frame);
    if (frame !== wanted) want(frame);
    requestAnimationFrame(tick);
  };
  tick();
  announce();
}

export function tellPlayer(state) {
  clip = state;
  if (wanted >= clip.frames) go(wanted);
  update();
}
