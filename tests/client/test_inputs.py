from math import inf, nan

import pytest

from tests.talk import assistant, user
from turnfold import AsyncTurnfold, InvalidMessage, Turnfold

MISTAKES = {
    "text: must be text, not None": lambda chat: chat.search(None),
    "ref: must be text, not int": lambda chat: chat.read(5),
    "query: must be text, not int": lambda chat: chat.context(query=5),
    "wait: must be a number of seconds, not str": lambda chat: chat.context(wait="x"),
    "wait: must be a number of seconds, not NaN": lambda chat: chat.context(wait=nan),
    "after: must be a receipt or its offset, not str": lambda chat: chat.context(after="x"),
    "messages: must be a list, not None": lambda chat: chat.extend(None),
    "messages: must be a list, not dict; for one": lambda chat: chat.extend(user("Hi")),
    "ids: must be a list, not str": lambda chat: chat.extend([user("A"), user("B")], ids="ab"),
    "times: must be a list, not int": lambda chat: chat.extend([user("Hi")], times=5),
    "timeout: must be a number of seconds, not None": lambda chat: chat.settle(None),
    "key: must be text, not int": lambda chat: chat.pin(5, "Be brief."),
    "key: must be text, not None": lambda chat: chat.unpin(None),
    "budget: Input should be greater than 0": lambda chat: chat.handoff(0),
}


def test_a_wrong_argument_is_named_with_its_cause_and_writes_nothing(tf):
    chat = tf.conversation("c")
    last = chat.append(user("Hello."))
    chat.settle()
    # With a request ready, a read has no other use for its `wait`.
    chat.context()
    for said, mistake in MISTAKES.items():
        with pytest.raises(InvalidMessage, match=f"^{said}"):
            mistake(chat)
    assert chat.append(assistant("Hi.")).offset == last.offset + 1


@pytest.mark.parametrize("client", [Turnfold, AsyncTurnfold])
def test_a_wrong_url_or_timeout_opens_nothing(client, tmp_path):
    with pytest.raises(InvalidMessage, match=r"^url: must be text or a path"):
        client.open(None)
    with pytest.raises(InvalidMessage, match=r"^timeout: must be a number of seconds, not str"):
        client.open(tmp_path / "state", timeout="10")
    assert not (tmp_path / "state").exists()


def test_any_iterable_serves_as_a_list_and_any_number_as_a_wait(tf):
    chat, turns = tf.conversation("c"), [user("Hello."), assistant("Hi.")]
    receipt = chat.extend(iter(turns), ids=range(2))
    chat.settle(inf)
    for after, wait in [(receipt, -1), (receipt.offset, 0), (None, inf)]:
        assert chat.context(after=after, wait=wait).request["messages"] == turns
