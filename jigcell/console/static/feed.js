// Polls the server for updates, and sends it commands. Requests are short, so that a connection is free for a stop.

import { byId, loadImage } from "./dom.js";
import { notify, post } from "./requests.js";

const [SOON_MS, POLL_MS, RETRY_MS, PATIENCE_MS] = [60, 200, 1000, 10000];

export class Feed {
  #session = null;
  #portraitsFor = null;
  #wake = () => {};

  /** `show(status, changed)` is called after each poll. `status.lost` is set while the server does not answer. */
  constructor(model, show) {
    Object.assign(this, { model, show, status: {}, report: null });
  }

  async run() {
    for (;;) {
      let wait = POLL_MS;
      try {
        if (await this.#poll()) continue;
      } catch (error) {
        if (!["TypeError", "TimeoutError", "AbortError", "EncodingError"].includes(error.name)) reportError(error);
        this.show((this.status = { ...this.status, lost: !this.status.ended }), false);
        wait = RETRY_MS;
      }
      await new Promise((resolve) => setTimeout((this.#wake = resolve), wait));
    }
  }

  /** True if the server accepted the command. */
  async send(name, body) {
    const taken = await post(name, body);
    setTimeout(() => this.#wake(), SOON_MS);
    return taken;
  }

  async #get(path) {
    const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.status === 401) notify((await response.json()).detail);
    if (!response.ok) throw new TypeError(response.statusText);
    return response;
  }

  /** True if there is more to fetch at once. */
  async #poll() {
    const { model } = this;
    const { status, events, more } = await (await this.#get(`news?after=${model.applied}`)).json();
    if ((this.#session ??= status.session) !== status.session) return location.reload();
    for (const event of events) model.apply(event);
    this.show((this.status = { ...status, caught_up: !more }), events.length > 0);
    if (more) return true;
    if (status.scored && this.#portraitsFor !== model.corners) {
      const corners = model.corners;
      model.matrix = await (await this.#get("matrix")).json();
      const count = corners.length;
      if (count) model.loadPortraits(await loadImage(`api/atlas.jpg?pieces=${count}`), count);
      this.#portraitsFor = corners;
      this.show(status, true);
    }
    if (status.ended && !this.report) {
      // The server is about to exit, so the page keeps a copy of the report.
      this.report = URL.createObjectURL(await (await this.#get("report.html")).blob());
      Object.assign(byId("report"), { href: this.report, hidden: false });
    }
    return false;
  }
}
