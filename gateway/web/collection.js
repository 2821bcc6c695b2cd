// A collection: its pages, what to correct next, its recogniser and its exports.

import { download, downloadMenu, get, pathOf, post, remove, snippet } from "./api.js";
import { button, counted, guarded, html, linkTo, pause } from "./dom.js";
import { dropZone } from "./uploads.js";

const PAGES_AT_ONCE = 50;
const EXPORTS = {
  "Transcriptions as text": { format: "txt" },
  "Transcriptions as PAGE": { format: "page" },
  "Transcriptions as ALTO": { format: "alto" },
  "Word index": { what: "index" },
  "Ground truth for training": { what: "ground_truth" },
};

const refresh = () => window.dispatchEvent(new Event("refresh"));

export async function collectionView(collection, place) {
  const offset = Number(place.offset ?? 0);
  const { pages, total } = await get(pathOf(collection.id, "pages"), { limit: PAGES_AT_ONCE, offset });
  const step = (text, to) =>
    to >= 0 && to < total && html("a", { href: linkTo({ collection: collection.id, offset: to }) }, text);
  const counts = `${counted(collection.pages, "page")}, ${collection.corrected_lines} of ${collection.lines} lines corrected`;
  return html(
    "section",
    { class: "sheet" },
    html(
      "div",
      { class: "bar" },
      html("h1", {}, collection.name),
      html("span", { class: "quiet wide" }, counts),
      total > 0 && downloadMenu("Export", EXPORTS, (query) => download(pathOf(collection.id, "export"), query)),
    ),
    dropZone(),
    total > 0 &&
      html(
        "div",
        { class: "halves" },
        html(
          "div",
          {},
          html("h2", {}, "Pages"),
          html("table", {}, pages.map((page) => pageRow(collection, page))),
          html("div", { class: "bar" }, step("Earlier", offset - PAGES_AT_ONCE), step("Later", offset + PAGES_AT_ONCE)),
        ),
        html("div", {}, later(suggestions, collection), later(recogniser, collection)),
      ),
  );
}

// The view does not wait for these parts.
function later(fill, collection) {
  const holder = html("div");
  guarded(fill)(holder, collection);
  return holder;
}

function pageRow(collection, page) {
  const name = (page.name || "Untitled") + (page.sheet > 1 ? `, page ${page.sheet}` : "");
  const deletePage = async () => {
    if (!confirm(`Delete ${name} with its labels?`)) return;
    await remove(pathOf(collection.id, "pages", page.id));
    refresh();
  };
  return html(
    "tr",
    {},
    html("td", {}, html("a", { href: linkTo({ collection: collection.id, page: page.id }) }, name)),
    html("td", { class: "quiet" }, `${page.corrected_lines} of ${page.lines} corrected`),
    html("td", {}, button("Delete", deletePage, { "aria-label": `Delete ${name}` })),
  );
}

async function suggestions(holder, { id }) {
  const { lines, words } = await get(pathOf(id, "suggestions"), { limit: 6 });
  if (!lines.length) return;
  const toLine = (line) => linkTo({ collection: id, page: line.page_id, line: line.line_id });
  const toWord = ({ text }) => html("a", { href: linkTo({ collection: id, q: text }) }, text);
  holder.append(
    html("h2", {}, "Worth correcting next"),
    ...lines.map((line) => html("a", { class: "suggestion", href: toLine(line), title: line.page_name }, snippet(line))),
    html("p", { class: "bar" }, html("span", { class: "quiet" }, "Words to confirm:"), words.map(toWord)),
  );
}

async function recogniser(holder, { id }) {
  const [collection, { models }] = await Promise.all([get(pathOf(id)), get(pathOf(id, "models"))]);
  const isTraining = models.some(({ status }) => ["queued", "training"].includes(status));
  const act = (call) => async () => {
    await post(pathOf(id, call));
    refresh();
  };
  const describe = ({ created_at, status, trial, error }) =>
    `${new Date(created_at).toLocaleString()}: ${status.replace("_", " ")}` +
    (trial ? `, ${trial.cer}% of characters wrong against ${trial.cer_before}%` : error ? `, ${error}` : "");
  holder.replaceChildren(
    html("h2", {}, "Recogniser"),
    html(
      "div",
      { class: "bar" },
      button("Fine-tune on the corrections", act("models"), { disabled: isTraining }),
      collection.model_id && button("Roll back", act("rollback")),
      collection.pages_to_read_again > 0 && `${counted(collection.pages_to_read_again, "page")} to read again`,
    ),
    html("ul", { class: "quiet" }, models.map((model) => html("li", {}, describe(model)))),
  );
  if (!isTraining && !collection.pages_to_read_again) return;
  await pause(3);
  if (holder.isConnected) await recogniser(holder, { id });
}
