// What the operator can ask for. A command has a `label` for its button, a `name` that also says what it acts on, a
// request, perhaps a `question` to confirm, and `isDone`. If no answer came, that finds out from the daemon's state,
// given the time at which the request left.

import { get } from "./api.js";
import { count, megabytes, quoted } from "./format.js";

function command(label, subject, method, path, more) {
  const name = subject ? `${label}: ${subject}` : label;
  return { label, name, method, path, meaning: `${method} ${path} ${JSON.stringify(more.body) ?? ""}`, ...more };
}

export const clipName = ({ id, title }) => `${quoted(title)}, clip ${id}`;

const storedClip = async (id) => (await get(`clips?q=${id}&limit=50`)).clips.find((clip) => clip.id === id);
const isRunning = async (id) => (await get("status")).generators.some(({ jobs }) => jobs.some((job) => job.id === id && !job.withdrawn));
const isOffAir = async (id) => !(await isRunning(id)) && (await storedClip(id))?.withheld !== null;

async function allPrompts() {
  const { prompts, ended } = await get("prompts?ended=200");
  return [...prompts, ...ended];
}

const knownPrompt = async (id) => (await allPrompts()).find((prompt) => prompt.id === id);

export const slate = (on) => command(on ? "Cut to slate" : "Back to the programme", null, "POST", "slate",
  { body: { on }, slot: "slate", isDone: async () => (await get("status")).slate_held === on });

/** Null hands back to the timetable. */
export const chooseShow = (show) => command(show ? "Switch now" : "Back to the timetable", show, "POST", "show",
  { body: { show }, slot: "show", isDone: async () => (await get("status")).shows.chosen === show });

export const drain = (name, drained) =>
  command(drained ? "Drain" : "Resume", name, "POST", `generators/${encodeURIComponent(name)}/${drained ? "drain" : "resume"}`,
    { slot: "drain", isDone: async () => (await get("status")).generators.find((each) => each.name === name)?.drained === drained });

/** Null hands the setting back to the file. */
export function setting(key, value) {
  const [section, name] = key.split(".");
  const holds = (now) => (value === null ? now.differences.every((each) => each.key !== key) : now[section][name] === value);
  return command(value === null ? "Reset" : "Set", value === null ? key : `${key} = ${value}`, "PATCH", "settings",
    { body: { [section]: { [name]: value } }, isDone: async () => holds(await get("settings")) });
}

export const skip = (clip) => command("Skip", clipName(clip), "POST", `skip?clip=${clip.id}`,
  { isDone: async (since) => (await get(`actions?q=${clip.id}`)).actions.some(({ action, time }) => action === "skip" && time >= since) });

/** For a clip that viewers' reports have taken off air, it makes that the operator's own decision. */
export const withhold = (clip) => command(clip.withheld ? "Keep off air" : "Take off air", clipName(clip), "POST", `clips/${clip.id}/withhold`,
  { slot: "air", takesOff: clip.id, isDone: () => isOffAir(clip.id) });

export const reinstate = (clip) => command("Put back", clipName(clip), "POST", `clips/${clip.id}/reinstate`,
  { slot: "air", isDone: async () => (await storedClip(clip.id))?.withheld === null });

export const release = (clip) => command("Release", clipName(clip), "POST", `clips/${clip.id}/release`,
  { slot: "air", isDone: async () => (await storedClip(clip.id))?.held === null });

export const dismiss = (clip) => command("Dismiss", `the reports of ${clipName(clip)}`, "POST", `clips/${clip.id}/dismiss`,
  { isDone: async () => (await storedClip(clip.id))?.reports.length === 0 });

export const offOrBack = (clip) => (clip.held ? release(clip) : clip.withheld ? reinstate(clip) : withhold(clip));

export const cancelJob = (job) => command("Cancel", `${quoted(job.title)}, job ${job.id}`, "POST", `clips/${job.id}/withhold`,
  { slot: "air", isDone: () => isOffAir(job.id) });

export const remove = (clip) => command("Remove", clipName(clip), "DELETE", `clips/${clip.id}`, {
  question: `Remove ${clip.title ? quoted(clip.title) : `clip ${clip.id}`} for good, from the reruns too?`,
  removes: clip.id,
  isDone: async () => !(await isRunning(clip.id)) && !(await storedClip(clip.id)),
});

export const pin = (clip, pinned) => command(pinned ? "Pin" : "Unpin", clipName(clip), "POST", `clips/${clip.id}/${pinned ? "pin" : "unpin"}`,
  { slot: "pin", isDone: async () => (await storedClip(clip.id))?.pinned === pinned });

/** Takes the answer to GET /api/trim. */
export const trim = ({ total, bytes }) => command("Trim", "the library", "POST", "trim", {
  question: `Delete the ${count(total, "oldest clip")} for good, to free ${megabytes(bytes)}?`,
  isDone: async () => !(await get("status")).library.trim,
});

export function submit(text, hold) {
  const words = (each) => each?.normalize("NFKC").replace(/\s+/g, " ").trim();
  return command("Send", quoted(text), "POST", "prompts",
    { body: { text, hold }, isDone: async (since) => (await allPrompts()).some((prompt) => prompt.time >= since - 1 && words(prompt.text) === words(text)) });
}

export const tryScene = (scene) => command("Try", `the scene ${quoted(scene)}`, "POST", "scenes/try",
  { body: { scene }, isDone: async (since) => (await allPrompts()).some((prompt) => prompt.trial && prompt.time >= since - 1) });

export const approve = ({ id, text }) => command("Approve", quoted(text), "POST", `prompts/${id}/approve`,
  { isDone: async () => !["held", "rejected", "cancelled", undefined].includes((await knownPrompt(id))?.state) });

export const reject = ({ id, text }) => command("Reject", quoted(text), "POST", `prompts/${id}/reject`, {
  slot: "air",
  isDone: () => knownPrompt(id).then((prompt) => prompt?.withheld || ["rejected", "cancelled"].includes(prompt?.state)),
});

/** `whose` is `{ prompt: id }` or `{ clip: id }`. */
export const ban = (whose, text) => command("Ban", `the sender of ${quoted(text)}`, "POST", "bans", {
  body: whose,
  question: `Ban whoever sent ${quoted(text)}? Their prompts are stopped, and their clips are withheld.`,
  isDone: async (since) => (await get("bans")).bans.some((each) => each.time >= since - 1 && each.text && text.startsWith(each.text)) ||
    (whose.prompt ? (await knownPrompt(whose.prompt))?.banned : (await storedClip(whose.clip))?.withheld === "ban"),
});

export const lift = (id, whom) => command("Lift", `the ban on ${whom}`, "DELETE", `bans/${id}`,
  { isDone: async () => (await get("bans")).bans.every((each) => each.id !== id) });

const REMEDIES = {
  slate_off: () => slate(false),
  resume: (target) => drain(target, false),
  remove: (target) => remove({ id: target }),
  set: setting,
};

/** One of the verdict's remedies, or undefined for a kind that this page does not know. */
export function remedy({ label, action, target, value }) {
  const known = REMEDIES[action]?.(target, value);
  return known && { ...known, label, name: label, slot: `${action} ${target}` };
}
