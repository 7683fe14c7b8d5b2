// The button that likes the clip on this viewer's screen.

import { request } from "./api.js";
import { announce, element, setText } from "./dom.js";
import { StoredMap } from "./stored-map.js";
import { capital } from "./words.js";

const MOST_KEPT = 600;
const NOTE_MS = 4000;
const liked = new StoredMap(() => localStorage, `streamd ${location.pathname} like `, MOST_KEPT);
const button = element("like");
let onScreen = null;
let noteTimer;

export function showLikes(item) {
  onScreen = item;
  // A cached answer can be older than this viewer's own like.
  const own = liked.get(item.clip);
  const likes = Math.max(item.likes ?? 0, own?.likes ?? 0);
  setText(element("likes"), likes ? String(likes) : "");
  const states = { "aria-label": `Like this clip, which has ${likes}`, "aria-pressed": Boolean(own), "aria-disabled": item.likes === null };
  for (const [name, value] of Object.entries(states)) {
    if (button.getAttribute(name) !== String(value)) button.setAttribute(name, value);
  }
}

async function like() {
  const clip = onScreen?.clip;
  if (button.ariaDisabled === "true" || liked.get(clip)) return;
  const { status, error, likes } = await request(`clips/${clip}/votes`, {});
  if (!error || status === 409) liked.set(clip, { likes });
  showLikes(onScreen);
  announce(error ? `${capital(error)}.` : "Your like is counted.");
  setText(element("like-note"), error ? `${capital(error)}.` : "");
  clearTimeout(noteTimer);
  noteTimer = setTimeout(() => setText(element("like-note"), ""), NOTE_MS);
}

button.addEventListener("click", like);
