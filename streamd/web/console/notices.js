// What became of the operator's actions, and what a screen reader is told unasked.

import { element, html } from "./dom.js";

const MOST_NOTICES = 4;
const SHOWN_MS = { done: 4000, void: 6000, failed: 12_000 };

/** `kind` is "done", "void", "failed", or "unknown", which stays until the caller removes it. */
export function notify(kind, message) {
  const [all, notice] = [element("notices"), html(`p.${kind}`, {}, message)];
  withdraw("done");
  all.append(notice);
  if (all.children.length > MOST_NOTICES) (all.querySelector(".failed") ?? all.firstChild).remove();
  if (kind in SHOWN_MS) setTimeout(() => notice.remove(), SHOWN_MS[kind]);
  return notice;
}

export function withdraw(...kinds) {
  for (const kind of kinds) for (const notice of element("notices").querySelectorAll(`.${kind}`)) notice.remove();
}

/** Returns a function that announces its message only when `state` differs from last time. */
export function announcer() {
  const line = element("announcements").appendChild(html("p"));
  let last;
  return (state, message) => {
    if (state !== last) line.textContent = message;
    last = state;
  };
}
