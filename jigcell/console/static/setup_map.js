// The table from above, as the owner faces it. Areas and fiducials can be dragged, or moved with the arrow keys.

const SVG = "http://www.w3.org/2000/svg";
const ON_SCREEN = { right: [1, 0], left: [-1, 0], away: [0, -1], towards: [0, 1] };
const KEYS = { ArrowRight: "right", ArrowLeft: "left", ArrowUp: "away", ArrowDown: "towards" };
const [FIDUCIAL_MM, MIN_AREA_MM, KEY_MM, HOMING_SPOT_MM] = [24, 20, 2, 15];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class TableMap {
  #shapes = [];
  #drawn = "";

  /** `onChange(layout)` is called after each drag. */
  constructor(svg, onChange) {
    Object.assign(this, { svg, onChange });
    new ResizeObserver(() => this.#place()).observe(svg);
  }

  /** While one prompt is open, the page's own copy of the layout is the newer one. */
  show({ workspace, layout, directions, pose, prompt }) {
    const editable = Boolean(prompt?.show.includes("areas"));
    const state = JSON.stringify([workspace, editable ? prompt.number : layout, directions, prompt?.ring_mm]);
    this.pose = pose;
    if (state !== this.#drawn) {
      this.#drawn = state;
      this.axes = [ON_SCREEN[directions.x], ON_SCREEN[directions.y]];
      this.reach = [workspace.x_mm, workspace.y_mm];
      this.#build(workspace, structuredClone(layout), prompt?.ring_mm, editable);
    }
    this.#place();
  }

  #build(workspace, layout, ring, editable) {
    [this.#shapes, this.layout] = [[], layout];
    this.svg.replaceChildren();
    this.#add("rect", "reach", () => this.#box(this.reach));
    for (const r of workspace.ring?.radius_mm ?? []) this.#add("circle", "hole", () => ({ ...this.#centre([0, 0]), r }));
    const spot = workspace.homing_spot_mm;
    if (spot) this.#add("circle", "hole", () => ({ ...this.#centre(spot), r: HOMING_SPOT_MM }));
    const areas = layout ? [layout.assembly, ...layout.supply] : [];
    areas.forEach((area, n) => this.#addArea(area, n, editable));
    if (editable) areas.forEach((area, n) => this.#addCorners(area, n));
    for (const [n, place] of (layout?.fiducials_mm ?? []).entries()) {
      const around = () => place.map((mm) => [mm - FIDUCIAL_MM / 2, mm + FIDUCIAL_MM / 2]);
      const sticker = this.#add("rect", "fiducial", () => this.#box(around()));
      const move = (axis, by) => (place[axis] += this.#allowed(axis, around()[axis], by));
      if (editable) this.#draggable(sticker, `Fiducial ${n + 1}`, move);
    }
    if (ring) this.#add("circle", "ring", (px) => ({ ...this.#centre(ring), r: 14 * px }));
    this.#add("circle", "nozzle", (px) => ({ ...this.#centre(this.pose ?? [0, 0]), r: this.pose ? 5 * px : 0 }));
    this.#add("text", "", (px) => {
      const { x, y, width, height } = this.#box(this.reach);
      return { x: x + width / 2, y: y + height + 13 * px, "font-size": 12 * px };
    }).textContent = "your side";
  }

  #addArea(area, n, editable) {
    const shape = this.#add("rect", n ? "supply" : "assembly", () => this.#box(area));
    this.#add("text", "", (px) => {
      const { x, y, width, height } = this.#box(area);
      const fits = width > 58 * px && height > 16 * px;
      return { x: x + width / 2, y: y + height / 2, "font-size": fits ? 12 * px : 0 };
    }).textContent = n ? `supply ${n}` : "assembly";
    if (!editable) return;
    this.#draggable(shape, n ? `Supply ${n}` : "Assembly area", (axis, by) => {
      const allowed = this.#allowed(axis, area[axis], by);
      area[axis] = area[axis].map((mm) => mm + allowed);
    });
  }

  /** The handles stand just inside the corners, so that those of two areas that meet do not cover each other. */
  #addCorners(area, n) {
    for (const ends of [[0, 0], [1, 1]]) {
      const at = (px) => ends.map((end, axis) => area[axis][end] + (end ? -7 : 7) * px);
      const handle = this.#add("circle", "corner", (px) => ({ ...this.#centre(at(px)), r: 6 * px }));
      this.#draggable(handle, `${n ? `Supply ${n}` : "Assembly area"}, corner ${ends[0] + 1}`, (axis, by) => {
        const [[low, high], [least, most]] = [area[axis], this.reach[axis]];
        if (ends[axis]) area[axis][1] = clamp(high + by, low + MIN_AREA_MM, most);
        else area[axis][0] = clamp(low + by, least, high - MIN_AREA_MM);
      });
    }
  }

  /** `attributes(px)` gives the shape's place, where `px` is the millimetres in one pixel. */
  #add(tag, className, attributes) {
    const element = document.createElementNS(SVG, tag);
    element.setAttribute("class", className);
    this.svg.append(element);
    this.#shapes.push([element, attributes]);
    return element;
  }

  #place() {
    if (!this.reach || !this.svg.clientWidth) return;
    const { x, y, width, height } = this.#box(this.reach);
    const px = Math.max(width / (this.svg.clientWidth - 24), height / (this.svg.clientHeight - 40));
    this.svg.setAttribute("viewBox", [x - 12 * px, y - 12 * px, width + 24 * px, height + 40 * px].join(" "));
    this.px = px;
    for (const [element, attributes] of this.#shapes) {
      for (const [name, value] of Object.entries(attributes(px))) element.setAttribute(name, value);
    }
  }

  #centre([x, y]) {
    const [cx, cy] = [0, 1].map((n) => x * this.axes[0][n] + y * this.axes[1][n]);
    return { cx, cy };
  }

  #box([xs, ys]) {
    const [a, b] = [0, 1].map((end) => this.#centre([xs[end], ys[end]]));
    return { x: Math.min(a.cx, b.cx), y: Math.min(a.cy, b.cy), width: Math.abs(a.cx - b.cx), height: Math.abs(a.cy - b.cy) };
  }

  /** As much of the move as keeps the span within reach. */
  #allowed(axis, [low, high], by) {
    return clamp(by, Math.min(this.reach[axis][0] - low, 0), Math.max(this.reach[axis][1] - high, 0));
  }

  /** `move(axis, by)` takes whole millimetres along one of the arm's axes. */
  #draggable(element, label, move) {
    const push = ([right, down]) => {
      this.axes.forEach(([x, y], axis) => move(axis, right * x + down * y));
      this.#place();
    };
    let last = null;
    const point = (event) => [event.clientX, event.clientY].map((value) => Math.round(value * this.px));
    const drop = () => {
      if (last) this.onChange(this.layout);
      last = null;
    };
    element.setAttribute("tabindex", 0);
    element.setAttribute("aria-label", label);
    element.addEventListener("pointerdown", (event) => {
      element.setPointerCapture(event.pointerId);
      last = point(event);
    });
    element.addEventListener("pointermove", (event) => {
      if (!last) return;
      const now = point(event);
      push(now.map((value, n) => value - last[n]));
      last = now;
    });
    element.addEventListener("lostpointercapture", drop);
    element.addEventListener("keydown", (event) => {
      if (!KEYS[event.key]) return;
      event.preventDefault();
      push(ON_SCREEN[KEYS[event.key]].map((unit) => unit * KEY_MM));
      this.onChange(this.layout);
    });
  }
}
