// Changes the page without disturbing its reader. Everything from the server is set as text, never as markup.

const ANNOUNCEMENTS_KEPT = 5;

export const element = (id) => document.getElementById(id);

// Writing the same text again would lose a selection, and a screen reader's place.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// For screen readers. What is on show counts down every second, so none of it can be a live region itself.
export function announce(text) {
  const log = element("announcements");
  log.append(Object.assign(document.createElement("p"), { textContent: text }));
  if (log.children.length > ANNOUNCEMENTS_KEPT) log.firstElementChild.remove();
}

// Makes `list` hold a row for each item. Rows are kept from one call to the next, so that a button does not vanish
// under a finger. If the row with the focus goes, the list's heading takes the focus.
export function showRows(list, template, items, fill) {
  const old = new Map([...list.children].map((row) => [row.dataset.id, row]));
  const rows = items.map((item) => {
    const row = old.get(item.id) ?? template.content.firstElementChild.cloneNode(true);
    old.delete(item.id);
    row.dataset.id = item.id;
    fill(row, item);
    return row;
  });
  for (const row of old.values()) {
    if (row.contains(document.activeElement)) element(list.getAttribute("aria-labelledby")).focus({ preventScroll: true });
    row.remove();
  }
  // Moving a row takes the focus from it, so the others move around that one.
  let next = list.firstElementChild;
  for (const row of rows) {
    if (row === next || row.contains(document.activeElement)) next = row.nextElementSibling;
    else list.insertBefore(row, next);
  }
}
