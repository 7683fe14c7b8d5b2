// The offer to trim a library that is over its budget. Otherwise there is no such card.

import { perform } from "./actions.js";
import { explain, get } from "./api.js";
import { trim } from "./commands.js";
import { button, controls, element, fill, html } from "./dom.js";
import { count, megabytes } from "./format.js";
import { notify } from "./notices.js";

const offer = {
  label: "Trim…",
  name: "Trim the library",
  meaning: "trim",
  run: () => get("trim", 60).then((cut) => perform(trim(cut)), (error) => notify("failed", `Not trimmed: ${explain(error)}.`)),
};

export function showLibrary({ library: { trim: cut } }) {
  element("library").hidden = !cut;
  if (!cut) return;
  fill(element("library-trim"),
    html("p", {}, `It is ${megabytes(cut.bytes)} over its budget, and keeps that size. A trim would delete about ${count(cut.clips, "clip")}.`),
    controls(button(offer)));
}
