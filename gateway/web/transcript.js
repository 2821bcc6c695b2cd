// A page's lines as text, linked to their outlines on the scan, and their correction by keyboard.

import { get, pathOf, post } from "./api.js";
import { html, notify, svg } from "./dom.js";

const DOUBTFUL_BELOW = 0.6;

const outlineOf = (points, attributes) =>
  svg("polygon", { points: points.map(({ x, y }) => `${x},${y}`).join(" "), ...attributes });
const linesOf = (page) => page.regions.flatMap((region) => region.lines);

// Pointing at either lights both.
function link(...nodes) {
  for (const node of nodes)
    for (const type of ["pointerenter", "pointerleave"])
      node.addEventListener(type, () => nodes.forEach((each) => each.classList.toggle("lit", type === "pointerenter")));
}

export class Transcript {
  constructor(collection, page, canvas) {
    Object.assign(this, { collection, canvas, pageId: page.id, node: html("ol", { class: "transcript" }) });
    this.rows = linesOf(page).map((_, index) => {
      const onclick = () => this.edit(index);
      const row = {
        text: html("li", { tabindex: 0, dir: "auto", onclick, onkeydown: (event) => this.#key(event, index) }),
        shape: svg("g", { class: "line", onclick }),
      };
      link(row.text, row.shape);
      row.text.addEventListener("focusin", () => this.#select(row));
      this.node.append(row.text);
      canvas.outlines.append(row.shape);
      return row;
    });
    this.rows.forEach((_, index) => this.#draw(index, page));
  }

  indexOf(lineId) {
    return this.rows.findIndex(({ line }) => line.id === lineId);
  }

  edit(index) {
    const row = this.rows[index];
    if (!row) return;
    if (!row.input) {
      row.input = html("input", { value: row.line.text, dir: "auto", spellcheck: "false", "aria-label": `Line ${index + 1}` });
      row.input.addEventListener("blur", () => row.input?.value === row.line.text && this.#draw(index));
      row.text.replaceChildren(row.input);
    }
    row.input.focus();
  }

  #select(row) {
    for (const each of this.rows) for (const node of [each.text, each.shape]) node.classList.toggle("chosen", each === row);
    this.canvas.reveal(row.shape);
  }

  // Without a page, it draws what it knew.
  #draw(index, page) {
    const row = this.rows[index];
    if (page) {
      row.line = linesOf(page)[index];
      row.version = page.versions[row.line.id];
      row.text.classList.toggle("corrected", page.corrected.includes(row.line.id));
    }
    const words = row.line.words.map(({ text, confidence, polygon }) => {
      const kind = confidence < DOUBTFUL_BELOW ? "word doubtful" : "word";
      const pair = [html("span", { class: kind, title: `${Math.round(100 * confidence)}% sure` }, text), outlineOf(polygon, { class: kind })];
      link(...pair);
      return pair;
    });
    row.input = null;
    row.text.replaceChildren(...(words.length ? words.flatMap(([span]) => [span, " "]) : [row.line.text]));
    row.shape.replaceChildren(outlineOf(row.line.polygon, { class: "band" }), ...words.map(([, outline]) => outline));
  }

  async #key(event, index) {
    const row = this.rows[index];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (step) return row.input ? this.edit(index + step) : this.rows[index + step]?.text.focus();
    if (event.key === "Enter") return row.input ? this.#save(index) : this.edit(index);
    if (row.input) row.input.value = row.line.text;
    row.text.focus();
  }

  // The next line opens at once, so that no keystroke is lost while this one is on its way.
  async #save(index) {
    const row = this.rows[index];
    if (row.isSaving) return;
    const text = row.input.value;
    const isKnown = text === row.line.text && row.text.classList.contains("corrected");
    if (this.rows[index + 1]) this.edit(index + 1);
    else row.text.focus();
    if (isKnown) return;
    const fetchPage = async () => (await get(pathOf(this.collection, "pages", this.pageId))).pages[0];
    row.isSaving = true;
    try {
      const lines = [{ page_id: this.pageId, line_id: row.line.id, version: row.version, text }];
      await post(pathOf(this.collection, "labels"), { lines });
      this.#redraw(index, await fetchPage(), row.text.contains(document.activeElement) && row.input?.value);
    } catch (error) {
      if (error.status !== 409) throw error;
      this.#redraw(index, await fetchPage(), text);
      notify(`Someone has changed this line to “${row.line.text}”. Press Enter to save yours over it.`, true);
    } finally {
      row.isSaving = false;
    }
  }

  // What was typed is kept open.
  #redraw(index, page, typed) {
    this.#draw(index, page);
    if (typeof typed !== "string") return;
    this.edit(index);
    this.rows[index].input.value = typed;
  }
}
