// The page's model of the run, built from the server's updates. A side's id is 4 * piece + side.

import { pathOf, posed } from "./geometry.js";

const COARSE = 3;
const FINE_TILE_PX = 80;
/** The fields that an update replaces whole. */
const REPLACED = ["table", "corners", "plan", "tour", "trying", "obstacles", "noise_mm", "load", "orders"];

/** What a piece looks like. */
class Look {
  #path;
  #coarse;

  constructor({ steps, half_mm }, firstPose) {
    let [x, y] = [0, 0];
    this.points = Array.from({ length: steps.length / 2 }, (_, n) => [
      (x += steps[2 * n]) / 100,
      (y += steps[2 * n + 1]) / 100,
    ]);
    Object.assign(this, { half: half_mm, firstPose, sprite: null });
  }

  get path() {
    return (this.#path ??= pathOf(this.points, true));
  }

  get coarse() {
    return (this.#coarse ??= pathOf(
      this.points.filter((_, n) => n % COARSE === 0),
      true,
    ));
  }
}

export class Model {
  looks = [];
  /** How far any piece reaches from its centre. */
  reach = 0;
  matrix = { pieces: [] };

  constructor() {
    this.rewind();
  }

  rewind() {
    Object.assign(this, { applied: 0, time: 0, table: { supply: [] }, corners: [], plan: [], obstacles: [] });
    Object.assign(this, { pieces: [], trials: [], joins: new Map(), log: [] });
    Object.assign(this, { tour: [], odds: new Map(), trying: null, load: false, orders: [] });
  }

  apply(event) {
    [this.applied, this.time] = [this.applied + 1, event.t];
    for (const name of REPLACED) this[name] = event[name] ?? this[name];
    if (event.kind === "verdict" && event.trial.piece === this.trying?.piece) {
      this.trying = { ...this.trying, verdict: event.trial.verdict };
    }
    for (const [slot, odds] of Object.entries(event.odds ?? {})) {
      if (odds === null) this.odds.delete(slot);
      else this.odds.set(slot, odds);
    }
    if (event.shape) this.#setLook(event);
    this.reach = Math.max(this.reach, event.shape?.half_mm ?? 0);
    if (event.trial) this.trials[event.trial.number] = event.trial;
    this.trials.length = event.trials ?? this.trials.length;
    for (const [piece, [status, pose, reason, level = 1, covered = false]] of Object.entries(event.pieces ?? {})) {
      const was = this.pieces[piece];
      const from = was?.status === "moving" ? was.from : was?.pose;
      this.pieces[piece] = { status, pose, reason, from, level, covered };
    }
    for (const [name, number] of Object.entries(event.joins ?? {})) {
      if (number === null) this.joins.delete(name);
      else this.joins.set(name, this.trials[number]);
    }
    if (event.text) this.log.push(event);
  }

  /** A guided run's photos can give a known piece a new outline. It keeps its portrait until the next atlas. */
  #setLook({ shape, pieces }) {
    const old = this.looks[shape.piece];
    const look = new Look(shape, old?.firstPose ?? pieces[shape.piece][1]);
    this.looks[shape.piece] = Object.assign(look, { sprite: old?.sprite });
  }

  /** Cuts each piece's portrait out of the atlas, along its outline. */
  loadPortraits(atlas, count) {
    const across = Math.ceil(Math.sqrt(count));
    const tile = atlas.width / across;
    const sheet = Object.assign(document.createElement("canvas"), { width: atlas.width, height: atlas.height });
    const pen = sheet.getContext("2d");
    this.looks.slice(0, count).forEach((look, piece) => {
      const [x, y, scale] = [(piece % across) * tile, Math.floor(piece / across) * tile, tile / 2 / look.half];
      pen.setTransform(scale, 0, 0, -scale, x + tile / 2, y + tile / 2);
      pen.fill(tile > FINE_TILE_PX ? look.path : look.coarse);
      look.sprite = [sheet, x, y, tile, tile];
    });
    pen.resetTransform();
    pen.globalCompositeOperation = "source-in";
    pen.drawImage(atlas, 0, 0);
    this.sheet = sheet;
  }

  /** A side's points, in its piece's own coordinates. */
  side(id) {
    const [points, corners] = [this.looks[id >> 2].points, this.corners[id >> 2]];
    const [start, end] = [corners[id % 4], corners[(id + 1) % 4]];
    const length = ((end - start + points.length) % points.length) + 1;
    return Array.from({ length }, (_, n) => points[(start + n) % points.length]);
  }

  /** The middle of the slot named "puzzle-row-column", and its puzzle's turn. Null if the plan has no such slot. */
  slotPose(slot) {
    const [puzzle, row, col] = slot.split("-").map(Number);
    const { rows, cols, pose, size_mm: size } = this.plan[puzzle] ?? {};
    if (!(row < rows && col < cols)) return null;
    const middle = [((col + 0.5) / cols - 0.5) * size[0], ((row + 0.5) / rows - 0.5) * size[1]];
    return [...posed([middle], pose)[0], pose[2]];
  }

  /** The test whose verdict a join shows, if any. */
  verdictOn(join) {
    return this.joins.get(joinName(join));
  }

  testsOf(join) {
    return this.trials.filter((trial) => trial.joins.some((other) => joinName(other) === joinName(join)));
  }

  /** Photos have no scale, so a guided run has none. */
  get unit() {
    return this.table.assembly ? "mm" : "units";
  }

  get placed() {
    return this.pieces.filter(({ status }) => status === "placed").length;
  }
}

export const joinName = ([a, b]) => `${Math.min(a, b)}-${Math.max(a, b)}`;
