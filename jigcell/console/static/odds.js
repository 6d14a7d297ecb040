// The candidates for one open place: the one that is being tried, or one that was picked on the map.

import { badge, byId, make, penFor, setText } from "./dom.js";
import { drawPiece } from "./map.js";

const PICTURE_PX = 48;

const percent = (share) => (share < 1 ? "<1%" : share > 99 ? ">99%" : `${share}%`);
const pieceList = (pieces) =>
  pieces.length > 1 ? `pieces ${pieces.slice(0, -1).join(", ")} and ${pieces.at(-1)}` : `piece ${pieces[0]}`;

export class OddsView {
  #shown = [];

  constructor(model, onSelect) {
    Object.assign(this, { model, onSelect });
  }

  /** Shows the picked slot, or with none the latest test. The view stays hidden until the run has had a doubt. */
  show(picked) {
    const { trying, odds, sheet } = this.model;
    const subject = picked ? odds.get(picked) : trying;
    byId("odds").hidden = !subject;
    byId("odds-latest").hidden = !picked;
    const state = [subject, sheet];
    if (!subject || state.every((part, n) => part === this.#shown[n])) return;
    this.#shown = state;
    if (picked) {
      setText("odds-title", "Candidates for the marked place");
      setText("odds-why", "These are the chances as the cell last worked them out.");
      return this.#list(picked, subject, {});
    }
    const { piece, beside, why, verdict } = trying;
    const where = beside.length ? `beside ${pieceList(beside)}` : "as the first piece";
    const title = `${verdict ? "Tried" : "Trying"} piece ${piece} ${where}${verdict ? `: ${verdict}` : ""}`;
    byId("odds-title").replaceChildren(...(verdict ? [badge(verdict), " "] : []), title);
    setText("odds-why", why ? `Why this one: ${why}.` : "There is no doubt about this choice.");
    this.#list(trying.slot, trying.odds, trying);
  }

  #list(slot, odds, tried) {
    const { leading = [], none_fits: none } = odds ?? {};
    const tiles = leading.map(([piece, top, share], n) => {
      const isTried = piece === tried.piece && top === tried.top;
      const note =
        (isTried && (tried.verdict ? "tried" : "trying")) ||
        (leading.findIndex(([other]) => other === piece) < n && "turned") ||
        (piece !== tried.piece && this.model.pieces[piece]?.status === "placed" && "placed");
      const words = [make("b", {}, percent(share)), make("span", {}, `Piece ${piece}`), make("small", {}, note)];
      const properties = { ariaCurrent: isTried, onclick: () => this.onSelect({ piece }) };
      return make("li", {}, make("button", properties, this.#picture(slot, piece, top), make("div", {}, ...words)));
    });
    const other = leading.reduce((rest, [, , share]) => rest - share, 100 - none);
    const rest = [
      [other, "Some other piece or turn"],
      [none, "None of these: a neighbour may be wrong, or the piece missing"],
    ];
    byId("odds-leading").replaceChildren(...tiles);
    byId("odds-rest").replaceChildren(
      ...(odds ? rest : []).map(([share, words]) => make("li", {}, make("b", {}, percent(share)), words)),
    );
  }

  /** The piece, turned as it would lie on the map. */
  #picture(slot, piece, top) {
    const { model } = this;
    const [canvas, look] = [make("canvas", { ariaHidden: "true" }), model.looks[piece]];
    const side = model.side(4 * piece + top);
    const [dx, dy] = [0, 1].map((axis) => side.at(-1)[axis] - side[0][axis]);
    const [pen, scale] = [penFor(canvas, PICTURE_PX, PICTURE_PX), PICTURE_PX / 2 / look.half];
    pen.translate(PICTURE_PX / 2, PICTURE_PX / 2);
    pen.scale(scale, model.table.mirrored ? scale : -scale);
    drawPiece(pen, look, [0, 0, (model.slotPose(slot)?.[2] ?? 0) - (Math.atan2(dy, dx) * 180) / Math.PI]);
    return canvas;
  }
}
