// The views that the console and the report share, tied to one model and one selection.

import { Detail } from "./detail.js";
import { badge, byId, duration, make, setText } from "./dom.js";
import { TableMap } from "./map.js";
import { MatrixView } from "./matrix.js";
import { OddsView } from "./odds.js";

const LOG_LINES = 80;

export class Views {
  /** The selection. With none, the join that was tested last is shown. */
  #selection = null;
  /** The open slot that was picked on the map. With none, the candidates of the latest test are shown. */
  #slot = null;
  #lines = new Map();

  constructor(model, order) {
    const select = (selection) => this.select(selection);
    this.model = model;
    this.map = new TableMap(byId("map"), model, (picked) => {
      this.#slot = picked?.slot;
      select(this.#slot ? null : picked);
    });
    this.odds = new OddsView(model, select);
    this.matrix = new MatrixView(byId("matrix"), model, select);
    this.detail = new Detail(model, select, order);
    byId("latest").onclick = () => select(null);
    byId("odds-latest").onclick = () => {
      this.#slot = null;
      this.refresh();
    };
    byId("trouble").onchange = () => this.refresh();
    byId("find").oninput = ({ target }) => select(target.value === "" ? null : { piece: Number(target.value) });
    // Keep the selection still, so that a button does not change its meaning just before it is pressed.
    const hold = () => (this.#selection ??= this.detail.selection) && this.refresh();
    byId("detail").addEventListener("pointerdown", hold);
    byId("detail").addEventListener("focusin", hold);
  }

  select(selection) {
    this.#selection = selection;
    this.refresh();
  }

  refresh() {
    const last = this.model.trials.findLast((trial) => trial.joins.length);
    byId("latest").hidden = !this.#selection;
    this.detail.show(this.#selection ?? (last ? { join: last.joins[0] } : null));
    // The Piece box takes any number, and a replay can go back to before a piece was found.
    this.map.selection = this.matrix.selection = this.#selection && this.detail.selection;
    const unknown = this.#selection?.piece !== undefined && !this.detail.selection;
    setText("find-note", unknown ? "No such piece" : "");
    const { odds, trying } = this.model;
    if (!odds.has(this.#slot)) this.#slot = null;
    this.map.slot = this.#slot ?? (trying?.odds && trying.verdict !== "correct" ? trying.slot : null);
    this.odds.show(this.#slot);
    // Once shown, it stays, so that the map does not jump.
    byId("stack-key").hidden &&= !this.model.pieces.some(({ level }) => level > 1);
    this.map.redraw();
    this.matrix.redraw();
    this.#refreshLog();
  }

  /** Unchanged lines are not rebuilt, so that the keyboard focus in the log is kept. */
  #refreshLog() {
    const routine = ({ kind, trial }) => kind === "verdict" && trial.verdict === "correct";
    const events = this.model.log.filter((event) => !(byId("trouble").checked && routine(event))).slice(-LOG_LINES);
    for (const [event, line] of this.#lines) {
      if (!events.includes(event) && this.#lines.delete(event)) line.remove();
    }
    let older = null;
    for (const event of events) {
      if (!this.#lines.has(event)) this.#lines.set(event, byId("log").insertBefore(this.#line(event), older));
      older = this.#lines.get(event);
    }
  }

  #line({ t, text, trial, kind }) {
    const selection = trial && (trial.joins.length ? { join: trial.joins[0] } : { piece: trial.piece });
    const parts = [make("time", {}, duration(t)), badge(trial?.verdict ?? kind), make("span", {}, text)];
    return make(
      "li",
      {},
      selection ? make("button", { onclick: () => this.select(selection) }, ...parts) : make("div", {}, ...parts),
    );
  }
}
