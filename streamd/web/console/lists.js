// Prompts, the settings that differ from the file, and the records.

import { action, duration, element, fill, html, timeOfDay } from "./dom.js";
import { pinning, removal } from "./glance.js";

const ORDER = ["held", "airing", "ready", "generating", "queued"];
const MOST_ROWS = 200;
const text = (words) => html("div", {}, html("p", { dir: "auto", title: words }, words));
const nothing = (words) => html("li.dim", {}, words);
const date = (time) => html("time.dim", { title: new Date(1000 * time).toLocaleString() }, timeOfDay(time));

export function showPrompts(prompts) {
  prompts.sort((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || a.position - b.position);
  element("prompt-count").textContent = `${prompts.length} open`;
  fill(element("prompts"), prompts.length ? prompts.slice(0, MOST_ROWS).map(promptRow) : nothing("No prompt is open."));
}

function promptRow({ id, state, text: words, author, votes, eta_seconds: eta }) {
  const facts = [state, author, votes > 1 && `${votes} votes`, eta !== null && `on air in ${duration(Math.round(eta))}`];
  return html("li", { "data-key": id },
    html("div", {}, html("p.whole", { dir: "auto" }, words), html("p.dim", {}, facts.filter(Boolean).join(" · "))),
    state === "held" && action("Approve", "POST", `prompts/${id}/approve`),
    ["held", "queued"].includes(state) && action("Reject", "POST", `prompts/${id}/reject`),
    banning(id, words));
}

const banning = (prompt, words) => action("Ban", "POST", "bans", { body: { prompt }, question: `Ban whoever sent “${words}”?` });

export function showSettings(status, { buffer, prompts, differences }) {
  const { seconds, reason } = status.auto_target;
  element("target").placeholder = buffer.target_seconds;
  element("share").placeholder = status.share_is_auto ? "auto" : +(100 * buffer.expected_fresh_share).toFixed(3);
  element("share-auto").setAttribute("aria-pressed", status.share_is_auto);
  element("auto").setAttribute("aria-pressed", status.target_is_auto);
  element("auto-reason").textContent = `Auto ${status.target_is_auto ? "has picked" : "would pick"} ${seconds} s: ${reason}.`;
  element("approval").checked = prompts.approval;
  const waiting = status.settings.awaiting_restart;
  fill(element("differences"),
    differences.map(({ key, file, live }) => {
      const [section, name] = key.split(".");
      return html("li", { "data-key": key }, html("div", {}, html("p.warn", {}, `${key} = ${live}`), html("p.dim", {}, `The file says ${file}`)),
        action("Reset", "PATCH", "settings", { body: { [section]: { [name]: null } } }));
    }),
    !differences.length && nothing("Everything is as in the settings file."),
    waiting.length > 0 && html("li.warn", {}, `Changed in the file, and waiting for a restart: ${waiting.join(", ")}`));
}

const length = (seconds, stretch) => html("span.dim", {}, duration(seconds), stretch > 1 && `, slowed ${stretch.toFixed(2)}×`);

const ROWS = {
  items: ({ time, kind, seconds, title, clip, prompt, stretch }) => [date(time), html(`span.tag.${kind}`, {}, kind), text(title ?? "The slate"),
    length(seconds, stretch), prompt && banning(prompt, title), clip && removal(clip, title)],
  clips: ({ id, kind, seconds, title, stretch, pinned }) => [html(`span.tag.${kind}`, {}, kind), text(title),
    pinned && html("span.tag", {}, "pinned"), length(seconds, stretch), pinning(id, pinned), removal(id, title)],
  actions: ({ time, via, action: name, detail }) => [date(time), html("b", {}, name), text(detail), html("span.dim", {}, via)],
  bans: ({ id, time, of, author }) => [date(time), text(of === "name" ? `The name ${author}` : `A sender${author ? `, known as ${author}` : ""}`),
    action("Lift", "DELETE", `bans/${id}`)],
};

export function showRecords(answer, filter) {
  const [[kind, entries]] = Object.entries(answer);
  const matching = entries.filter((entry) => Object.values(entry).join(" ").toLowerCase().includes(filter.toLowerCase()));
  fill(element("record-rows"),
    matching.slice(0, MOST_ROWS).map((entry) => html("li", { "data-key": entry.id }, ROWS[kind](entry))),
    matching.length > MOST_ROWS && nothing(`${matching.length - MOST_ROWS} more; use the filter.`),
    !matching.length && nothing("Nothing here."));
}
