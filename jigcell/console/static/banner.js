// The console's banners: how the run has stopped or ended, and the marks and skips that are in force.

import { byId, make, setText } from "./dom.js";
import { linkToMap } from "./to_do.js";

const LAST_HEARD = {
  running: "running",
  pausing: "pausing",
  paused: "paused",
  stopping: "stopping",
  stopped: "at rest",
  ended: "over",
};
let shown = { banner: "", orders: null, open: false };

/** A page that has lost touch knows only what it last heard. */
function outOfTouch({ mode, heard_at, placed }) {
  if (!heard_at) return ["jigcell does not answer. Check the network, and the terminal."];
  const when = heard_at.toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
  const moving = !["paused", "stopped", "ended"].includes(mode);
  return [
    `jigcell has not answered since ${when}. The run was ${LAST_HEARD[mode]} then, with ${placed} placed.`,
    `This page cannot tell whether it has ${moving ? "ended" : "been resumed or ended"} since. Look at the machine ` +
      "or the terminal, and do not rely on Stop here.",
  ];
}

/** The paragraphs before the to-do list, and those after it. */
function wordsFor(status, mode) {
  const { summary, resume, failure, closed } = status;
  const goOn = `${closed ? "To go on," : "To go on, close jigcell, and"} run: ${resume}`;
  const undo = shown.orders?.length ? "Undo a mark or a skip below and resume" : "Resume";
  const next = status.mode === "stopped" ? `${undo}, or end the run.` : goOn;
  const words = {
    lost: () => [outOfTouch(status), []],
    locked_out: () => [
      [
        "jigcell has been started again, and has a new address.",
        "Scan the code in its terminal, or open the address printed there. Until then, Stop here does not work.",
      ],
      [],
    ],
    stopped: () => [summary.to_do, []],
    complete: () => [[`All ${summary.placed} pieces are placed and inspected.`], []],
    incomplete: () => [["Left for you to do. Rows and columns count from the puzzle's top left on the map."], [next]],
    ended: () => (summary ? [summary.to_do, [goOn]] : [[failure || "jigcell has failed. The terminal says why."], []]),
  }[mode]?.();
  if (words && closed && mode !== "locked_out") words[1].push("jigcell has exited, or is out of reach.");
  return words;
}

export function showBanner(status, mode, map) {
  const words = wordsFor(status, mode);
  const { to_do: toDo, to_do_at_mm: places } = mode === "incomplete" ? status.summary : { to_do: [], to_do_at_mm: [] };
  byId("banner").hidden = !words;
  byId("end").hidden = status.lost || status.closed || !["stopped", "ended"].includes(status.mode);
  setText("end", status.mode === "ended" ? "Close jigcell" : "End the run");
  const banner = JSON.stringify([words, toDo, places]);
  if (banner === shown.banner) return;
  shown.banner = banner;
  const [before, after] = (words ?? [[], []]).map((lines) => lines.map((line) => make("p", {}, line)));
  const list = make("ol", { id: "to-do", hidden: !toDo.length }, ...toDo.map((line) => make("li", {}, line)));
  linkToMap(list, places, map);
  byId("banner-text").replaceChildren(...before, list, ...after);
  map.toDo = places;
  map.redraw();
}

/** `order` is null once the run takes no more orders. */
export function showOrders(orders, order) {
  if (orders === shown.orders && Boolean(order) === shown.open) return;
  // After an undo, the next thing to do is in the banners above.
  if (orders.length < shown.orders?.length && !byId("banner").hidden) scrollTo(0, 0);
  shown = { ...shown, orders, open: Boolean(order) };
  const line = ({ text, undo }) => {
    const button = { className: "once", ariaLabel: `Undo: ${text}`, onclick: () => order(undo) };
    return make("li", {}, make("span", {}, text), order && make("button", button, "Undo"));
  };
  byId("orders").hidden = !orders.length;
  byId("orders-list").replaceChildren(...orders.map(line));
}
