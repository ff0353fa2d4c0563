"""What a state still wants done. Nothing else records it, so a crash loses none of it."""

from contextlib import suppress

from turnfold.core.budget.compose import recall_tokens
from turnfold.core.budget.memory import rolling_tokens
from turnfold.core.budget.rules import rules
from turnfold.core.budget.shape import task_index
from turnfold.core.history import History
from turnfold.core.recall.asks import Ask
from turnfold.core.records import Records
from turnfold.core.state import State
from turnfold.core.step import Logged
from turnfold.core.summaries.tree import Job, next_node, next_stand_in, rewrite_job, rolling_job
from turnfold.core.text.passages import passage
from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.events import TurnEvent
from turnfold.schemas.history import SummaryRequest
from turnfold.schemas.windows import Turn, Window

# An embedding model reads only the start of a text, and in a loop the step must be within it.
_TASK_CHARACTERS = 300
_STEP_CHARACTERS = 1_000

RAW_TURNS = 400
RAW_CHARACTERS = 200_000


def summary_job(state: State, records: Records, now: float) -> Job | None:
    """The next summary to write: what a fold waits for, then the tree, then stand-ins again."""
    window, tree = state.window, state.tree
    summarising = rules(window.settings).profile.summary
    if not summarising.enabled:
        return None
    node = next_node(tree, records.history(window), state.marks, summarising)
    reached = tree.rolling.last if tree.rolling else 0
    wanted = window.folded if reached < window.folded else max(window.planned, state.aged)
    if wanted > reached and (node is None or node.last > wanted):
        return rolling_job(tree, wanted, records.node)
    if node is None and tree.mend and now >= tree.retry_at:
        stand_in = next_stand_in(tree, records.node)
        if stand_in is not None and stand_in.level == 0:
            return rolling_job(tree, stand_in.last, records.node)
        return rewrite_job(stand_in, records.node) if stand_in else None
    return node


def summary_request(job: Job, window: Window, history: History) -> SummaryRequest:
    passages = tuple(map(history.passage, job.turns(history)))
    return SummaryRequest(job.nodes, passages, summary_tokens(job.level, window))


def summary_tokens(level: int, window: Window) -> int:
    """The most that a summary of this level may take."""
    ruled = rules(window.settings)
    sizes = ruled.profile.summary
    if not level:
        return rolling_tokens(ruled)
    return sizes.section_tokens if level > 1 else sizes.paragraph_tokens


def raw_request(job: Job, history: History, max_tokens: int) -> SummaryRequest | None:
    """The turns under a job's nodes too, unless they are too many to read in one go."""
    passages, size = [], 0
    for number in history.numbers(job.first, job.last):
        passages.append(history.passage(number))
        size += len(passages[-1].text)
        if len(passages) > RAW_TURNS or size > RAW_CHARACTERS:
            return None
    return SummaryRequest((), tuple(passages), max_tokens)


def recall_ask(window: Window, history: History) -> Ask:
    """Keyed on the newest user turn; in a tool loop, on the task and the latest step."""
    task = task_index(window.recent)
    in_loop = task < 0 or window.recent[task].first != window.asked
    asked = history.passage(window.asked)
    text = asked.text
    if in_loop:
        step = next((g.first for g in reversed(window.recent) if g.first <= window.asked), 0)
        said = [
            history.passage(n).text for n in history.numbers(step or window.asked, window.asked)
        ]
        goal = history.passage(window.recent[task].first).text if task >= 0 else ""
        text = "\n".join([goal[:_TASK_CHARACTERS], *(part[:_STEP_CHARACTERS] for part in said)])
    return Ask(
        turn=window.asked,
        text=text,
        at=asked.at,
        speaker=asked.speaker,
        shown_from=window.folded + 1,
        tokens=recall_tokens(window),
        in_loop=in_loop,
        patterns=rules(window.settings).profile.privacy.patterns,
    )


def likely_ask(state: State, logged: Logged) -> Ask | None:
    """What a new user turn is going to ask, told before it is applied. Only its text is exact."""
    window, event, ruled = state.window, logged.event, rules(state.window.settings)
    if not (isinstance(event, TurnEvent) and event.message.get("role") == "user"):
        return None
    # One that is replayed or forwarded may be from before a forget.
    new = logged.offset > state.offset and not logged.origin
    if not (new and window.folded and ruled.profile.recall.enabled):
        return None
    format = event.format or ruled.dialect.format
    with suppress(InvalidMessage):
        said = passage(Turn(window.turns + 1, event.id, logged.arrived, format, event.message))
        if said.role == "user":
            patterns = ruled.profile.privacy.patterns
            return Ask(said.turn, said.text, said.at, said.speaker, 0, 0, patterns=patterns)
    return None


def due(state: State, *, writing: bool) -> float | None:
    """When time alone next gives this conversation work."""
    summarising = rules(state.window.settings).profile.summary
    times = [pin.until for pin in state.window.pins if pin.until is not None]
    if summarising.enabled and not writing:
        times += [state.waiting_since + summarising.max_age] if state.waiting_since else []
        times += [state.tree.retry_at] if state.tree.mend else []
    return min([*times, *filter(None, [expiry(state)])], default=None)


def expiry(state: State) -> float | None:
    """When the profile's retention runs out, if nothing arrives before."""
    retention = rules(state.window.settings).profile.privacy.retention
    return state.active + retention if retention else None
