// Names reach the page as text only; the HTML from /pairs and /filters holds none.

export const element = (id) => document.getElementById(id);
export const show = (id, text) => { if (element(id).textContent !== text) element(id).textContent = text; };
export const count = (number) => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

// Whether the run would use any CPU time that the page leaves it.
export const isBusy = (state) => state?.state === "running" && state.limit !== "source";

export async function ask(path, method = "GET", signal = AbortSignal.timeout(20000)) {
  const reply = await fetch(path, { method, signal });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply;
}

export const askJson = async (...request) => (await ask(...request)).json();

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
