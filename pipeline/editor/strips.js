// The list of targets. Each has a strip, whose height is its confidence through the clip.
import { add, element } from "./common.js";
import { go, wanted } from "./player.js";
import { DOUBTFUL, STALE, colourOf, confidenceAt, gradeAt, remove, rename, select, selected, sightingAt, targets } from "./targets.js";

const WIDTH = 340, HEIGHT = 30;
const rows = new Map(); // by id
let frames = 1, lastSelected = null;

function makeRow(id) {
  const item = add(element("targets"), "li", {}), current = () => targets.find((target) => target.id === id);
  const row = { item, name: add(item, "input", { "aria-label": "Name", spellcheck: false }), note: add(item, "span", { class: "note" }),
    bars: new OffscreenCanvas(WIDTH, HEIGHT) };
  add(item, "button", { "aria-label": "Delete the target", title: "Delete the target" }, "×").onclick = () => remove(current());
  row.strip = add(item, "canvas", { width: WIDTH, height: HEIGHT, role: "img", "aria-label": "Confidence through the clip" });
  item.style.setProperty("--colour", colourOf({ id }));
  item.onpointerdown = row.name.onfocus = () => select(id);
  row.name.onchange = () => {
    const name = row.name.value.trim();
    row.name.blur();
    if (name && name !== current().name) rename(current(), name);
    else row.name.value = current().name;
  };
  row.strip.onpointerdown = row.strip.onpointermove = (event) => {
    if (!event.buttons) return;
    row.strip.setPointerCapture(event.pointerId);
    const frameAt = (x) => x / row.strip.clientWidth * frames;
    const near = event.type === "pointerdown" && current().places.find(([frame]) => Math.abs(frame + 0.5 - frameAt(event.offsetX)) < frameAt(4));
    go(near ? near[0] : Math.floor(frameAt(event.offsetX)));
  };
  rows.set(id, row);
  return row;
}

// A column shows the worst of its frames, so that no short doubt is lost in a long clip.
function drawBars(pen, target) {
  pen.reset();
  for (let x = 0; x < WIDTH; x++) {
    const first = Math.floor(x * frames / WIDTH), end = Math.max(Math.floor((x + 1) * frames / WIDTH), first + 1);
    let least = Infinity, stale = false;
    for (let frame = first; frame < end; frame++) {
      if (!gradeAt(target, frame)) continue;
      least = Math.min(least, confidenceAt(target, frame));
      stale ||= gradeAt(target, frame) === STALE;
    }
    if (least > 1) continue;
    pen.fillStyle = least < 0.5 ? "#e5555c" : least < DOUBTFUL ? "#f0a850" : "#3f9d6c";
    for (const [opacity, height] of [[0.25, HEIGHT], [1, least * HEIGHT]]) {
      pen.globalAlpha = opacity * (stale ? 0.35 : 1);
      pen.fillRect(x, HEIGHT - height, 1, height);
    }
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: "#fff" });
  for (const [frame] of target.places) {
    const x = (frame + 0.5) * WIDTH / frames;
    pen.fill(new Path2D(`M${x - 5} 0h10l-5 8z`));
  }
}

export function showFrameInStrips() {
  for (const target of targets) {
    const { strip, bars, note } = rows.get(target.id) ?? {}, pen = strip?.getContext("2d");
    if (!pen) continue;
    const { confidence, placed } = sightingAt(target, wanted);
    note.textContent = placed ? "placed here" : confidence === null ? "" : `${Math.round(100 * confidence)}%`;
    pen.reset();
    pen.drawImage(bars, 0, 0);
    pen.fillStyle = "#fff";
    pen.fillRect(Math.floor((wanted + 0.5) * WIDTH / frames), 0, 1, HEIGHT);
  }
}

export function showStrips(frameCount) {
  frames = frameCount;
  for (const [id, { item }] of rows)
    if (!targets.some((target) => target.id === id) && rows.delete(id)) item.remove();
  targets.forEach((target, k) => {
    const { item, name, bars } = rows.get(target.id) ?? makeRow(target.id), list = element("targets");
    if (list.children[k] !== item) list.insertBefore(item, list.children[k]);
    if (document.activeElement !== name) name.value = target.name;
    item.ariaCurrent = target.id === selected;
    if (target.id === selected && selected !== lastSelected) { // only the list scrolls, and not the page
      const [inner, outer] = [item, list].map((part) => part.getBoundingClientRect());
      list.scrollTop += Math.min(inner.top - outer.top, 0) + Math.max(inner.bottom - outer.bottom, 0);
    }
    drawBars(bars.getContext("2d"), target);
  });
  lastSelected = selected;
  showFrameInStrips();
}

export const editName = (id) => rows.get(id)?.name.select();
