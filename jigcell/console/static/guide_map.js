// The guide's drawings of pieces: the puzzle so far, a piece's turn, and a piece on its own.

import { INK, make, painter, penFor, stroke } from "./dom.js";
import { boundsOf, pathOf, posed } from "./geometry.js";
import { drawPiece, gridOf } from "./map.js";
import { Viewport } from "./viewport.js";

const PIECE_MM = 25;
/** The map moves in on the step's piece if the whole puzzle would leave it smaller than this. */
const MIN_PIECE_PX = 28;
const CLOSE_UP_PIECE_PX = 40;
const OUTLINED_FROM_PX = 22;
const PORTRAIT_PX = 84;

export class PuzzleMap {
  #step = null;
  #quarterTurns = 0;
  #hasGrid = false;
  /** The canvas's size when the view was framed for this step. */
  #framedAt = "";

  constructor(canvas, model) {
    Object.assign(this, { canvas, model });
    this.redraw = painter(canvas, (pen, width, height) => this.#draw(pen, width, height));
    this.view = new Viewport(canvas, this.redraw);
  }

  /** `step` is null for the puzzle alone. A grid is drawn only for a puzzle whose size is known. */
  show(step, { quarter_turns: quarterTurns, size_known: hasGrid }) {
    [this.#step, this.#quarterTurns, this.#hasGrid, this.#framedAt] = [step, quarterTurns, hasGrid, ""];
    this.view.focus = step && this.#turned([step.pose])[0];
    this.redraw();
  }

  #turned(points) {
    return posed(points, [0, 0, 90 * this.#quarterTurns]);
  }

  #draw(pen, width, height) {
    const { model, view } = this;
    const placed = model.pieces.flatMap(({ status, pose }, id) => (status === "placed" ? [[id, pose]] : []));
    const grid = this.#hasGrid ? model.plan.flatMap(gridOf) : [];
    const poses = [...placed.map(([, pose]) => pose), ...(this.#step ? [this.#step.pose] : [])];
    if (!poses.length) return;
    const [left, top, right, bottom] = boundsOf(this.#turned(poses), (grid.length ? 0.5 : 1) * PIECE_MM);
    view.home = boundsOf([[left, top], [right, bottom], ...this.#turned(grid.flat())], 0.25 * PIECE_MM);
    if (this.#framedAt !== `${width}x${height}`) this.#frame(width, height);
    const { a: scale, e, f } = view.matrix;
    pen.transform(scale, 0, 0, scale, e, f);
    pen.rotate((this.#quarterTurns * Math.PI) / 2);
    for (const line of grid) stroke(pen, pathOf(line), INK.rule, 1 / scale);
    const shown = this.#turned(poses).map(([x, y]) => [scale * x + e, scale * y + f]);
    pen.globalAlpha = this.#step ? 0.6 : 1; // The step's piece must stand out from a busy picture.
    placed.forEach(([id, pose], n) => {
      const [x, y] = shown[n];
      if (Math.min(x, y, width - x, height - y) < -scale * model.reach) return;
      drawPiece(pen, model.looks[id], pose);
      if (scale * PIECE_MM > OUTLINED_FROM_PX) stroke(pen, this.#outline(id, pose), "#0007", 1 / scale);
    });
    pen.globalAlpha = 1;
    if (this.#step) this.#drawTarget(pen, 1 / scale);
  }

  #frame(width, height) {
    this.#framedAt = `${width}x${height}`;
    this.view.frame();
    if (!this.#step || this.view.matrix.a * PIECE_MM >= MIN_PIECE_PX) return;
    // The close-up keeps within the puzzle, so that a piece at the edge does not leave half of it empty.
    const { home, focus } = this.view;
    const [[left, right], [top, bottom]] = [width, height].map((px, axis) => {
      const span = (px / CLOSE_UP_PIECE_PX) * PIECE_MM;
      const [low, high] = [home[axis] - PIECE_MM / 2, home[axis + 2] + PIECE_MM / 2];
      const from =
        high - low < span ? (low + high - span) / 2 : Math.min(Math.max(focus[axis] - span / 2, low), high - span);
      return [from, from + span];
    });
    this.view.frame([left, top, right, bottom]);
  }

  #outline(piece, pose) {
    return pathOf(posed(this.model.looks[piece].points, pose), true);
  }

  #drawTarget(pen, pixel) {
    const { kind, piece, pose } = this.#step;
    const [outline, lifting] = [this.#outline(piece, pose), kind === "lift"];
    drawPiece(pen, this.model.looks[piece], pose);
    stroke(pen, outline, INK.table, 5 * pixel);
    stroke(pen, outline, lifting ? INK.incorrect : INK.accent, 2.5 * pixel, lifting ? [6 * pixel, 6 * pixel] : []);
  }
}

/** The piece as it lies in the photo, and then as it goes in, with the sides that it joins. */
export function drawTurn(pen, width, height, model, step) {
  const look = model.looks[step.piece];
  const radius = Math.min(Math.max(width, height) / 5.4, Math.min(width, height) / 2.1);
  [step.seen.turn_deg, step.seen.turn_deg + step.turn_deg].forEach((degrees, n) => {
    pen.save();
    const along = (n ? 1.6 : -1.6) * radius;
    pen.translate(width / 2 + (width > height ? along : 0), height / 2 + (width > height ? 0 : along));
    pen.scale(radius / look.half, radius / look.half);
    drawPiece(pen, look, [0, 0, degrees]);
    for (const [side] of n ? step.joins : []) {
      stroke(pen, pathOf(posed(model.side(side), [0, 0, degrees])), INK.accent, (4 * look.half) / radius);
    }
    pen.restore();
  });
  const [way, size] = [Math.sign(step.turn_deg) || 1, 0.36 * radius];
  const endDeg = Math.max(25, Math.abs(step.turn_deg)) - 90;
  const head = [-6, 0, 6].map((across) => [size + across, across ? -6 : 1]);
  const arrow = new Path2D();
  arrow.arc(0, 0, size, -Math.PI / 2, (endDeg * Math.PI) / 180);
  arrow.addPath(pathOf(posed(head, [0, 0, endDeg])));
  pen.translate(width / 2, height / 2);
  pen.scale(way, 1);
  stroke(pen, new Path2D(`M${-size} 0a${size} ${size} 0 1 0 0 -0.01`), INK.rule, 1);
  if (Math.abs(step.turn_deg) > 2) stroke(pen, arrow, INK.accent, 3);
}

/** A canvas with the piece as it lies in its photo. */
export function portrait(look) {
  const canvas = make("canvas", { ariaHidden: "true" });
  const pen = penFor(canvas, PORTRAIT_PX, PORTRAIT_PX);
  pen.translate(PORTRAIT_PX / 2, PORTRAIT_PX / 2);
  pen.scale(PORTRAIT_PX / 2 / look.half, PORTRAIT_PX / 2 / look.half);
  drawPiece(pen, look, [0, 0, 0]);
  return canvas;
}
