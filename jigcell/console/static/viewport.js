// Pans and zooms a canvas by mouse, touch and keyboard. It frames `home` until someone moves it.

import { distance, mean } from "./geometry.js";

const TAP_PX = 6;
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export class Viewport {
  home = [0, 0, 1, 1];
  yDown = true;
  /** The point that the zoom buttons move to, until someone drags the view. */
  focus = null;
  #panned = false;
  #moved = null;
  #touches = new Map();
  #dragged = 0;

  /** `onTap` gets a point of the canvas. The canvas's card may hold buttons with `data-zoom`. */
  constructor(canvas, redraw, onTap = () => {}) {
    Object.assign(this, { canvas, redraw });
    const at = (event) => [event.offsetX, event.offsetY];
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#dragged = this.#touches.size ? Infinity : 0;
      this.#touches.set(event.pointerId, at(event));
    };
    canvas.onpointermove = (event) => this.#touches.has(event.pointerId) && this.#drag(event.pointerId, at(event));
    canvas.onpointercancel = (event) => this.#touches.delete(event.pointerId);
    canvas.onpointerup = (event) => this.#touches.delete(event.pointerId) && this.#dragged < TAP_PX && onTap(at(event));
    canvas.onwheel = (event) => {
      // The wheel scrolls the page, until the canvas has been clicked.
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.#move([0, 0], Math.exp(-event.deltaY / 400), at(event));
    };
    canvas.onkeydown = (event) => {
      const zoom = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key];
      if (event.ctrlKey || event.metaKey || (zoom === undefined && !ARROWS[event.key])) return;
      event.preventDefault();
      if (zoom === undefined) this.#move(ARROWS[event.key], 1);
      else this.#zoom(zoom);
    };
    for (const button of canvas.closest(".card").querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.#zoom(Number(button.dataset.zoom));
    }
  }

  /** From the world to the canvas. */
  get matrix() {
    const [scale, x, y] = this.#moved ?? this.#framing(this.home);
    const { clientWidth, clientHeight } = this.canvas;
    return new DOMMatrix()
      .translate(clientWidth / 2, clientHeight / 2)
      .scale(scale, this.yDown ? scale : -scale)
      .translate(-x, -y);
  }

  /** With no argument, shows `home`. */
  frame(bounds) {
    [this.#moved, this.#panned] = [bounds ? this.#framing(bounds) : null, false];
    this.redraw();
  }

  #framing([left, bottom, right, top]) {
    const scale = Math.min(this.canvas.clientWidth / (right - left), this.canvas.clientHeight / (top - bottom));
    return [scale, (left + right) / 2, (bottom + top) / 2];
  }

  #zoom(factor) {
    if (!factor) return this.frame();
    if (this.focus && !this.#panned) this.#moved = [this.matrix.a, ...this.focus];
    this.#move([0, 0], factor);
  }

  #drag(pointer, point) {
    const before = [...this.#touches.values()];
    const after = [...this.#touches.set(pointer, point).values()];
    const [from, to] = [mean(before), mean(after)];
    const pinch = after.length === 2 ? distance(...after) / (distance(...before) || 1) : 1;
    this.#dragged += distance(from, to);
    if (this.#dragged >= TAP_PX) this.#move([to[0] - from[0], to[1] - from[1]], pinch, from);
  }

  #move([dx, dy], factor, [px, py] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    this.#panned ||= Boolean(dx || dy);
    const [least] = this.#framing(this.home);
    const scale = Math.max(least / 20, Math.min(least * 200, this.matrix.a * factor));
    const { x, y } = this.matrix.inverse().transformPoint({ x: px, y: py });
    const [right, down] = [px + dx - this.canvas.clientWidth / 2, py + dy - this.canvas.clientHeight / 2];
    this.#moved = [scale, x - right / scale, y - (this.yDown ? down : -down) / scale];
    this.redraw();
  }
}
