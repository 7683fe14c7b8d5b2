// Plays this viewer's own clip again, for as long as the channel still offers it.

import { ask, fetchOwnClip } from "./api.js";
import { element, setText } from "./dom.js";
import { capital } from "./words.js";

const CHECK_MS = 2000;
const GONE = "The channel no longer has this clip on offer.";

export class Replay {
  #dialog = element("replay-dialog");
  #video = element("replay");
  #onNews;
  #showing = null;

  // `onNews` gets what the channel says of the prompt.
  constructor(onNews) {
    this.#onNews = onNews;
    this.#dialog.addEventListener("close", () => {
      if (this.#showing.hadSound) element("video").muted = false;
      this.#showing = null;
      this.#stop("");
    });
  }

  async open({ id, typed }, key) {
    const showing = (this.#showing = { hadSound: !element("video").muted });
    element("video").muted = true;
    setText(element("replay-title"), typed);
    this.#stop("Fetching your clip…");
    this.#dialog.showModal();
    const { file, status, error } = await fetchOwnClip(id, key);
    if (this.#showing !== showing) return;
    if (file) this.#play(file);
    else this.#stop(status === 404 ? GONE : `${capital(error)}.`);
    while (this.#showing === showing) {
      const answer = await ask(`/${id}`, null, { key });
      if (answer.status === 404 || answer.clip_url === null) {
        this.#onNews({ id, clip_url: null });
        if (this.#showing === showing) this.#stop(GONE);
        return;
      }
      await new Promise((resolve) => setTimeout(resolve, CHECK_MS));
    }
  }

  #play(file) {
    this.#stop("");
    Object.assign(this.#video, { src: URL.createObjectURL(file), hidden: false });
    this.#video.play().catch(() => {});
  }

  #stop(note) {
    URL.revokeObjectURL(this.#video.src);
    this.#video.removeAttribute("src");
    this.#video.load();
    this.#video.hidden = true;
    setText(element("replay-note"), note);
  }
}
