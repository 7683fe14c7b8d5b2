// The spoken lines, over the picture. The viewer's choice to hide them is remembered.

import { element, setText } from "./dom.js";
import { StoredMap } from "./stored-map.js";

const choices = new StoredMap(() => localStorage, "streamd-subtitles-", 1);

function showChoice() {
  const shown = !choices.get("choice")?.hidden;
  element("captions").setAttribute("aria-pressed", shown);
  element("subtitle").hidden = !shown;
}

export function toggleSubtitles() {
  choices.set("choice", { hidden: !choices.get("choice")?.hidden });
  showChoice();
}

// `seconds` into the item is infinite if the player cannot tell, and then all of its lines show.
export function showSubtitles({ item, seconds }) {
  const cues = (item.subtitles ?? []).filter(({ start, end, burnt }) => !burnt && (seconds === Infinity || (start <= seconds && seconds < end)));
  setText(element("speaker"), cues[0]?.speaker ? `${cues[0].speaker}: ` : "");
  setText(element("line"), cues.map(({ text }) => text).join(" "));
  if (cues.length) element("captions").hidden = false;
}

showChoice();
