// Plays any stored clip for the operator alone.

import { perform } from "./actions.js";
import { explain, request } from "./api.js";
import { clipName, offOrBack } from "./commands.js";
import { showDialog } from "./dialogs.js";
import { button, element, fill } from "./dom.js";
import { thumbnail } from "./thumbnails.js";

const LOADING_MS = 120_000;
const RETRY_MS = 1000;
const CLOSED = new Error("the preview was closed");
const [dialog, video, state] = ["preview", "preview-video", "preview-state"].map(element);

video.onloadeddata = () => (state.textContent = "Only you see this.");
video.onerror = () => (state.textContent = "This browser cannot play the clip.");

/** The clip's thumbnail, which plays it. */
export const previewButton = (clip, disabled = false) =>
  button({ label: "Preview", name: `Preview: ${clipName(clip)}`, meaning: `preview ${clip.id}`, run: () => preview(clip) },
    { content: thumbnail(clip.id), kind: "play", disabled });

async function preview(clip) {
  const [loading, command] = [new AbortController(), offOrBack(clip)];
  const timer = setTimeout(() => loading.abort(), LOADING_MS);
  fill(element("preview-title"), clip.title);
  fill(element("preview-id"), `Clip ${clip.id}`);
  fill(element("preview-action"), command.label);
  state.textContent = "Loading…";
  const closed = showDialog(dialog);
  load(clip.id, loading.signal);
  const answer = await closed;
  clearTimeout(timer);
  loading.abort(CLOSED);
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
  if (answer === "yes") perform(command);
}

async function load(id, signal) {
  try {
    const blob = await (await request("GET", `clips/${id}/video`, { signal })).blob();
    if (!signal.aborted) video.src = URL.createObjectURL(blob);
  } catch (error) {
    if (signal.reason === CLOSED) return;
    const encoding = error.status === 409;
    fill(state, encoding ? "Waiting for the clip to be encoded…" : `No preview: ${explain(error)}.`);
    if (encoding) setTimeout(() => load(id, signal), RETRY_MS);
  }
}
