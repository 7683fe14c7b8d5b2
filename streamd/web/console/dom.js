// Building and updating the page. Everything from the server is set as text, never as markup.

export const element = (id) => document.getElementById(id);

/** What each button asks for. Browsers have a `command` property of their own, which holds only text. */
export const commandOf = new WeakMap();

const present = (value) => value || value === 0;

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (present(value)) setAttribute(node, name, value);
  node.append(...children.flat(3).filter(present));
  return node;
}

// The page's security policy refuses a style attribute, but not the style object.
function setAttribute(node, name, value) {
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

export function html(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), { class: classes.join(" "), ...attributes }, children);
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const tag = (kind, label = kind) => html(`span.tag.${kind}`, {}, label);
export const light = (tone) => html("i", { class: `light ${tone || ""}` });
export const facts = (...all) => html("p.dim.facts", {}, all.filter(Boolean).map((fact, index) => [index > 0 && " · ", html("span", {}, fact)]));
export const controls = (...buttons) => html("span.controls", { "data-key": "controls" }, buttons);

/** A button for one of commands.js. `slot` names its place, so that "Drain" keeps the focus when it becomes "Resume". */
export function button(command, { disabled = false, content = command.label, kind } = {}) {
  const attributes = { class: kind, "data-key": command.slot ?? command.label, "data-meaning": command.meaning,
    "aria-label": command.name, "aria-disabled": disabled && "true" };
  const node = html("button", attributes, content);
  commandOf.set(node, command);
  return node;
}

/** Changes only what differs. A node with a `data-key` stays the same node wherever it moves, and keeps the focus. */
export function fill(parent, ...content) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = new Map();
  for (const old of parent.childNodes) spare.get(identity(old))?.push(old) ?? spare.set(identity(old), [old]);
  const nodes = [...build(document.createDocumentFragment(), {}, content).childNodes].map((wanted) => {
    const old = spare.get(identity(wanted))?.shift();
    return old ? update(old, wanted) : wanted;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node would blur it, so the others move round the one with the focus.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: wanted.data });
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name) && name !== "tabindex") old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  if (commandOf.has(wanted)) commandOf.set(old, commandOf.get(wanted));
  fill(old, ...wanted.childNodes);
  return old;
}

export function tabs(id, onChange) {
  const buttons = [...element(id).children];
  for (const tab of buttons) {
    tab.onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === tab);
      onChange();
    };
  }
  return () => buttons.find((tab) => tab.getAttribute("aria-pressed") === "true").value;
}
