// Which show is on, which is next, and the switch between them. A channel without shows has no such card.

import { onSubmit } from "./actions.js";
import { chooseShow, tryScene } from "./commands.js";
import { button, controls, element, facts, fill, html, tag } from "./dom.js";
import { count, duration } from "./format.js";

const named = (show) => show ?? "the channel’s own programme";

onSubmit(element("scene"), tryScene);

export function showShows({ shows }) {
  element("shows").hidden = !shows;
  if (!shows) return;
  fill(element("timetable"), html("span", {}, timetableWords(shows)), shows.chosen && button(chooseShow(null)));
  fill(element("show-list"), Object.entries(shows.footage).map(([name, footage]) => row(name, footage, shows)));
}

function timetableWords({ on_air: onAir, due, chosen, next }) {
  if (due !== onAir) return `Changing to ${named(due)} at a scene’s end, once it has footage.`;
  if (chosen) return "An operator has chosen the show, so the timetable waits.";
  return next ? `Next is ${named(next.show)}, in ${duration(next.in_seconds)}.` : "";
}

function row(name, footage, shows) {
  const writer = shows.writers?.[name];
  return html("li", { "data-key": name },
    html("b", {}, name), name === shows.on_air && tag("fresh", "on air"),
    facts(`${duration(Math.round(footage.fresh_seconds))} fresh`, `${duration(Math.round(footage.rerun_seconds))} of reruns`,
      writer && `${count(writer.ready, "scene")} written ahead`),
    controls(button(chooseShow(name), { disabled: name === shows.due })));
}
