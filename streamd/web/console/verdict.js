// The banner, with a button for each remedy.

import { remedy } from "./commands.js";
import { button, controls, element, fill, html } from "./dom.js";
import { announcer } from "./notices.js";

const LEVELS = { ok: "All well", starting: "Starting", attention: "Attention", held: "Held", warning: "Warning", incident: "Incident",
  checking: "Checking", unanswered: "No answer" };
const announce = announcer();

export function showVerdict({ level, summary, cause, advice, remedies = [] }) {
  const buttons = remedies.map(remedy).filter(Boolean).map((command) => button(command));
  element("verdict").dataset.level = level;
  fill(element("verdict"), html("b", {}, LEVELS[level]),
    html("div", {}, html("p.summary", {}, summary, " ", html("span", {}, cause)), advice && html("p.next", {}, advice)),
    buttons.length > 0 && controls(buttons));
  // A figure that counts up is no news, and neither is the moment after a return to the tab.
  const state = `${level} ${cause?.replace(/\b[\d.]+( (s|min|h|days)\b)*/g, "")}`;
  if (level !== "checking") announce(state, `${LEVELS[level]}. ${summary} ${cause ?? ""}`);
}
