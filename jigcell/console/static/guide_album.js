// The guide's photos: sending new ones, and showing what was found in each.

import { byId, make, setText } from "./dom.js";
import { post } from "./requests.js";

const FILE_TYPES = "image/*,.heic,.heif,.pdf";
const SUBJECTS = { pieces: "loose pieces", built: "a built part", lid: "the lid" };

export class Album {
  #list = { waiting: [], taken: [], box_pieces: null };
  #version = null;
  /** The files that are on their way, and those that did not arrive. */
  #sending = [];
  #queue = Promise.resolve();
  #cards = new Map();
  #fetches = 0;

  /** `onPress(button, action)` guards a button against double taps. */
  constructor(onChange, onPress) {
    Object.assign(this, { onChange, onPress });
    for (const row of document.querySelectorAll("[data-photos]")) this.#addButtons(row, row.dataset.photos);
    byId("box-pieces").oninput = onChange;
  }

  get busy() {
    return [...this.#sending, ...this.#list.waiting].some(({ reading }) => reading);
  }

  get hasNews() {
    return (
      [...this.#list.waiting, ...this.#list.taken].some((each) => each.usable || each.unwanted) ||
      this.boxPieces !== null
    );
  }

  /** The box's count if it has been changed, and 0 if it has been cleared. */
  get boxPieces() {
    const typed = Math.round(byId("box-pieces").valueAsNumber) || 0;
    return typed === (this.#list.box_pieces ?? 0) ? null : typed;
  }

  /** Fetches the list if it is out of date. After a failure, the next call tries again. */
  async refresh(version) {
    if (version === this.#version) return;
    this.#version = version;
    if (!(await this.#fetch())) this.#version = null;
  }

  async #fetch() {
    const asked = ++this.#fetches;
    const list = await fetch("api/album")
      .then((response) => response.ok && response.json())
      .catch(() => null);
    if (!list || asked !== this.#fetches) return Boolean(list);
    if (list.box_pieces !== this.#list.box_pieces) byId("box-pieces").value = list.box_pieces ?? "";
    this.#list = list;
    setText("limits", list.limits);
    this.#show();
    return true;
  }

  #addButtons(row, kind) {
    const picker = make("input", { type: "file", hidden: true, accept: FILE_TYPES, multiple: kind !== "lid" });
    const camera = make("input", { type: "file", hidden: true, accept: "image/*" });
    camera.setAttribute("capture", "environment");
    for (const input of [picker, camera]) {
      input.onchange = () => {
        for (const file of input.files) this.#add(file, kind);
        input.value = "";
      };
    }
    const button = (text, ariaLabel, input, className = "") =>
      make("button", { className, ariaLabel, onclick: () => input.click() }, text);
    row.append(button("Camera", `Camera: photograph ${SUBJECTS[kind]}`, camera, "camera"));
    row.append(button("Choose", `Choose photos of ${SUBJECTS[kind]}`, picker), picker, camera);
  }

  /** Files go one at a time, so that the first is read while the rest are sent. */
  #add(file, kind) {
    const entry = { name: file.name, summary: "Sending it", advice: [], reading: true };
    this.#sending.push(entry);
    this.#show();
    this.#queue = this.#queue.then(async () => {
      const failure = await this.#send(file, kind);
      if (failure) Object.assign(entry, { summary: "It was not sent", advice: [failure], reading: false });
      else await this.#fetch().then(() => this.#forget(entry));
      this.#show();
    });
  }

  /** Returns why the file did not arrive, if it did not. */
  async #send(file, kind) {
    const limit = this.#list.max_bytes;
    if (file.size > limit) return `It is over ${limit / 1e6} MB, the limit. Save it smaller, as a JPEG.`;
    try {
      const query = new URLSearchParams({ name: file.name.slice(-200), kind });
      const response = await fetch(`api/uploads?${query}`, { method: "POST", body: file });
      return response.ok ? null : (await response.json()).detail;
    } catch {
      return "It did not reach jigcell. Check the network, and add it again.";
    }
  }

  #forget(entry) {
    this.#sending = this.#sending.filter((other) => other !== entry);
    this.#show();
  }

  /** The newest come first. A card that has not changed is kept, so that its picture is not fetched again. */
  #show() {
    const { taken, waiting } = this.#list;
    const entries = [...taken, ...waiting, ...this.#sending].reverse();
    const keys = entries.map((entry) => JSON.stringify([entry, this.#sending.indexOf(entry)]));
    this.#cards = new Map(keys.map((key, n) => [key, this.#cards.get(key) ?? this.#card(entries[n])]));
    const newest = byId("findings").firstChild;
    byId("findings").replaceChildren(...this.#cards.values());
    // On a phone, the newest photo is below the fold.
    if (waiting.length + this.#sending.length && newest !== byId("findings").firstChild) {
      byId("findings").firstChild.scrollIntoView({ block: "nearest" });
    }
    this.onChange();
  }

  #card(entry) {
    const { name, summary, advice, picture, upload, photo, unwanted, reading } = entry;
    const onServer = (upload ?? photo ?? null) !== null;
    const action = unwanted ? "Keep" : "Remove";
    const button = (onServer || (!picture && !reading)) && make("button", { ariaLabel: `${action} ${name}` }, action);
    if (button) this.onPress(button, () => (onServer ? post("discard", { upload, photo }) : this.#forget(entry)));
    const alt = `${name}. What was found is outlined in blue, and what was left out in orange.`;
    return make(
      "li",
      {},
      make(
        "header",
        {},
        make(
          "p",
          {},
          make("b", {}, unwanted ? "It will be removed" : summary, reading && "\u2026"),
          make("span", {}, name),
        ),
        button,
      ),
      ...advice.map((line) => make("p", { className: "advice" }, line)),
      picture && make("img", { loading: "lazy", alt, src: picture }),
    );
  }
}
