// Polls the server for updates, and sends it commands. Requests are short, so that a connection is free for a stop.

import { byId } from "./dom.js";
import { post } from "./requests.js";

const [SOON_MS, POLL_MS, RETRY_MS] = [60, 200, 1000];
const [PATIENCE_MS, DOWNLOAD_MS] = [10000, 60000];

const randomName = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

/** The server did not answer, or refused with that `code`. */
class NoReply extends Error {
  constructor(code) {
    super(`No reply (${code})`);
    this.code = code;
  }
}

async function get(path, read, patience = PATIENCE_MS) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(patience) }).catch(() => null);
  const content = response?.ok && (await read(response).catch(() => null));
  if (!content) throw new NoReply(response?.status);
  return content;
}

const getJson = (path, patience) => get(path, (response) => response.json(), patience);
const getImage = (path) => get(path, async (response) => createImageBitmap(await response.blob()), DOWNLOAD_MS);

export class Feed {
  /** Tells the server that a person's page is polling, and not a script. */
  #name = randomName();
  #session = null;
  #portraitsFor = null;
  /** The summary, as JSON, that the kept report goes with. */
  #reportFor = "null";
  #downloading = new Set();
  #wake = () => {};

  /**
   * `show(status, changed)` is called after each poll. To the server's status it adds `caught_up` and `heard_at`, the
   * date of the last reply. With no reply it keeps the last status, and adds `lost` if the run was still going then, or
   * else `closed`. It adds `locked_out` too if a server answers but refuses the token, as after a resume.
   */
  constructor(model, show) {
    Object.assign(this, { model, show, status: {}, report: null });
  }

  async run() {
    addEventListener("pagehide", () => {
      fetch(`api/closed?page=${this.#name}`, { method: "POST", keepalive: true }).catch(() => {});
    });
    addEventListener("pageshow", ({ persisted }) => persisted && (this.#name = randomName()));
    for (;;) {
      let wait = POLL_MS;
      try {
        if (await this.#poll()) continue;
      } catch (error) {
        if (!(error instanceof NoReply)) reportError(error);
        const ended = Boolean(this.status.ended);
        this.status = { ...this.status, lost: !ended, closed: ended, locked_out: error.code === 401 };
        this.show(this.status, false);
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

  /** True if there is more to fetch at once. */
  async #poll() {
    const { model } = this;
    const { ended, summary, caught_up, scored } = this.status;
    const hasPortraits = !scored || this.#portraitsFor === model.corners;
    const hasEnding = Boolean(ended && caught_up && hasPortraits && this.#hasReportFor(summary));
    const query = `after=${model.applied}&page=${this.#name}&has_ending=${hasEnding}`;
    const { status, events, more } = await getJson(`news?${query}`);
    if ((this.#session ??= status.session) !== status.session) return location.reload();
    for (const event of events) model.apply(event);
    this.show((this.status = { ...status, caught_up: !more, heard_at: new Date() }), events.length > 0);
    if (more) return true;
    if (status.scored && this.#portraitsFor !== model.corners) this.#download(this.#loadPortraits);
    if (!this.#hasReportFor(status.summary)) this.#download(this.#keepReport);
    return false;
  }

  /** The polls go on meanwhile, and a later one starts a failed download again. */
  async #download(task) {
    if (this.#downloading.has(task)) return;
    this.#downloading.add(task);
    try {
      await task.call(this);
    } catch (error) {
      if (!(error instanceof NoReply)) reportError(error);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#downloading.delete(task);
  }

  async #loadPortraits() {
    const { model } = this;
    const { corners } = model;
    const count = corners.length;
    model.matrix = await getJson("matrix", DOWNLOAD_MS);
    if (count) model.loadPortraits(await getImage(`atlas.jpg?pieces=${count}`), count);
    this.#portraitsFor = corners;
    this.show(this.status, true);
  }

  #hasReportFor(summary) {
    return this.#reportFor === JSON.stringify(summary);
  }

  /** The page keeps a copy, so that the link still works once jigcell has exited. A run that goes on has none. */
  async #keepReport() {
    const { summary } = this.status;
    const copy = summary && (await get("report.html", (response) => response.blob(), DOWNLOAD_MS));
    URL.revokeObjectURL(this.report);
    [this.report, this.#reportFor] = [copy && URL.createObjectURL(copy), JSON.stringify(summary)];
    Object.assign(byId("report"), { href: this.report ?? "", hidden: !copy });
  }
}
