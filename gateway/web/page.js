// One page: its scan and its text side by side.

import { download, downloadMenu, get, objectUrl, pathOf } from "./api.js";
import { Canvas } from "./canvas.js";
import { datePlot } from "./dateplot.js";
import { button, html, linkTo } from "./dom.js";
import { Transcript } from "./transcript.js";

const VIEWS = ["original", "enhanced", "binarized"];
const FORMATS = { Text: "txt", PAGE: "page", ALTO: "alto", TEI: "tei", hOCR: "hocr", "Searchable PDF": "pdf", "Table as CSV": "csv", JSON: "json" };
// The images of the page that is open, by view.
let urls = {};

export async function pageView(collection, place) {
  const path = pathOf(collection.id, "pages", place.page);
  const [page] = (await get(path)).pages;
  const canvas = new Canvas();
  const transcript = new Transcript(collection.id, page, canvas);
  Object.values(urls).forEach(URL.revokeObjectURL);
  const own = (urls = {});

  async function showView(name) {
    for (const each of views) each.setAttribute("aria-pressed", each.value === name);
    own[name] ??= await (name === "original" ? objectUrl(`${path}/image`) : objectUrl(path, { format: name }));
    const image = Object.assign(new Image(), { src: own[name] });
    await image.decode();
    if (!views.some((each) => each.value === name && each.ariaPressed === "true")) return;
    if (name !== "enhanced") return canvas.show(image.src, page.width, page.height);
    // It is deskewed, so the outlines turn with it.
    const [a, b, c, d, e, f] = page.enhancement?.to_original.length ? page.enhancement.to_original : [1, 0, 0, 0, 1, 0];
    canvas.show(image.src, image.width, image.height, new DOMMatrix([a, d, b, e, c, f]).inverse());
  }

  const views = VIEWS.map((name) => button(name, () => showView(name), { value: name }));
  const findAlike = button("Find this shape", () => (findAlike.ariaPressed = canvas.isDrawing = !canvas.isDrawing), {
    title: "Draw a box round a word or a sign. Holding Shift does the same.",
  });
  canvas.show("", page.width, page.height);
  canvas.onBox = (box) => {
    const pixels = Object.values(box).map((each) => Math.max(0, Math.round(each)));
    location.hash = linkTo({ collection: collection.id, page_id: page.id, box: pixels.join(",") });
  };
  const [writer] = page.writer?.matches ?? [];

  function onshown() {
    const index = transcript.indexOf(place.line);
    if (index >= 0) transcript.edit(index);
    return showView("original");
  }

  return html(
    "section",
    { class: "reader", onshown },
    html(
      "div",
      { class: "scan" },
      html(
        "div",
        { class: "bar" },
        html("span", { class: "joined", role: "group", "aria-label": "View" }, views),
        html(
          "span",
          { class: "joined wide" },
          button("−", () => canvas.zoom(1 / 1.4), { "aria-label": "Zoom out" }),
          button("fit", () => canvas.fit()),
          button("+", () => canvas.zoom(1.4), { "aria-label": "Zoom in" }),
        ),
        findAlike,
      ),
      canvas.node,
    ),
    html(
      "div",
      { class: "text" },
      html(
        "div",
        { class: "bar" },
        html("h1", { class: "wide" }, page.name || "Untitled"),
        downloadMenu("Download", FORMATS, (format) => download(path, { format })),
      ),
      datePlot(page.dating),
      writer?.score > 0.5 && html("p", {}, `Probably in the hand of ${writer.name} (${Math.round(100 * writer.score)}%)`),
      page.warnings.map((warning) => html("p", { class: "warning" }, warning)),
      transcript.rows.length ? transcript.node : html("p", { class: "wide" }, "No writing was found."),
      html(
        "p",
        { class: "quiet" },
        html("span", { class: "doubtful" }, "Doubtful"),
        " words are marked. Click a line to correct it: Enter saves it and opens the next, ↑ and ↓ move, Esc discards.",
      ),
    ),
  );
}
