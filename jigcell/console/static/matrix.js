// M as a heat map, in the order of the proposed tour, which therefore runs just above the diagonal.

import { INK, drawBadge, painter, setText, stroke, write } from "./dom.js";

const AXIS_PX = 22;
const NUMBERED_PX = 11;
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const [BEST, WORST] = [
  [236, 246, 255],
  [24, 34, 50],
];
const [BEST_TENTHS, WORST_TENTHS] = [80, 300];

function heat(tenths, ruledOut) {
  const share =
    Math.max(0, Math.min(1, (WORST_TENTHS - tenths) / (WORST_TENTHS - BEST_TENTHS))) * (ruledOut ? 0.35 : 1);
  const blue = [0, 25, 70].map((more) => more * Math.sin(Math.PI * share));
  return [...WORST.map((dark, n) => dark + share * (BEST[n] - dark) + blue[n]), 255];
}

export class MatrixView {
  selection = null;
  #order = [];
  #heat = {};
  #cursor = [0, 0];

  constructor(canvas, model, onSelect) {
    Object.assign(this, { canvas, model });
    this.redraw = painter(canvas, (pen, width, height) => this.#draw(pen, width, height));
    const choose = (row, col) => {
      const [i, j] = [this.#order[row], this.#order[col]];
      if (i === undefined || j === undefined) return;
      this.#cursor = [row, col];
      onSelect(i === j ? { piece: model.matrix.pieces[i] } : { join: [model.matrix.right[i], model.matrix.left[j]] });
    };
    canvas.onclick = ({ offsetX, offsetY }) => {
      const { left, top, pitch } = this.#grid();
      choose(Math.floor((offsetY - top) / pitch), Math.floor((offsetX - left) / pitch));
    };
    canvas.onkeydown = (event) => {
      if (!STEPS[event.key]) return;
      event.preventDefault();
      choose(...this.#cursor.map((at, axis) => at + STEPS[event.key][axis]));
    };
  }

  #grid() {
    const { clientWidth, clientHeight } = this.canvas;
    const side = Math.min(clientWidth, clientHeight) - AXIS_PX - 8;
    const [left, top] = [clientWidth, clientHeight].map((room) => (room - side + AXIS_PX - 8) / 2);
    return { left, top, side, pitch: side / this.#order.length };
  }

  /** The row and column of a join, if it is one of M's. */
  #finder() {
    const { right, left } = this.model.matrix;
    const [rows, cols] = [right, left].map((sides) => new Map(this.#order.map((index, at) => [sides[index], at])));
    const entry = (a, b) => rows.has(a) && cols.has(b) && [rows.get(a), cols.get(b)];
    return ([a, b]) => entry(a, b) || entry(b, a);
  }

  /** A tour that was solved apart from the layout, as later verdicts have left it. An open chain ends in undefined. */
  #chains() {
    const { matrix, tour, joins } = this.model;
    const [rows, cols] = [matrix.right, matrix.left].map((sides) => new Map(sides.map((side, at) => [side, at])));
    const made = [...joins].filter(([, { verdict }]) => verdict === "correct");
    const proposed = tour.filter((join) => this.model.verdictOn(join)?.verdict !== "incorrect");
    const [next, entered] = [new Map(), new Set()];
    for (const [a, b] of [...made.map(([name]) => name.split("-").map(Number)), ...proposed]) {
      const [i, j] = rows.has(a) && cols.has(b) ? [rows.get(a), cols.get(b)] : [rows.get(b), cols.get(a)];
      if (i === undefined || j === undefined || next.has(i) || entered.has(j)) continue;
      next.set(i, j);
      entered.add(j);
    }
    const starts = [...next.keys()].sort((i, j) => entered.has(i) - entered.has(j));
    return starts.flatMap((start) => {
      if (!next.has(start)) return [];
      const chain = [];
      let at = start;
      while (next.has(at)) {
        chain.push(at);
        at = next.get(at);
        next.delete(chain.at(-1));
      }
      return [at === start ? chain : [...chain, at, undefined]];
    });
  }

  #draw(pen, width, height) {
    const { matrix, plan, joins, corners } = this.model;
    if (!matrix.pieces.length || !corners.length) {
      setText("matrix-note", "");
      return write(pen, "No frame has been scored yet", width / 2, height / 2);
    }
    const indices = new Map(matrix.pieces.map((piece, index) => [piece, index]));
    const tours = this.model.tour.length
      ? this.#chains()
      : plan.map(({ tour }) => tour.map((piece) => indices.get(piece)));
    this.#order = [...new Set([...tours.flat(), ...indices.values()])].filter((index) => index !== undefined);
    const find = this.#finder();
    const marks = [...joins]
      .map(([name, { verdict }]) => ({ verdict, at: find(name.split("-").map(Number)) }))
      .filter(({ at }) => at);
    const [fixed, banned] = ["correct", "incorrect"].map((verdict) => marks.filter((mark) => mark.verdict === verdict));
    setText("matrix-note", `${fixed.length} fixed, ${banned.length} banned`);

    const { left, top, side, pitch } = this.#grid();
    const middle = ([row, col]) => [left + (col + 0.5) * pitch, top + (row + 0.5) * pitch];
    const box = (at, size) => new Path2D(`M${middle(at).map((value) => value - size / 2)}h${size}v${size}h${-size}z`);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.#heatMap(fixed), left, top, side, side);
    this.#drawAxes(pen);
    const place = new Map(this.#order.map((index, at) => [index, at]));
    for (const tour of tours) {
      tour.forEach((index, n) => {
        const at = [place.get(index), place.get(tour[(n + 1) % tour.length])];
        if (!at.includes(undefined)) stroke(pen, box(at, Math.max(pitch - 1, 3)), INK.white, pitch > 6 ? 1.5 : 0.75);
      });
    }
    for (const { verdict, at } of [...fixed, ...marks.filter((mark) => mark.verdict !== "correct")]) {
      if (verdict === "correct") {
        pen.fillStyle = INK.correct;
        pen.fill(box(at, Math.max(pitch, 4)));
        if (pitch > 8) write(pen, "\u2713", ...middle(at), INK.table, Math.min(14, 0.9 * pitch));
      } else drawBadge(pen, verdict, ...middle(at), Math.max(5, Math.min(9, pitch / 2)));
    }
    const selected = this.selection?.join && find(this.selection.join);
    if (selected) stroke(pen, box(selected, pitch + 6), INK.accent, 2.5);
  }

  /** A fixed entry rules out the rest of its row and column. Those stay faintly visible. */
  #heatMap(fixed) {
    const count = this.#order.length;
    const [rows, cols] = [0, 1].map((axis) => new Set(fixed.map(({ at }) => at[axis])));
    const key = JSON.stringify([this.#order, [...rows], [...cols]]);
    if (this.#heat.key === key && this.#heat.matrix === this.model.matrix) return this.#heat.sheet;
    const image = new ImageData(count, count);
    this.#order.forEach((i, row) =>
      this.#order.forEach((j, col) => {
        const colour = heat(this.model.matrix.tenths[i * count + j], rows.has(row) || cols.has(col));
        image.data.set(colour, 4 * (row * count + col));
      }),
    );
    const sheet = Object.assign(document.createElement("canvas"), { width: count, height: count });
    sheet.getContext("2d").putImageData(image, 0, 0);
    this.#heat = { key, matrix: this.model.matrix, sheet };
    return sheet;
  }

  #drawAxes(pen) {
    const { left, top, side, pitch } = this.#grid();
    if (pitch >= NUMBERED_PX) {
      return this.#order.forEach((index, at) => {
        const stagger = pitch < 20 && at % 2 ? 9 : 0;
        write(pen, this.model.matrix.pieces[index], left + (at + 0.5) * pitch, top - 7 - stagger, INK.quiet, 10);
        write(pen, this.model.matrix.pieces[index], left - 11, top + (at + 0.5) * pitch, INK.quiet, 10);
      });
    }
    write(pen, "left side of piece j", left + side / 2, top - 10, INK.quiet, 11);
    pen.save();
    pen.rotate(-Math.PI / 2);
    write(pen, "right side of piece i", -top - side / 2, left - 10, INK.quiet, 11);
    pen.restore();
  }
}
