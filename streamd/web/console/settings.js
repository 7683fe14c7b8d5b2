// The settings that change most often, and those that differ from the file.

import { onSubmit, perform } from "./actions.js";
import { get } from "./api.js";
import { setting } from "./commands.js";
import { button, controls, element, fill, html } from "./dom.js";
import { Feed } from "./feed.js";
import { decimal } from "./format.js";
import { List } from "./list.js";

const list = new List("differences", { row });

export const settingsFeed = new Feed({ read: () => get("settings"), show });

onSubmit(element("target"), (seconds) => setting("buffer.target_seconds", +seconds));
onSubmit(element("share"), (share) => setting("buffer.expected_fresh_share", decimal(share / 100)));
element("auto").onclick = () => perform(setting("buffer.target_seconds", "auto"));
element("share-auto").onclick = () => perform(setting("buffer.expected_fresh_share", "auto"));
element("approval").onclick = (event) => {
  event.preventDefault(); // The tick shows what the daemon has, not what was asked of it.
  perform(setting("prompts.approval", event.target.checked));
};

function show({ buffer: { target_seconds: target, expected_fresh_share: share }, prompts, differences }) {
  element("target").placeholder = decimal(target);
  element("auto").setAttribute("aria-pressed", target === "auto");
  element("share").placeholder = share === "auto" ? share : decimal(100 * share);
  element("share-auto").setAttribute("aria-pressed", share === "auto");
  element("approval").checked = prompts.approval;
  element("approval").indeterminate = prompts.approval === null; // Only strangers' prompts are held.
  element("approval").dataset.meaning = `approval ${!prompts.approval}`;
  list.show(differences.map((each) => ({ ...each, id: each.key })), !differences.length && "Everything is as in the settings file.");
}

export function showSettingNotes({ auto_target: { seconds, reason }, target_is_auto: auto, settings: { awaiting_restart: waiting } }) {
  fill(element("auto-reason"), `Auto ${auto ? "has picked" : "would pick"} ${seconds} s: ${reason}.`);
  fill(element("awaiting-restart"), waiting.length > 0 && `Changed in the file, and waiting for a restart: ${waiting.join(", ")}`);
}

function row({ key, file, live, gone }) {
  return [
    html("div", {}, html(gone ? "p" : "p.warn", {}, gone ? `${key} is as in the file` : `${key} = ${decimal(live)}`),
      html("p.dim", {}, `The file says ${decimal(file)}`)),
    controls(button(setting(key, null), { disabled: gone })),
  ];
}
