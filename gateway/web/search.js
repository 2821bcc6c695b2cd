// Hits as a grid of snippets, to be confirmed or rejected many at a time.

import { get, pathOf, post, remove, snippet } from "./api.js";
import { ask, button, counted, html, linkTo, notify } from "./dom.js";

const HITS_AT_ONCE = 48;
const METHODS = {
  recogniser: "the recogniser",
  nearest_neighbour: "likeness to one example",
  nearest_centroid: "the recogniser and the confirmed examples",
  classifier: "the recogniser, the confirmations and the rejections",
};

export async function searchView(collection, place) {
  const isByExample = !place.q;
  const query = isByExample ? { page_id: place.page_id, box: place.box } : { q: place.q, near: Boolean(place.near) };
  const labels = pathOf(collection.id, "labels");
  const grid = html("ul", { class: "hits" });
  const summary = html("span", { class: "quiet wide" });
  const more = button("More", () => load(hits.length));
  const undo = button("Undo", withdrawLatest, { hidden: true });
  let [hits, latest, anchor] = [[], [], 0];

  const boxes = () => [...grid.querySelectorAll("input")];

  async function load(offset = 0) {
    const found = await get(pathOf(collection.id, "search"), { ...query, limit: HITS_AT_ONCE, offset });
    hits = [...hits.slice(0, offset), ...found.hits];
    grid.replaceChildren(...[...grid.children].slice(0, offset), ...found.hits.map(card));
    more.hidden = !found.has_more;
    summary.textContent = hits.length
      ? `${counted(hits.length, "hit")}${found.has_more ? " so far" : ""}, ranked by ${METHODS[found.method]}`
      : "Nothing was found.";
  }

  function card(hit) {
    const isOpen = hit.status === "unlabelled";
    const href = linkTo({ collection: collection.id, page: hit.page_id, line: hit.line_id });
    const box = html("input", { type: "checkbox", value: hit.id, disabled: !isOpen, onclick: choose });
    const verdict = hit.label_id
      ? button("confirmed ×", () => withdraw([hit.label_id]), { title: "Withdraw the label" })
      : html("span", {}, isOpen ? `${Math.round(100 * hit.score)}%` : hit.status);
    return html(
      "li",
      { class: hit.status },
      html("label", { title: hit.line_text }, box, snippet(hit)),
      html("div", { class: "bar quiet" }, html("a", { href, class: "wide" }, hit.page_name || "Untitled"), verdict),
    );
  }

  // With Shift, everything since the last choice.
  function choose({ target, shiftKey }) {
    const index = boxes().indexOf(target);
    if (shiftKey)
      for (const box of boxes().slice(Math.min(anchor, index), Math.max(anchor, index) + 1))
        box.checked = target.checked && !box.disabled;
    anchor = index;
  }

  async function judge(verdict) {
    const ids = boxes().filter((box) => box.checked).map((box) => box.value);
    if (!ids.length) return notify("Choose some hits first.");
    const text = place.q ?? (await ask("What do these read?"));
    if (!text) return;
    latest = (await post(labels, { query: text, [verdict]: ids })).labels.map(({ id }) => id);
    notify(`${counted(ids.length, "hit")} ${verdict}ed`);
    if (isByExample) return (location.hash = linkTo({ collection: collection.id, q: text }));
    undo.hidden = false;
    await load();
  }

  async function withdraw(ids) {
    for (const id of ids) await remove(`${labels}/${id}`);
    await load();
  }

  async function withdrawLatest() {
    await withdraw(latest);
    undo.hidden = true;
  }

  function chooseAll() {
    const open = boxes().filter((box) => !box.disabled);
    const isAll = open.every((box) => box.checked);
    for (const box of open) box.checked = !isAll;
  }

  await load();
  return html(
    "section",
    { class: "sheet" },
    html(
      "div",
      { class: "bar pinned" },
      html("h1", { dir: "auto" }, isByExample ? "The same shape" : `“${place.q}”`),
      summary,
      undo,
      button("Choose all", chooseAll, { title: "Shift and a click chooses a run of hits." }),
      button("Confirm", () => judge("confirm"), { class: "primary" }),
      !isByExample && button("Reject", () => judge("reject")),
    ),
    grid,
    more,
  );
}
