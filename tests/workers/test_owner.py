import threading

import pytest

from tests.cluster import wait_until
from tests.talk import chatter, codes, text_of, user
from tests.workers.recall.histories import Watched
from turnfold import Turnfold
from turnfold.core.summaries import tree
from turnfold.core.summaries.extractive import summarise
from turnfold.streams.sqlite import SqliteTables
from turnfold.workers import owner, store


def test_the_summariser_sees_every_folded_turn(tmp_path):
    seen = set()

    def noting(request):
        seen.update(passage.turn for passage in request.passages)
        return summarise(request)

    with Turnfold.open(tmp_path, embedder=None, summariser=noting) as tf:
        chat = tf.conversation("c", budget=900)
        chat.extend(chatter(133))
        chat.settle()
        folded = chat.context().ledger.spans[-2]
    assert folded.place == "summarised" and seen >= set(range(1, folded.last + 1))


def test_a_summary_is_ready_before_the_fold_that_needs_it(tmp_path):
    with Turnfold.open(tmp_path, embedder=None) as tf:
        chat = tf.conversation("c", budget=2_000)
        for message in chatter(200):
            chat.append(message)
            assert "summary" not in codes(chat.context(wait=0))
            chat.settle()


def test_stand_ins_are_replaced_once_the_summariser_works_again(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "_FIRST_RETRY", 0.01)
    monkeypatch.setattr(tree, "_LONGEST_RETRY", 0.2)
    working = threading.Event()

    def flaky(request):
        assert working.is_set()
        return summarise(request)

    with Turnfold.open(tmp_path, embedder=None, summariser=flaky) as tf:
        chat = tf.conversation("c", budget=2_000)
        chat.extend(chatter(230))
        wait_until(lambda: chat.settle() or len(chat.summaries()) == 13)
        assert "stands in" in " ".join(chat.context().degraded)
        working.set()
        wait_until(lambda: not any(node.stand_in for node in chat.summaries()))
        assert "summary" not in codes(chat.context())


@pytest.mark.parametrize("undo", ["rewind", "forget"])
def test_a_late_summary_cannot_bring_back_what_was_undone(tmp_path, undo):
    started, late = threading.Event(), threading.Event()

    def held_back(request):
        started.set()
        late.wait(20)
        return summarise(request)

    with Turnfold.open(tmp_path, embedder=None, summariser=held_back) as tf:
        chat = tf.conversation("c", budget=900)
        first = chat.append(user("Start."))
        chat.extend(chatter(80))
        assert started.wait(20)
        chat.rewind(first) if undo == "rewind" else chat.forget()
        late.set()
        chat.extend(chatter(80, 500))
        chat.settle()
        assert "N-10" not in text_of([chat.context().request, [n.text for n in chat.summaries()]])


def test_conversations_beyond_the_memory_limit_are_loaded_again(tmp_path, monkeypatch):
    monkeypatch.setattr(owner, "_HELD_TOKENS", 1)
    with Turnfold.open(tmp_path, embedder=None) as tf:
        chats = [tf.conversation(str(n), budget=900) for n in range(3)]
        for message in chatter(70):
            for chat in chats:
                chat.append(message)
        for chat in chats:
            chat.settle()
            assert chat.export() == chatter(70) and "summary" not in codes(chat.context())
        assert len(tf.line.host._owner._held) < 3


def test_a_user_turn_is_embedded_once_and_while_it_is_being_stored(tmp_path, monkeypatch):
    said, write = "My password is hunter2!x, and note 3 was filed wrongly.", SqliteTables.write

    def once_embedded(*arguments):
        wait_until(lambda: embedder.seen, 30, every=0.01)
        write(*arguments)

    with Turnfold.open(tmp_path, embedder=(embedder := Watched())) as tf:
        chat = tf.conversation("c", budget=600)
        chat.extend(chatter(40))
        chat.settle()
        embedder.seen.clear()
        monkeypatch.setattr(SqliteTables, "write", once_embedded)
        chat.append(user(said))
        chat.settle()
    assert embedder.seen == [said.replace("hunter2!x", "[redacted]")]


def test_a_turn_larger_than_the_cache_of_passages_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_CACHED_BYTES", 1_000)
    with Turnfold.open(tmp_path, embedder=None) as tf:
        chat = tf.conversation("c")
        chat.append(large := user("The code is N-1007. " * 60))
        assert chat.export() == [large] and chat.search("N-1007")
