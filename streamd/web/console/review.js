// The clips that are held for review, and those that viewers have reported. A channel with neither has no such card.

import { get } from "./api.js";
import { ban, dismiss, release, remove, withhold } from "./commands.js";
import { button, controls, element, facts, fill, html, tag } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, heldWords, moment, partOf } from "./format.js";
import { List } from "./list.js";
import { announcer } from "./notices.js";
import { previewButton } from "./preview.js";

const LISTED = 100;
const announce = announcer();
const list = new List("review-rows", { row, appends: true });
let lastCounts = "";

export const reviewFeed = new Feed({
  read: async () => (element("review").hidden ? { clips: [], total: 0 } : get(`clips?kind=review&limit=${LISTED}`)),
  show: ({ clips, total }) => list.show(clips, total > LISTED ? `${count(total - LISTED, "more clip")} will follow.` : !total && "No clip needs a look."),
  seconds: () => 2,
});

export function showReview({ review, reports }) {
  // Once it has come it stays, so that nothing moves under the pointer when the last report is dismissed.
  if (review || reports.clips) element("review").hidden = false;
  const { unchecked = 0, approval = 0, trial = 0, flagged = 0, dud = 0 } = review?.held ?? {};
  const counts = [[approval, "to approve"], [trial, trial === 1 ? "trial" : "trials"], [flagged, "flagged"], [dud, dud === 1 ? "dud" : "duds"], [reports.clips, "reported"], [unchecked, "not checked yet"]]
    .filter(([number]) => number).map((parts) => parts.join(" ")).join(", ");
  fill(element("review-count"), counts, review?.stops_generation && html("b.warn", {}, ". No new clip is made meanwhile"));
  const needsALook = approval + trial + flagged + reports.clips > 0;
  announce(needsALook, needsALook ? "A clip needs a look." : "");
  if (counts !== lastCounts) reviewFeed.refresh();
  lastCounts = counts;
}

function row(clip) {
  const { id, title, held, reports, withheld, seconds, time, author, gone } = clip;
  const offer = (command) => button(command, { disabled: gone });
  const reasons = reports.filter(({ reason }) => reason);
  const why = held ? heldWords(clip) : `${count(reports.length, "report")}${withheld ? ", off air" : ""}`;
  return [
    previewButton(clip, gone),
    html("div", {}, html("p.title", { dir: "auto", title }, title),
      facts(gone ? tag("gone", "decided") : html(held === "flagged" || !held ? "b.bad" : "b.warn", {}, why), partOf(clip.part), duration(seconds),
        author && html("bdi", {}, author), time && moment(time), html("code", {}, id)),
      reasons.map(({ reason }) => html("p.dim", { dir: "auto" }, `“${reason}”`))),
    controls(clip.can_ban && withheld !== "ban" && offer(ban({ clip: id }, title)),
      held ? offer(release(clip)) : [offer(dismiss(clip)), button(withhold(clip), { disabled: gone || withheld === "operator" })], offer(remove(clip))),
  ];
}
