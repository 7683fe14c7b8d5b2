// A press counts only if the operator can have read what it does.
//
// Every change to the page goes through `redraw`, which notes the controls that it moved or gave a new meaning. Those
// are the ones with a `data-meaning`. A press on one is void for a moment afterwards. If the change came under a resting
// pointer or the keyboard's focus, the operator may be looking elsewhere, so the next press is void however late it is.

import { notify, withdraw } from "./notices.js";

const GUARDED = "[data-meaning]";
const READING_MS = 800;
const OWN_CHANGE_MS = 10_000;
const SLACK_PIXELS = 4;
const records = new WeakMap();
let pointer = null;

function recordOf(control) {
  if (!records.has(control)) records.set(control, { moved: -Infinity, changed: -Infinity, pressed: -Infinity, unread: false });
  return records.get(control);
}

const controlAt = (node) => (node?.closest("label")?.control ?? node)?.closest(GUARDED);
const underPointer = () => pointer && controlAt(document.elementFromPoint(pointer.x, pointer.y));

const survey = () => new Map([...document.querySelectorAll(GUARDED)].map((control) => {
  const { x, y } = control.getBoundingClientRect();
  return [control, { x, y, meaning: control.dataset.meaning }];
}));

export function redraw(change) {
  const [before, wasPointed, lineage] = [survey(), underPointer(), []];
  for (let node = document.activeElement; node; node = node.parentElement) lineage.push(node);
  change();
  keepFocusNear(lineage);
  const [now, pointed] = [performance.now(), underPointer()];
  for (const [control, { x, y, meaning }] of survey()) {
    const [old, record] = [before.get(control), recordOf(control)];
    if (old?.meaning !== meaning) {
      const asked = now - record.pressed < OWN_CHANGE_MS;
      record.unread ||= !asked && (control === pointed || control.matches(":focus-visible"));
      Object.assign(record, { changed: now, pressed: -Infinity });
    } else if (control === pointed) {
      if (control !== wasPointed) Object.assign(record, { moved: now, unread: true });
    } else if (Math.hypot(x - old.x, y - old.y) > SLACK_PIXELS) record.moved = now;
  }
}

/** When the control with the focus goes, its row takes the focus, and never a neighbour that Enter would press. */
function keepFocusNear([focused, ...ancestors]) {
  const home = focused && !focused.isConnected && ancestors.find((node) => node.isConnected && node.matches("li, ul, section"));
  if (!home) return;
  if (!home.hasAttribute("tabindex")) home.tabIndex = -1;
  home.focus({ preventScroll: true });
}

function accepts(control, { detail: clicks }) {
  if (clicks > 1 || control.getAttribute("aria-disabled") === "true") return false;
  const [record, now] = [recordOf(control), performance.now()];
  // The keyboard's focus moves with its control, so only a pointer can miss.
  const since = clicks ? Math.max(record.moved, record.changed) : record.changed;
  const isVoid = record.unread || now - since < READING_MS;
  withdraw("void");
  if (isVoid) notify("void", "Nothing was done: that button had just moved or changed. Read it, and press again.");
  else record.pressed = now;
  record.unread = false;
  return !isVoid;
}

addEventListener("click", (event) => {
  const control = controlAt(event.target);
  if (!control || accepts(control, event)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, true);

// A key that is held down would go on to press whatever the button becomes.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}, true);

addEventListener("pointermove", ({ pointerType, clientX: x, clientY: y }) => (pointer = pointerType === "touch" ? null : { x, y }));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

for (const leaving of ["pointerout", "focusout"]) {
  addEventListener(leaving, ({ target, relatedTarget }) => {
    const control = target instanceof Element && controlAt(target);
    if (!control) return;
    const stillThere = control === controlAt(relatedTarget) || (leaving === "pointerout" && control.matches(":focus-visible"));
    if (!stillThere) recordOf(control).unread = false;
  });
}
