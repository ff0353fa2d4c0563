"""From a window to a request: share out the budget, fill the slices, and put them in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from turnfold.core.budget.accounts import spans
from turnfold.core.budget.allocator import Claim, allocate
from turnfold.core.budget.calibration import corrected
from turnfold.core.budget.memory import fit_memory
from turnfold.core.budget.recent import Groups, Recent, fit_recent, split
from turnfold.core.budget.rules import Rules, rules
from turnfold.core.budget.shape import front_of, loop_tokens, room, tokens
from turnfold.core.budget.slices import DOCUMENTS, INSTRUCTIONS, claim, fit_slice
from turnfold.core.rendering.binding import bind_reasoning
from turnfold.core.rendering.dialects import Dialect
from turnfold.core.rendering.groups import note
from turnfold.core.rendering.markers import mark_cache
from turnfold.core.rendering.shrinking import shrink
from turnfold.core.text.quotes import exceeds, pack
from turnfold.schemas.codec import JsonObject
from turnfold.schemas.errors import BudgetExceeded
from turnfold.schemas.events import Basis
from turnfold.schemas.ledger import Ledger
from turnfold.schemas.windows import Group, Memory, Recall, Slice, Window

OPENER = "(The conversation begins.)"
# However much is recalled, this share of the room stays with the turns just before.
_LAST_TURNS_SHARE = 0.06

_edits = attrgetter("edits")
_outputs = attrgetter("outputs")


@dataclass(frozen=True, slots=True)
class Composition:
    field: str
    """The request's key for the groups' messages."""
    fields: JsonObject
    groups: Groups
    ledger: Ledger
    degraded: tuple[str, ...]
    basis: Basis


@dataclass(frozen=True, slots=True)
class _Filled:
    anchors: Groups
    memory: Groups
    summarised: int
    slices: dict[str, Groups]
    dropped: dict[str, int]
    recall: Groups
    recalled: tuple[int, ...]
    recent: Recent


def compose(window: Window, given: Sequence[Slice] = (), *, preview: bool = False) -> Composition:
    """The next request, with the slices given for this one call.

    In a preview the last turn is a query: it takes its room, but stays out of the request.
    """
    ruled, front = rules(window.settings), front_of(window)
    recent = split(window.recent, ruled)
    opener = _opener(window, ruled.dialect)
    fixed = {"framing": ruled.dialect.overhead, **front.slices, "user": tokens(recent.task)}
    # With no user turn to start from, the opener is as necessary as one.
    free = room(window) - tokens(recent.task or opener)
    if free < 0:
        needed = corrected(
            sum(fixed.values()) + tokens(() if recent.task else opener), window.correction
        )
        raise BudgetExceeded(ruled.budget, needed, fixed)

    spare = tokens(opener) if recent.task else 0
    filled = _fill(window, (*given, *window.slices), recent, free, spare, ruled)
    runs = _runs(filled.recent, preview)
    groups, stable = _arrange(filled, opener, preview)
    groups, digest = bind_reasoning(front, groups, ruled.dialect)

    open_loop = loop_tokens(filled.recent.loop) - tokens(filled.recent.loop)
    estimate = ruled.dialect.overhead + sum(front.slices.values()) + tokens(groups) + open_loop
    slices = fixed | {
        "user": 0 if preview else fixed["user"],
        "anchors": tokens(filled.anchors),
        "summaries": tokens(filled.memory),
        **{name: tokens(shown) for name, shown in filled.slices.items()},
        "recall": tokens(filled.recall),
        "outputs": sum(map(_outputs, groups)),
    }
    slices["recent"] = estimate - sum(slices.values())
    total, turns = corrected(estimate, window.correction), window.turns - preview
    ledger = Ledger(
        budget=ruled.budget,
        tokens=total,
        turns=turns,
        slices=_scaled(slices, window.correction.scale, total),
        spans=spans(window, filled.anchors, runs, filled.summarised, turns),
        recalled=filled.recalled,
        edits=dict(chain.from_iterable(map(_edits, groups))),
        dropped=filled.dropped,
    )
    fields, groups = mark_cache(front, groups, stable, ruled.dialect)
    degraded = _degraded(window, filled, ruled)
    basis = Basis(estimate=estimate, digest=digest)
    return Composition(ruled.dialect.field, fields, groups, ledger, degraded, basis)


def recall_tokens(window: Window) -> int:
    """The most that recall may take."""
    recalling = rules(window.settings).profile.recall
    return max(0, min(recalling.most, int(room(window) * recalling.share)))


def _fill(
    window: Window, slices: Sequence[Slice], recent: Recent, free: int, opener: int, ruled: Rules
) -> _Filled:
    dialect, profile, most = ruled.dialect, ruled.profile, recall_tokens(window)
    folded = bool(window.folded)
    step, older = recent.step_tokens, recent.older_tokens
    summaries = tokens(fit_memory(window.memory, folded, None, dialect)[0])
    unshown = _unshown(window, window.anchors, recent)
    plenty = exceeds(unshown.quotes, most, dialect.count)
    recalling = most if plenty else tokens(_packed(unshown, most, dialect)[0])
    callers = [claim(slice, ruled) for slice in slices]
    wanted = tokens(window.anchors) + recalling + summaries + step + older
    short = wanted + sum(each.want for each in callers) + opener * (not folded) > free

    # The newest step comes before the notice, which is the only thing that comes before the rest.
    noticed = folded or short
    notice = tokens(fit_memory(Memory(), noticed, None, dialect)[0])
    summaries = tokens(fit_memory(window.memory, noticed, None, dialect)[0]) - notice
    first_step, last_turns = min(step, free // 2), min(older, int(free * _LAST_TURNS_SHARE))
    anchoring, summarising = profile.slices.anchors, profile.slices.summaries
    grants = allocate(
        free,
        [
            Claim("notice", notice, notice, 0),
            Claim("step", first_step, first_step, 0),
            *(each for each in callers if each.name == INSTRUCTIONS),
            Claim(
                "anchors", tokens(window.anchors), ruled.scaled(anchoring.cap), anchoring.priority
            ),
            Claim("summaries", summaries, ruled.summaries_cap, summarising.priority),
            Claim("last turns", last_turns, last_turns, 1),
            *(each for each in callers if each.name != INSTRUCTIONS),
            Claim("recall", recalling, most, profile.recall.priority),
            Claim("rest of step", step - first_step, free, 2),
            Claim("recent", older - last_turns, free, 2),
        ],
    )

    anchors = _fit_anchors(window.anchors, grants["anchors"], dialect)
    memory, summarised = fit_memory(
        window.memory, noticed, grants["notice"] + grants["summaries"], dialect
    )
    fitted = {slice.name: fit_slice(slice, grants[slice.name], dialect) for slice in slices}
    spent = tokens(anchors + memory) + sum(tokens(shown) for shown, _ in fitted.values())
    # Whatever the other slices could not use of their grants goes to recent turns.
    shown = fit_recent(recent, free - spent - grants["recall"], dialect)
    if recent.newest and not shown.newest and (spent or recalling):
        # Even at its smallest the newest step needs more than its share. It outranks them all.
        alone = fit_recent(
            replace(recent, earlier=(), middle=()), free - notice, dialect, thin=True
        )
        if alone.newest:
            bare = fit_memory(Memory(), True, notice, dialect)[0]
            lost = {slice.name: len(slice.items) for slice in slices}
            return _Filled((), bare, 0, {}, lost, (), (), alone)
    if not short:
        recall, recalled = _packed(unshown, most, dialect)
    else:
        recall, recalled = _packed(_unshown(window, anchors, shown), grants["recall"], dialect)
        if not memory:
            # Nothing tells of the gap or opens the request, so nothing before the task goes.
            shown = replace(shown, earlier=())
        elif shown is recent and not folded:
            memory = _without_notice(window, memory, grants, opener, dialect)
    return _Filled(
        anchors,
        memory,
        summarised,
        {name: groups for name, (groups, _) in fitted.items()},
        {name: dropped for name, (_, dropped) in fitted.items() if dropped},
        recall,
        recalled,
        shown,
    )


def _without_notice(
    window: Window, memory: Groups, grants: dict[str, int], opener: int, dialect: Dialect
) -> Groups:
    """Only a caller's slice gave way, so there is no gap in the history to tell of."""
    plain, _ = fit_memory(window.memory, False, grants["summaries"], dialect)
    return plain if tokens(plain) + opener <= tokens(memory) else memory


def _fit_anchors(anchors: Groups, grant: int, dialect: Dialect) -> Groups:
    kept: list[Group] = []
    for anchor in anchors:
        if anchor.tokens > grant:
            anchor = shrink(anchor, grant, dialect)
        if anchor.tokens <= grant:
            kept.append(anchor)
            grant -= anchor.tokens
    return tuple(kept)


def _unshown(window: Window, anchors: Groups, recent: Recent) -> Recall:
    """The quotes of turns that the request does not already show."""
    quotes = window.recall.quotes
    if quotes:
        shown = [(run[0].first, run[-1].last) for run in _runs(recent, False) if run]
        shown += [(each.first, each.last) for each in window.system + anchors if not each.edits]
        for first, last in shown:
            quotes = tuple([quote for quote in quotes if not first <= quote.turn <= last])
    return Recall(window.recall.asked, quotes)


@lru_cache(maxsize=64)
def _packed(recall: Recall, grant: int, dialect: Dialect) -> tuple[Groups, tuple[int, ...]]:
    text, kept, count = pack(recall.quotes, grant - note(".", dialect).tokens, dialect.count)
    if not kept:
        return (), ()
    turns = tuple(sorted({quote.turn for quote in kept if quote.turn}))
    return (note(text, dialect, tokens=count),), turns


def _runs(recent: Recent, preview: bool) -> list[Groups]:
    """Runs with no folded or displaced turn inside. A loop's fold leaves two groups behind."""
    earlier = recent.earlier
    task = () if preview else recent.task
    return [earlier[:1], earlier[1:2], earlier[2:], task, recent.lead, recent.middle, recent.newest]


def _arrange(filled: _Filled, opener: Groups, preview: bool) -> tuple[Groups, int]:
    """The groups, most stable first, and how many of them the next request should repeat."""
    recent, slices = filled.recent, dict(filled.slices)
    documents, instructions = slices.pop(DOCUMENTS, ()), slices.pop(INSTRUCTIONS, ())
    volatile = (*chain.from_iterable(slices.values()), *instructions)
    before = filled.anchors + filled.memory + recent.earlier
    task = () if preview else recent.task
    if recent.newest:
        before += documents + filled.recall + task + recent.loop
        after = volatile + recent.closer
    else:
        after = documents + volatile + filled.recall
        before, after = (before, after + task) if after else (before + task, ())
        after += recent.loop
    first = next((group for group in before + after if group.messages), None)
    if first is not None and first.kind == "assistant":
        before = opener + before
    return before + after, len(before)


def _opener(window: Window, dialect: Dialect) -> Groups:
    """A user message for a format that must start with one, if the history doesn't."""
    first = next((group for group in window.recent if group.messages), None)
    needed = dialect.opens_with_user and first is not None and first.kind == "assistant"
    return (note(OPENER, dialect),) if needed else ()


def _scaled(slices: dict[str, int], scale: float, total: int) -> dict[str, int]:
    scaled = {name: int(count * scale) for name, count in slices.items() if count}
    scaled["framing"] = scaled.get("framing", 0) + total - sum(scaled.values())
    return scaled


def _degraded(window: Window, filled: _Filled, ruled: Rules) -> tuple[str, ...]:
    missing = list(window.recall.degraded)
    if window.asked != window.recall.asked:
        missing.append(f"recall: not ready for turn {window.asked}")
    if ruled.profile.summary.enabled and window.memory.last < window.folded:
        missing.append(f"summary: not ready for turns {window.memory.last + 1}-{window.folded}")
    if window.memory.stand_in:
        missing.append("summary: the summariser failed, so an extractive summary stands in")
    if window.recent and window.recent[-1].pending:
        missing.append(f"pending: no result yet for {', '.join(window.recent[-1].pending)}")
    missing += [f"slice: {count} of {name} did not fit" for name, count in filled.dropped.items()]
    return tuple(missing)
