// What the paid generators have cost, against the budget. A channel with no price has no such card.

import { onSubmit } from "./actions.js";
import { setting } from "./commands.js";
import { element, facts, fill, html } from "./dom.js";
import { duration, money } from "./format.js";

onSubmit(element("per-day"), (amount) => setting("budget.per_day", +amount));

export function showSpending({ spending }) {
  element("spending").hidden = !spending;
  if (!spending) return;
  const { spent, per_day: cap, per_fresh_minute: rate, kept_for_prompts: kept } = spending;
  element("per-day").placeholder = cap ?? "none";
  fill(element("spent"),
    html("p", {}, html("b", {}, cap === null ? money(spent) : `${money(spent)} of ${money(cap)}`), " in the last 24 hours"),
    cap > 0 && html("div.bar", {}, html("i.generating", { style: `width:${Math.min(100, (100 * spent) / cap)}%` })),
    facts(rate !== null && `${money(rate)} a fresh minute`, kept > 0 && `${money(kept)} kept for prompts`, promptsNote(spending)));
}

function promptsNote({ prompts_closed: closed, prompts_open_in_seconds: wait }) {
  return closed && html("b", {}, wait === null ? "prompts are closed" : `prompts open in ${duration(wait)}`);
}
