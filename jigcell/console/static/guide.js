// Guided assembly: the next piece in the person's photo, how it turns, and where it goes.

import { byId, make, painter, setText, timeLeft } from "./dom.js";
import { Feed } from "./feed.js";
import { Album } from "./guide_album.js";
import { PuzzleMap, drawTurn, portrait } from "./guide_map.js";
import { PhotoView } from "./guide_photo.js";
import { wordsFor } from "./guide_words.js";
import { Model } from "./model.js";

const KEYS = { f: "fits", n: "does_not_fit", u: "unsure", d: "done", z: "undo" };
const DONE_LABELS = { place: "It is laid down", lift: "It is out", finish: "Finish" };
/** Nothing is answered for this long after a press, since the second tap of a double tap can take half a second. */
const DOUBLE_TAP_MS = 650;
const MOST_LEFTOVERS = 60;

const model = new Model();
const feed = new Feed(model, show);
const map = new PuzzleMap(byId("map"), model);
const photo = new PhotoView(byId("photo"));
const album = new Album(showControls, onPress);
const redrawTurn = painter(byId("turn"), (...canvas) => step?.kind === "place" && drawTurn(...canvas, model, step));
const replies = [...document.querySelectorAll("[data-reply]")];
let [step, albumOpen, addingPhotos] = [null, false, false];
/** True just after a press. */
let settling = false;
/** The warnings that the album was last opened for, and what the leftovers were last drawn from. */
let [warnedOf, drawnFrom] = ["", []];

const isOpen = ({ lost, ended, step: latest }) => !lost && !ended && latest?.number === step?.number && step?.open;

function show(status, changed) {
  // A step is shown only once the model has applied every earlier update.
  const fresh = status.step && status.step.number !== step?.number && status.caught_up;
  if (fresh) step = { ...status.step, open: true };
  if (status.ended) showEnd(status);
  else if (fresh) showStep(status);
  else if (step?.kind === "finish") showLeftovers(step.ending.leftovers);
  if (albumOpen && !status.ended && !status.lost) album.refresh(status.photos_version);
  showProgress(status);
  showConnection(status);
  showControls();
  if (changed || fresh) for (const redraw of [map.redraw, redrawTurn]) redraw();
}

function showProgress({ placed, pieces, left_s, paced, ended, doing, step: latest }) {
  setText("count", pieces ? `${placed} of ${pieces} placed` : "");
  setText("left", paced && !ended ? timeLeft(left_s) : "");
  setText("doing", ended || latest || (settling && !addingPhotos) ? "" : (doing ?? ""));
  byId("progress").value = placed / pieces || 0;
}

function showConnection({ lost, locked_out: lockedOut, resume }) {
  const again = resume ? `If it was stopped, go on with: ${resume}` : "";
  byId("connection").hidden = !lost && !lockedOut;
  setText(
    "connection",
    lockedOut
      ? "jigcell has been started again. Scan its new code, or open its new address."
      : `jigcell does not answer. Every answer is saved. ${again}`,
  );
}

function showControls() {
  const { status } = feed;
  const [open, ended] = [Boolean(isOpen(status)) && !settling, Boolean(status.ended)];
  const inAlbum = albumOpen && !ended;
  Object.assign(document.body.dataset, { step: open ? step.number : "", view: inAlbum ? "album" : "step" });
  [byId("step").hidden, byId("album").hidden] = [inAlbum, !inAlbum];
  for (const button of replies) {
    button.hidden = ended || !step?.replies.includes(button.dataset.reply);
    button.ariaDisabled = !open;
  }
  for (const id of ["stop", "open-album", "turn-picture"]) byId(id).hidden = ended;
  const warnings = status.warnings ?? [];
  byId("warned").hidden = !warnings.length && !status.unused_photos;
  if (byId("warnings").textContent !== warnings.join("")) {
    byId("warnings").replaceChildren(...warnings.map((line) => make("p", {}, line)));
  }
  const title = status.pieces ? "Your photos" : "Photograph your puzzle";
  setText("album-title", addingPhotos ? "Looking at your pieces. This can take a minute" : title);
  setText("close-album", warnings.length && !status.answered ? "Go on anyway" : "Back to the puzzle");
  byId("close-album").hidden = !status.pieces;
  for (const button of document.querySelectorAll("#close-album, #end, #findings button"))
    button.ariaDisabled = settling;
  byId("use-photos").ariaDisabled = !open || album.busy || !album.hasNews;
  byId("end").hidden = !ended || status.closed;
}

function say(kind, { title, lines, detail, note }) {
  document.body.dataset.kind = kind;
  setText("title", title);
  const paragraphs = lines.map((line) => make("p", {}, line));
  if (detail) paragraphs[0].append(make("span", { className: "wide" }, ` ${detail}`));
  byId("words").replaceChildren(...paragraphs, ...(note ? [make("p", { className: "note" }, note)] : []));
}

function showStep(status) {
  const { kind, seen, row, col, puzzle } = step;
  const warning = status.answered ? warnedOf : status.warnings.join();
  // After new photos, the album stays open only if there is something to say about them.
  if (kind === "photos" || (warning && warning !== warnedOf)) albumOpen = true;
  else if (addingPhotos) albumOpen = step.undone === "photos";
  [warnedOf, addingPhotos] = [warning, false];
  if (albumOpen) byId("album").scrollTop = 0;
  if (kind === "photos") return;
  setText("done-label", DONE_LABELS[kind]);
  map.show(seen ? step : null, status);
  showLeftovers(step.ending?.leftovers ?? []);
  const unused = status.unused_photos && "Some photos have not been used yet. Press Photos.";
  if (kind === "finish") return say(kind, { ...step.ending, note: unused });
  say(kind, wordsFor(step));
  setText("photo-title", kind === "lift" ? "Where it lay" : "Find it");
  setText("map-title", kind === "lift" ? "Take it from here" : "Put it here");
  const where = `row ${row + 1}, column ${col + 1}${model.plan.length > 1 ? ` of puzzle ${puzzle + 1}` : ""}`;
  setText("place", kind === "place" && status.size_known ? where : "");
  setText("photo-name", seen.name);
  photo.show(seen);
}

function showEnd(status) {
  const { summary, ending, run, resume, failure, closed } = status;
  const again = `Every answer is saved. To go on, or to add photos: ${resume}`;
  const finished = summary && summary.status !== "stopped";
  const title = finished ? ending.title : "Stopped for now";
  const lines = finished ? [...ending.lines] : [failure].filter(Boolean);
  lines.push(summary?.status === "complete" ? `The picture and the report are in ${run}` : again);
  if (closed) lines.push("jigcell has closed, and so can this page.");
  if (document.body.dataset.kind !== "ended") map.show(null, status);
  if (byId("words").textContent !== lines.join("")) say("ended", { title, lines });
  showLeftovers(finished ? ending.leftovers : []);
}

/** They are drawn again once the pieces' portraits have come. */
function showLeftovers(leftovers) {
  const state = [JSON.stringify(leftovers), model.sheet, model.looks.length];
  if (state.every((part, n) => part === drawnFrom[n])) return;
  drawnFrom = state;
  const cards = leftovers.slice(0, MOST_LEFTOVERS).map(({ piece, photo: name, reason }) => {
    const words = make("p", {}, make("b", {}, `Piece ${piece}, in ${name}`), reason);
    return make("li", {}, model.looks[piece] && portrait(model.looks[piece]), words);
  });
  const more = leftovers.length - cards.length;
  byId("leftovers").hidden = !cards.length;
  byId("leftovers").lastElementChild.replaceChildren(...cards, ...(more ? [make("li", {}, `And ${more} more.`)] : []));
}

async function reply(name, more = {}) {
  const asked = step;
  asked.open = false;
  asked.open = !(await feed.send("reply", { step: asked.number, reply: name, ...more }));
  return !asked.open;
}

/** Whatever comes under the finger next must not get the second tap of a double tap. */
function onPress(button, action) {
  button.onclick = () => {
    if (settling || !button.offsetParent || button.ariaDisabled === "true") return;
    settling = true;
    setTimeout(() => {
      settling = false;
      showControls();
    }, DOUBLE_TAP_MS);
    action();
    showControls();
  };
}

for (const button of replies) onPress(button, () => reply(button.dataset.reply));
onPress(byId("close-album"), () => (albumOpen = false));
onPress(byId("end"), () => feed.send("end"));
onPress(byId("use-photos"), async () => {
  [addingPhotos, warnedOf] = [true, ""];
  if (!(await reply("photos", { box_pieces: album.boxPieces }))) addingPhotos = false;
});
byId("turn-picture").onclick = () => isOpen(feed.status) && reply("turn");
byId("open-album").onclick = () => {
  albumOpen = true;
  show(feed.status, false);
};
byId("stop").onclick = () => {
  // A finger can hit it by mistake, and only the computer can start the guide again.
  const byFinger = matchMedia("(pointer: coarse)").matches;
  if (!byFinger || confirm("Stop for now? Everything is saved, but you will need the computer to go on."))
    feed.send("stop");
};
addEventListener("keydown", ({ key, repeat, ctrlKey, metaKey, altKey }) => {
  if (repeat || ctrlKey || metaKey || altKey) return;
  replies.find((button) => button.dataset.reply === KEYS[key?.toLowerCase()])?.click();
});

say("starting", { title: "Looking at your pieces", lines: [] });
showControls();
feed.run();
