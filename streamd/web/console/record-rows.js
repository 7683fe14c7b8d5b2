// The rows of the as-run log, the clips, the actions and the bans.

import { ban, lift, offOrBack, pin, remove } from "./commands.js";
import { button, controls, facts, html, tag } from "./dom.js";
import { count, duration, heldWords, moment, partOf, quoted, slowed } from "./format.js";
import { previewButton } from "./preview.js";
import { thumbnail } from "./thumbnails.js";

const WITHHELD = { operator: "taken off air by an operator", ban: "its sender is banned", word: "its prompt has a blocked word", reports: "viewers reported it",
  copy: "waits for a copy in the channel's format", shelved: "these settings air no such rehearsal or filler" };

const date = (time) => html("time.dim", {}, moment(time));
const title = (words) => html("p.title", { dir: "auto", title: words }, words);
const why = (withheld) => withheld && html("span.warn", {}, WITHHELD[withheld] ?? withheld);

export function asRunRow(item) {
  const { time, kind, seconds, prompt, stretch, withheld, stored } = item;
  const clip = item.clip && { id: item.clip, title: item.title, withheld };
  return [
    stored ? previewButton(clip) : thumbnail(null),
    html("div", {}, title(item.title ?? (kind === "off" ? "Off air: streamd was not running" : "The slate")),
      facts([tag(kind), " ", date(time)], duration(seconds), item.generated_size, slowed(stretch), clip && html("code", {}, clip.id),
        clip && !stored && "no longer stored", why(withheld))),
    clip && controls(item.can_ban && button(ban(stored ? { clip: clip.id } : { prompt }, item.title)), stored && [button(offOrBack(clip)), button(remove(clip))]),
  ];
}

export function clipRow(clip) {
  const { id, kind, time, seconds, stretch, pinned, author, generator, withheld, blocks, show, plays, likes, gone } = clip;
  const offer = (command) => button(command, { disabled: gone });
  return [
    previewButton(clip, gone),
    html("div", {}, title(clip.title),
      facts([gone ? tag("gone", "no longer here") : tag(kind), " ", time && date(time)], ...(gone ? [] : [clip.held && heldWords(clip), ...blocks].map(why)), pinned && "pinned", partOf(clip.part), duration(seconds),
        clip.generated_size, slowed(stretch), show, author && html("bdi", {}, author), generator, plays > 0 && count(plays, "play"), likes > 0 && count(likes, "like"), html("code", {}, id))),
    controls(clip.can_ban && withheld !== "ban" && offer(ban({ clip: id }, clip.title)),
      button(pin(clip, !pinned), { disabled: gone || withheld || clip.held }), offer(offOrBack(clip)), offer(remove(clip))),
  ];
}

export const actionRow = ({ time, via, action, detail }) =>
  [date(time), html("b", {}, action), html("div", {}, html("p.title", { title: detail }, detail)), html("span.dim", {}, via)];

export function banRow({ id, time, of, author, text, gone }) {
  const name = author && html("bdi", {}, author);
  const whom = of === "name" ? `the name ${quoted(author)}` : text ? `the sender of ${quoted(text)}` : `a sender, made at ${moment(time)}`;
  return [
    html("div", {}, of === "name" ? html("p", {}, "The name ", name) : html("p", { dir: "auto" }, text ?? "A sender whose prompt was not kept"),
      facts(gone && tag("gone", "lifted"), date(time), of !== "name" && ["its sender is banned", name && [", known as ", name]], html("code", {}, id))),
    controls(button(lift(id, whom), { disabled: gone })),
  ];
}
