// Guided assembly: the next piece in the person's photo, how it turns, and where it goes.

import { INK, byId, loadImage, make, painter, setText, stroke, timeLeft } from "./dom.js";
import { Feed } from "./feed.js";
import { notify } from "./requests.js";
import { boundsOf, pathOf, posed } from "./geometry.js";
import { TableMap, drawPiece } from "./map.js";
import { Model } from "./model.js";
import { Viewport } from "./viewport.js";

const KEYS = { f: "fits", n: "does_not_fit", u: "unsure", d: "done", z: "undo" };
const KINDS = ["an inside piece", "an edge piece", "a corner"];
const CLOSE_UP_FROM = 120;

const model = new Model();
const feed = new Feed(model, show);
const maps = ["map", "overview"].map((id) => new TableMap(byId(id), model, undefined, true));
const redrawPhoto = painter(byId("photo"), drawPhoto);
const redrawTurn = painter(byId("turn"), drawTurn);
const photoView = new Viewport(byId("photo"), redrawPhoto);
const buttons = [...document.querySelectorAll("[data-reply]")];
let [step, photo, waiting] = [null, {}, true];

function show(status, changed) {
  // A step is shown only once the model has applied every earlier update.
  const fresh = status.step && status.step.number !== step?.number && status.caught_up;
  if (fresh) step = status.step;
  waiting = !status.step || status.step.number !== step?.number || step.answered || status.lost;
  if (status.ended || status.lost) showEnd(status);
  else if (fresh || document.body.dataset.kind === "ended") showStep();
  for (const button of buttons) button.ariaDisabled = Boolean(waiting);
  document.body.dataset.step = waiting ? "" : step.number;
  const left = status.left_s && !status.ended ? ` \u00b7 ${timeLeft(status.left_s)}` : "";
  const total = (!status.ended && step?.kind !== "finish" && status.to_place) || status.pieces;
  if (total) setText("count", `${status.placed} of ${total} placed${left}`);
  setText("doing", waiting && !status.ended && !status.step ? (status.doing ?? "") : "");
  byId("progress").value = status.placed / total || 0;
  if (changed || fresh) for (const redraw of [redrawPhoto, redrawTurn, ...maps.map((map) => map.redraw)]) redraw();
}

function say(kind, title, lines) {
  document.body.dataset.kind = kind;
  setText("title", title);
  byId("words").replaceChildren(...lines.filter(Boolean).map((line) => make("p", {}, line)));
  for (const button of buttons) button.hidden = kind === "ended" || !step?.replies.includes(button.dataset.reply);
  byId("stop").hidden = kind === "ended";
}

function showStep() {
  if (!step) return say("starting", "Looking at your pieces", []);
  const { kind, piece, seen, to_do: toDo } = step;
  setText("done-label", { place: "It is laid down", lift: "It is out", finish: "Finish" }[kind]);
  maps[0].view.frame();
  byId("overview").parentElement.hidden = kind === "finish" || model.pieces.length < CLOSE_UP_FROM;
  if (kind === "finish") return say(kind, toDo.length ? "That is as far as it goes" : "The puzzle is complete", toDo);
  if (kind === "lift") {
    say(kind, `Take piece ${piece} out again`, [
      "It seemed to fit, but the rest of the puzzle says otherwise. Put it back where it lay.",
    ]);
  } else say(kind, step.joins.length ? `Does piece ${piece} fit here?` : `Start with piece ${piece}`, placing());
  if (!byId("overview").parentElement.hidden) maps[0].view.frame(boundsOf([step.pose], 90));
  setText("photo-title", kind === "lift" ? "Where it lay" : "Find it");
  setText("map-title", kind === "lift" ? "Take it from here" : "Put it here");
  setText("photo-name", seen.name);
  photoView.frame();
  if (photo.number === seen.photo) return;
  const own = (photo = { number: seen.photo });
  loadImage(`api/photos/${seen.photo}.jpg`).then(
    (image) => (own.image = image) && redrawPhoto(),
    () => notify(`The copy of ${seen.name} is missing from the run's folder.`),
  );
}

function placing() {
  const { turn_deg: turn, row, col, puzzle, borders, joins, refused_before: again } = step;
  const rounded = 5 * Math.round(Math.abs(turn) / 5);
  setText("turn-words", rounded ? `${rounded}\u00b0 ${turn > 0 ? "clockwise" : "anticlockwise"}` : "No turn is needed");
  const where = `row ${row + 1}, column ${col + 1}${model.plan.length > 1 ? ` of puzzle ${puzzle + 1}` : ""}`;
  setText("place", where);
  return [
    `It is ${KINDS[borders]}, for ${where}. ` +
      (joins.length
        ? "If it does not fit, put it back where it lay."
        : "Lay it down as shown, with room for the rest."),
    again && "You have turned it down here before, but nothing else fits as well. Check its neighbours too.",
  ];
}

function showEnd({ lost, summary, run }) {
  const again = `Every answer is saved. Go on with: jigcell resume ${run}`;
  if (lost || !summary) say("ended", "jigcell does not answer", [again]);
  else if (summary.status === "complete")
    say("ended", "The puzzle is complete", [`The picture and the report are in ${run}`]);
  else say("ended", "Stopped for now", [...(summary.status === "stopped" ? [] : summary.to_do), again]);
  byId("overview").parentElement.hidden = true;
  maps[0].view.frame();
}

function drawPhoto(pen, width, height) {
  if (!step?.seen) return;
  const ring = step.seen.ring_px;
  photoView.home = photo.image ? [0, 0, photo.image.width, photo.image.height] : boundsOf(ring, 200);
  const { a: scale, e, f } = photoView.matrix;
  if (photo.image) pen.drawImage(photo.image, e, f, scale * photo.image.width, scale * photo.image.height);
  const onCanvas = ring.map(([x, y]) => [scale * (x + 0.5) + e, scale * (y + 0.5) + f]);
  const [left, top, right, bottom] = boundsOf(onCanvas);
  const spot = new Path2D();
  spot.arc((left + right) / 2, (top + bottom) / 2, 0.62 * Math.max(right - left, bottom - top) + 8, 0, 2 * Math.PI);
  const shade = new Path2D(`M0 0H${width}V${height}H0z`);
  shade.addPath(spot);
  pen.fillStyle = `${INK.table}80`;
  pen.fill(shade, "evenodd");
  stroke(pen, spot, INK.table, 7);
  stroke(pen, spot, INK.accent, 4);
}

/** The piece as it lies in the photo, and then as it goes in. */
function drawTurn(pen, width, height) {
  const look = step?.kind === "place" && model.looks[step.piece];
  if (!look) return;
  const radius = Math.min(Math.max(width, height) / 5.4, Math.min(width, height) / 2.1);
  [step.seen.turn_deg, step.pose[2]].forEach((degrees, n) => {
    pen.save();
    const along = (n ? 1.6 : -1.6) * radius;
    pen.translate(width / 2 + (width > height ? along : 0), height / 2 + (width > height ? 0 : along));
    pen.scale(radius / look.half, radius / look.half);
    drawPiece(pen, look, [0, 0, degrees]);
    if (n) drawJoins(pen, [0, 0, degrees], look.half / radius);
    pen.restore();
  });
  const [way, size] = [Math.sign(step.turn_deg) || 1, 0.36 * radius];
  const end = -Math.PI / 2 + (Math.max(25, Math.abs(step.turn_deg)) * Math.PI) / 180;
  const arrow = new Path2D();
  arrow.arc(0, 0, size, -Math.PI / 2, end);
  arrow.addPath(
    pathOf(
      posed(
        [
          [size - 6, -6],
          [size, 1],
          [size + 6, -6],
        ],
        [0, 0, (end * 180) / Math.PI],
      ),
    ),
  );
  pen.translate(width / 2, height / 2);
  pen.scale(way, 1);
  stroke(pen, new Path2D(`M${-size} 0a${size} ${size} 0 1 0 0 -0.01`), INK.rule, 1);
  if (Math.abs(step.turn_deg) > 2) stroke(pen, arrow, INK.accent, 3);
}

function drawJoins(pen, pose, pixel) {
  for (const [side] of step.joins) stroke(pen, pathOf(posed(model.side(side), pose)), INK.accent, 4 * pixel);
}

function drawTarget(pen, pixel) {
  const look = ["place", "lift"].includes(document.body.dataset.kind) && model.looks[step.piece];
  if (!look) return;
  const lifting = step.kind === "lift";
  const outline = pathOf(posed(look.points, step.pose), true);
  drawPiece(pen, look, step.pose);
  stroke(pen, outline, INK.table, 6 * pixel);
  stroke(pen, outline, lifting ? INK.incorrect : INK.accent, 3.5 * pixel, lifting ? [6 * pixel, 7 * pixel] : []);
}

for (const map of maps) map.overlay = drawTarget;
for (const button of buttons) {
  button.onclick = () => {
    if (waiting || button.hidden) return;
    const asked = step;
    asked.answered = waiting = true;
    feed.send("reply", { step: asked.number, reply: button.dataset.reply }).then((sent) => (asked.answered = sent));
  };
}
byId("stop").onclick = () => feed.send("stop");
addEventListener("keydown", ({ key, repeat, ctrlKey, metaKey, altKey }) => {
  if (repeat || ctrlKey || metaKey || altKey) return;
  buttons.find((button) => button.dataset.reply === KEYS[key?.toLowerCase()])?.click();
});

showStep();
feed.run();
