// The operator's console.

import { byId, make, setText, timeLeft } from "./dom.js";
import { Feed } from "./feed.js";
import { Model } from "./model.js";
import { Views } from "./views.js";

const CAMERA_MS = 250;
const MOST_TO_DO = 5;
const MODES = {
  running: "\u25b6 Running",
  pausing: "\u2016 Pausing",
  paused: "\u2016 Paused",
  stopping: "\u25a0 Stopping",
  stopped: "\u25a0 Stopped",
  complete: "\u2713 Complete",
  incomplete: "! Incomplete",
  ended: "\u25a0 Ended",
  lost: "! No connection",
};
const ALLOWED = { pause: ["running"], step: ["paused"], resume: ["pausing", "paused", "stopped"] };

const model = new Model();
const feed = new Feed(model, show);
const order = (answer, piece, trial) => feed.send("order", { answer, piece, trial });
const views = new Views(model, order);
let before = {};

function show(status, changed) {
  const outcome = status.summary?.status;
  const mode = status.lost
    ? "lost"
    : status.mode === "ended" && outcome && outcome !== "stopped"
      ? outcome
      : status.mode;
  document.body.dataset.mode = mode;
  document.title = `${MODES[mode]} \u00b7 jigcell`;
  setText("mode", MODES[mode]);
  setText("run", status.run ?? "");
  for (const [name, modes] of Object.entries(ALLOWED)) byId(name).ariaDisabled = !modes.includes(mode);
  byId("stop").ariaDisabled = status.mode === "ended";
  byId("jog").hidden = mode !== "paused" || !status.state;
  if (status.stage) showProgress(status);
  showBanner(status, mode);
  showQuestion(status.question);
  if (status.notice && status.notice !== before.notice) feed.notify(status.notice);
  const { x_mm, y_mm, turn_deg } = (views.map.arm = status.arm) ?? {};
  setText("pose", status.arm ? `x ${x_mm.toFixed(1)}, y ${y_mm.toFixed(1)} mm, ${turn_deg.toFixed(0)}\u00b0` : "");
  views.detail.order = status.mode === "ended" ? null : order;
  if (changed || status.mode !== before.mode) views.refresh();
  else if (x_mm !== before.arm?.x_mm || y_mm !== before.arm?.y_mm) views.map.redraw();
  before = status;
}

function showProgress(status) {
  const { state, doing, placed, left_s, orders, summary } = status;
  const [stage, done, total] = status.stage;
  const pieces = (!summary && status.to_place) || status.pieces;
  const staged = total > 0 && stage !== "Placing" && !summary;
  const left = summary ? "" : timeLeft(left_s);
  const waiting = orders ? `${orders} ${orders === 1 ? "order" : "orders"} waiting` : "";
  const count = staged
    ? `${state ? "" : `${stage} `}${done} of ${total}`
    : pieces
      ? `${placed} of ${pieces} placed`
      : "";
  setText("doing", summary ? "" : doing);
  setText("count", [count, left, waiting].filter(Boolean).join(" \u00b7 "));
  byId("progress").value = staged ? done / total : placed / (pieces || 1);
}

function showBanner({ summary, run, ended }, mode) {
  const toDo = summary?.to_do ?? [];
  const more = toDo.length > MOST_TO_DO ? [`And ${toDo.length - MOST_TO_DO} more, in the report.`] : [];
  const again = `Go on with: jigcell resume ${run} --console`;
  const lines = {
    lost: ["jigcell does not answer. The machine may still be moving, and Stop may not reach it."],
    stopped: [...toDo, "Resume homes the arm, which moves it, and looks at the whole table again."],
    complete: [`All ${summary?.placed} pieces are placed and inspected.`],
    incomplete: [...toDo.slice(0, MOST_TO_DO), ...more, again],
    ended: summary ? [...toDo, again] : ["The run did not get under way. The terminal says why."],
  }[mode];
  byId("banner").hidden = !lines;
  byId("end").hidden = mode !== "stopped" || ended;
  if (lines && byId("banner-text").textContent !== lines.join("")) {
    byId("banner-text").replaceChildren(...lines.map((line) => make("p", {}, line)));
  }
}

function showQuestion(question) {
  byId("question").hidden = !question;
  if (!question || question.trial === before.question?.trial) return;
  setText("question-text", question.text);
  const join = model.trials[question.trial]?.joins[0];
  views.select(join ? { join } : { piece: question.piece });
}

async function watchCamera() {
  for (let shown = ""; !feed.status.ended; await new Promise((resolve) => setTimeout(resolve, CAMERA_MS))) {
    if (document.hidden) continue;
    const response = await fetch(`api/camera.jpg?unless=${shown}`).catch(() => null);
    const picture = response?.status === 200 && (await response.blob().catch(() => null));
    if (!picture) continue;
    const old = byId("camera").src;
    shown = response.headers.get("X-Frame");
    Object.assign(byId("camera"), { src: URL.createObjectURL(picture), hidden: false });
    URL.revokeObjectURL(old);
  }
}

// Disabled buttons stay focusable, so that the keyboard focus is not lost.
for (const name of ["pause", "step", "resume", "end"]) {
  byId(name).onclick = () => byId(name).ariaDisabled !== "true" && feed.send(name);
}
byId("stop").onclick = () => feed.status.ended || feed.send("stop");
for (const button of document.querySelectorAll("[data-answer]")) {
  button.onclick = () => order(button.dataset.answer, before.question.piece, before.question.trial);
}
for (const button of document.querySelectorAll("[data-axis]")) {
  const { axis, way } = button.dataset;
  button.onclick = () => feed.send("jog", { axis, by: way * byId("jog-by").value });
}
// No single key sets the machine moving.
addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => {
  if (key === "Escape") byId("stop").click();
  if (key?.toLowerCase() === "p" && !ctrlKey && !metaKey && !altKey) byId("pause").click();
});

feed.run();
watchCamera();
