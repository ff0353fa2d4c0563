import re
import shutil
import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from tests.workers.recall.histories import KEY, START, Watched, asking, filler, history, texts
from turnfold.core.recall.pieces import EMBEDDED
from turnfold.core.text.passages import parse_ref, read_ref
from turnfold.schemas.errors import Unavailable
from turnfold.schemas.keys import Key
from turnfold.workers.options import DEFAULT_EMBEDDER
from turnfold.workers.recall import outage
from turnfold.workers.recall.edge import EdgeStore
from turnfold.workers.recaller import Recaller

NEEDLE = "My booking ref is QX7-4821."
QUESTION = "what was my booking ref?"
PAST = history([*filler(30), NEEDLE, *filler(30)])


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:
        yield lambda embedder=None: stack.enter_context(closing(Recaller.open(tmp_path, embedder)))


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(outage, "LONGEST_PAUSE", 0.01)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with closing(Recaller.open(tmp_path_factory.mktemp("real"), DEFAULT_EMBEDDER)) as recaller:
        yield recaller


def settled(recaller, past, patterns=()):
    recaller.update(past, 0, patterns)
    recaller.idle(past.key).result(240)
    return recaller


def recall(recaller, past, text=QUESTION, **fields):
    return recaller.recall(past, asking(past, text, **fields)).result(60)


def eventually(check):
    pause = threading.Event()
    assert any(check() or pause.wait(0.02) for _ in range(3_000))


def call(name, arguments):
    function = {"name": name, "arguments": arguments}
    return {
        "role": "assistant",
        "tool_calls": [{"id": "c", "type": "function", "function": function}],
    }


def result(text):
    return {"role": "tool", "tool_call_id": "c", "content": text}


def test_the_model_finds_a_turn_that_shares_no_word_with_the_question(real):
    past = history([*filler(20), "The only perfume I use is vetiver.", *filler(20)], Key("t", "a"))
    found = recall(settled(real, past), past, "Which scent did I like?", tokens=30)
    assert (found.quotes[0].turn, found.degraded) == (21, ())


@pytest.mark.parametrize("text", ["Thanks!", "I walked the dog.", "What is the capital of Peru?"])
def test_a_turn_that_needs_nothing_gets_nothing(real, text):
    assert recall(settled(real, PAST), PAST, text).quotes == ()


def test_a_preview_equals_the_recall_after_appending(real):
    turns = [*filler(40), NEEDLE, "The booking was for two.", *filler(9)]
    past, later = history(turns, Key("t", "b")), history([*turns, QUESTION], Key("t", "b"))
    preview = recall(settled(real, past), past)
    assert settled(real, later).recall(later, asking(past, QUESTION)).result() == preview
    assert preview.quotes[0].text == NEEDLE


def test_without_a_model_recall_is_by_terms_and_says_so(opened):
    found = recall(opened(), PAST)
    assert found.quotes[0].text == NEEDLE
    assert found.degraded == ("embedding: no embedding model is set, so recall is by BM25 alone",)


def test_no_query_waits_for_the_model_to_load_but_idle_does(opened):
    embedder = Watched()
    embedder.fetched.clear()
    recaller = opened(embedder)
    found = recall(recaller, PAST)
    idle = recaller.idle(KEY)
    assert found.quotes[0].text == NEEDLE
    assert "still loading" in found.degraded[0]
    assert not idle.done()
    embedder.fetched.set()
    idle.result(60)
    assert recall(recaller, PAST).degraded == ()


def test_an_unknown_model_is_named_and_holds_nothing_up(opened):
    found = recall(settled(opened("no/such-model"), PAST), PAST)
    assert found.quotes[0].text == NEEDLE
    assert "no/such-model is not one of fastembed's models" in found.degraded[0]


def test_no_query_waits_for_the_backlog(opened):
    embedder, reached, go = Watched(), threading.Event(), threading.Event()
    embedder.before_each = lambda text: text == NEEDLE and (reached.set(), go.wait(60))
    recaller = opened(embedder)
    recaller.update(PAST)
    assert reached.wait(60)
    found = recall(recaller, PAST)
    go.set()
    assert NEEDLE in texts(found.quotes[:3])
    assert found.degraded == ("embedding: turns 31-61 have no vectors yet",)


def test_a_search_that_is_catching_up_holds_up_no_other(opened):
    entered, released = threading.Event(), threading.Event()

    def slowly(number):
        if number == 1:
            entered.set()
            assert released.wait(60)
        return PAST.passage(number)

    recaller = opened()
    stuck = recaller.search(replace(PAST, key=Key("other", "c"), passage=slowly), QUESTION, 1)
    try:
        assert entered.wait(60)
        assert recaller.search(PAST, QUESTION, 1).result(30)[0].text == NEEDLE
    finally:
        released.set()
    assert stuck.result(60)[0].text == NEEDLE


def test_turns_about_to_be_folded_go_first_and_conversations_take_turns(opened):
    embedder = Watched()
    embedder.fetched.clear()
    recaller = opened(embedder)
    for name, urgent in ("calm", 0), ("a", 2), ("b", 2):
        recaller.update(history([f"{name} {n}" for n in (1, 2, 3)], Key("t", name)), urgent)
    embedder.fetched.set()
    for name in "calm", "a", "b":
        recaller.idle(Key("t", name)).result(60)
    order = [text.split()[1] for text in embedder.seen[1:5]]
    assert (order, len(embedder.seen)) == (["1", "1", "2", "2"], 10)
    assert not any("calm" in text for text in embedder.seen[:5])


def test_a_question_is_embedded_once_for_its_query_and_the_index(opened):
    embedder = Watched()
    later = history([*filler(5), NEEDLE, QUESTION])
    recaller = settled(opened(embedder), replace(later, turns=6))
    recaller.update(later)
    recall(recaller, later, turn=7, shown_from=7)
    settled(recaller, later)
    assert embedder.seen.count(QUESTION) == 1


def test_a_failing_model_degrades_without_quoting_text_and_later_catches_up(
    opened, no_pauses, caplog
):
    embedder = Watched()
    recaller = settled(opened(embedder), replace(PAST, turns=3))
    embedder.failing = True
    found = recall(settled(recaller, PAST), PAST)
    assert found.quotes[0].text == NEEDLE
    assert "ConnectionError" in found.degraded[0]
    assert "booking" not in found.degraded[0] + caplog.text
    assert "weather" not in caplog.text
    embedder.failing = False
    eventually(lambda: NEEDLE in embedder.seen)


@pytest.mark.parametrize("vectors", [[], [[float("nan")] * 64], [[0.0] * 64], [[1.0] * 3]])
def test_bad_vectors_never_reach_the_index(opened, vectors):
    embedder = Watched()
    recaller = settled(opened(embedder), PAST)
    embedder.embed = lambda _: vectors
    found = recall(recaller, PAST)
    assert found.quotes[0].text == NEEDLE
    assert "wrong size" in found.degraded[0]


def test_an_index_outage_degrades_and_later_catches_up(tmp_path, no_pauses):
    up, embedder = threading.Event(), Watched()

    def connect():
        if not up.is_set():
            raise ConnectionRefusedError
        return EdgeStore(tmp_path / "index")

    with closing(Recaller(connect, embedder)) as recaller:
        found = recall(settled(recaller, PAST), PAST)
        assert found.degraded == ("recall: the index is unavailable (ConnectionRefusedError)",)
        with pytest.raises(Unavailable):
            recaller.search(PAST, "booking", 3).result()
        up.set()
        eventually(lambda: NEEDLE in embedder.seen)
        assert recall(recaller, PAST).quotes[0].text == NEEDLE


def test_an_index_that_fails_while_open_is_rebuilt(opened, no_pauses, monkeypatch):
    recaller = settled(opened(), PAST)
    with monkeypatch.context() as patch:
        patch.setattr(EdgeStore, "matching", lambda *_: 1 / 0)
        assert recall(recaller, PAST).degraded[0].startswith("recall: the index is unavailable")
    eventually(lambda: NEEDLE in texts(recall(recaller, PAST).quotes))


def test_a_reopened_index_embeds_nothing_again_unless_the_model_has_changed(opened):
    settled(opened(Watched()), PAST).close()
    same, other = Watched(), Watched("other", size=32)
    settled(opened(same), PAST).close()
    found = recall(settled(opened(other), PAST), PAST)
    assert (NEEDLE in same.seen, NEEDLE in other.seen) == (False, True)
    assert (found.quotes[0].text, found.degraded) == (NEEDLE, ())


@pytest.mark.parametrize("damage", ["removed", "garbled", "emptied", "another layout"])
def test_a_damaged_index_is_rebuilt(opened, tmp_path, damage, no_pauses):
    settled(opened(Watched()), PAST).close()
    (folder,) = (tmp_path / "index").iterdir()
    if damage == "removed":
        shutil.rmtree(folder)
    elif damage == "another layout":
        folder.rename(folder.with_name("v0"))
    else:
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            file.write_bytes(b"junk" * (damage == "garbled"))
    found = recall(settled(opened(Watched()), PAST), PAST)
    assert (found.quotes[0].text, found.degraded) == (NEEDLE, ())
    assert list((tmp_path / "index").iterdir()) == [folder]


@pytest.mark.parametrize("turns", [20, 61, 80])
def test_an_index_of_another_transcript_is_not_trusted(opened, turns):
    settled(opened(), PAST).close()
    other = history(["The booking ref is ZZ-1.", *["Nothing new."] * (turns - 1)])
    assert texts(opened().search(other, "booking ref", 5).result()) == ["The booking ref is ZZ-1."]


@pytest.mark.parametrize("key", [Key("other", "c-1"), Key("acme", "c-2"), Key('acme","c', "-1")])
def test_nothing_crosses_a_tenant_or_a_conversation(opened, key):
    recaller = settled(opened(), PAST)
    assert recaller.search(history(filler(70), key), "booking ref", 5).result() == []


def test_nothing_crosses_an_epoch_even_if_forget_was_cut_short(opened):
    recaller = settled(opened(), PAST)
    afresh = history([*filler(30), "Hello.", *filler(30)], epoch=1)
    assert recaller.search(afresh, "booking ref", 5).result() == []


def test_forget_erases_the_index(opened):
    recaller = settled(opened(Watched()), PAST)
    recaller.forget(KEY).result(60)
    recaller.close()
    embedder = Watched()
    settled(opened(embedder), PAST)
    assert NEEDLE in embedder.seen


def test_rewound_turns_never_come_back_even_as_neighbours(opened):
    turns = ["Have you a booking ref?", NEEDLE, "That booking is noted.", *filler(9)]
    recaller = settled(opened(Watched()), history(turns))
    rewound = history(turns, rewound=((2, 2),))
    assert {1, 2, 3} & {quote.turn for quote in recall(recaller, rewound).quotes} == {1, 3}
    assert NEEDLE not in texts(recaller.search(rewound, NEEDLE, 20).result())


def test_secrets_and_private_patterns_are_not_embedded_quoted_or_stored(opened, tmp_path):
    token, patterns, embedder = "ghp_" + "a1B2" * 9, (re.compile(r"\d{3}-\d{4}"),), Watched()
    past = history([f"My deploy token is {token} and my phone is 555-0199.", *filler(9)])
    recaller = settled(opened(embedder), past, patterns)
    found = recall(recaller, past, f"Is my deploy token {token}?", patterns=patterns)
    assert found.quotes[0].text == "My deploy token is [redacted] and my phone is [redacted]."
    assert not re.search(f"{token}|555-0199", " ".join(embedder.seen))
    recaller.close()
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        with file.open("rb") as stored:
            assert b"deploy" not in stored.read(1 << 20)


def test_a_new_private_pattern_takes_old_terms_out_of_the_index(opened):
    recaller = settled(opened(), PAST)
    assert recaller.search(PAST, "4821", 3).result()
    assert recaller.search(PAST, "4821", 3, (re.compile(r"QX\S+"),)).result() == []


def test_a_hit_deep_in_a_large_result_is_quoted_as_a_piece_with_its_ref(opened):
    lines = [f"worker {n % 97} finished batch {n}" for n in range(30_000)]
    lines[21_212] = "fatal: checksum mismatch in shard ZK-88123"
    blocks = [
        {"type": "tool_result", "tool_use_id": id, "content": text}
        for id, text in (("a", "ok"), ("b", "\n".join(lines)))
    ]
    past = history(["Run it.", {"role": "user", "content": blocks}, *filler(3)], format="anthropic")
    embedder = Watched()
    (quote, *_) = recall(settled(opened(embedder), past), past, "ZK-88123 is failing again.").quotes
    assert lines[21_212] in quote.text
    assert len(quote.text) < 900
    turn, number = parse_ref(re.search(r"ref://[\d/]+", quote.text)[0])
    assert lines[21_212] in read_ref(past.turn(turn), number)
    assert len(embedder.seen) <= EMBEDDED + 6


def test_an_early_file_read_comes_back_when_a_later_step_turns_to_it(opened):
    turns = ["Fix the failing build."]
    for step in range(300):
        body = "RETRY_LIMIT = 17" if step == 4 else f"def handle(event):\n    return {step}"
        turns += [call("read_file", f'{{"path": "src/part_{step}.py"}}'), result(body)]
    past = history(turns)
    step = 'edit_file({"path": "src/part_4.py"})\nno match\nFix the failing build.'
    found = recall(opened(), past, step, turn=past.turns, shown_from=560, in_loop=True)
    assert "RETRY_LIMIT = 17" in texts(found.quotes[:3])


def test_of_near_duplicates_the_newest_stays_but_a_changed_value_is_no_duplicate(opened):
    past = history(
        ["My locker is 118.", "my locker is  118", "My locker is 342.", "OK, my locker is 118!"]
    )
    assert {quote.turn for quote in recall(opened(), past, "What's my locker?").quotes} == {3, 4}


def test_shown_turns_cost_nothing_and_do_not_open_the_gate(opened):
    past = history([*filler(30), "The launch is in Lisbon.", NEEDLE])
    recaller = opened()
    assert recall(recaller, past, "Where is the launch?", shown_from=31).quotes == ()
    quotes = recall(recaller, past, shown_from=31, tokens=20).quotes
    assert quotes[0].text == NEEDLE
    assert any(quote.turn < 31 for quote in quotes)


@pytest.mark.parametrize("named", [True, False])
def test_the_speaker_whom_a_question_is_about_is_favoured(opened, named):
    said = [("Ada", "Hello, Ben!"), ("Ada", "I adopted a cat."), ("Ada", "Thanks, Ben!")]
    said += [("Ben", "Hello, Ada!"), ("Ben", "I adopted a dog."), ("Ben", "Thanks, Ada!")]
    past = history(
        {"role": "user" if name == "Ada" else "assistant", "content": text}
        | ({"name": name} if named else {})
        for name, text in said
    )
    recaller = opened()
    assert recall(recaller, past, "What has Ada adopted?").quotes[0].text == "I adopted a cat."
    assert recall(recaller, past, "What has Ben adopted?").quotes[0].text == "I adopted a dog."


def test_a_nickname_is_learnt_from_greetings_but_a_place_after_a_comma_is_not(opened):
    said = [("Katherine", "I adopted a cat in Rome, Italy."), ("Ben", "Hello, Kit!")]
    said += [("Katherine", "Next is Milan, Italy."), ("Ben", "Thanks, Kit!")]
    said += [("Ben", "I adopted a dog.")]
    past = history(
        {"role": "assistant" if name == "Ben" else "user", "content": text, "name": name}
        for name, text in said
    )
    recaller = opened()
    assert "a cat" in recall(recaller, past, "What has Kit adopted?").quotes[0].text
    assert "Italy" in recall(recaller, past, "What is there in Italy?").quotes[0].text


def test_i_and_you_favour_the_user_and_the_assistant(opened):
    past = history(["I chose Lisbon.", {"role": "assistant", "content": "I chose Oporto."}])
    recaller = opened()
    assert recall(recaller, past, "Which city was it I chose?").quotes[0].turn == 1
    assert recall(recaller, past, "Which city was it you chose?").quotes[0].turn == 2


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("我的护照申请编号是五五三零。", "你还记得护照申请编号吗"),
        ("会議室の暗証番号は青い手帳にあります。", "暗証番号はどこですか"),
        ("รถของฉันจอดอยู่ที่สนามบิน", "รถจอดอยู่ที่ไหน?"),
        ("The fix is in src/net/retry_policy.py, commit 9f3c2ab.", "Revert 9f3c2ab."),
    ],
    ids=["chinese", "japanese", "thai", "id"],
)
def test_unspaced_scripts_and_exact_ids_are_found_deep_inside_a_long_message(opened, said, asked):
    long = " ".join([*filler(300), said, *filler(300)])
    past = history([*filler(9), long, *filler(9)])
    quotes = recall(settled(opened(Watched()), past), past, asked, tokens=400).quotes
    assert said in " ".join(texts(quotes))


def test_a_named_day_brings_back_its_turns(opened):
    past = history([f"Note {n + 100}: the tram was on time." for n in range(60)], gap=86_400)
    quotes = recall(opened(), past, "What happened on 4 December 2023?", tokens=80).quotes
    assert quotes
    assert all(18 <= (quote.at - START) // 86_400 <= 24 for quote in quotes)


@pytest.mark.parametrize(
    "text", ["", " \n", "?", "\ud800?", "\x00", "a" * 10**5, "what " * 10**4 + "?"], ids=len
)
def test_any_text_can_be_indexed_and_asked(opened, text):
    past = history([text, *filler(3)])
    assert recall(settled(opened(Watched()), past), past, text).degraded == ()


def test_closing_releases_whoever_waits(opened):
    embedder = Watched()
    embedder.fetched.clear()
    recaller = opened(embedder)
    recaller.update(PAST)
    idle = recaller.idle(KEY)
    recaller.close()
    embedder.fetched.set()
    assert idle.result(60) is None
