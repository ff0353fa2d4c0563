import copy
import random
from itertools import pairwise

import pytest

from tests import validator
from tests.core.grouping import edits, grouped, request, sent, turn
from tests.histories import FORMATS, MODELS, history
from turnfold.core.rendering.dialects import dialect
from turnfold.core.rendering.groups import add_turn, convert
from turnfold.core.rendering.shrinking import shrink, stub

seeds = pytest.mark.parametrize("seed", range(10))
formats = pytest.mark.parametrize("format", FORMATS)


def assert_valid(groups, spoken, stable=None):
    made = request(groups, spoken, stable=stable)
    assert validator.problems(made, spoken.format, spoken.name) == []
    plain = {spoken.field: sent(groups)}
    assert validator.tokens(plain, spoken.format) <= sum(group.tokens for group in groups)


@seeds
@formats
def test_a_sound_history_goes_out_as_it_came_in(seed, format):
    messages = history(seed, format, exchanges=5)
    groups = grouped(messages, format, random.Random(seed).choice(MODELS[format]))
    assert sent(groups) == messages
    assert edits(groups) == {}


@seeds
@formats
@pytest.mark.parametrize("to", FORMATS)
def test_a_damaged_history_is_valid_after_every_turn_and_from_every_cut(seed, format, to):
    chance = random.Random(seed)
    spoken, groups = dialect(to, chance.choice(MODELS[to])), ()
    messages = history(seed, format, exchanges=4, damaged=True, large=False)
    untouched = copy.deepcopy(messages)
    for number, message in enumerate(messages, 1):
        before, groups = groups, add_turn(groups, turn(message, format, number), spoken, lambda: 60)
        assert groups[: len(groups) - 1] == before[: len(groups) - 1]
        assert_valid(groups[-chance.randint(1, 4) :], spoken)
    assert_valid(groups, spoken, stable=len(groups) // 2)
    assert all(one.last + 1 == other.first for one, other in pairwise(groups))
    assert groups[-1].last == len(messages)
    assert messages == untouched


@seeds
@formats
def test_groups_stay_valid_through_changes_of_format_and_model(seed, format):
    chance = random.Random(seed)
    old = dialect(format, chance.choice(MODELS[format]))
    groups = grouped(history(seed, format, exchanges=4, damaged=True), format, old.name, limit=300)
    for to in chance.choices(FORMATS, k=4):
        new = dialect(to, chance.choice(MODELS[to]))
        groups, old = [convert(group, old, new) for group in groups], new
        assert_valid(groups, new)


@seeds
@formats
def test_stubbing_and_shrinking_keep_groups_valid_and_never_grow_them(seed, format):
    chance = random.Random(seed)
    spoken = dialect(format, chance.choice(MODELS[format]))
    groups = grouped(history(seed, format, exchanges=3, damaged=True), format, spoken.name)
    assert_valid([stub(group, spoken) for group in groups], spoken)
    shrunk = []
    for group in groups:
        target = chance.choice((0, 100, 300, 1_000))
        small, smallest = shrink(group, target, spoken), shrink(group, 0, spoken)
        size, floor = small.tokens + small.reasoning, smallest.tokens + smallest.reasoning
        assert size <= min(max(target, floor), group.tokens + group.reasoning)
        shrunk.append(small)
    assert_valid(shrunk, spoken)
