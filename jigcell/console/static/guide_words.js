// What the guide says at a step: a title, the instruction, and any note that needs the person's attention.

const KINDS = ["An inside piece", "An edge piece", "A corner"];

function turning({ turn_deg: turn }) {
  const rounded = 5 * Math.round(Math.abs(turn) / 5);
  return rounded ? `Turn it ${rounded}\u00b0 ${turn > 0 ? "clockwise" : "anticlockwise"}.` : "It needs no turn.";
}

function placingNote({ piece, joins, undone, unsure_before: unsure, refused_before: refused, bridges, apart }) {
  if (undone === "fits" || undone === "done")
    return `Undone: take piece ${piece} off the table, and then answer again.`;
  if (undone && undone !== "photos") return "Your last answer is undone.";
  if (unsure) return "You were unsure, but it is all that is left to try. Look again, or press Can't find it.";
  if (refused) return "You turned it down here, but nothing fits better. Check its neighbours too.";
  if (bridges) return "It links parts that you built apart. Slide them together.";
  return apart && !joins.length && "It joins nothing yet. Lay it apart from the rest.";
}

export function wordsFor(step) {
  const { kind, piece, built, joins, undone } = step;
  if (kind === "lift") {
    return {
      title: built ? "Take this built part away again" : `Take piece ${piece} out again`,
      lines: ["It seemed to fit, but the rest says otherwise. Put it back where it lay."],
      note: undone === "done" && `Undone: if piece ${piece} is out, put it back in the puzzle.`,
    };
  }
  const asked = joins.length ? `Does piece ${piece} fit here?` : `Start with piece ${piece}`;
  const what = built ? `Move its whole built part, of ${built} pieces` : KINDS[step.borders];
  return {
    title: step.apart ? `Go on elsewhere, with piece ${piece}` : asked,
    lines: [`${what}. ${turning(step)}`],
    detail: joins.length ? "If it does not fit, put it back where it lay." : "Leave room round it for the rest.",
    note: placingNote(step),
  };
}
