// The setup page. The server says what each screen holds; this shows it, and sends the owner's answers.

import { INK, badge, byId, make, painter, setText, stroke } from "./dom.js";
import { notify, post } from "./requests.js";
import { TableMap } from "./setup_map.js";

const [POLL_MS, RETRY_MS, PATIENCE_MS, LIVE_MS] = [150, 1000, 10000, 4000];
const SETTLE_MS = 500; // A new screen takes no answer for this long, so that a double click cannot answer two.
const BADGES = { ok: "correct", warning: "undecidable", problem: "incorrect" };
const OPPOSITE = { right: "left", left: "right", away: "towards", towards: "away" };
const STEPS_MM = { sideways: [1, 10, 50], vertical: [0.1, 1, 10] };

let status = {};
let screen = { key: null, since: 0, bestSharpness: 0 };
let picture = { number: null, bitmap: null, box: null, since: 0 };
let pictureLoading = false;
let layoutSent = Promise.resolve();

const send = (name, body) => post(name, { prompt: status.prompt?.number ?? 0, ...body });
// One request at a time, so that an answer cannot overtake the last drag.
const map = new TableMap(byId("table"), (layout) => (layoutSent = layoutSent.then(() => send("layout", { layout }))));
const reply = (choice, text) => layoutSent.then(() => send("reply", { choice, text }));

/** Rebuilds an element only when its content has changed, so that focus and selections last. */
function fill(id, content, children) {
  const text = JSON.stringify(content);
  if (byId(id).dataset.content === text) return;
  byId(id).dataset.content = text;
  byId(id).replaceChildren(...children());
}

function fillChecks(id, checks) {
  const item = ({ level, text }) => make("li", { className: level }, badge(BADGES[level]), make("span", {}, text));
  fill(id, checks, () => checks.map(item));
}

function showSteps() {
  fill("steps", status.steps, () =>
    status.steps.map(({ name, done, current, open }, n) => {
      const sign = done ? badge("correct") : make("span", { className: "badge" }, String(n + 1));
      const button = make("button", { onclick: () => send("open", { step: name }) }, sign, name);
      Object.assign(button, { ariaCurrent: current ? "step" : null, title: done ? "Do this step again" : "" });
      button.dataset.open = open && !current ? "yes" : "";
      return make("li", {}, button);
    }),
  );
}

function beginScreen(prompt) {
  const steps = prompt?.jog.includes("z") ? STEPS_MM.vertical : STEPS_MM.sideways;
  byId("jog-step").replaceChildren(...steps.map((mm, n) => make("option", { value: mm, selected: n === 1 }, `${mm} mm`)));
  byId("entry-text").value = "";
  document.querySelector("[aria-current=step]")?.scrollIntoView({ inline: "center", block: "nearest" });
  document.querySelector("main").scrollTop = 0;
  if (prompt) byId("title").focus({ preventScroll: true });
}

function showPrompt() {
  const { lost, ended, live, working } = status;
  const prompt = lost || ended ? null : status.prompt;
  if (screen.key !== prompt?.number) {
    screen = { key: prompt?.number, since: performance.now(), bestSharpness: 0 };
    beginScreen(prompt);
  }
  const busy = !prompt && !ended && !lost;
  const unreachable = "The machine may still be moving. Check the network, and the terminal where jigcell runs.";
  const words = prompt?.text ?? (ended ? [ended] : lost ? [unreachable] : ["Keep your hands clear."]);
  const [rows, choices, shows] = [prompt?.rows ?? [], Object.entries(prompt?.choices ?? {}), prompt?.show ?? []];
  setText("title", prompt?.title ?? (ended ? "Setup has ended" : lost ? "jigcell does not answer" : `${working[0]}\u2026`));
  Object.assign(byId("progress"), { hidden: !(busy && working[2]), max: working[2] || 1, value: working[1] });
  fill("words", words, () => words.map((text) => make("p", {}, text)));
  fill("rows", rows, () => rows.map((row, n) => make("tr", {}, ...row.map((text) => make(n ? "td" : "th", {}, text)))));
  fillChecks("checks", prompt?.checks ?? []);
  fillChecks("live-checks", prompt ? live.checks : []);
  fill("choices", [choices, prompt?.primary], () =>
    choices.map(([key, label]) => make("button", { className: key === prompt.primary ? "primary" : "", onclick: () => reply(key) }, label)),
  );
  for (const id of ["target", "switch", "focus"]) byId(id).hidden = !shows.includes(id);
  byId("entry").hidden = !prompt?.entry;
  setText("entry-label", prompt?.entry ?? "");
  byId("jog").hidden = !prompt?.jog.length;
  byId("arrows").hidden = !prompt?.jog.includes("x");
  byId("lift").hidden = !prompt?.jog.includes("z");
  const waiting = !prompt || status.moving || performance.now() < screen.since + SETTLE_MS;
  for (const button of document.querySelectorAll(".asking button")) button.disabled = waiting;
  for (const button of document.querySelectorAll("#steps button")) button.disabled = waiting || !button.dataset.open;
  for (const id of ["stop", "leave"]) byId(id).disabled = Boolean(ended);
}

function showMeters() {
  const { switch_closed: closed, sharpness } = status.live;
  byId("switch").classList.toggle("closed", Boolean(closed));
  setText("switch-words", closed ? "The switch is closed" : "The switch is open");
  screen.bestSharpness = Math.max(screen.bestSharpness, sharpness ?? 0);
  byId("sharpness").value = sharpness ?? 0;
  setText("sharpness-words", `${Math.round(100 * (sharpness ?? 0))}, best ${Math.round(100 * screen.bestSharpness)}`);
}

const clickable = () => Boolean(status.prompt?.show.includes("click"));

const drawPicture = painter(byId("picture"), (pen, width, height) => {
  if (!picture.bitmap) return;
  const scale = Math.min(width / picture.bitmap.width, height / picture.bitmap.height);
  const [w, h] = [scale * picture.bitmap.width, scale * picture.bitmap.height];
  const [x, y] = [(width - w) / 2, (height - h) / 2];
  picture.box = { x, y, w, h };
  pen.drawImage(picture.bitmap, x, y, w, h);
  if (!clickable() || !status.live.nozzle_in_picture) return;
  const [across, down] = status.live.nozzle_in_picture;
  const cross = new Path2D(`M${x + across * w - 12} ${y + down * h}h24m-12 -12v24`);
  stroke(pen, cross, INK.white, 5);
  stroke(pen, cross, INK.incorrect, 2);
});

async function loadPicture() {
  pictureLoading = true;
  try {
    const response = await fetch("api/camera.jpg", { signal: AbortSignal.timeout(PATIENCE_MS) });
    const bitmap = await createImageBitmap(await response.blob());
    picture.bitmap?.close();
    picture = { ...picture, bitmap, number: Number(response.headers.get("X-Frame")), since: performance.now() };
    drawPicture();
  } catch {
    // The next poll asks again.
  }
  pictureLoading = false;
}

function show() {
  setText("file", status.rig_file);
  byId("rehearsal").hidden = !status.rehearsal;
  showSteps();
  showPrompt();
  showMeters();
  byId("picture-card").hidden = !status.frame;
  document.body.classList.toggle("laying-out", Boolean(status.prompt?.show.includes("areas")));
  byId("picture").classList.toggle("clickable", clickable());
  const age = performance.now() > picture.since + LIVE_MS ? "The last picture, not live" : "";
  setText("picture-words", clickable() ? "Click to go there. The cross is under the cup." : age);
  if (status.frame && status.frame !== picture.number && !pictureLoading && !status.lost) loadPicture();
  byId("map-card").hidden = !status.workspace;
  if (status.workspace) map.show(status);
  setText("pose", status.pose ? ["x", "y", "z"].map((axis, n) => `${axis} ${status.pose[n].toFixed(1)}`).join(", ") : "not homed");
}

async function poll() {
  const response = await fetch("api/setup", { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 404) return location.reload(); // The console has taken the address over.
  if (response.status === 401) notify((await response.json()).detail);
  if (!response.ok) throw new TypeError(response.statusText);
  const news = await response.json();
  if (status.session && status.session !== news.session) return location.reload();
  if (status.notice && status.notice[0] !== news.notice[0]) notify(news.notice[1]);
  status = news;
  show();
}

byId("stop").onclick = () => post("stop");
byId("leave").onclick = () => post("leave");
addEventListener("keydown", (event) => event.key === "Escape" && post("stop"));
byId("entry").onsubmit = (event) => {
  event.preventDefault();
  reply("entry", byId("entry-text").value);
};
byId("jog").onclick = ({ target }) => {
  const [{ way, lift }, mm] = [target.dataset, Number(byId("jog-step").value)];
  if (lift) send("jog", { axis: "z", by: lift * mm });
  for (const [axis, direction] of Object.entries(way ? status.directions : {})) {
    if ([way, OPPOSITE[way]].includes(direction)) send("jog", { axis, by: way === direction ? mm : -mm });
  }
};
byId("picture").onclick = ({ offsetX, offsetY }) => {
  if (!clickable() || !picture.box) return;
  const [across, down] = [(offsetX - picture.box.x) / picture.box.w, (offsetY - picture.box.y) / picture.box.h];
  if ([across, down].every((share) => share >= 0 && share <= 1)) send("go", { frame: picture.number, across, down });
};

while (!status.ended) {
  let wait = POLL_MS;
  try {
    await poll();
  } catch (error) {
    if (!["TypeError", "TimeoutError", "AbortError"].includes(error.name)) reportError(error);
    status.lost = true;
    if (status.session) show();
    wait = RETRY_MS;
  }
  await new Promise((resolve) => setTimeout(resolve, wait));
}
