// The table from above: its areas, every piece, and each join drawn by its verdict.

import { INK, SIGNS, drawBadge, painter, stroke, write } from "./dom.js";
import { boundsOf, distance, mean, pathOf, posed } from "./geometry.js";
import { Layer } from "./layer.js";
import { drawToDo } from "./to_do.js";
import { Viewport } from "./viewport.js";

const PIECE_MM = 25;
const FINE_PX = 45;
/** Pieces are numbered if they are drawn at least this wide. */
const NUMBERED_PIECE_PX = 14;
const SETTLED = "#b03434";
const DASHES = { correct: [], incorrect: [5, 5], undecidable: [0.5, 5] };

/** Draws a piece at a pose, with the pen in table coordinates. */
export function drawPiece(pen, look, [x, y, degrees]) {
  pen.save();
  pen.translate(x, y);
  pen.rotate((degrees * Math.PI) / 180);
  if (look.sprite) {
    pen.scale(1, -1);
    pen.drawImage(...look.sprite, -look.half, -look.half, 2 * look.half, 2 * look.half);
  } else {
    pen.fillStyle = INK.card;
    pen.fill(look.coarse);
  }
  pen.restore();
}

const outlineOf = (look, pose) => pathOf(posed(look.points, pose), true);
const cornersOf = ({ x_mm, y_mm }) =>
  [
    [0, 0],
    [1, 0],
    [1, 1],
    [0, 1],
  ].map(([i, j]) => [x_mm[i], y_mm[j]]);

/** How many pieces a stack holds. The tag is square, because a verdict's is round. */
function drawHeight(pen, height, x, y, half) {
  pen.fillStyle = INK.stack;
  pen.fillRect(x - half, y - half, 2 * half, 2 * half);
  write(pen, height, x, y + 0.1 * half, INK.white, (height < 10 ? 1.7 : 1.3) * half);
}

export function gridOf({ rows, cols, pose, size_mm: [width, height] }) {
  const lines = (count, ends) => Array.from({ length: count + 1 }, (_, n) => posed(ends(n / count - 0.5), pose));
  return [
    ...lines(rows, (at) => [
      [-width / 2, at * height],
      [width / 2, at * height],
    ]),
    ...lines(cols, (at) => [
      [at * width, -height / 2],
      [at * width, height / 2],
    ]),
  ];
}

export class TableMap {
  /** `{ piece }` or `{ join }`. */
  selection = null;
  /** The slot whose candidates are shown. */
  slot = null;
  /** Where the arm is, if that is known. */
  arm = null;
  /** For each item of the to-do list, its places on the table. */
  toDo = [];
  #seams = new WeakMap();
  #layer;

  constructor(canvas, model, onSelect = () => {}) {
    this.model = model;
    this.redraw = painter(canvas, (pen, width, height) => this.#draw(pen, width, height));
    this.#layer = new Layer(model, (pen, part) => this.#drawStill(pen, part), this.redraw);
    this.view = new Viewport(canvas, this.redraw, (point) => onSelect(this.#pick(point)));
  }

  #extent() {
    const { table, plan, looks } = this.model;
    if (table.assembly) return boundsOf([table.assembly, ...table.supply].flatMap(cornersOf), 14);
    const points = [...plan.flatMap(gridOf).flat(), ...looks.map((look) => look.firstPose)];
    return points.length ? boundsOf(points, 1.2 * PIECE_MM) : [0, 0, 1, 1];
  }

  /** A side of a piece that is placed, as it lies. Cached until the piece moves. */
  #seam(side) {
    const { pieces, corners } = this.model;
    const piece = pieces[side >> 2];
    if (piece?.status !== "placed" || !corners[side >> 2]) return null;
    if (!this.#seams.has(piece)) this.#seams.set(piece, []);
    const known = this.#seams.get(piece);
    if (!known[side % 4]) {
      const points = posed(this.model.side(side), piece.pose);
      const coarse = pathOf(points.filter((_, n) => n % 4 === 0 || n === points.length - 1));
      const [middle, centre] = [mean([points[0], points.at(-1)]), piece.pose];
      const inside = [0, 1].map((axis) => 0.55 * middle[axis] + 0.45 * centre[axis]);
      known[side % 4] = { side, points, coarse, middle, inside };
    }
    return known[side % 4];
  }

  /** Each join that has a verdict and a placed piece, along the side of the neighbour that it was tested against. */
  *#joins(among) {
    for (const [name, trial] of this.model.joins) {
      if (among && !among.has(trial.piece) && !trial.joins.some(([, theirs]) => among.has(theirs >> 2))) continue;
      const sides = name.split("-").map(Number);
      const join = sides[0] >> 2 === trial.piece ? sides : sides.reverse();
      const seam = this.#seam(join[1]) ?? this.#seam(join[0]);
      if (seam) yield { join, verdict: trial.verdict, seam };
    }
  }

  #pick([px, py]) {
    const { x, y } = this.view.matrix.inverse().transformPoint({ x: px, y: py });
    const nearest = (options, within) =>
      options.filter(([apart]) => apart < within).sort((a, b) => a[0] - b[0])[0]?.[1];
    const joins = [...this.#joins()].filter(({ seam }) => distance(seam.middle, [x, y]) < 3 * PIECE_MM);
    const marks = joins.filter(({ verdict }) => verdict !== "correct");
    const pixel = 1 / this.view.matrix.a;
    const toSeam = ({ points }) => Math.min(...points.map((point) => distance(point, [x, y])));
    const join =
      nearest(
        marks.map(({ join, seam }) => [distance(seam.inside, [x, y]), join]),
        12 * pixel,
      ) ??
      nearest(
        joins.reverse().map(({ join, seam }) => [toSeam(seam), join]),
        Math.min(14 * pixel, PIECE_MM / 7),
      );
    if (join) return { join };
    const apart = (pose) => (pose ? distance(pose, [x, y]) : Infinity);
    const pieces = this.model.pieces.map(({ pose, covered }, piece) => [apart(!covered && pose), { piece }]);
    const slots = [...this.model.odds.keys()].map((slot) => [apart(this.model.slotPose(slot)), { slot }]);
    return nearest([...pieces, ...slots], 0.7 * PIECE_MM) ?? null;
  }

  #draw(pen, width, height) {
    Object.assign(this.view, { home: this.#extent(), yDown: Boolean(this.model.table.mirrored) });
    const { matrix } = this.view;
    const pixel = 1 / matrix.a;
    this.#layer.paint(pen, width, height, matrix);
    pen.save();
    pen.transform(matrix.a, 0, 0, matrix.d, matrix.e, matrix.f);
    this.#drawLoadArea(pen, pixel);
    this.#drawMoving(pen, pixel);
    this.#drawSlots(pen, pixel);
    this.#drawSelection(pen, pixel);
    pen.restore();
    this.#labelLoadArea(pen, matrix);
    drawToDo(pen, this.toDo, matrix, 0.55 * PIECE_MM);
    if (this.model.pieces.length && matrix.a * PIECE_MM < NUMBERED_PIECE_PX) this.#hintAtNumbers(pen);
    if (this.arm) this.#drawArm(pen, matrix.transformPoint({ x: this.arm.x_mm, y: this.arm.y_mm }));
  }

  /** Draws everything that is not moving, in that part of the canvas. */
  #drawStill(pen, [left, top, right, bottom]) {
    const { model } = this;
    const { a, d, e, f } = this.view.matrix;
    const [pixel, piecePx, margin] = [1 / a, a * PIECE_MM, a * model.reach + 12];
    const onCanvas = ([x, y]) => [a * x + e, d * y + f];
    const shows = ({ status, pose }) => {
      if (status !== "placed" && (status === "moving" || !pose)) return false;
      const [x, y] = onCanvas(pose);
      return Math.min(x - left, y - top, right - x, bottom - y) > -margin;
    };
    const shown = model.pieces.flatMap((piece, id) => (shows(piece) ? [{ ...piece, id, look: model.looks[id] }] : []));
    shown.sort((one, other) => one.level - other.level);
    const joins = [...this.#joins(new Set(shown.map(({ id }) => id)))];
    // A failed join gets only a small sign once another piece has fitted there.
    const made = new Set(joins.filter(({ verdict }) => verdict === "correct").flatMap(({ join }) => join));
    for (const each of joins) each.settled = each.verdict !== "correct" && made.has(each.seam.side);

    pen.save();
    pen.transform(a, 0, 0, d, e, f);
    this.#drawTable(pen, pixel);
    this.#drawPieces(pen, shown, pixel);
    this.#drawSeams(pen, joins, pixel);
    pen.restore();

    const [tops, numbered] = [shown.filter(({ covered }) => !covered), piecePx >= NUMBERED_PIECE_PX];
    for (const { pose, level } of tops.filter(({ level }) => level > 1)) {
      const [[x, y], aside] = [onCanvas(pose), numbered ? Math.max(10, Math.min(13, piecePx / 2.6), piecePx / 4) : 0];
      drawHeight(pen, level, x + aside, y - aside, Math.max(4.5, Math.min(9, piecePx / 3)));
    }
    for (const { id, pose, status } of numbered ? tops : []) {
      const size = piecePx < 24 ? 9 : 11;
      Object.assign(pen, { strokeStyle: "#fffc", lineWidth: 2.5, font: `600 ${size}px system-ui, sans-serif` });
      pen.strokeText(id, ...onCanvas(pose));
      write(pen, id, ...onCanvas(pose), status === "placed" ? "#3a4656" : INK.table, size);
    }
    for (const { verdict, seam, settled } of joins.filter(({ verdict }) => verdict !== "correct")) {
      const radius = Math.max(5, Math.min(9, piecePx / 7));
      if (settled) write(pen, SIGNS[verdict], ...onCanvas(seam.inside), SETTLED, 1.8 * radius);
      else drawBadge(pen, verdict, ...onCanvas(seam.inside), radius);
    }
  }

  #drawTable(pen, pixel) {
    const { table, plan, obstacles } = this.model;
    pen.fillStyle = INK.area;
    for (const area of table.supply) pen.fill(pathOf(cornersOf(area), true));
    if (table.assembly) stroke(pen, pathOf(cornersOf(table.assembly), true), INK.rule, pixel, [4 * pixel, 4 * pixel]);
    for (const line of plan.flatMap(gridOf)) stroke(pen, pathOf(line), "#2a3441", pixel);
    for (const outline of obstacles) stroke(pen, pathOf(outline, true), INK.undecidable, 1.5 * pixel);
  }

  #drawPieces(pen, pieces, pixel) {
    const outline = ({ look, pose }) => outlineOf(look, pose);
    for (const piece of pieces) {
      if (piece.level > 1) {
        // Pieces are drawn translucent, so first hide what lies beneath.
        const path = outline(piece);
        stroke(pen, path, INK.table, Math.min(2 * pixel, 1));
        pen.fillStyle = INK.area;
        pen.fill(path);
      }
      pen.globalAlpha = piece.covered ? 0.35 : { placed: 1, loose: 0.72, aside: 0.35 }[piece.status];
      drawPiece(pen, piece.look, piece.pose);
      pen.globalAlpha = 1;
      if (piece.status === "aside") stroke(pen, outline(piece), INK.undecidable, 1.5 * pixel, [3 * pixel, 3 * pixel]);
    }
  }

  #drawLoadArea(pen, pixel) {
    if (!this.model.load) return;
    const area = pathOf(cornersOf(this.model.load), true);
    pen.fillStyle = `${INK.undecidable}33`;
    pen.fill(area);
    stroke(pen, area, INK.undecidable, 3 * pixel);
  }

  /** The label goes above an area that is too small to hold it. */
  #labelLoadArea(pen, matrix) {
    if (!this.model.load) return;
    const corners = cornersOf(this.model.load).map(([x, y]) => matrix.transformPoint({ x, y }));
    const [left, top, right, bottom] = boundsOf(corners.map(({ x, y }) => [x, y]));
    const fits = right - left > 100 && bottom - top > 24;
    const at = [(left + right) / 2, fits ? (top + bottom) / 2 : top > 24 ? top - 12 : bottom + 12];
    Object.assign(pen, { strokeStyle: INK.table, lineWidth: 4, font: "600 14px system-ui, sans-serif" });
    pen.strokeText("Spread here", ...at);
    write(pen, "Spread here", ...at, INK.undecidable, 14);
  }

  #hintAtNumbers(pen) {
    pen.textAlign = "left";
    write(pen, "Zoom in for the pieces' numbers", 8, 12);
    pen.textAlign = "center";
  }

  #drawMoving(pen, pixel) {
    this.model.pieces.forEach(({ status, from, pose }, id) => {
      if (status !== "moving") return;
      const outline = outlineOf(this.model.looks[id], pose);
      if (from) stroke(pen, pathOf([from, pose]), INK.accent, 1.5 * pixel, [2 * pixel, 5 * pixel]);
      pen.fillStyle = `${INK.accent}66`;
      pen.fill(outline);
      stroke(pen, outline, INK.accent, 2 * pixel);
    });
  }

  /** A small ring on each open slot that has candidates, and a large one on the slot whose candidates are shown. */
  #drawSlots(pen, pixel) {
    for (const slot of new Set([...this.model.odds.keys(), this.slot])) {
      const [pose, ring, shown] = [slot && this.model.slotPose(slot), new Path2D(), slot === this.slot];
      if (!pose) continue;
      ring.arc(pose[0], pose[1], shown ? Math.max(PIECE_MM / 3, 5 * pixel) : PIECE_MM / 7, 0, 7);
      stroke(pen, ring, shown ? INK.white : INK.quiet, (shown ? 2.5 : 1.25) * pixel);
    }
  }

  #drawSeams(pen, joins, pixel) {
    const piecePx = PIECE_MM / pixel;
    for (const { verdict, seam } of joins.filter(({ settled }) => !settled)) {
      const width = Math.max(1, Math.min(2.5, piecePx / 26)) * (verdict === "correct" ? 1 : 1.5);
      const dashes = DASHES[verdict].map((length) => length * pixel);
      stroke(pen, piecePx > FINE_PX ? pathOf(seam.points) : seam.coarse, INK[verdict], width * pixel, dashes);
    }
  }

  #drawSelection(pen, pixel) {
    if (!this.selection) return;
    const { join, piece } = this.selection;
    const paths = (join ?? [4 * piece]).flatMap((side) => {
      const pose = this.model.pieces[side >> 2]?.pose;
      if (!pose || (join && !this.model.corners[side >> 2])) return [];
      return [pathOf(posed(join ? this.model.side(side) : this.model.looks[piece].points, pose), !join)];
    });
    const tiny = PIECE_MM / pixel < FINE_PX / 3;
    const [x, y] = this.model.pieces[join ? join[1] >> 2 : piece]?.pose ?? [];
    const ring = new Path2D();
    if (x !== undefined) ring.arc(x, y, PIECE_MM + 10 * pixel, 0, 7);
    for (const path of tiny ? [ring] : paths) stroke(pen, path, INK.table, 7 * pixel);
    for (const path of tiny ? [ring] : paths) stroke(pen, path, INK.accent, 4 * pixel);
  }

  #drawArm(pen, { x, y }) {
    const cross = new Path2D(`M${x - 14} ${y}h9m10 0h9M${x} ${y - 14}v9m0 10v9M${x + 8} ${y}`);
    cross.arc(x, y, 8, 0, 7);
    stroke(pen, cross, INK.table, 4.5);
    stroke(pen, cross, INK.white, 2);
  }
}
