// The live page's downloads. They outlast the program, which sends them with its outcome.
import { ask, disable, element, refused, saveAs } from "./common.js";

const kept = {}; // by route: a file, and for the path the choice that it is of
const fetchFile = async (route) => new Uint8Array(await (await ask(route)).arrayBuffer());
const fileOf = async (route) => kept[route]?.file ?? await fetchFile(route);

export function keepFiles(end) {
  for (const route of ["model", "path"])
    if (end[`${route}_file`]) kept[route] = { file: Uint8Array.from(atob(end[`${route}_file`]), (letter) => letter.charCodeAt(0)), choice: end.choice };
}

// `gone` is why the program cannot be asked, if it cannot.
export function showFiles(state, gone) {
  if (kept.path?.choice !== state.choice) delete kept.path;
  if (state.ended && state.target && !kept.path && !gone) { // it was chosen after the end
    const entry = kept.path = { choice: state.choice };
    fetchFile("path").then((file) => { entry.file = file; }, () => {});
  }
  disable("download", !kept.model && gone);
  disable("path", !kept.path?.file && gone);
}

// The file is named after the version that it holds, which may be newer than the button said.
element("download").onclick = () => fileOf("model").then((file) => {
  const header = file.subarray(8, 8 + new DataView(file.buffer).getUint32(0, true));
  saveAs(`model-version-${JSON.parse(new TextDecoder().decode(header)).__metadata__.version}.safetensors`, new Blob([file]));
}).catch(refused("The model cannot be downloaded"));

element("path").onclick = () => fileOf("path").then((file) => saveAs("path.csv", new Blob([file]))).catch(refused("The path cannot be downloaded"));
