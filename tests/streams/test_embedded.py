import random
import sqlite3
import subprocess
import sys
import time

import pytest

from tests.cluster import wait_until
from tests.talk import assistant, chatter, user
from tests.workers.recall.histories import Watched
from turnfold import Profile, Turnfold, TurnfoldError, Unavailable
from turnfold.workers.recall import edge, outage

WRITER = """
import sys
from turnfold import Turnfold

chat = Turnfold.open(sys.argv[1], embedder=None).conversation("c", budget=600)
for n in range(len(chat.export()), 10**6):
    chat.append({"role": ["user", "assistant"][n % 2], "content": f"Turn {n} has code K-{n}."})
    print(n, flush=True)
"""


def opened(folder):
    return Turnfold.open(folder, embedder=None)


def writer(folder):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder], stdout=subprocess.PIPE)


def test_reopening_gives_the_same_context_and_summaries(tmp_path):
    with opened(tmp_path) as tf:
        chat = tf.conversation("c", budget=1_500, system="Be brief.")
        chat.pin("diet", "No peanuts.")
        chat.extend(chatter(301))
        chat.settle()
        before = chat.context().request, chat.summaries()
    with opened(tmp_path) as tf:
        chat = tf.conversation("c")
        chat.settle()
        assert (chat.context().request, chat.summaries()) == before


def test_the_transcript_alone_restores_everything(tmp_path):
    with opened(tmp_path) as tf:
        chat = tf.conversation("c", budget=1_500)
        chat.extend(message | {"id": str(n)} for n, message in enumerate(chatter(200)))
        chat.mark("first part")
        chat.pin("diet", "No peanuts.")
        chat.rewind("150")
        chat.extend(chatter(100, 301))
        chat.settle()
        before = chat.context().request, chat.summaries()
    with sqlite3.connect(tmp_path / "turnfold.db") as db:
        db.execute("DELETE FROM records WHERE name != 'transcript'")
    with opened(tmp_path) as tf:
        chat = tf.conversation("c")
        chat.append(user("A repeat."), id="7")
        chat.settle()
        assert (chat.context().request, chat.summaries()) == before


def test_max_age_outlasts_a_restart_without_the_conversation_being_opened(tmp_path):
    asked = []
    with opened(tmp_path) as tf:
        tf.conversation("c", profile=Profile(summary={"max_age": 1})).extend(chatter(2))
    with Turnfold.open(tmp_path, embedder=None, summariser=lambda r: asked.append(r) or r.text):
        deadline = time.time() + 20
        while not asked and time.time() < deadline:
            time.sleep(0.05)
    assert "N-1001" in asked[0].text


def test_kill_9_at_random_points_loses_and_doubles_nothing(tmp_path):
    chance = random.Random(4)
    for _ in range(5):
        with writer(tmp_path) as process:
            lines = [process.stdout.readline() for _ in range(chance.randrange(1, 80))]
            time.sleep(chance.random() / 50)
            process.kill()
            acknowledged = int([*lines, *process.stdout][-1]) + 1
        with opened(tmp_path) as tf:
            chat = tf.conversation("c")
            chat.settle()
            turns = [int(message["content"].split()[1]) for message in chat.export()]
            assert turns == list(range(len(turns))) and len(turns) - acknowledged in (0, 1)
            assert not any(reason.startswith("summary") for reason in chat.context().degraded)


def test_a_full_disk_refuses_the_write_and_loses_nothing(tmp_path):
    with opened(tmp_path) as tf:
        chat, db = tf.conversation("c", budget=600), tf.line.host._tables._db
        chat.extend(chatter(40))
        chat.settle()
        db.execute("PRAGMA max_page_count = 1")  # SQLite stops at its present size, as if full.
        with pytest.raises(Unavailable, match="full"):
            chat.append(assistant("long " * 9_000))
        assert chat.context().tokens <= 600 and chat.export() == chatter(40)
        db.execute("PRAGMA max_page_count = 1000000")
        chat.append(user("Room again."))
        assert chat.export() == [*chatter(40), assistant("long " * 9_000), user("Room again.")]


def test_the_index_stops_short_of_a_full_disk_and_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(outage, "LONGEST_PAUSE", 0.01)
    with Turnfold.open(tmp_path, embedder=(embedder := Watched())) as tf:
        chat = tf.conversation("c", budget=600)
        chat.extend(chatter(40))
        chat.settle()
        embedder.seen.clear()
        with monkeypatch.context() as patch:
            patch.setattr(edge, "LEAST_FREE", 1 << 60)
            chat.extend([assistant("One more to index."), user("Where was note 3 filed?")])
            chat.settle()
            assert "its disk has under" in " ".join(chat.context().degraded)
        wait_until(lambda: not chat.context(query="Where was note 4 filed?", wait=30).degraded)
        chat.settle()
        assert embedder.seen
        assert chat.search("N-1003")[0].turn == 4
        assert not any("filed under" in text for text in embedder.seen)


def test_a_second_process_is_told_what_to_use_instead(tmp_path):
    with writer(tmp_path) as process:
        process.stdout.readline()
        try:
            with pytest.raises(Unavailable, match=r"another process.*kafka://"):
                opened(tmp_path)
        finally:
            process.kill()


def test_after_forget_no_file_holds_the_text(tmp_path):
    def holders():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return [path.name for path in files if b"zanzibar" in path.read_bytes().lower()]

    with Turnfold.open(tmp_path, embedder=Watched()) as tf:
        chat, kept = tf.conversation("c", budget=800, system="Zanzibar"), tf.conversation("d")
        chat.pin("port", "Zanzibar")
        chat.remember("port", "Zanzibar")
        for message in chatter(120):
            chat.append(message | {"content": f"{message['content']} Ship it to Zanzibar."})
            kept.append(message)
        chat.settle()
        assert holders() and chat.search("Zanzibar") and any((tmp_path / "index").rglob("*"))
        chat.forget()
        assert not holders() and kept.export() == chatter(120)
    assert not holders()


def test_a_folder_from_a_newer_version_is_refused_untouched(tmp_path):
    with sqlite3.connect(tmp_path / "turnfold.db") as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(TurnfoldError, match="newer"):
        opened(tmp_path)
