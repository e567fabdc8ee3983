// Draws a scene of the live page: one frame with its tracks, or two with their matches.
import { drawPicture, holds, label, layOut, line, panes, pen, ring, toCanvas, within } from "./canvas.js";
import { count, counted } from "./common.js";

const OLD_AGE = 24, MOST_LINES = 40, CHOSEN = "#ff28ff";

export const nameOf = ({ source }) => source === "-" ? "standard input" : source;
const mark = (pane, colour, key) => ring(colour, toCanvas(pane, key), Math.min(Math.max(key[2] * pane.scale, 2.4), 10));

function drawTarget(pane, target, name) {
  const centre = toCanvas(pane, [target.x, target.y]);
  const corners = target.corners && [0, 2, 4, 6, 0].map((k) => toCanvas(pane, target.corners.slice(k)));
  pen.globalAlpha = target.visible ? 1 : 0.5;
  if (corners) line(CHOSEN, corners, 2.5);
  else ring(CHOSEN, centre, 9, 2.5);
  const [x, y] = corners?.[0] ?? [centre[0] + 9, centre[1] - 9];
  label(target.visible ? name : `${name}, hidden`, [x, y - 19], "#a010a0");
  pen.globalAlpha = 1;
}

function drawTracks(pane, trails) {
  const { record, ages } = pane.frame, longest = Math.max(record.width, record.height) / 16;
  record.keypoints.forEach((key, j) => {
    const age = ages[j] < 0 ? 1 : Math.min(ages[j] / OLD_AGE, 1), colour = age ? `hsl(${40 + 150 * age} 100% 60%)` : "#fff7";
    const near = trails.get(record.tracks[j]).filter(([x, y]) => Math.hypot(x - key[0], y - key[1]) < longest);
    mark(pane, colour, key);
    line(colour, near.map((point) => toCanvas(pane, point)));
  });
  return "A ring is a keypoint: white if it is new, and from amber to cyan as its track grows older.";
}

// All matches get rings, but a line for each would hide both pictures.
function drawMatches(matches) {
  const { width, height } = panes[0].frame.record;
  const links = matches.map((match) => {
    const keys = panes.map((pane, k) => pane.frame.record.keypoints[match[k]]);
    return { keys, ends: panes.map((pane, k) => toCanvas(pane, keys[k])), hue: 360 * (keys[0][0] / width + keys[0][1] / height) };
  });
  panes.forEach((pane, k) => within(pane, () => links.forEach(({ keys, hue }) => mark(pane, `hsl(${hue} 100% 60%)`, keys[k]))));
  const seen = links.filter(({ ends }) => panes.every((pane, k) => holds(pane, ends[k])));
  const drawn = seen.filter((_, index) => index % Math.ceil(seen.length / MOST_LINES) === 0);
  for (const { ends, hue } of drawn) line(`hsl(${hue} 100% 65% / 0.7)`, ends);
  return "The two ends of a match are rings of one colour." +
    (drawn.length < matches.length ? ` Lines are drawn for ${count(drawn.length)} of the ${counted(matches.length, "match", "matches")}.` : "");
}

// `pointed` has a keypoint for each pane, and `box` two corners on the canvas. Returns the legend.
export function draw(scene, pointed, box) {
  layOut(scene.paired ? [scene.reference, scene.latest] : [scene.latest]);
  for (const pane of panes) within(pane, () => drawPicture(pane, 0.75)); // so that the marks stand out
  const newest = panes.at(-1);
  let legend = scene.paired && drawMatches(scene.matches);
  within(newest, () => {
    legend ||= drawTracks(newest, scene.trails);
    for (const target of scene.latest.record.followed ?? []) drawTarget(newest, target, target.name ?? `target ${target.id}`);
    for (const target of scene.latest.followed ?? []) drawTarget(newest, target, "followed");
  });
  if (pointed) {
    const ends = panes.map((pane, k) => toCanvas(pane, pointed[k]));
    line("#fff", ends, 2);
    for (const end of ends) ring("#fff", end, 12, 2);
  }
  for (const { frame, box: [left, top] } of scene.paired ? panes : [])
    label(`Frame ${count(frame.record.frame)} · ${nameOf(frame.record).split("/").at(-1)}`, [left, top], "#000b");
  if (box) line(CHOSEN, [box[0], [box[1][0], box[0][1]], box[1], [box[0][0], box[1][1]], box[0]], 2);
  return legend;
}
