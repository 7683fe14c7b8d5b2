// Ties the prompt box, this viewer's prompts and the queue together, and follows those prompts to their end.

import { ask } from "./api.js";
import { announce, element, setText, showRows } from "./dom.js";
import { OwnPrompts } from "./own-prompts.js";
import { PromptForm } from "./prompt-form.js";
import { QueueList } from "./queue-list.js";
import { Queue } from "./queue.js";
import { promptWords } from "./words.js";

const MOST_ASKED_AT_ONCE = 3;
// Several channels can share an origin.
const PREFIX = `streamd ${location.pathname}`;
const storage = () => localStorage;

export class Prompts {
  #own = new OwnPrompts(storage, `${PREFIX} prompt `);
  #queue = new Queue(storage, `${PREFIX} vote `, this.#own);
  #list = new QueueList(this.#queue);
  #form = new PromptForm((typed, answer) => {
    this.#own.sent(typed, answer);
    announce(`Your prompt is sent. ${promptWords(answer)}`);
    this.#showOwn();
  });
  #isAsking = false;

  constructor() {
    addEventListener("storage", () => {
      this.#own.load();
      this.#queue.load();
      this.#showOwn();
      this.#list.draw();
    });
  }

  isMine(id) {
    return this.#own.has(id);
  }

  onScreen(id, seconds) {
    this.#own.onScreen(id, seconds);
    this.#showOwn();
  }

  show(prompts) {
    element("prompts").hidden = false;
    for (const prompt of prompts.queue) this.#own.update(prompt);
    this.#form.show(prompts);
    this.#list.show(prompts);
    this.#showOwn();
    if (!this.#isAsking) this.#askAboutUnlisted(prompts.queue);
  }

  showUnreachable() {
    this.#own.forgetNews();
    this.#showOwn();
    this.#list.forgetTimes();
  }

  async #askAboutUnlisted(queue) {
    const ids = this.#own.openIds.filter((id) => !queue.some((prompt) => prompt.id === id));
    const follow = async (id) => {
      const answer = await ask(`/${id}`);
      if (answer.state) this.#own.update(answer);
      else if (answer.status === 404) this.#own.update({ id, state: "forgotten" });
    };
    this.#isAsking = true;
    await Promise.all(ids.slice(0, MOST_ASKED_AT_ONCE).map(follow));
    this.#isAsking = false;
    this.#showOwn();
  }

  #showOwn() {
    const prompts = this.#own.all;
    element("mine-section").hidden = !prompts.length;
    showRows(element("mine"), element("mine-row"), prompts, (row, prompt) => {
      setText(row.querySelector(".text"), prompt.typed);
      setText(row.querySelector(".detail"), promptWords(prompt));
      row.classList.toggle("ended", prompt.hasEnded);
      if (prompt.state === "unknown") return;
      // A new place in the queue or a new estimate is not worth an interruption.
      const state = `${prompt.state} ${prompt.delay ?? ""}`;
      if (row.dataset.state && row.dataset.state !== state) announce(`Your prompt “${prompt.typed}”: ${promptWords(prompt)}`);
      row.dataset.state = state;
    });
  }
}
