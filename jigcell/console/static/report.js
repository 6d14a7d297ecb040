// The report's replay.

import { byId, duration, loadImage, setText } from "./dom.js";
import { Model } from "./model.js";
import { Views } from "./views.js";

const PLAY_S = 25;
const SLOWEST_PER_S = 8;

const story = JSON.parse(byId("data").textContent);
const replayed = Object.assign(new Model(), { matrix: story.matrix });
const replayViews = new Views(replayed);
const slider = byId("scrub");
let playing = null;

function goTo(told) {
  if (told < replayed.told) replayed.rewind();
  for (const event of story.events.slice(replayed.told, told)) replayed.apply(event);
  slider.value = told;
  slider.ariaValueText = `${duration(replayed.time)}, ${replayed.placed} placed`;
  setText("position", `${duration(replayed.time)} \u00b7 ${replayed.placed} placed`);
  replayViews.refresh();
}

function play(wanted) {
  if (wanted && replayed.told === story.events.length) goTo(Number(slider.min));
  const own = (playing = wanted ? { told: replayed.told, began: performance.now() } : null);
  const perSecond = Math.max(SLOWEST_PER_S, story.events.length / PLAY_S);
  setText("play", wanted ? "Pause" : "Play");
  const advance = () => {
    if (!own || playing !== own) return;
    const told = Math.min(
      story.events.length,
      own.told + Math.floor(((performance.now() - own.began) * perSecond) / 1000),
    );
    if (told !== replayed.told) goTo(told);
    if (told === story.events.length) play(false);
    else requestAnimationFrame(advance);
  };
  advance();
}

slider.max = story.events.length;
slider.min = story.events.findIndex(({ kind }) => kind === "matched") + 1;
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
goTo(story.events.length);
loadImage(story.atlas).then((atlas) => {
  replayed.dress(atlas, replayed.looks.length);
  replayViews.refresh();
});
