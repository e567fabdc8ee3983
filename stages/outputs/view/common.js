// What the live page and the editor share. Names reach the page as text only; the HTML from /pairs and /filters holds none.

export const element = (id) => document.getElementById(id);
export const show = (id, text) => { if (element(id).textContent !== text) element(id).textContent = text; };
export const count = (number) => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

// Whether the run would use any CPU time that the page leaves it.
export const isBusy = (state) => state?.state === "running" && state.limit !== "source";

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).trimEnd()}.`;

// The message of what it throws is fit to show.
export async function ask(path, method = "GET", { seconds = 20, body } = {}) {
  const reply = await fetch(path, { method, body, signal: seconds ? AbortSignal.timeout(1000 * seconds) : null })
    .catch(() => { throw new Error("the program does not answer"); });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

// Says why something that the user asked for was not done, or with no text takes that away.
export function notify(text = "") {
  show("notice-text", text);
  element("notice").hidden = !text;
}
element("notice-close").onclick = () => notify();

export const refused = (what) => (error) => notify(`${what}. ${sentence(error.message)}`);
export const damageOf = ({ damaged }) => damaged ? `The input has ${counted(damaged, "damaged packet or frame", "damaged packets or frames")}.` : "";

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60000, href);
}

export function showStatus(status, reason, damaged = false) {
  show("status", damaged ? `${status} with damage` : status);
  show("reason", reason ?? "");
  element("status").className = element("reason").className = damaged ? "damaged" : status;
  element("reason").hidden = !reason;
  document.title = `patchstream: ${status}`;
}

export const askJson = async (...request) => (await ask(...request)).json();

// A suspended program leaves a request waiting, and `silent` hears of that.
export async function askState(silent) {
  const timer = setTimeout(silent, 3000, "The program has not answered for some seconds: it may be suspended.");
  return askJson("state", "GET", { seconds: 0 }).finally(() => clearTimeout(timer));
}

// With no reason, it enables the control.
export function disable(id, reason) {
  const control = element(id);
  control.dataset.title ??= control.title;
  control.title = reason || control.dataset.title;
  control.disabled = !!reason;
}

// Asks again only after the last answer is drawn, so that a slow browser just sees fewer frames.
// `pause` gives the milliseconds to wait from those that the work took.
export async function repeat(pause, work, failed = () => {}) {
  const began = performance.now();
  await work().catch(failed);
  setTimeout(repeat, pause(performance.now() - began), pause, work, failed);
}

export function add(parent, tag, attributes, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}
