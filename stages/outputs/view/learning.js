// The learner's figures and curves, and the button that pauses it.
import { add, ask, count, counted, element, refused, show } from "./common.js";

let paused = false, wanted = null; // what the learner has said, and what it has yet to confirm

// Round values from low to high.
function ticks(low, high, leastStep = 0) {
  const rough = Math.max((high - low) / 5, leastStep), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => +((first + k) * step).toPrecision(12));
}

// `valueOf` gives a row's value or null, and `level` is one to draw a second line at.
function plot(id, { curve, swaps }, valueOf, nothing, level) {
  const svg = element(id), [left, right, top, bottom] = [44, 380, 8, 168];
  const points = curve.map((row) => [row[0], valueOf(row)]).filter(([, value]) => value !== null);
  svg.replaceChildren();
  if (points.length < 2) {
    add(svg, "text", { x: 200, y: 90, "text-anchor": "middle" }, points.length ? `Measured once: ${points[0][1].toPrecision(3)}` : nothing);
    return;
  }
  const values = [...points.map(([, value]) => value), level ?? points[0][1]];
  const margin = (Math.max(...values) - Math.min(...values)) / 10 || 0.5;
  const low = Math.min(...values) - margin, high = Math.max(...values) + margin, last = curve.at(-1)[0];
  const x = (updates) => left + (right - left) * updates / last;
  const y = (value) => bottom - (bottom - top) * (value - low) / (high - low);
  for (const value of ticks(low, high)) {
    add(svg, "path", { class: value === level ? "second" : "grid", d: `M${left} ${y(value)}H${right}` });
    add(svg, "text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value);
  }
  for (const updates of ticks(0, last, 1)) add(svg, "text", { x: x(updates), y: 184, "text-anchor": "middle" }, count(updates));
  for (const swap of swaps) add(svg, "path", { class: "swap", d: `M${x(swap.updates)} ${bottom - 8}V${bottom}` });
  add(svg, "path", { class: "first", d: `M${points.map(([updates, value]) => `${x(updates)} ${y(value)}`).join("L")}` });
}

function showPause() {
  if (wanted === paused) wanted = null;
  show("pause", wanted === null ? (paused ? "Resume learning" : "Pause learning") : wanted ? "Pausing…" : "Resuming…");
}

export function showLearning(learning, ended) {
  paused = learning.paused;
  if (ended) wanted = null;
  showPause();
  show("progress", [`${counted(learning.pairs, "pair")} mined`, counted(learning.updates, "update"),
    `new weights: ${count(learning.published)} published, ${count(learning.refused)} refused`,
    ...(learning.dense_published + learning.dense_refused ? [`of the dense net: ${count(learning.dense_published)} published, ${count(learning.dense_refused)} refused`] : []),
    ...(learning.rankings ? [`${counted(learning.rankings, "ranking")} of keypoints published`] : []),
    ...(learning.rbm_updates ? [`${counted(learning.rbm_updates, "update")} of the ${learning.rbm_kind}`] : []), ...(paused ? ["paused"] : [])].join(" · "));
  show("verdict", learning.shared ? "The shared learner judges whether learning helps." : `${learning.final ? "" : "So far: "}${learning.verdict}`);
  const nothing = ended ? "Not measured in this run" : "Nothing measured yet";
  plot("loss", learning, ([, loss]) => loss, nothing);
  // The held-out tracks change as footage comes in, so only the difference shows what learning has done.
  plot("error", learning, ([, , error, starting]) => error === null || starting === null ? null : error - starting, nothing, 0);
  const latest = learning.swaps.slice(-6).reverse().map((swap) => `version ${swap.version} at frame ${count(swap.frame)}`);
  show("swaps", latest.length ? `Latest changes of weights: ${latest.join(", ")}` : "Every frame so far has used the starting weights.");
}

element("pause").onclick = () => {
  wanted = !(wanted ?? paused);
  ask(wanted ? "pause" : "resume", "POST").catch((error) => {
    wanted = null;
    showPause();
    refused("That was not done")(error);
  });
  showPause();
};
