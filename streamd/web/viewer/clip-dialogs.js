// Sharing and reporting. A clip is often over before its viewer has found the button, so the last few are offered.

import { request } from "./api.js";
import { element, setText } from "./dom.js";
import { capital } from "./words.js";

const OFFERED = 3;
const ASK_AGAIN_MS = 1000;
// Late enough to be past a fade from black.
const STILL_SECONDS = 1;
const STILL = { width: 112, height: 64 };
let seen = [];
let base = "";
let lookup = 0;

export function noteSeen(channel, { item, seconds }, video) {
  if (item.clip && (channel.sharing || channel.reports)) {
    if (seen[0]?.clip !== item.clip) {
      const still = Object.assign(document.createElement("canvas"), STILL, { ariaHidden: "true" });
      seen = [{ ...item, still, drawnAt: null }, ...seen.filter(({ clip }) => clip !== item.clip)].slice(0, OFFERED);
    }
    const [{ still, drawnAt }] = seen;
    if (drawnAt === null || (drawnAt < STILL_SECONDS && seconds >= STILL_SECONDS)) {
      still.getContext("2d").drawImage(video, 0, 0, STILL.width, STILL.height);
      seen[0].drawnAt = seconds;
    }
  }
  base = channel.url ? `${channel.url}/` : location.href;
  for (const [id, isOffered] of [["share", channel.sharing && seen.some(({ filler }) => !filler)], ["report", channel.reports && seen.length]]) {
    if (element(id).hidden === Boolean(isOffered)) element(id).hidden = !isOffered;
  }
}

function open(dialog, items) {
  dialog.querySelector("fieldset").replaceChildren(...items.map((item, index) => {
    const choice = element("clip-choice").content.cloneNode(true);
    Object.assign(choice.querySelector("input"), { value: item.clip, checked: !index });
    choice.querySelector("input").after(item.still);
    setText(choice.querySelector(".text"), item.title);
    // The clips of a show's scene share its title.
    setText(choice.querySelector(".detail"), item.subtitles?.[0] ? `“${item.subtitles[0].text}”` : "");
    setText(choice.querySelector("small"), ["latest", "before that", "earlier"][seen.indexOf(item)]);
    return choice;
  }));
  dialog.showModal();
}

// In a small frame the note may be scrolled out of view.
function tell(id, text) {
  setText(element(id), text);
  element(id).scrollIntoView({ block: "nearest" });
}

const chosen = (dialog) => dialog.querySelector(":checked").value;

function showLink(link, note) {
  element("share-link").value = link;
  element("copy").setAttribute("aria-disabled", !link);
  setText(element("share-note"), note);
}

// A link is given only once it works, because a chat remembers a preview that failed.
async function findLink() {
  const [mine, dialog] = [++lookup, element("share-dialog")];
  const path = `clips/${chosen(dialog)}`;
  showLink("", "");
  for (;;) {
    const response = await fetch(path, { method: "HEAD" }).catch(() => null);
    if (mine !== lookup || !dialog.open) return;
    if (response?.ok) return showLink(new URL(path, base).href, "The link works for as long as the channel keeps the clip.");
    if (response?.status !== 404) showLink("", "The channel cannot be reached just now.");
    else if (response.headers.has("Retry-After")) showLink("", "The link comes once the clip has aired to its end.");
    else return showLink("", "That clip cannot be shared, because the channel does not keep it.");
    await new Promise((resolve) => setTimeout(resolve, ASK_AGAIN_MS));
  }
}

async function copyLink() {
  const field = element("share-link");
  if (!field.value) return;
  field.select();
  // A page without HTTPS, or in another site's frame, may only copy what is selected.
  const copied = (await navigator.clipboard?.writeText(field.value).then(() => true, () => false)) || document.execCommand("copy");
  tell("share-note", copied ? "Copied." : "The link is selected, for you to copy.");
}

function readyToReport() {
  element("report-send").setAttribute("aria-disabled", false);
  setText(element("report-note"), "It goes to the channel’s operator.");
}

async function sendReport(event) {
  event.preventDefault();
  const button = element("report-send");
  if (button.ariaDisabled === "true") return;
  button.setAttribute("aria-disabled", true);
  const answer = await request(`clips/${chosen(element("report-dialog"))}/reports`, { reason: element("report-reason").value });
  button.setAttribute("aria-disabled", !answer.error);
  const thanks = answer.repeated
    ? "You, or somebody at your address, reported this clip before. Only that report counts."
    : "Thank you. The operator has your report.";
  tell("report-note", answer.error ? `${capital(answer.error)}.` : thanks);
}

export function setUpClipDialogs() {
  element("share").addEventListener("click", () => {
    open(element("share-dialog"), seen.filter(({ filler }) => !filler));
    findLink();
  });
  element("share-dialog").addEventListener("change", findLink);
  element("copy").addEventListener("click", copyLink);
  element("report").addEventListener("click", () => {
    element("report-reason").value = "";
    readyToReport();
    open(element("report-dialog"), seen);
  });
  element("report-dialog").querySelector("fieldset").addEventListener("change", readyToReport);
  element("report-dialog").addEventListener("submit", sendReport);
  element("report-close").addEventListener("click", () => element("report-dialog").close());
}
