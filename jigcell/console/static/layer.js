// Caches the drawing of the table, and redraws only the rectangles that change.

import { penFor } from "./dom.js";

const MOST_PATCHES = 24;
const SETTLE_MS = 150;
const QUICK_PIECES = 200;

export class Layer {
  #canvas = document.createElement("canvas");
  #drawn = { pieces: [], joins: new Map(), whole: [] };
  #settling = 0;
  #stretchedTo = null;

  /** `draw(pen, [left, top, right, bottom])` must cover that part of the canvas. */
  constructor(model, draw, redraw) {
    Object.assign(this, { model, draw, redraw });
  }

  paint(pen, width, height, matrix) {
    const { pieces, joins, plan, table, obstacles, corners, sheet } = this.model;
    const whole = [width, height, devicePixelRatio, plan, table, obstacles, corners, sheet];
    const same = whole.every((part, n) => part === this.#drawn.whole[n]);
    const still = `${matrix}` === `${this.#drawn.matrix}`;
    if (same && !still && pieces.length > QUICK_PIECES) return this.#stretch(pen, width, height, matrix);
    const spots = same && still ? this.#changedSpots() : null;
    if (spots && spots.length <= MOST_PATCHES) for (const spot of spots) this.#mend(spot, matrix);
    else this.draw(penFor(this.#canvas, width, height), [0, 0, width, height]);
    this.#drawn = { whole, matrix, pieces: [...pieces], joins: new Map(joins) };
    pen.drawImage(this.#canvas, 0, 0, width, height);
  }

  /** While the view moves, the old drawing moves with it. */
  #stretch(pen, width, height, matrix) {
    const { a, d, e, f } = matrix.multiply(this.#drawn.matrix.inverse());
    pen.drawImage(this.#canvas, e, f, a * width, d * height);
    if (`${matrix}` === this.#stretchedTo) return;
    this.#stretchedTo = `${matrix}`;
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      [this.#drawn.whole, this.#stretchedTo] = [[], null];
      this.redraw();
    }, SETTLE_MS);
  }

  #changedSpots() {
    const [now, was, changed] = [this.model, this.#drawn, new Set()];
    for (const [one, other] of [
      [now, was],
      [was, now],
    ]) {
      one.pieces.forEach((piece, id) => piece !== other.pieces[id] && changed.add(id));
      for (const [name, trial] of one.joins) {
        if (trial !== other.joins.get(name)) for (const side of name.split("-")) changed.add(side >> 2);
      }
    }
    return [...new Set([...changed].flatMap((id) => [now.pieces[id]?.pose, was.pieces[id]?.pose]))].filter(Boolean);
  }

  #mend([x, y], matrix) {
    const [centre, half] = [matrix.transformPoint({ x, y }), this.model.reach * matrix.a + 12];
    // Round to whole screen pixels, so that the redrawn rectangle leaves no seam.
    const patch = [centre.x - half, centre.y - half, centre.x + half, centre.y + half].map(
      (at) => Math.round(at * devicePixelRatio) / devicePixelRatio,
    );
    const [left, top, right, bottom] = patch;
    const pen = this.#canvas.getContext("2d");
    pen.save();
    pen.clip(new Path2D(`M${left} ${top}H${right}V${bottom}H${left}z`));
    pen.clearRect(left, top, right - left, bottom - top);
    this.draw(pen, patch);
    pen.restore();
  }
}
