// Draws a scene: one frame with its tracks, or two with their matches. A pane is a frame's part of
// the canvas. All panes show the same part of their pictures, as `camera` says.
import { count, counted, element } from "./common.js";

const OLD_AGE = 24, MOST_LINES = 40, GAP = 6, TALLEST = 0.72, CHOSEN = "#ff28ff";
const canvas = element("canvas"), pen = canvas.getContext("2d");

// The point in the middle, in shares of the picture's sides.
export const camera = { zoom: 1, x: 0.5, y: 0.5 };
export let panes = [];

export const nameOf = ({ source }) => source === "-" ? "standard input" : source;
export const toCanvas = (pane, [x, y]) => [pane.x + (x + 0.5) * pane.scale, pane.y + (y + 0.5) * pane.scale];
export const toPicture = (pane, [x, y]) => [(x - pane.x) / pane.scale - 0.5, (y - pane.y) / pane.scale - 0.5];
export const holds = ({ box: [left, top, width, height] }, [x, y]) => x >= left && x <= left + width && y >= top && y <= top + height;

// Two frames stand side by side or stacked, whichever shows them larger.
function layOut(frames) {
  const room = [canvas.clientWidth, Math.max(TALLEST * innerHeight, 240)];
  const size = ["width", "height"].map((side) => Math.max(...frames.map((frame) => frame.record[side])));
  const cellIn = (grid) => room.map((length, k) => (length - GAP * (grid[k] - 1)) / grid[k]);
  const scaleIn = (cell) => Math.min(cell[0] / size[0], cell[1] / size[1]);
  const [beside, stacked] = [[frames.length, 1], [1, frames.length]];
  const grid = scaleIn(cellIn(stacked)) > scaleIn(cellIn(beside)) ? stacked : beside;
  const width = cellIn(grid)[0], height = size[1] * scaleIn(cellIn(grid));
  for (const axis of "xy") camera[axis] = Math.min(Math.max(camera[axis], 0.5 / camera.zoom), 1 - 0.5 / camera.zoom);
  panes = frames.map((frame, k) => {
    const box = [grid === beside ? k * (width + GAP) : 0, grid === beside ? 0 : k * (height + GAP), width, height];
    const { record } = frame, scale = camera.zoom * Math.min(width / record.width, height / record.height);
    return { frame, box, scale, x: box[0] + width / 2 - camera.x * record.width * scale, y: box[1] + height / 2 - camera.y * record.height * scale };
  });
  // At the screen's resolution, so that lines stay thin and sharp whatever the picture's.
  const pixels = [room[0], grid[1] * (height + GAP) - GAP].map((length) => Math.max(1, Math.floor(length * devicePixelRatio)));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
}

// Without a GPU, a line of one pixel is far quicker to draw than any wider one.
function line(colour, points, width = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function ring(colour, point, radius, width = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  pen.arc(...point, radius, 0, 7);
  pen.stroke();
}

const mark = (pane, colour, key) => ring(colour, toCanvas(pane, key), Math.min(Math.max(key[2] * pane.scale, 2.4), 10));

function label(text, [x, y], background) {
  pen.font = "12px system-ui, sans-serif";
  pen.fillStyle = background;
  pen.fillRect(x, y, pen.measureText(text).width + 10, 18);
  pen.fillStyle = "#fff";
  pen.fillText(text, x + 5, y + 13);
}

function within(pane, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(...pane.box);
  pen.clip();
  draw();
  pen.restore();
}

function drawPicture({ frame: { image, record }, x, y, scale }) {
  pen.imageSmoothingEnabled = scale < 4;
  pen.globalAlpha = 0.75; // so that the marks stand out
  pen.drawImage(image, x, y, record.width * scale, record.height * scale);
}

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
  for (const pane of panes) within(pane, () => drawPicture(pane));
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
