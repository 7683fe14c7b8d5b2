// Carrying out a command, and saying truthfully what became of it.

import { Refusal, daemonTime, request, token } from "./api.js";
import { confirmed } from "./dialogs.js";
import { commandOf } from "./dom.js";
import { notify } from "./notices.js";

const UNKNOWN_AFTER_MS = 4000;
const REQUEST_SECONDS = 30;
const CHECK_MS = 1000;
/** A daemon that has just woken may serve a check before the command itself. */
const CHECKS = 3;
const MOST_UNKNOWN = 20;
const justSent = new Set();
const unknown = new Set();

/** Resolves to whether the command was carried out. */
export async function perform(command) {
  if (justSent.has(command.meaning) || (command.question && !(await confirmed(command)))) return false;
  const since = daemonTime();
  let notice;
  const doubt = () => {
    justSent.delete(command.meaning);
    notice ??= notify("unknown", `Unknown: ${command.name}. streamd has not answered, and may still do it. This will say which.`);
  };
  justSent.add(command.meaning);
  const timer = setTimeout(doubt, UNKNOWN_AFTER_MS);
  const outcome = (await send(command)) ?? (doubt(), await findOut(command, since));
  clearTimeout(timer);
  justSent.delete(command.meaning);
  notice?.remove();
  if (outcome && token.get()) report(command, outcome);
  dispatchEvent(new CustomEvent("acted", { detail: outcome?.done ? command : {} }));
  return Boolean(outcome?.done);
}

/** Null if there is no telling. */
async function send({ method, path, body }) {
  try {
    const { saved, message } = await (await request(method, path, { body, seconds: REQUEST_SECONDS })).json();
    return { done: true, saved, message };
  } catch (error) {
    return error instanceof Refusal ? { done: false, reason: error.message } : null;
  }
}

/** Null if the operator signs out first, or gives many more commands that get no answer. */
async function findOut(command, since) {
  unknown.add(command);
  if (unknown.size > MOST_UNKNOWN) unknown.delete(unknown.values().next().value);
  try {
    for (let checks = 0; unknown.has(command) && token.get(); ) {
      const done = await command.isDone(since).then(Boolean, () => null);
      if (done) return { done };
      if (done === false && ++checks === CHECKS) return { done, reason: "streamd answers again, and shows no sign of it" };
      await new Promise((resolve) => setTimeout(resolve, CHECK_MS));
    }
    return null;
  } finally {
    unknown.delete(command);
  }
}

function report({ name }, { done, saved, reason, message }) {
  if (!done) notify("failed", `Not done: ${name} (${reason}).`);
  else if (saved === false) notify("failed", `Done: ${name}. But the disk takes no writes, so a restart would forget it.`);
  else notify("done", [`Done: ${name}.`, message].filter(Boolean).join(" "));
}

/** Empties the field once `toCommand(text)` is done, unless the operator has typed on. */
export function onSubmit(field, toCommand) {
  field.form.onsubmit = async (event) => {
    event.preventDefault();
    const typed = field.value;
    if ((await perform(toCommand(typed.trim()))) && field.value === typed) field.value = "";
  };
}

addEventListener("click", (event) => {
  const command = commandOf.get(event.target.closest("button"));
  if (command) command.run ? command.run() : perform(command);
});
