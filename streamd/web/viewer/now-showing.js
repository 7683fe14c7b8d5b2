// The words around the picture.

import { announce, element, setText } from "./dom.js";
import { aboutWords, showWords, slateWords } from "./words.js";

const KINDS = {
  fresh: ["Fresh", "On air for the first time"],
  rerun: ["Rerun", "Shown until there is something new"],
  slate: ["Standby", "The channel is live"],
};

export function showChannel(channel, tabNews) {
  setText(element("channel-name"), channel.name);
  setText(element("about"), aboutWords(channel));
  element("about").title = channel.description;
  element("terms").hidden = !channel.terms_url;
  if (channel.terms_url) element("terms").querySelector("a").href = channel.terms_url;
  const title = tabNews ? `${tabNews} · ${channel.name}` : `${channel.name} · live`;
  if (document.title !== title) document.title = title;
  document.documentElement.style.setProperty("--aspect", channel.width / channel.height);
}

export function showItem(channel, item, isMine) {
  const notice = [channel.notice, item.model ?? channel.model].filter(Boolean).join(" · ");
  setText(element("notice"), item.rehearsal ? "Rehearsal" : notice);
  element("notice").hidden = !element("notice").textContent;
  const [label, note] = KINDS[item.kind];
  setText(element("kind"), label);
  setText(element("kind-note"), item.rehearsal ? `A rehearsal. Real clips are marked “${notice}”.` : note);
  element("yours").hidden = !isMine;
  // One fresh clip after another is no news, and on a fast channel it would be announced every few seconds.
  const before = element("kind").dataset.kind;
  if (before && before !== item.kind) announce(item.kind === "fresh" ? `New on air: ${item.title}` : `${label}.`);
  element("kind").dataset.kind = item.kind;
  element("kind").hidden = false;
  showTimetable(channel, item);
  element("progress").hidden = item.kind !== "slate";
  if (item.kind === "slate") showProgress(channel);
  else setText(element("title"), item.title);
}

function showTimetable(channel, item) {
  element("shows").hidden = !channel.shows;
  if (!channel.shows) return;
  const [now, next] = showWords(channel, item.show ?? null, new Date());
  setText(element("show-now"), now);
  setText(element("show-next"), next);
}

function showProgress({ programme, coming }) {
  // This viewer's picture is a little behind the channel's, whose slate may have ended.
  const [title, detail, done] = slateWords(programme.at(-1).kind === "slate" ? coming : { state: "ready" });
  setText(element("title"), title);
  setText(element("progress-text"), detail);
  if (done === undefined) element("bar").removeAttribute("aria-valuenow");
  else element("bar").setAttribute("aria-valuenow", Math.round(100 * done));
  element("bar").style.setProperty("--done", `${100 * (done ?? 0)}%`);
}

export function showState(state) {
  const trouble = {
    tuning: "Tuning in",
    reconnecting: "The signal dropped. Reconnecting",
    unsupported: "This browser cannot play H.264 video. Try another, or open hls/live.m3u8 in a player.",
  }[state];
  element("trouble").hidden = !trouble;
  setText(element("trouble-text"), trouble ?? "");
  element("play").hidden = state !== "blocked";
  element("signal").classList.toggle("live", state === "playing");
  setText(element("signal"), { playing: "Live", reconnecting: "Reconnecting", tuning: "Connecting" }[state] ?? "Not playing");
}
