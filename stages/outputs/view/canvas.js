// The canvas of the live page and of the editor. A pane is a frame's part of it. All panes show the
// same part of their pictures, as `camera` says.
import { element } from "./common.js";

const GAP = 6, TALLEST = 0.72, MOST_ZOOM = 32;
export const canvas = element("canvas"), pen = canvas.getContext("2d");

// The point in the middle, in shares of the picture's sides.
export const camera = { zoom: 1, x: 0.5, y: 0.5 };
export let panes = [];

export const toCanvas = (pane, [x, y]) => [pane.x + (x + 0.5) * pane.scale, pane.y + (y + 0.5) * pane.scale];
export const toPicture = (pane, [x, y]) => [(x - pane.x) / pane.scale - 0.5, (y - pane.y) / pane.scale - 0.5];
export const holds = ({ box: [left, top, width, height] }, [x, y]) => x >= left && x <= left + width && y >= top && y <= top + height;

// Two frames stand side by side or stacked, whichever shows them larger.
export function layOut(frames) {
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
export function line(colour, points, width = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

export function ring(colour, point, radius, width = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  pen.arc(...point, radius, 0, 7);
  pen.stroke();
}

export function label(text, [left, top], background, colour = "#fff") {
  pen.font = "12px system-ui, sans-serif";
  const width = pen.measureText(text).width + 10, room = canvas.width / devicePixelRatio;
  if (left < -20 || left > room + 20 || top < -40) return;
  const x = Math.max(Math.min(left, room - width), 0), y = Math.max(top, 0);
  pen.fillStyle = background;
  pen.fillRect(x, y, width, 18);
  pen.fillStyle = colour;
  pen.fillText(text, x + 5, y + 13);
}

export function within(pane, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(...pane.box);
  pen.clip();
  draw();
  pen.restore();
}

export function drawPicture({ frame: { image, record }, x, y, scale }, opacity) {
  pen.imageSmoothingEnabled = scale < 4;
  pen.globalAlpha = opacity;
  pen.drawImage(image, x, y, record.width * scale, record.height * scale);
}

// The point `about` of the canvas, if there is one, stays where it is.
export function zoom(factor, about) {
  const pane = about && panes.find((one) => holds(one, about)), before = camera.zoom;
  camera.zoom = Math.min(Math.max(before * factor, 1), MOST_ZOOM);
  if (!pane) return;
  const [x, y] = toPicture(pane, about), { width, height } = pane.frame.record, share = 1 - before / camera.zoom;
  camera.x += share * ((x + 0.5) / width - camera.x);
  camera.y += share * ((y + 0.5) / height - camera.y);
}

export function pan(from, to) {
  const { scale, frame: { record } } = panes[0];
  camera.x -= (to[0] - from[0]) / scale / record.width;
  camera.y -= (to[1] - from[1]) / scale / record.height;
}

// Makes the wheel and the three buttons zoom.
export function offerZoom(redraw) {
  for (const [id, factor] of [["in", 2], ["out", 0.5], ["fit", 0]]) element(id).onclick = () => { zoom(factor); redraw(); };
  canvas.onwheel = (event) => {
    if (camera.zoom === 1 && event.deltaY > 0) return; // the page scrolls
    event.preventDefault();
    zoom(2 ** (-event.deltaY / 300), [event.offsetX, event.offsetY]);
    redraw();
  };
}
