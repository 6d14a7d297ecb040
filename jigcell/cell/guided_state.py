"""The part of a run's state that only guided assembly has."""

from dataclasses import dataclass, field

from jigcell import events


@dataclass
class GuidedState:
    active: bool = False
    """Whether a person is the arm."""
    seen: dict[int, events.PlaceInPhoto] = field(default_factory=dict)
    photos: events.PhotosTaken = field(default_factory=lambda: events.PhotosTaken(photos=[]))
    quarter_turns: int | None = None
    """How the picture is shown. None until it has been turned."""
    replies: list[str] = field(default_factory=list)
    """The answers that can be undone, oldest first."""
    undone: str | None = None
    """The answer that has just been undone."""

    def apply(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.active = event.command == "guide"
                self.photos = events.PhotosTaken(photos=[], lid=event.lid, box_pieces=event.box_pieces)
            case events.PieceFound() if event.seen:
                self.seen[event.piece] = event.seen
            case events.PhotosTaken():
                self.photos, self.replies = event, []
            case events.PictureTurned():
                self.quarter_turns = event.quarter_turns
            case events.StepAnswered():
                self.replies.append(event.reply)
                self.undone = None

    def after_undo(self, before: "GuidedState") -> None:
        """Call this on the state as it was before the last answer. Turning the picture is no answer, so it stays."""
        self.undone, self.quarter_turns = before.replies[-1], before.quarter_turns
