// The scan with its outlines, to be zoomed and dragged. Its units are the pixels of the image that is shown.

import { svg } from "./dom.js";

const CLICK_PIXELS = 4;

export class Canvas {
  // Called with a box of the page that was drawn with Shift held, or while `isDrawing`.
  onBox = () => {};
  isDrawing = false;

  constructor() {
    this.image = svg("image", { preserveAspectRatio: "none" });
    this.outlines = svg("g");
    const events = { onwheel: (event) => this.#wheel(event), onpointerdown: (event) => this.#drag(event) };
    this.node = svg("svg", { class: "canvas", role: "img", "aria-label": "The scan", ...events }, this.image, this.outlines);
  }

  // `fromPage` takes the page's coordinates to this image's.
  show(url, width, height, fromPage = new DOMMatrix()) {
    const isOtherSize = this.width !== width || this.height !== height;
    Object.assign(this, { width, height });
    for (const [name, value] of Object.entries({ href: url, width, height })) this.image.setAttribute(name, value);
    this.outlines.setAttribute("transform", fromPage.toString());
    if (isOtherSize) this.fit();
  }

  fit() {
    this.#look({ x: 0, y: 0, width: this.width, height: this.height });
  }

  zoom(factor, { x, y } = { x: this.view.x + this.view.width / 2, y: this.view.y + this.view.height / 2 }) {
    const width = Math.min(Math.max(this.view.width / factor, 40), 3 * this.width);
    const share = width / this.view.width;
    this.#look({ x: x - (x - this.view.x) * share, y: y - (y - this.view.y) * share, width, height: this.view.height * share });
  }

  // Moves only if the outline is out of sight.
  reveal(outline) {
    const [inner, outer] = [outline, this.node].map((each) => each.getBoundingClientRect());
    if (inner.top >= outer.top && inner.bottom <= outer.bottom && inner.right > outer.left && inner.left < outer.right) return;
    const { x, y } = this.#at({ x: inner.x + inner.width / 2, y: inner.y + inner.height / 2 });
    this.#look({ ...this.view, x: x - this.view.width / 2, y: y - this.view.height / 2 });
  }

  #look(view) {
    this.view = view;
    this.node.setAttribute("viewBox", `${view.x} ${view.y} ${view.width} ${view.height}`);
  }

  #at({ x, y }, layer = this.node) {
    return new DOMPoint(x, y).matrixTransform(layer.getScreenCTM().inverse());
  }

  #wheel(event) {
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), this.#at(event));
  }

  #drag(down) {
    if (down.button) return;
    const frame = (down.shiftKey || this.isDrawing) && this.outlines.appendChild(svg("rect", { class: "frame" }));
    const grip = this.#at(down, frame ? this.outlines : this.node);
    const dragging = new AbortController();
    let box;
    const move = (event) => {
      if (!box && Math.hypot(event.x - down.x, event.y - down.y) < CLICK_PIXELS) return;
      // Captured only now, so that a plain click still reaches the line under it.
      this.node.setPointerCapture(event.pointerId);
      const { x, y } = this.#at(event, frame ? this.outlines : this.node);
      box = { x: Math.min(x, grip.x), y: Math.min(y, grip.y), width: Math.abs(x - grip.x), height: Math.abs(y - grip.y) };
      if (frame) for (const [name, value] of Object.entries(box)) frame.setAttribute(name, value);
      else this.#look({ ...this.view, x: this.view.x + grip.x - x, y: this.view.y + grip.y - y });
    };
    const end = ({ type }) => {
      dragging.abort();
      if (frame) frame.remove();
      if (frame && box && type === "pointerup") this.onBox(box);
    };
    for (const [type, work] of Object.entries({ pointermove: move, pointerup: end, pointercancel: end }))
      window.addEventListener(type, work, { signal: dragging.signal });
  }
}
