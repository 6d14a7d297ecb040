// The operator's console.

import { showBanner, showOrders } from "./banner.js";
import { byId, setText, timeLeft } from "./dom.js";
import { Feed } from "./feed.js";
import { notify } from "./requests.js";
import { Model } from "./model.js";
import { Views } from "./views.js";

const CAMERA_MS = 250;
const [DOUBLE_TAP_MS, DOUBLE_TAP_PX] = [500, 30];
/** A new request takes no answer for this long, so that a tap that was meant for something else does not move the arm. */
const LOAD_GUARD_MS = 1000;
const MODES = {
  running: "\u25b6 Running",
  waiting: "! Needs you",
  pausing: "\u2016 Pausing",
  paused: "\u2016 Paused",
  stopping: "\u25a0 Stopping",
  stopped: "\u25a0 Stopped",
  complete: "\u2713 Complete",
  incomplete: "! Incomplete",
  ended: "\u25a0 Ended",
  lost: "! No connection",
  locked_out: "! Locked out",
};
const PAUSED_WARNING = "Keep clear: Resume and Step move the arm.";
const WARNINGS = {
  pausing: PAUSED_WARNING,
  paused: PAUSED_WARNING,
  stopped: "Keep clear: Resume homes the arm, which moves it, and looks at the whole table again.",
};
const ALLOWED = {
  add: ["running", "pausing", "paused"],
  pause: ["running", "waiting"],
  step: ["paused"],
  resume: ["pausing", "paused", "stopped"],
};

const model = new Model();
const feed = new Feed(model, show);
const order = (body) => feed.send("order", body);
const views = new Views(model, order);
let before = {};
/** The request for pieces that is shown: its `id`, and when it takes an answer. */
let load = null;
let lastPress = null;

function modeOf({ lost, locked_out, mode, summary, load }) {
  if (lost || locked_out) return locked_out ? "locked_out" : "lost";
  if (summary && summary.status !== "stopped") return summary.status;
  return mode === "running" && load ? "waiting" : mode;
}

function show(status, changed) {
  const mode = modeOf(status);
  document.body.dataset.mode = mode;
  document.title = `${MODES[mode]} \u00b7 jigcell`;
  setText("mode", MODES[mode]);
  setText("run", status.run ?? "");
  // A run that has ended incomplete can be resumed while it has marks or skips to undo.
  const controls = mode === "incomplete" ? status.mode : mode;
  for (const [name, modes] of Object.entries(ALLOWED)) byId(name).ariaDisabled = !modes.includes(controls);
  setText("warning", WARNINGS[controls] ?? "");
  byId("stop").ariaDisabled = status.mode === "ended";
  if (status.adding || status.load || !status.state) byId("add").ariaDisabled = true;
  byId("jog").hidden = mode !== "paused" || !status.state;
  if (status.stage) showProgress(status);
  showBanner(status, mode, views.map);
  showQuestion(status.question);
  showLoad(status, mode);
  if (status.notice && status.notices !== before.notices) notify(status.notice);
  const { x_mm, y_mm, turn_deg } = (views.map.arm = status.arm) ?? {};
  setText("pose", status.arm ? `x ${x_mm.toFixed(1)}, y ${y_mm.toFixed(1)} mm, ${turn_deg.toFixed(0)}\u00b0` : "");
  views.detail.order = status.mode === "ended" ? null : order;
  showOrders(model.orders, views.detail.order);
  if (changed || status.mode !== before.mode) views.refresh();
  else if (x_mm !== before.arm?.x_mm || y_mm !== before.arm?.y_mm) views.map.redraw();
  before = status;
}

function showProgress(status) {
  const { state, doing, placed, left_s, orders, summary } = status;
  const [stage, done, total] = status.stage;
  const pieces = (!summary && status.to_place) || status.pieces;
  const working = !summary && !status.ended && !status.lost;
  const staged = total > 0 && stage !== "Placing" && working;
  const left = working ? timeLeft(left_s) : "";
  const waiting = orders ? `${orders} ${orders === 1 ? "order" : "orders"} waiting` : "";
  const count = staged
    ? `${state ? "" : `${stage} `}${done} of ${total}`
    : pieces
      ? `${placed} of ${pieces} placed`
      : "";
  setText("doing", working ? doing : "");
  setText("count", [count, left, waiting].filter(Boolean).join(" \u00b7 "));
  byId("progress").value = staged ? done / total : placed / (pieces || 1);
}

function showQuestion(question) {
  byId("question").hidden = !question;
  if (!question || question.trial === before.question?.trial) return;
  setText("question-text", question.text);
  const join = model.trials[question.trial]?.joins[0];
  views.select(join ? { join } : { piece: question.piece });
}

function showLoad({ load: request, adding }, mode) {
  byId("load").hidden = !request && !adding;
  byId("load-answers").hidden = !request;
  if (!request) {
    load = null;
    setText("load-text", "Keep clear of the table for now.");
    return setText("load-hint", "The cell will park the arm between placements, and show where to put the pieces.");
  }
  if (request.id !== load?.id) {
    load = { id: request.id, openAt: performance.now() + LOAD_GUARD_MS };
    views.map.view.frame();
  }
  const warning = "Take your hands off the table first: the arm moves as soon as you answer.";
  setText("load-text", request.text);
  setText("load-hint", mode.startsWith("paus") ? "The run is paused. Resume it to answer." : warning);
  const open = mode === "waiting" && performance.now() >= load.openAt;
  for (const button of byId("load-answers").children) button.ariaDisabled = !open;
}

async function answerLoad({ currentTarget: button }) {
  const answered = load;
  if (button.ariaDisabled === "true" || !answered || performance.now() < answered.openAt) return;
  answered.openAt = Infinity;
  if (!(await feed.send("load", { request: answered.id, answer: button.dataset.load }))) answered.openAt = 0;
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

/** The second half of a double click or tap would repeat the command, or press whatever has taken the button's place. */
function dropDoubleTap(event) {
  const { detail, timeStamp, screenX, screenY, target } = event;
  const soon = detail && lastPress && timeStamp - lastPress.timeStamp < DOUBLE_TAP_MS;
  const repeat = soon && Math.hypot(screenX - lastPress.screenX, screenY - lastPress.screenY) < DOUBLE_TAP_PX;
  if (repeat && target.closest(".once")) event.stopPropagation();
  else lastPress = detail ? event : null;
}

addEventListener("click", dropDoubleTap, { capture: true });
// Disabled buttons stay focusable, so that the keyboard focus is not lost.
for (const name of ["add", "pause", "step", "resume", "end"]) {
  byId(name).onclick = () => byId(name).ariaDisabled !== "true" && feed.send(name);
}
byId("stop").onclick = () => feed.status.ended || feed.send("stop");
for (const button of document.querySelectorAll("[data-answer]")) {
  button.onclick = () => order({ ...button.dataset, piece: before.question.piece, trial: before.question.trial });
}
for (const button of byId("load-answers").children) button.onclick = answerLoad;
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
