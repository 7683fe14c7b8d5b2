// The prompt box: its counter, sending, and refusals for as long as they are true.

import { ask } from "./api.js";
import { announce, element, setText } from "./dom.js";
import { duration, pausedWords } from "./words.js";

const COUNTDOWN_MS = 250;

// As the daemon counts: in code points, with each run of white space as one.
const lengthOf = (text) => [...text.trim().replace(/\s+/g, " ")].length;

export class PromptForm {
  #draft;
  #onSent;
  #limit = Infinity;
  #waiting = 0;
  #paused = null;
  #isSending = false;
  // The failed answer, and `until` if it named a time to wait.
  #refusal = null;
  #countdown = null;

  // `onSent` gets the text as typed, its key, and the prompt that it became.
  constructor(draft, onSent) {
    this.#draft = draft;
    element("idea").value ||= draft.text;
    this.#onSent = onSent;
    element("ask").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    element("idea").addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      element("ask").requestSubmit();
    });
    element("idea").addEventListener("input", () => {
      draft.text = element("idea").value;
      if (!this.#refusal?.until) this.#refusal = null;
      const wasTooLong = element("idea").getAttribute("aria-invalid") === "true";
      this.#draw();
      if (this.#excess && !wasTooLong) announce(this.#refusalWords());
    });
  }

  show({ closed, paused, max_characters: limit, waiting }) {
    element("ask").hidden = Boolean(closed);
    setText(element("closed"), closed ? `${closed}.` : "");
    // A full queue that has shrunk has room.
    if (this.#refusal?.status === 503 && waiting < this.#waiting) this.#refusal = null;
    if (this.#paused && !paused) {
      this.#refusal = null;
      announce("Prompts are open again.");
    }
    this.#paused = paused;
    this.#limit = limit;
    this.#waiting = waiting;
    this.#draw();
  }

  // For when the channel can be reached again.
  forgetNoAnswer() {
    if (!this.#refusal?.isOurs) this.#refusal = null;
  }

  // For when the channel may have given back this viewer's turn.
  forgetWait() {
    if (this.#refusal?.status === 429) this.#refusal = null;
  }

  // For a prompt that was taken back, so that it can be corrected.
  offer(text) {
    this.#draft.text = element("idea").value ||= text;
    element("idea").focus();
    this.#draw();
  }

  get #excess() {
    return Math.max(0, lengthOf(element("idea").value) - this.#limit);
  }

  async #submit() {
    if (this.#isSending) return;
    if (this.#excess || this.#paused) return announce(this.#refusalWords());
    const text = element("idea").value;
    this.#isSending = true;
    this.#refusal = null;
    this.#draw();
    const key = this.#draft.keyFor(text);
    const answer = await ask("", { text }, { key });
    this.#isSending = false;
    if (answer.error) {
      this.#refusal = { ...answer, until: answer.retrySeconds && performance.now() + 1000 * answer.retrySeconds };
      announce(this.#refusalWords());
    } else {
      if (element("idea").value === text) element("idea").value = "";
      this.#draft.text = element("idea").value;
      this.#draft.accepted();
      this.#onSent(text, key, answer);
    }
    this.#draw();
    if (answer.error) element("refusal").scrollIntoView({ block: "nearest" });
  }

  #refusalWords() {
    if (this.#excess) return `a prompt may have ${this.#limit} characters; shorten this one by ${this.#excess}.`;
    if (this.#paused) return pausedWords(this.#paused);
    if (!this.#refusal) return "";
    const { error, until } = this.#refusal;
    if (!until) return `${error}.`;
    const left = duration(Math.ceil((until - performance.now()) / 1000));
    return `${error}. Try again in ${left}.`;
  }

  #draw() {
    clearTimeout(this.#countdown);
    if (this.#refusal?.until && this.#refusal.until <= performance.now()) this.#refusal = null;
    if (this.#refusal?.until) this.#countdown = setTimeout(() => this.#draw(), COUNTDOWN_MS);
    setText(element("refusal"), this.#refusalWords());
    setText(element("count"), `${lengthOf(element("idea").value)} / ${this.#limit}`);
    element("idea").setAttribute("aria-invalid", this.#excess > 0);
    setText(element("send"), this.#isSending ? "Sending…" : "Send");
    // Not `disabled`, which would take the focus away.
    element("send").setAttribute("aria-disabled", this.#isSending || Boolean(this.#paused));
  }
}
