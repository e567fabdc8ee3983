// Shows the two patches of the match or the track under the pointer, and what is known of it.
import { holds, panes, toCanvas } from "./canvas.js";
import { count, counted, element, show } from "./common.js";

const REACH = 14, ROOM = 240, PATCH_SIGMAS = 24;
const WAYS = { detected: "Newly detected", matched: "Matched by its descriptor", grown: "Grown from other matches",
  tracked: "Tracked from the frame before", "found again": "Found again", moving: "Tracked, and moving by itself" };

function nearest(scene, pointer) {
  const side = panes.findIndex((pane) => holds(pane, pointer));
  if (side < 0) return null;
  const byEnd = new Map(scene.matches.map((match) => [match[scene.paired ? side : 1], match]));
  let best = null, least = REACH;
  panes[side].frame.record.keypoints.forEach((key, index) => {
    const [x, y] = toCanvas(panes[side], key), distance = Math.hypot(x - pointer[0], y - pointer[1]);
    if (distance < least && (!scene.paired || byEnd.has(index))) [best, least] = [byEnd.get(index) ?? [null, index], distance];
  });
  return best;
}

// As the describer cuts it: as wide as so many sigmas, and turned by the keypoint's angle.
function showPatch(id, frame, index) {
  const canvas = element(id), pen = canvas.getContext("2d");
  pen.reset();
  show(`${id}-name`, frame ? `Frame ${count(frame.record.frame)}` : index === null ? "No match" : "Not at hand");
  if (!frame) return;
  const [x, y, sigma, angle] = frame.record.keypoints[index], scale = canvas.width / (PATCH_SIGMAS * sigma);
  pen.translate(canvas.width / 2, canvas.height / 2);
  pen.scale(scale, scale);
  pen.rotate(-angle);
  pen.drawImage(frame.image, -x - 0.5, -y - 0.5, frame.record.width, frame.record.height);
}

// In a top corner of the picture if that hides neither end, and otherwise under it.
function placeClearOf(ends) {
  const width = element("canvas").clientWidth, isClear = (left) => !ends.some((end) => holds({ box: [left, 0, ROOM, ROOM] }, end));
  return width < 2 * ROOM ? "below" : isClear(width - ROOM) ? "right" : isClear(0) ? "left" : "below";
}

// Returns the keypoint that is pointed at in each pane, or null.
export function inspect(scene, pointer) {
  const match = pointer && nearest(scene, pointer);
  element("inspector").hidden = !match;
  if (!match) return null;
  const [i, j, distance] = match, { latest, reference } = scene, age = latest.ages[j];
  showPatch("before", i === null ? null : reference, i);
  showPatch("after", latest, j);
  show("facts", [`Track ${latest.record.tracks[j]}, ${age < 0 ? "of unknown age" : `${counted(age, "frame")} old`}`,
    WAYS[scene.isLoop ? "matched" : latest.how_found[j]], ...(i === null ? [] : [`Distance ${distance.toFixed(3)}`])].join("\n"));
  const keys = [...(scene.paired ? [reference.record.keypoints[i]] : []), latest.record.keypoints[j]];
  element("inspector").className = placeClearOf(keys.map((key, k) => toCanvas(panes[k], key)));
  return keys;
}
