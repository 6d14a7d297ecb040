"""Calling the owner. Messages go only to this test's own loopback server and scripts."""

import json
import queue
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from jigcell import events
from jigcell.app import notify, notify_channels
from jigcell.app.commissioning import check_notify, send_test_notification
from jigcell.app.notify import Notifier, notifying
from jigcell.config import InputError, load_profile, load_rig, profile_text, save_rig
from jigcell.config.notify import NotifySettings
from jigcell.config.table import Area

SECRET = "hunter2"
START = events.RunStarted()
LOAD = events.LoadRequested(area=Area(x_mm=(0, 9), y_mm=(0, 9)), room=5, text="Spread 5; $(pieces) `now`.")
STOP = events.StateEntered(state="stopped", reason="The cup fell off.")
RECORD = """import json, os, sys
told = {name: value for name, value in os.environ.items() if name.startswith("JIGCELL_")}
print(json.dumps({**told, "stdin": sys.stdin.read(), "arguments": sys.argv[2:]}), file=open(sys.argv[1], "a"))"""


def rig_with(**settings):
    return load_profile("grbl").model_copy(update={"notify": NotifySettings(**settings)})


def script(code, *arguments):
    return [sys.executable, "-S", "-c", code, *map(str, arguments)]


def summary(status, *to_do):
    return {"status": status, "placed": 11, "pieces": 12, "machine_time_s": 3700, "to_do": list(to_do)}


def messages_for(*happenings):
    sent = []
    notifier = Notifier(Path("run"), sent.append)
    for each in happenings:
        (notifier.finished if isinstance(each, dict) else notifier)(each)
    return [(message.occasion, message.text) for message in sent]


def run_with(rig, folder, *happenings):
    warnings = []
    with notifying(rig, folder, warnings.append) as listener:
        for event in happenings:
            listener(event)
    return warnings


def test_one_stop_gives_one_message_and_the_next_stop_another():
    stopped = summary("stopped", STOP.reason)
    # The second stop never reached the journal.
    told = messages_for(START, STOP, STOP, stopped, events.RunResumed(), summary("stopped", "The disk is full."))
    assert told == [("stopped", STOP.reason), ("stopped", "The disk is full.")]


def test_a_finished_run_says_whether_it_is_complete():
    end = events.StateEntered(state="finished")
    assert messages_for(START, end, summary("complete")) == [("complete", "11 of 12 pieces placed, in 1:01:40.")]
    [(occasion, text)] = messages_for(START, end, summary("incomplete", *"abcde"))
    assert (occasion, text.splitlines()[1:]) == ("incomplete", ["a", "b", "c", "And 2 more, in the report."])


def test_a_burst_of_questions_is_one_call():
    questions = [events.QuestionAsked(t=t, piece=1, trial=0, text=str(t)) for t in (0, 1, 2, 700)]
    assert messages_for(START, *questions) == [("question", "0"), ("question", "700")]


def test_a_fault_does_not_pass_on_the_cameras_password():
    stop = events.StateEntered(state="stopped", reason=f"rtsp://me:{SECRET}@camera/ sent \0.")
    assert messages_for(START, stop) == [("stopped", "rtsp://camera/ sent ?.")]


def test_a_command_gets_each_message_in_order_even_after_a_crash(tmp_path):
    def crash():
        with notifying(rig_with(command=script(RECORD, tmp_path / "log")), tmp_path, pytest.fail) as listener:
            listener(START)
            listener(LOAD)
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        crash()
    load, stop = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (load["JIGCELL_EVENT"], load["JIGCELL_RUN"], load["arguments"]) == ("load", str(tmp_path), [])
    assert load["JIGCELL_MESSAGE"] == load["stdin"].strip() == LOAD.text
    assert (stop["JIGCELL_EVENT"], stop["JIGCELL_MESSAGE"]) == ("stopped", "Stopped by ZeroDivisionError().")


@pytest.mark.parametrize(
    ("command", "timeout_s", "why"),
    [
        (script(f"raise SystemExit('{SECRET}')"), 30, "exit status 1"),
        (script("import time; time.sleep(60)", SECRET), 0.1, "took over 0.1 s"),
        (["no-such-program", SECRET], 30, "not found"),
    ],
)
def test_a_failing_command_gives_one_warning(command, timeout_s, why, tmp_path, capfd):
    [warning] = run_with(rig_with(command=command, timeout_s=timeout_s), tmp_path, START, LOAD, LOAD, STOP)
    assert why in warning
    assert SECRET not in warning + "".join(capfd.readouterr())


def test_a_hanging_command_holds_up_neither_the_run_nor_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(notify, "LAST_MESSAGE_S", 0.5)
    began_s = time.monotonic()
    [warning] = run_with(rig_with(command=script("import time; time.sleep(60)")), tmp_path, START, LOAD, STOP)
    assert "when jigcell ended" in warning
    assert time.monotonic() < began_s + 15


def test_without_apprise_the_command_still_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(notify_channels, "find_spec", lambda name: None)
    rig = rig_with(urls=["json://127.0.0.1/"], command=script(RECORD, tmp_path / "log"))
    assert [check.level for check in check_notify(rig)] == ["warning", "ok"]
    assert not (tmp_path / "log").exists()
    [warning] = run_with(rig, tmp_path, START, LOAD, STOP)
    assert "jigcell[notify]" in warning
    assert len((tmp_path / "log").read_text().splitlines()) == 2


@pytest.fixture
def service(monkeypatch):
    """The start of an Apprise URL, and the bodies that were posted to it. The path /refuse answers with an error."""
    pytest.importorskip("apprise")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    posted = queue.SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(403 if self.path == "/refuse" else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"json://me:{SECRET}@127.0.0.1:{server.server_port}", posted
        server.shutdown()


def test_apprise_delivers_and_a_refusal_shows_no_secret(service, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(notify, "LAST_MESSAGE_S", 120)
    url, posted = service
    [warning] = run_with(rig_with(urls=[f"{url}/refuse", url], timeout_s=120), tmp_path, START, STOP)
    assert "notify.urls[0] (json) did not take the message" in warning
    assert SECRET not in warning + "".join(capfd.readouterr())
    assert posted.qsize() == 2
    assert {"title": "jigcell: The cell has stopped", "message": STOP.reason}.items() <= posted.get().items()


def test_the_doctor_checks_urls_without_sending(service):
    url, posted = service
    checks = check_notify(rig_with(urls=[url, SECRET], timeout_s=120))
    assert [check.level for check in checks] == ["ok", "warning"]
    assert "not a URL" in checks[1].text
    assert SECRET not in str(checks)
    assert posted.empty()


def test_a_test_message_is_sent_on_request(tmp_path):
    assert [check.level for check in check_notify(rig_with()) + send_test_notification(rig_with())] == ["ok", "problem"]
    assert send_test_notification(rig_with(command=script("exit(1)")))[0].level == "problem"
    assert send_test_notification(rig_with(command=script(RECORD, tmp_path / "log")))[0].level == "ok"
    assert json.loads((tmp_path / "log").read_text())["JIGCELL_EVENT"] == "test"


def test_the_section_is_saved_only_where_it_was_written(tmp_path):
    path = tmp_path / "rig.yaml"
    path.write_text(f"{profile_text('grbl')}notify:\n  urls: json://{SECRET}@127.0.0.1\n  command: [ring, 007]\n")
    rig = load_rig(path)
    assert (rig.notify.urls, rig.notify.command) == ((f"json://{SECRET}@127.0.0.1",), ("ring", "007"))
    save_rig(rig, path)
    assert load_rig(path) == rig
    assert SECRET not in repr(rig)
    assert "notify" not in rig.model_dump()
    save_rig(load_profile("grbl"), path)
    assert "notify" not in path.read_text()


@pytest.mark.parametrize("mistake", [" URL", "\n  - URL", "\n  urls: {a: 'URL'}", "\n  URL:", "\n  command: a 'URL"])
def test_a_mistake_in_the_section_shows_no_secret(mistake, tmp_path):
    path = tmp_path / "rig.yaml"
    path.write_text(f"{profile_text('grbl')}notify:{mistake.replace('URL', f'json://{SECRET}')}\n")
    with pytest.raises(InputError, match=r"line \d+: .*notify") as raised:
        load_rig(path)
    assert SECRET not in str(raised.value)
