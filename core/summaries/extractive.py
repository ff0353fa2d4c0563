"""The default summariser: it quotes what matters most and writes no word of its own.

Whole statements get the first part of the room. Ids, numbers and names that they leave out are
then listed bare, at a fraction of the cost.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from turnfold.core.summaries.replacements import replacements
from turnfold.core.summaries.salience import Mention, Reading, Statement, read
from turnfold.core.summaries.summary_lines import Line, render
from turnfold.core.text.counting import count
from turnfold.schemas.history import SummaryRequest

VERSION = "1"
"""Recorded with each node. Raise it when the same request would get another summary."""

_DAY_TOKENS = 8
_SIZE_POWER = 0.7
"""Below 1, so that a long id or a full sentence beats several scraps."""
_WORD_WORTH = 0.25
_LEAST_WORTH = 0.3
"""Below this a statement is small talk, and stays out however much room there is."""
_STATEMENT_SHARE = (0.2, 0.85)
"""Of the room: when mentions could fill it many times over, and when there are few."""


def summarise(request: SummaryRequest) -> str:
    """The same request always gives the same text, within `max_tokens`. Small talk gives none."""
    return summary_of(read(request), request.max_tokens)


def summary_of(reading: Reading, room: int) -> str:
    draft = _Draft(reading)
    least, most = _STATEMENT_SHARE
    wanted = sum(_guess(m.text) for m in reading.mentions.values() if m.kind in ("code", "symbol"))
    draft.add_statements(draft.current, int(room * max(least, most - wanted / max(room, 1))))
    draft.add_mentions(room)
    draft.add_statements(draft.current, room)
    draft.add_statements((old for old, new in draft.replaced.items() if new in draft.quoted), room)
    while (excess := count(text := draft.text()) - room) > 0 and text:
        draft.drop(excess)
    return text


def _guess(text: str) -> float:
    """Tokens, closely enough to rank by."""
    data = text.encode("utf-8", "replace")
    return len(data) / 4 + (len(data) - len(data.translate(None, b"0123456789/_-=."))) / 3


def _worth_listing(mention: Mention) -> bool:
    """Alone, a small number tells the reader nothing."""
    return mention.weight > 0 and not (len(mention.text) < 3 and mention.text.isdigit())


def _is_small_talk(statement: Statement) -> bool:
    """A greeting or a heading: a word and a name at most."""
    if statement.bonus or any(kind != "name" for kind in statement.terms.values()):
        return statement.line.text.endswith(":") and len(statement.words) < 2
    return len(statement.words) - len(statement.terms) < 2 and statement.line.text.count(" ") < 3


def _is_word(mention: Mention) -> bool:
    return mention.kind == "name" and not mention.text.isupper()


class _Draft:
    def __init__(self, reading: Reading) -> None:
        self.statements = reading.statements
        self.mentions = reading.mentions
        self.dated = len(reading.days) > 1
        self.replaced = replacements(self.statements)
        self.current = [i for i in range(len(self.statements)) if i not in self.replaced]
        self.quoted: dict[int, int] = {}
        self.listed: dict[str, int] = {}
        self.spent = 0
        self._covered: set[str] = set()
        self._days: set[str] = set()
        spread = Counter(chain.from_iterable(each.words for each in self.statements))
        self._themes = {word for word, times in spread.items() if 1 < times < 8}
        for old, new in sorted(self.replaced.items()):
            bonus = self.statements[old].bonus
            self.statements[new].bonus = max(self.statements[new].bonus, bonus, 1.0)
        self._guesses = {
            index: _guess(statement.line.text)
            for index, statement in enumerate(self.statements)
            if not _is_small_talk(statement)
        }

    def add_statements(self, indexes: Iterable[int], room: int) -> None:
        """Greedily, by what each adds for its size. Worth only falls, so it is updated lazily."""
        if room - self.spent < 6:
            return
        guesses = self._guesses
        wanted = (index for index in indexes if index in guesses and index not in self.quoted)
        sizes = {index: (guesses[index] + 6) ** _SIZE_POWER for index in wanted}
        queue = [(-self._worth(self.statements[i]) / size, -i) for i, size in sizes.items()]
        heapq.heapify(queue)
        while queue and room - self.spent >= 6:
            index = -heapq.heappop(queue)[1]
            statement = self.statements[index]
            if guesses[index] * 0.7 > room - self.spent + self._refund(index):
                continue
            worth = self._worth(statement)
            if worth < _LEAST_WORTH * statement.weight:
                continue
            if queue and -worth / sizes[index] > queue[0][0]:
                heapq.heappush(queue, (-worth / sizes[index], -index))
            else:
                self._quote(index, room)

    def add_mentions(self, room: int) -> None:
        outdated = {term for index in self.replaced for term in self.statements[index].terms}
        outdated -= {term for index in self.current for term in self.statements[index].terms}
        candidates = [
            (term, mention)
            for term, mention in self.mentions.items()
            if term not in self._covered and term not in outdated and _worth_listing(mention)
        ]
        candidates.sort(
            key=lambda item: -item[1].weight / (_guess(item[1].text) + 1) ** _SIZE_POWER
        )
        speakers, turns = set(), set()
        for term, mention in candidates:
            if _guess(mention.text) > room - self.spent:
                continue
            cost = count(f" {mention.text}") + (mention.turn not in turns or _is_word(mention))
            if mention.speaker not in speakers:
                cost += count(mention.speaker) + 2
            if self.spent + cost <= room:
                self.listed[term] = cost
                self.spent += cost
                speakers.add(mention.speaker)
                turns.add(mention.turn)

    def drop(self, tokens: int) -> None:
        """Take back the last choices, where joining them cost more than was allowed for."""
        while tokens > 0 and (chosen := self.listed or self.quoted):
            tokens -= chosen.popitem()[1]

    def text(self) -> str:
        quoted = (self.statements[index].line for index in sorted(self.quoted))
        return render([*quoted, *self._bare_lines()], self.dated)

    def _bare_lines(self) -> Iterator[Line]:
        listed = sorted((self.mentions[t] for t in self.listed), key=lambda m: (m.turn, m.place))
        for (_, speaker), run in groupby(listed, lambda m: (m.turn, m.speaker)):
            # Without a comma, two names would read as one.
            text = " ".join(mention.text + "," * _is_word(mention) for mention in run)
            yield Line(speaker, "", text.removesuffix(","), bare=True)

    def _worth(self, statement: Statement) -> float:
        terms = [term for term in statement.terms if term not in self._covered]
        words = statement.words - self._covered
        if not (terms or words):
            return 0.0
        topical = len(words) + len(words & self._themes) / 2
        novelty = (len(terms) + len(words)) / (len(statement.terms) + len(statement.words))
        said = _WORD_WORTH * min(topical, 8) + statement.bonus * novelty
        if statement.line.text.endswith(":"):
            said = statement.bonus
        return sum(self.mentions[term].weight for term in terms) + said * statement.weight

    def _refund(self, index: int) -> int:
        return sum(self.listed.get(term, 0) for term in self.statements[index].terms)

    def _quote(self, index: int, room: int) -> None:
        statement = self.statements[index]
        line = statement.line
        cost = count(f"{line.speaker}: {line.text}\n")
        if self.dated and line.day not in self._days:
            cost += _DAY_TOKENS
        spent = self.spent + cost - self._refund(index)
        if spent <= room:
            self.quoted[index] = cost
            self.spent = spent
            self._days.add(line.day)
            self._covered.update(statement.terms, statement.words)
            for term in statement.terms:
                self.listed.pop(term, None)
