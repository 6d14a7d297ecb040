// The report's replay.

import { byId, duration, loadImage, setText } from "./dom.js";
import { Model } from "./model.js";
import { linkToMap } from "./to_do.js";
import { Views } from "./views.js";

const PLAY_S = 25;
const SLOWEST_PER_S = 8;

const recorded = JSON.parse(byId("data").textContent);
const replayed = Object.assign(new Model(), { matrix: recorded.matrix });
const replayViews = new Views(replayed);
const slider = byId("scrub");
let playing = null;

function goTo(applied) {
  if (applied < replayed.applied) replayed.rewind();
  for (const event of recorded.events.slice(replayed.applied, applied)) replayed.apply(event);
  slider.value = applied;
  slider.ariaValueText = `${duration(replayed.time)}, ${replayed.placed} placed`;
  setText("position", `${duration(replayed.time)} \u00b7 ${replayed.placed} placed`);
  replayViews.map.toDo = applied === recorded.events.length ? recorded.to_do_at_mm : [];
  replayViews.refresh();
}

function play(wanted) {
  if (wanted && replayed.applied === recorded.events.length) goTo(Number(slider.min));
  const own = (playing = wanted ? { applied: replayed.applied, began: performance.now() } : null);
  const perSecond = Math.max(SLOWEST_PER_S, recorded.events.length / PLAY_S);
  setText("play", wanted ? "Pause" : "Play");
  const advance = () => {
    if (!own || playing !== own) return;
    const applied = Math.min(
      recorded.events.length,
      own.applied + Math.floor(((performance.now() - own.began) * perSecond) / 1000),
    );
    if (applied !== replayed.applied) goTo(applied);
    if (applied === recorded.events.length) play(false);
    else requestAnimationFrame(advance);
  };
  advance();
}

slider.max = recorded.events.length;
// The replay skips the first photographs.
slider.min = recorded.events.findIndex(({ kind }) => ["matched", "stacked", "load"].includes(kind)) + 1;
slider.oninput = () => {
  play(false);
  goTo(Number(slider.value));
};
byId("play").onclick = () => play(!playing);
for (const button of document.querySelectorAll("[data-event]")) {
  button.onclick = () => {
    play(false);
    goTo(Number(button.dataset.event) + 1);
    byId("replay").scrollIntoView();
  };
}
linkToMap(byId("to-do"), recorded.to_do_at_mm, replayViews.map, () => {
  play(false);
  goTo(recorded.events.length);
});
goTo(recorded.events.length);
loadImage(recorded.atlas).then((atlas) => {
  replayed.loadPortraits(atlas, replayed.looks.length);
  replayViews.refresh();
});
