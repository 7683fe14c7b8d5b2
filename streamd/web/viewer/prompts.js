// Ties the prompt box, this viewer's prompts and the queue together, and follows those prompts to their end.

import { ask } from "./api.js";
import { announce, element, setText, showRows } from "./dom.js";
import { Draft } from "./draft.js";
import { OwnPrompts } from "./own-prompts.js";
import { PromptForm } from "./prompt-form.js";
import { QueueList } from "./queue-list.js";
import { Queue } from "./queue.js";
import { Replay } from "./replay.js";
import { capital, ownWords, tabWords } from "./words.js";

const MOST_ASKED_AT_ONCE = 3;
// A clip can be taken down, or put back, long after its prompt has ended.
const CHECK_CLIPS_MS = 60000;
const UNAIRED = ["held", "queued", "generating", "ready"];
// Several channels can share an origin.
const PREFIX = `streamd ${location.pathname}`;
const storage = () => localStorage;

export class Prompts {
  #own = new OwnPrompts(storage, `${PREFIX} prompt `);
  #queue = new Queue(storage, `${PREFIX} vote `, this.#own);
  #list = new QueueList(this.#queue);
  #form = new PromptForm(new Draft(() => sessionStorage, `${PREFIX} draft `), (typed, key, answer) => {
    this.#own.sent(typed, answer, key);
    announce(`Your prompt is sent. ${ownWords(this.#find(answer.id) ?? answer)}`);
    this.#showOwn();
    element("mine").querySelector(`[data-id="${CSS.escape(answer.id)}"]`)?.scrollIntoView({ block: "nearest" });
  });
  #replay = new Replay((news) => {
    this.#own.update(news);
    this.#showOwn();
  });
  #checkClipsAt = 0;
  #failure = null;
  #isAsking = false;
  #wasUnreachable = false;

  constructor() {
    element("mine").addEventListener("click", ({ target }) => {
      const prompt = target.closest("button") && this.#find(target.closest("li").dataset.id);
      if (prompt?.hasClip) this.#replay.open(prompt, this.#own.keyOf(prompt.id));
      else if (prompt) this.#takeBack(prompt);
    });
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

  madeByMe(id) {
    return this.#own.madeByMe(id);
  }

  // What the tab's title should say first, if anything.
  get tabNews() {
    return tabWords(this.#own.all.filter((prompt) => !prompt.joined));
  }

  onScreen(id, seconds) {
    this.#own.onScreen(id, seconds);
    this.#showOwn();
  }

  show(prompts, hasRestarted) {
    if (this.#wasUnreachable || hasRestarted) this.#form.forgetNoAnswer();
    this.#wasUnreachable = false;
    element("prompts").hidden = false;
    for (const prompt of prompts.queue) this.#own.update(prompt);
    this.#form.show(prompts);
    this.#list.show(prompts);
    this.#showOwn();
    if (!this.#isAsking) this.#askAboutUnlisted(prompts.queue);
  }

  showUnreachable() {
    this.#wasUnreachable = true;
    this.#own.forgetNews();
    this.#showOwn();
    this.#list.forgetTimes();
  }

  #find(id) {
    return this.#own.all.find((prompt) => prompt.id === id);
  }

  async #takeBack({ id, typed, state }) {
    const answer = await ask(`/${id}`, null, { key: this.#own.keyOf(id), method: "DELETE" });
    this.#failure = answer.error ? { id, state, text: `${capital(answer.error)}.` } : null;
    if (answer.error) announce(this.#failure.text);
    else {
      this.#own.update(answer);
      this.#form.forgetWait();
      this.#form.offer(typed);
    }
    this.#showOwn();
  }

  async #askAboutUnlisted(queue) {
    const ids = this.#own.openIds.filter((id) => !queue.some((prompt) => prompt.id === id));
    const follow = async (id) => {
      const answer = await ask(`/${id}`, null, { key: this.#own.keyOf(id) });
      if (answer.state) this.#own.update(answer);
      else if (answer.status === 404) this.#own.update({ id, state: "forgotten", clip_url: null });
    };
    const isDue = performance.now() >= this.#checkClipsAt;
    if (isDue) this.#checkClipsAt = performance.now() + CHECK_CLIPS_MS;
    const aired = isDue ? this.#own.all.filter(({ state, joined, hasClip }) => hasClip || (state === "aired" && !joined)) : [];
    this.#isAsking = true;
    await Promise.all([...ids.slice(0, MOST_ASKED_AT_ONCE), ...aired.map(({ id }) => id)].map(follow));
    this.#isAsking = false;
    this.#showOwn();
  }

  #showOwn() {
    const prompts = this.#own.all;
    element("mine-section").hidden = !prompts.length;
    showRows(element("mine"), element("mine-row"), prompts, (row, prompt) => {
      setText(row.querySelector(".text"), prompt.typed);
      setText(row.querySelector(".detail"), ownWords(prompt));
      const hasFailed = this.#failure?.id === prompt.id && this.#failure.state === prompt.state;
      setText(row.querySelector(".refusal"), hasFailed ? this.#failure.text : "");
      const action = prompt.hasClip ? "Watch again" : !prompt.joined && UNAIRED.includes(prompt.state) ? "Take back" : "";
      setText(row.querySelector("button"), action);
      row.querySelector("button").hidden = !action;
      row.classList.toggle("ended", prompt.hasEnded);
      if (prompt.state === "unknown") return;
      // A new place in the queue or a new estimate is not worth an interruption.
      const state = `${prompt.state} ${prompt.delay ?? ""}`;
      if (row.dataset.state && row.dataset.state !== state) announce(`Your prompt “${prompt.typed}”: ${ownWords(prompt)}`);
      row.dataset.state = state;
    });
  }
}
