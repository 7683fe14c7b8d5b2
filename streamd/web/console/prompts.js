// The open prompts, and those that ended lately.

import { onSubmit } from "./actions.js";
import { get } from "./api.js";
import { approve, ban, offOrBack, reject, submit } from "./commands.js";
import { button, controls, element, facts, fill, html, tabs } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, moment } from "./format.js";
import { redraw } from "./guard.js";
import { List } from "./list.js";
import { announcer } from "./notices.js";
import { previewButton } from "./preview.js";

const OPEN = ["held", "airing", "ready", "generating", "queued"];
const STOPPED = ["rejected", "cancelled", "failed", "expired"];
const DELAYS = { overdue: "overdue", paused: "the generators are drained", down: "the generators are down", held: "behind the slate", review: "its clip must pass review" };
const ENDED = { open: 20, ended: 200 };
/** Drawing a longer one every second would take much of a core. */
const LONG_QUEUE = 100;
const announce = announcer();
let latest = { prompts: [], ended: [] };

// A prompt that ends under the pointer says how, and its sender can be banned from the same row.
const departed = (prompt) => latest.ended.find(({ id }) => id === prompt.id) ?? (OPEN.includes(prompt.state) ? { ...prompt, gone: true } : prompt);
const list = new List("prompts", { row, departed, appends: true });
const view = tabs("prompt-views", () => {
  redraw(() => list.clear("Loading…"));
  promptFeed.refresh();
});

export const promptFeed = new Feed({
  read: () => get(`prompts?ended=${ENDED[view()]}`),
  show,
  seconds: () => (latest.prompts.length > LONG_QUEUE ? 3 : 1),
});

onSubmit(element("idea"), (text) => submit(text, element("hold").checked));

function show({ prompts, ended }) {
  latest = { prompts, ended };
  prompts.sort((a, b) => OPEN.indexOf(a.state) - OPEN.indexOf(b.state) || a.position - b.position);
  const held = prompts.filter(({ state }) => state === "held").length;
  fill(element("prompt-count"), `${prompts.length} open`, held > 0 && `, ${held} held`);
  announce(held > 0, held ? "A prompt is held for approval." : "");
  if (view() === "open") list.show(prompts, !prompts.length && "No prompt is open.");
  else list.show(ended, !ended.length && "No prompt has ended yet.");
}

function row(prompt) {
  const { id, state, text, author, votes, time, reason, banned, withheld, gone } = prompt;
  const clip = prompt.clip && { id: prompt.clip, title: text, withheld, held: prompt.held };
  const stop = OPEN.includes(state) || !clip ? reject(prompt) : offOrBack(clip);
  return [
    clip && previewButton(clip),
    html("div", {}, html("p", { dir: "auto" }, text),
      facts(html("b", {}, gone ? "ended" : state), !gone && wait(prompt), STOPPED.includes(state) && reason, withheld && "withheld", author && html("bdi", {}, author), prompt.source, prompt.trial && "a trial",
        banned && "sender banned", votes > 1 && count(votes, "vote"), time && moment(time))),
    // The buttons that lose their use stay, so that the others keep their places.
    controls(state === "held" && button(approve(prompt), { disabled: gone }),
      button(stop, { disabled: !OPEN.includes(state) && !clip }),
      prompt.can_ban && button(ban({ prompt: id }, text), { disabled: banned })),
  ];
}

function wait({ eta_seconds: eta, delay }) {
  if (delay) return html("span.warn", {}, DELAYS[delay] ?? delay);
  return eta !== null && `on air in ${duration(Math.round(eta))}`;
}
