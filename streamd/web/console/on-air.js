// What is on air, and the ways to stop it.

import { remove, skip, withhold } from "./commands.js";
import { button, controls, html, tag } from "./dom.js";
import { count, slowed } from "./format.js";
import { List } from "./list.js";

// A clip that ends as the operator reaches for it can still be taken off air, so that it does not come back as a rerun.
const list = new List("on-air", { row, restSeconds: 5 });

// The status says nothing of a clip that has left the air, so its row remembers what was done to it here.
let lastAction = {};
addEventListener("acted", ({ detail }) => (lastAction = detail ?? {}));

export const showOnAir = ({ on_air: onAir }) => list.show([{ ...onAir, id: onAir.clip ?? "slate" }]);

export const showOnAirUnknown = () => list.clear("What is on air is not known.");

function row(item) {
  const { kind, clip, title, rehearsal, planned, stretch, generated_size: size, likes, gone } = item;
  const isRemoved = gone && lastAction.removes === clip;
  const isOff = isRemoved || (gone && lastAction.takesOff === clip);
  return [
    html("p", { dir: "auto", title }, title ?? "Please stand by"),
    html("span.tags", {}, gone ? tag("gone", "no longer on air")
      : [tag(kind, planned ? "planned rerun" : kind), rehearsal && tag("rehearsal"), size && tag("size", size),
        slowed(stretch) && tag("slowed", slowed(stretch)), likes > 0 && tag("size", count(likes, "like"))]),
    clip && controls(button(skip(item), { disabled: gone }), button(withhold(item), { disabled: isOff }), button(remove(item), { disabled: isRemoved })),
  ];
}
