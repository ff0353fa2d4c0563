"""Summaries and facts from a model behind an OpenAI-compatible or Anthropic endpoint."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, TypeAdapter, ValidationError

from turnfold.core.summaries.facts import own_sentences
from turnfold.core.summaries.summary_lines import one_line, parse, speaker_of
from turnfold.core.text.counting import count
from turnfold.core.text.dates import day_of
from turnfold.core.text.quotes import frame
from turnfold.core.text.statements import clip
from turnfold.schemas.errors import InvalidMessage, needs_extra
from turnfold.schemas.history import Fact, Passage, SummaryRequest
from turnfold.workers.summarisers import prompts
from turnfold.workers.summarisers.answers import BadAnswer, Oversized, accept
from turnfold.workers.summarisers.endpoints import ENDPOINTS, LLMOptions

MOST_OF_A_TURN = 200_000
"""Characters. Of a longer turn the model reads the head and the tail."""
_MARGIN = 0.7
"""The model's tokenizer is unknown, and may need this much more room than ours."""
_FRAMING_TOKENS = 300
_LEAST_ROOM = 400
_NAME = re.compile(r"[^\W\d_]{1,20}(?: [^\W\d_]{1,20}){0,3}")


class _Pick(BaseModel):
    sentence: int
    name: str


_PICKS = TypeAdapter(list[_Pick])


class LLMSummariser:
    """`LLMSummariser("openai", "gpt-5-mini", prompt="…")`, with the options of `LLMOptions`."""

    timeout = 1_800.0
    """Seconds for a summary in all its parts. Each request has its own, shorter limit."""

    def __init__(self, provider: str, model: str, /, **options: Any) -> None:
        if provider not in ENDPOINTS or not model:
            raise InvalidMessage('summariser: name a model, as "openai:MODEL" or "anthropic:MODEL"')
        if find_spec(provider) is None:
            raise InvalidMessage(f"summariser: this one {needs_extra(provider)}")
        try:
            self.options = LLMOptions(**options)
        except ValidationError as error:
            raise InvalidMessage.of(error, "summariser") from None
        self.name = f"{provider}:{model}"
        self._prompt = _read_prompt(self.options)
        self.version = hashlib.sha256(f"{self._prompt}{prompts.GUARD}".encode()).hexdigest()[:12]
        self._endpoint = ENDPOINTS[provider](model, self.options)
        instructions = max(count(self._prompt + prompts.GUARD), count(prompts.FACTS))
        free = self.options.window - self.options.output_tokens
        self._room = int(free * _MARGIN) - instructions - _FRAMING_TOKENS
        if self._room < _LEAST_ROOM:
            raise InvalidMessage(
                "summariser.window: the prompt and max_output leave too little of it for history"
            )

    @classmethod
    def parse(cls, spec: str) -> "LLMSummariser":
        name, _, query = spec.partition("?")
        provider, _, model = name.partition(":")
        return cls(provider, model, **dict(parse_qsl(query)))

    def __call__(self, request: SummaryRequest) -> str:
        return self.revise(request, "")

    def revise(self, request: SummaryRequest, advice: str) -> str:
        """History that doesn't fit the window is summarised in parts, and then the parts are."""
        lines = list(_lines(request, self._room))
        # Three partial summaries fit in a window, so each round leaves fewer parts.
        partial = min(request.max_tokens, self._room // 3 - 10)
        while len(parts := list(_batches(lines, self._room))) > 1:
            answers = (self._summarise(part, partial, "") for part in parts)
            lines = [f"summary: {one_line(answer)}" for answer in answers]
        return self._summarise(parts[0], request.max_tokens, advice)

    def pick_facts(self, passages: Sequence[Passage], known: Sequence[Fact]) -> list[Fact]:
        """The model only picks and names the user's own sentences, so it can't make one up."""
        said = [(passage, text) for passage in passages for text in own_sentences(passage)]
        if not said or not self.options.facts:
            return []
        names = "known: " + clip(", ".join(one_line(fact.name) for fact in known), self._room // 3)
        numbered = (f"{number}. {one_line(text)}" for number, (_, text) in enumerate(said))
        facts = []
        for part in _batches(numbered, self._room - count(names)):
            for pick in _picks(
                self._endpoint.ask(prompts.FACTS, frame("user", f"{names}\n{part}"))
            ):
                name = pick.name.lower().replace("_", " ").strip()
                reused = any(fact.name == pick.name for fact in known)
                if 0 <= pick.sentence < len(said) and (reused or _NAME.fullmatch(name)):
                    passage, text = said[pick.sentence]
                    name = pick.name if reused else name
                    facts.append(Fact(name, text, passage.turn, passage.at, "user"))
        return facts

    def _summarise(self, history: str, max_tokens: int, advice: str) -> str:
        # Models overshoot, and an id costs several tokens.
        words = min(max_tokens, self.options.output_tokens) // 2
        system = f"{self._prompt}\n\n{prompts.GUARD.format(words=words)}"
        text = frame("conversation", history)
        if advice:
            text += f"\n{frame('review of your last summary', advice)}"
        try:
            return accept(self._endpoint.ask(system, text), max_tokens)
        except Oversized:
            return accept(self._endpoint.ask(f"{system} {prompts.SHORTER}", text), max_tokens)


def _read_prompt(options: LLMOptions) -> str:
    if options.prompt or not options.prompt_file:
        return options.prompt or prompts.SUMMARY
    try:
        return Path(options.prompt_file).read_text("utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise InvalidMessage(f"summariser.prompt_file: {error}") from None


def _lines(request: SummaryRequest, room: int) -> Iterator[str]:
    """Each line names its speaker and fits in `room`, so any of them may open a part."""
    said = [(line.day, line.speaker, line.text) for node in request.nodes for line in parse(node)]
    said += [(str(day_of(p.at)), speaker_of(p), p.text) for p in request.passages]
    today = None
    for day, speaker, text in said:
        if day != today:
            yield f"[{(today := day)}]"
        for piece in _halves(one_line(clip(text, MOST_OF_A_TURN)), room - 60):
            yield f"{speaker}: {piece}"


def _halves(text: str, room: int) -> Iterator[str]:
    if count(text) <= room:
        yield text
        return
    middle = len(text) // 2
    middle = max(text.rfind(" ", middle // 2, middle), 0) or middle
    yield from _halves(text[:middle], room)
    yield from _halves(text[middle:].lstrip(), room)


def _batches(lines: Iterable[str], room: int) -> Iterator[str]:
    batch: list[str] = []
    used = 0
    for line in lines:
        cost = count(line) + 1
        if batch and used + cost > room:
            yield "\n".join(batch)
            batch, used = [], 0
        batch.append(line)
        used += cost
    yield "\n".join(batch)


def _picks(answer: str) -> list[_Pick]:
    try:
        return _PICKS.validate_json(answer[answer.find("[") : answer.rfind("]") + 1])
    except ValidationError:
        raise BadAnswer("the list of facts is not the JSON that was asked for") from None
