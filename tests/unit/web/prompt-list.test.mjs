// The viewer's own prompt, votes, and the words for each state.

import assert from "node:assert/strict";
import { test } from "node:test";

import { PromptList, queueNote } from "../../../streamd/web/viewer/prompt-list.js";

const prompt = (id, fields) => ({ id, state: "queued", position: 1, eta_seconds: null, reason: null, author: null, ...fields });

function storage() {
  const items = new Map();
  return () => ({ getItem: (key) => items.get(key) ?? null, setItem: (key, value) => items.set(key, value) });
}

const votable = (list, ...queue) => list.rows(queue).map((row) => row.canVote);

for (const [fields, words] of [
  [{}, "Next in the queue"],
  [{ position: 3, eta_seconds: 12.4, author: "Ann" }, "Ann · Number 3 in the queue · on air in about 12\u00a0s"],
  [{ state: "generating", eta_seconds: 200 }, "Being made · on air in about 3\u00a0min"],
  [{ state: "ready", eta_seconds: 0 }, "Ready · on air in a moment"],
  [{ state: "held" }, "Held: it is being checked"],
  [{ state: "rejected", reason: "moderation turned it down" }, "Not aired: moderation turned it down"],
]) {
  test(`a row reads "${words}"`, () => assert.equal(new PromptList(storage()).rows([prompt("a", fields)])[0].detail, words));
}

test("the viewer's prompt is shown as typed, and survives a reload", () => {
  const kept = storage();
  new PromptList(kept).sent("A  fox", prompt("a", { text: "A fox" }));
  assert.deepEqual(new PromptList(kept).mine, { text: "A  fox", state: "Next in the queue" });
});

test("it works where storage is switched off", () => {
  const list = new PromptList(() => assert.fail("SecurityError"));
  list.sent("A fox", prompt("a"));
  assert.equal(list.mine.text, "A fox");
});

test("news of another prompt changes nothing", () => {
  const list = new PromptList(storage());
  list.sent("A fox", prompt("a"));
  list.update(prompt("b", { state: "aired" }));
  assert.deepEqual([list.openId, list.mine.state], ["a", "Next in the queue"]);
});

test("a prompt that has ended is not asked about again, and keeps its time to the screen", () => {
  const list = new PromptList(storage());
  list.sent("A fox", prompt("a"));
  list.update({ id: "a", onScreen: 6.54 });
  list.update(prompt("a", { state: "aired" }));
  assert.deepEqual([list.openId, list.mine.state], [null, "On screen after 6.5 s"]);
});

test("only other people's queued prompts can be voted for, once", () => {
  const list = new PromptList(storage());
  list.sent("Mine", prompt("a"));
  list.voted("b");
  assert.deepEqual(votable(list, prompt("a"), prompt("b"), prompt("c"), prompt("d", { state: "ready" })), [false, false, true, false]);
});

test("a vote that did not arrive can be cast again, and one that was counted before cannot", () => {
  const list = new PromptList(storage());
  for (const [id, answer] of [["a", { error: "unreachable" }], ["b", { status: 409 }], ["c", { status: 200, votes: 2 }]]) {
    list.voted(id);
    list.voteAnswered(id, answer);
  }
  assert.deepEqual(votable(list, prompt("a"), prompt("b"), prompt("c")), [true, false, false]);
});

test("the note counts the queued prompts that are not listed", () => {
  const listed = [prompt("a", { state: "airing" }), prompt("b")];
  assert.deepEqual([queueNote(listed, 31), queueNote(listed, 1), queueNote([], 0)], ["and 30 more", "", "Nothing is waiting. Yours would be next."]);
});
