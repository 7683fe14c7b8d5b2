// Modal dialogs. The browser's own confirm() would stop the page, and leave its figures looking live.

import { element } from "./dom.js";
import { redraw } from "./guard.js";

/** Resolves, when the dialog closes, to the value of the button that closed it. */
export function showDialog(dialog) {
  dialog.returnValue = "";
  redraw(() => dialog.showModal());
  // All else is inert now, and would be neither seen nor heard.
  dialog.append(element("messages"));
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    (document.querySelector("dialog[open]") ?? document.body).append(element("messages"));
    resolve(dialog.returnValue);
  }, { once: true }));
}

export async function confirmed({ question, label }) {
  element("question").textContent = question;
  element("agree").textContent = label;
  return (await showDialog(element("confirmation"))) === "yes";
}

export const closeDialogs = () => document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());
