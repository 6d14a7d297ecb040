// What is selected: a join's two sides overlaid, with the evidence, or a piece and its joins.

import { INK, badge, byId, duration, make, painter, stroke, write } from "./dom.js";
import { boundsOf, fitSides, pathOf, posed } from "./geometry.js";
import { drawPiece } from "./map.js";

const SECOND = "#ffa94d";
const PLOT_PX = 54;
const EVIDENCE = { presses: "Presses", gap_mm: "Widest gap", seam_mm: "Seam, RMS", misfit_mm: "Neighbours' misfit" };
const STATUS = {
  placed: "It is placed.",
  loose: "It is waiting to be placed.",
  moving: "It is on the move.",
  lost: "It is lost.",
};

export class Detail {
  #shown = "";
  #fit = null;
  /** The placed piece whose skip is waiting to be confirmed. */
  #confirming = null;

  /** `order({ answer, piece, ... })` is given only where the operator can give orders. */
  constructor(model, onSelect, order) {
    Object.assign(this, { model, onSelect, order, selection: null });
    this.redraw = painter(byId("overlay"), (pen, width, height) => this.#draw(pen, width, height));
  }

  /** The text is rebuilt only when it would change, so that a button keeps its focus. */
  show(selection) {
    const { model } = this;
    const pieces = selection?.join?.map((side) => side >> 2) ?? (selection ? [selection.piece] : []);
    const known =
      pieces.length && pieces.every((piece) => model.pieces[piece] && (!selection.join || model.corners[piece]));
    this.selection = known ? selection : null;
    const tests = model.trials.filter((trial) => trial.joins.flat().some((side) => pieces.includes(side >> 2)));
    const facts = selection?.join
      ? [model.testsOf(selection.join).length, model.verdictOn(selection.join)?.number]
      : [tests.length, ...["status", "reason", "level", "covered"].map((name) => model.pieces[pieces[0]]?.[name])];
    if (this.#confirming !== selection?.piece || model.pieces[selection.piece]?.status !== "placed") {
      this.#confirming = null;
    }
    const state = JSON.stringify([selection, known, facts, Boolean(this.order), this.#confirming]);
    this.redraw();
    if (state === this.#shown) return;
    this.#shown = state;
    this.#fit = this.selection?.join && this.#overlaid(selection.join);
    const title = selection?.join ? `Join of pieces ${pieces.join(" and ")}` : `Piece ${pieces[0]}`;
    byId("detail-title").textContent = selection ? title : "Join";
    const focused = byId("detail").contains(document.activeElement);
    byId("detail").replaceChildren(
      ...(!known ? this.#unknown(selection) : selection.join ? this.#join(selection.join) : this.#piece(pieces[0])),
    );
    if (focused) byId("detail").focus();
  }

  /** Both pieces' poses, with the first one's side level. */
  #overlaid([mine, theirs]) {
    const own = this.model.side(mine);
    const [dx, dy] = [0, 1].map((axis) => own.at(-1)[axis] - own[0][axis]);
    const level = [0, 0, (-Math.atan2(dy, dx) * 180) / Math.PI];
    const fixed = posed(own, level);
    const { pose, gaps } = fitSides(this.model.side(theirs), fixed);
    const rms = Math.sqrt(gaps.reduce((sum, gap) => sum + gap * gap, 0) / gaps.length);
    return { poses: [level, pose], sides: [fixed, posed(this.model.side(theirs), pose)], gaps, rms };
  }

  #join(join) {
    const { model } = this;
    const [tests, standing] = [model.testsOf(join), model.verdictOn(join)];
    const trial = standing ?? tests.at(-1);
    const measured = tests.findLast((test) => !test.by_operator) ?? {};
    const facts = [
      ["Outlines apart, RMS", `${this.#fit.rms.toFixed(2)} ${model.unit}`],
      ["A typical true join", `${model.noise_mm.toFixed(2)} ${model.unit}`],
      ...this.#score(join),
      ...Object.entries(EVIDENCE)
        .filter(([name]) => measured[name])
        .map(([name, label]) => [label, name.endsWith("_mm") ? `${measured[name].toFixed(2)} mm` : measured[name]]),
    ];
    const history = tests.toReversed().map((test) => {
      const words = ` ${test.by_operator ? "the operator says so" : test.reason}, at ${duration(test.t)}`;
      const dropped = test.verdict !== "undecidable" && test !== standing && "; no longer in force";
      return make("li", {}, badge(test.verdict), make("span", {}, make("b", {}, `${test.verdict}:`), words, dropped));
    });
    const overrule = (verdict) =>
      trial &&
      standing?.verdict !== verdict &&
      this.#button(`Mark ${verdict}`, () => this.order({ answer: verdict, piece: trial.piece, trial: trial.number }));
    const links = join.map((side) => this.#link(`Piece ${side >> 2}`, { piece: side >> 2 }));
    return [
      history.length
        ? make("ul", { className: "history" }, history[0])
        : make("p", { className: "quiet" }, "Not tested."),
      make(
        "div",
        { className: "actions" },
        overrule("correct"),
        overrule("incorrect"),
        make("div", { className: "actions" }, ...links),
      ),
      this.order &&
        trial?.joins.length > 1 &&
        make("p", { className: "quiet" }, `A mark covers all ${trial.joins.length} joins of that test.`),
      make(
        "dl",
        { className: "facts" },
        ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, `${value}`)]),
      ),
      history.length > 1 && make("ul", { className: "history", ariaLabel: "Earlier tests" }, ...history.slice(1)),
    ].filter(Boolean);
  }

  #score([a, b]) {
    const { pieces, right = [], left = [], tenths } = this.model.matrix;
    const [i, j] =
      right.includes(a) && left.includes(b) ? [right.indexOf(a), left.indexOf(b)] : [right.indexOf(b), left.indexOf(a)];
    return Math.min(i, j) < 0 ? [] : [["Score in M (low is good)", (tenths[i * pieces.length + j] / 10).toFixed(1)]];
  }

  #piece(piece) {
    const { status, reason, level, covered } = this.model.pieces[piece];
    const onTop = level > 1 ? ` It is on top of a stack of ${level}.` : "";
    const stacked = covered ? ` It is covered, at level ${level} of a stack.` : onTop;
    const joins = [...this.model.joins].flatMap(([name, { verdict }]) => {
      const join = name
        .split("-")
        .map(Number)
        .sort((side) => (side >> 2 === piece ? -1 : 1));
      const link = () => this.#link(`${verdict} beside piece ${join[1] >> 2}`, { join });
      return join[0] >> 2 === piece ? [make("li", {}, badge(verdict), link())] : [];
    });
    return [
      make("p", {}, reason ? `It is set aside: ${reason}.` : STATUS[status], stacked),
      make("ul", { className: "history" }, ...joins),
      make("div", { className: "actions" }, ...this.#skipping(piece)),
    ];
  }

  /** Skipping a placed piece lifts it, so that is asked about first. */
  #skipping(piece) {
    const { status, reason } = this.model.pieces[piece];
    const ask = (about) => {
      this.#confirming = about;
      this.show({ piece });
      byId("detail").lastChild.scrollIntoView({ block: "nearest" });
    };
    const skip = (may_lift) => this.order({ answer: "skip", piece, may_lift });
    if (reason) return [this.#button("Try it again", () => this.order({ answer: "retry", piece }))];
    if (this.#confirming !== piece || !this.order) {
      return [this.#button("Skip this piece", () => (status === "placed" ? ask(piece) : skip(false)))];
    }
    const question = `Lift piece ${piece} out of the puzzle? Pieces that depend on it may come out too.`;
    return [
      make("p", { role: "alert" }, make("b", {}, question)),
      this.#button("Keep it", () => ask(null)),
      this.#button("Lift and skip it", () => skip(true)),
    ];
  }

  #unknown(selection) {
    if (!selection || selection.join) return [];
    const count = this.model.pieces.length;
    const range = count ? `The pieces are numbered from 0 to ${count - 1}.` : "None has been found yet.";
    return [make("p", {}, `There is no piece ${selection.piece}. ${range}`)];
  }

  #button(label, onclick) {
    return this.order && make("button", { className: "once", onclick }, label);
  }

  #link(label, selection) {
    return make("button", { className: "link", onclick: () => this.onSelect(selection) }, label);
  }

  #draw(pen, width, height) {
    const { model, selection } = this;
    if (!selection) return model.trials.length > 1 || write(pen, "No join has been tested yet", width / 2, height / 2);
    const fit = this.#fit;
    const room = height - (fit ? PLOT_PX : 0);
    const [left, bottom, right, top] = boundsOf(fit ? fit.sides.flat() : model.looks[selection.piece].points, 2.5);
    const scale = Math.min(width / (right - left), room / (top - bottom));
    pen.save();
    pen.clip(new Path2D(`M0 0H${width}V${room}H0z`));
    pen.translate(width / 2, room / 2);
    pen.scale(scale, model.table.mirrored ? scale : -scale);
    pen.translate(-(left + right) / 2, -(bottom + top) / 2);
    if (fit) {
      [INK.accent, SECOND].forEach((colour, n) => {
        pen.fillStyle = `${colour}22`;
        pen.fill(pathOf(posed(model.looks[selection.join[n] >> 2].points, fit.poses[n]), true));
        stroke(pen, pathOf(fit.sides[n]), colour, 2 / scale, n ? [5 / scale, 5 / scale] : []);
      });
    } else drawPiece(pen, model.looks[selection.piece], [0, 0, 0]);
    pen.restore();
    if (fit) this.#plot(pen, width, room);
  }

  #plot(pen, width, top) {
    const { gaps } = this.#fit;
    const range = Math.max(0.5, Math.ceil(2 * Math.max(...gaps.map(Math.abs))) / 2);
    const [left, zero] = [92, top + PLOT_PX / 2];
    const x = (n) => left + ((width - left - 12) * n) / (gaps.length - 1);
    stroke(
      pen,
      pathOf([
        [0, top],
        [width, top],
      ]),
      INK.rule,
      1,
    );
    stroke(
      pen,
      pathOf([
        [left, zero],
        [width - 12, zero],
      ]),
      INK.rule,
      1,
    );
    stroke(pen, pathOf(gaps.map((gap, n) => [x(n), zero - (gap / range) * (PLOT_PX / 2 - 5)])), INK.white, 1.5);
    pen.textAlign = "left";
    write(pen, "gap", 10, zero - 8, INK.quiet, 11);
    write(pen, `\u00b1${range} ${this.model.unit}`, 10, zero + 8, INK.quiet, 11);
    const [mine, theirs] = this.selection.join.map((side) => side >> 2);
    write(pen, `\u2014 ${mine}`, 10, 14, INK.accent);
    write(pen, `- - ${theirs}`, 10, 32, SECOND);
  }
}
