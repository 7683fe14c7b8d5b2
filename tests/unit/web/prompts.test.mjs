// The viewer's own prompts, and their votes.

import assert from "node:assert/strict";
import { test } from "node:test";

import { OwnPrompts } from "../../../streamd/web/viewer/own-prompts.js";
import { Queue } from "../../../streamd/web/viewer/queue.js";
import { promptWords } from "../../../streamd/web/viewer/words.js";

const prompt = (id, fields) => ({ id, state: "queued", position: 1, eta_seconds: null, reason: null, author: null, ...fields });

function storage(items = new Map()) {
  return () => ({
    length: items.size,
    key: (index) => [...items.keys()][index],
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, value) => items.set(key, value),
    removeItem: (key) => items.delete(key),
  });
}

function tab(kept = storage()) {
  const own = new OwnPrompts(kept, "prompt ");
  return { own, queue: new Queue(kept, "vote ", own) };
}

const shown = (own) => own.all.map((prompt) => [prompt.typed, promptWords(prompt)]);
const votable = (queue, ...prompts) => queue.rows(prompts).map((row) => row.canVote);

test("a prompt is shown as typed and survives a reload, which does not bring back its old state", () => {
  const kept = storage();
  tab(kept).own.sent("A  fox", prompt("a", { text: "A fox", eta_seconds: 30 }));
  const { own } = tab(kept);
  assert.deepEqual(shown(own), [["A  fox", "Asking the channel about it"]]);
  own.update(prompt("a"));
  assert.deepEqual(shown(own), [["A  fox", "Next in the queue"]]);
});

test("two tabs that send before either hears of the other keep both prompts", () => {
  const kept = storage();
  const [first, second] = [tab(kept), tab(kept)];
  first.own.sent("A fox", prompt("a"));
  second.own.sent("An owl", prompt("b"));
  assert.deepEqual(tab(kept).own.openIds.sort(), ["a", "b"]);
});

test("it works where storage is switched off", () => {
  const { own } = tab(() => assert.fail("SecurityError"));
  own.sent("A fox", prompt("a"));
  assert.equal(own.all[0].typed, "A fox");
});

test("a damaged entry does not take the others with it", () => {
  const kept = storage(new Map([["prompt x", "{"], ["prompt y", "null"]]));
  tab(kept).own.sent("A fox", prompt("a"));
  assert.deepEqual(tab(kept).own.openIds, ["a"]);
});

test("news of another prompt changes nothing", () => {
  const { own } = tab();
  own.sent("A fox", prompt("a"));
  own.update(prompt("b", { state: "aired" }));
  assert.deepEqual([own.openIds, shown(own)], [["a"], [["A fox", "Next in the queue"]]]);
});

test("a prompt that has ended is not asked about again, and keeps its time to the screen", () => {
  const { own } = tab();
  own.sent("A fox", prompt("a"));
  own.onScreen("a", 6.54);
  own.update(prompt("a", { state: "aired" }));
  assert.deepEqual([own.openIds, shown(own)], [[], [["A fox", "On screen after 6.5\u00a0s"]]]);
});

test("older news does not open a prompt that has ended", () => {
  const { own } = tab();
  own.sent("A fox", prompt("a", { state: "rejected" }));
  own.update(prompt("a"));
  assert.deepEqual(shown(own), [["A fox", "Not aired"]]);
});

test("the prompt that has gone longest without news is asked about first", () => {
  const { own } = tab();
  for (const id of "abc") own.sent(id, prompt(id));
  own.update(prompt("a"));
  assert.deepEqual(own.openIds, ["b", "c", "a"]);
});

test("the last three to end are kept for a day, and an open prompt outlasts them", (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: 1 });
  const kept = storage();
  const { own } = tab(kept);
  own.sent("open", prompt("open"));
  for (const id of "abcde") {
    t.mock.timers.tick(1);
    own.sent(id, prompt(id, { state: "aired" }));
  }
  assert.deepEqual(own.all.map(({ id }) => id), ["open", "e", "d", "c"]);
  t.mock.timers.tick(25 * 3600 * 1000);
  assert.deepEqual(tab(kept).own.all.map(({ id }) => id), ["open"]);
});

test("storage holds at most 100 prompts and 600 votes, the newest", () => {
  const items = new Map();
  const { own, queue } = tab(storage(items));
  for (let id = 0; id < 610; id++) queue.voteAnswered(`v${id}`, { status: 200 });
  for (let id = 0; id < 110; id++) own.sent("A fox", prompt(`p${id}`));
  assert.deepEqual([items.size, items.has("vote v10"), items.has("prompt p10")], [700, true, true]);
});

test("only other people's queued prompts can be voted for, once", () => {
  const { own, queue } = tab();
  own.sent("Mine", prompt("a"));
  queue.voting("b");
  assert.deepEqual(votable(queue, prompt("a"), prompt("b"), prompt("c"), prompt("d", { state: "ready" })), [false, false, true, false]);
});

test("a vote that did not arrive can be cast again, and one that was counted before cannot", () => {
  const { queue } = tab();
  for (const [id, answer] of [["a", { error: "unreachable" }], ["b", { status: 409, error: "counted" }], ["c", { status: 200, votes: 2 }]]) {
    queue.voting(id);
    queue.voteAnswered(id, answer);
  }
  assert.deepEqual(votable(queue, prompt("a"), prompt("b"), prompt("c")), [true, false, false]);
});

test("the note counts the queued prompts that are not listed", () => {
  const listed = [prompt("a", { state: "airing" }), prompt("b")];
  const notes = [[listed, 31], [listed, 1], [[], 0]].map(([queue, waiting]) => tab().queue.note({ queue, waiting }));
  assert.deepEqual(notes, ["and 30 more", "", "Nothing is waiting. Yours would be next."]);
});

test("a viewer whose prompt is held is not told that nothing is waiting", () => {
  const { own, queue } = tab();
  own.sent("A fox", prompt("a", { state: "held" }));
  assert.equal(queue.note({ queue: [], waiting: 0 }), "");
});

test("a clip keeps its key while later prompts fail, and its rerun is known after that", () => {
  const { own } = tab();
  const end = (id, fields) => own.sent(id, prompt(id, { yours: true, ...fields }), `key of ${id}`);
  end("fox", { state: "aired", clip_url: "/fox" });
  for (const id of "abcd") end(id, { state: "cancelled" });
  assert.equal(own.keyOf("fox"), "key of fox");
  for (const id of "efghij") end(id, { state: "aired", clip_url: `/${id}` });
  own.sent("Joined", prompt("theirs", { yours: false }), "unused");
  assert.deepEqual([own.has("fox"), own.madeByMe("fox"), own.madeByMe("theirs")], [false, true, false]);
});
