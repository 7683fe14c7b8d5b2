// Signing in, polling, and the rule that nothing old looks live.

import "./actions.js";
import { showAlerts } from "./alerts.js";
import { explain, get, token } from "./api.js";
import { showBuffer } from "./buffer.js";
import { historyFeed } from "./chart.js";
import { slate } from "./commands.js";
import { closeDialogs } from "./dialogs.js";
import { button, element, fill } from "./dom.js";
import { Feed } from "./feed.js";
import { duration, moment, timeOfDay } from "./format.js";
import { redraw } from "./guard.js";
import { catchUpLists, clearLists } from "./list.js";
import { withdraw } from "./notices.js";
import { showOnAir, showOnAirUnknown } from "./on-air.js";
import { showPanels } from "./panels.js";
import { keepPicture, stopPicture } from "./picture.js";
import { promptFeed } from "./prompts.js";
import { recordFeed, showWithheldCount } from "./records.js";
import { showLibrary } from "./library.js";
import { forgetReport } from "./report.js";
import { reviewFeed, showReview } from "./review.js";
import { settingsFeed, showSettingNotes } from "./settings.js";
import { showShows } from "./shows.js";
import { showSpending } from "./spending.js";
import { forgetThumbnails, loadThumbnails } from "./thumbnails.js";
import { showTiles, showTilesUnknown } from "./tiles.js";
import { showVerdict } from "./verdict.js";

const TICK_MS = 250;
const statusFeed = new Feed({ read: () => get("status"), show: takeStatus });
/** By the card that each fills. One that fails, as the logs do while the database is locked, leaves the others live. */
const CARD_FEEDS = { history: historyFeed, prompts: promptFeed, settings: settingsFeed, records: recordFeed, review: reviewFeed };
const FEEDS = [statusFeed, ...Object.values(CARD_FEEDS)];
/** Whatever the page comes without is the channel's own. */
const FILLED = [...document.querySelectorAll("#console [id]:empty, dialog [id]:empty")];
let status = null;
/** "signed out", "checking", "unanswered" or "live": what the page now shows. */
let shown = null;

function takeStatus(answer) {
  status = answer;
  if (shown === "live") showStatus();
}

function showStatus() {
  fill(element("channel"), status.channel);
  fill(element("uptime"), `up ${duration(Math.round(status.uptime_seconds))}`);
  fill(element("slate"), button(slate(!status.slate_held), { kind: status.slate_held ? "primary" : "danger" }));
  showVerdict(status.verdict);
  for (const show of [showOnAir, showTiles, showBuffer, showLibrary, showReview, showShows, showSpending, showPanels, showAlerts, showSettingNotes, showWithheldCount]) show(status);
}

function showNoStatus(level) {
  const cause = statusFeed.readAt > 0 && `What you see below is out of date: it is from ${moment(statusFeed.readAt / 1000)}.`;
  const words = level === "checking" ? { summary: "Waiting for streamd." }
    : { summary: "streamd does not answer.", advice: "Check that the daemon runs. This page reconnects by itself." };
  showVerdict({ level, cause: cause || null, ...words });
  fill(element("uptime"));
  showTilesUnknown();
  showOnAirUnknown();
}

function stateNow() {
  if (!token.get()) return "signed out";
  if (statusFeed.error) return "unanswered";
  // A hidden tab can be suspended at any time, and is painted as it was left when it comes back.
  return statusFeed.isLive && !document.hidden ? "live" : "checking";
}

function titleNow() {
  if (shown === "signed out") return "Sign in · streamd console";
  const name = `${status?.channel ?? "streamd"} · console`;
  if (shown === "unanswered") return `[no answer] ${name}`;
  if (shown === "live") return status.verdict.level === "ok" ? name : `[${status.verdict.level}] ${name}`;
  // With its time, a title stays true when the browser stops the tab's scripts.
  return document.hidden && status ? `[${status.verdict.level} at ${timeOfDay(statusFeed.readAt / 1000)}] ${name}` : `[checking] ${name}`;
}

function showState(state) {
  shown = state;
  // A token is not known to be right until the daemon has answered.
  const signedIn = state !== "signed out" && status !== null;
  element("console").hidden = !signedIn;
  element("sign-in").hidden = signedIn || (state === "checking" && element("sign-in").hidden);
  if (state === "unanswered" && !signedIn) element("sign-in-error").textContent = "streamd does not answer. This page keeps trying.";
  document.body.classList.toggle("stale", state !== "live");
  document.querySelector("main").setAttribute("aria-label", state === "live" ? "The channel" : "The channel, out of date");
  if (state === "live") return showStatus();
  stopPicture();
  if (state === "signed out") forgetChannel();
  else showNoStatus(state);
}

function forgetChannel() {
  status = null;
  for (const feed of FEEDS) feed.reset();
  closeDialogs();
  clearLists();
  forgetThumbnails();
  forgetReport();
  for (const node of FILLED) node.replaceChildren();
  for (const form of document.querySelectorAll("main form")) form.reset();
  withdraw("done", "void", "failed", "unknown");
  element("token").focus();
}

function markCards() {
  for (const [name, feed] of Object.entries(CARD_FEEDS)) {
    const card = document.querySelector(`.card.${name}`);
    const flag = card.querySelector(".flag");
    const words = shown !== "live" || feed.isLive ? "" : feed.error ? `Out of date: ${explain(feed.error)}` : "Updating…";
    card.classList.toggle("stale", words !== "");
    if (flag.textContent !== words) flag.textContent = words;
  }
}

function tell() {
  const state = stateNow();
  if (state !== shown) redraw(() => showState(state));
  if (document.title !== titleNow()) document.title = titleNow();
  markCards();
}

function tick() {
  tell();
  if (shown === "signed out") return;
  fill(element("clock"), timeOfDay(Date.now() / 1000));
  for (const feed of shown === "live" ? FEEDS : [statusFeed]) feed.poll();
  if (shown !== "live") return;
  keepPicture();
  catchUpLists();
  loadThumbnails();
}

function signOut(message) {
  token.forget();
  element("sign-in-error").textContent = message;
  tell();
}

element("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set(element("token").value.trim());
  element("token").value = element("sign-in-error").textContent = "";
  statusFeed.reset();
  tick();
};
element("sign-out").onclick = () => signOut("");
addEventListener("token-refused", () => signOut("That is not this channel's token."));
addEventListener("acted", () => token.get() && FEEDS.forEach((feed) => feed.refresh()));
for (const type of ["feed-read", "storage", "pageshow", "focus"]) addEventListener(type, tick);
for (const type of ["visibilitychange", "resume"]) document.addEventListener(type, tick);
setInterval(tick, TICK_MS);
tick();
