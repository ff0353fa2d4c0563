"""The services that carry out effects, opened and closed together."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from turnfold.core.budget.rules import rules
from turnfold.core.effects import likely_ask, raw_request, summary_request
from turnfold.core.history import History
from turnfold.core.recall.asks import Ask
from turnfold.core.recall.overview import with_overview
from turnfold.core.recall.revisits import revisited
from turnfold.core.records import Records
from turnfold.core.state import State
from turnfold.core.step import Logged
from turnfold.core.summaries.known import current_facts
from turnfold.core.summaries.summary_lines import EXTRACTIVE
from turnfold.core.summaries.tree import Job
from turnfold.core.upkeep import Summarised
from turnfold.schemas.history import Node
from turnfold.schemas.windows import Recall
from turnfold.telemetry.work import recalling, summarising
from turnfold.workers.futures import flatten, then
from turnfold.workers.health import HealthCheck
from turnfold.workers.options import WorkerOptions
from turnfold.workers.recaller import Recaller
from turnfold.workers.writer import SummaryWriter, Written


@dataclass(frozen=True)
class Effects:
    options: WorkerOptions
    recaller: Recaller
    writer: SummaryWriter
    pool: ThreadPoolExecutor
    """For reading many turns, which must not hold up the owner."""

    @classmethod
    def open(cls, folder: Path, options: WorkerOptions) -> "Effects":
        writer = SummaryWriter(options.summariser, options.concurrency)
        recaller = Recaller.open(
            folder, options.embedder, options.qdrant_url, options.qdrant_api_key
        )
        return cls(options, recaller, writer, ThreadPoolExecutor(2, "turnfold-read"))

    @cached_property
    def health(self) -> HealthCheck:
        index = "Qdrant server" if self.options.qdrant_url else "Qdrant in process"
        return HealthCheck(self.recaller, self.writer, index)

    def expect_recall(self, state: State, logged: Logged) -> None:
        if self.options.background and self.options.embedder and (ask := likely_ask(state, logged)):
            self.recaller.expect(ask, state.generation.embedder)

    def recall(self, ask: Ask, state: State, records: Records) -> Future[Recall]:
        found = self.recaller.recall(records.history(state.window), ask, state.generation.embedder)
        recalling(records.key, ask.turn, found)
        return then(found, lambda recall: with_overview(recall, ask, state.tree, records.node))

    def revisit(self, ask: Ask, state: State, history: History) -> Future[Recall | None]:
        found = self.recaller.recall(history, ask, state.generation.embedder)
        return then(found, lambda recall: revisited(state.window.recall, recall, ask))

    def summarise(self, job: Job, state: State, history: History) -> Future[Summarised]:
        written = flatten(self.pool.submit(write_summary, self.writer, job, state, history))
        summarising(history.key, job, self.writer.name, written)
        return written

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        self.writer.close()
        self.recaller.close()


def write_summary(
    writer: SummaryWriter, job: Job, state: State, history: History
) -> Future[Summarised]:
    request = summary_request(job, state.window, history)
    patterns = rules(state.window.settings).profile.privacy.patterns
    known = tuple(current_facts(state.tree.facts, state.stated))
    checked = job.nodes and writer.name != EXTRACTIVE
    raw = raw_request(job, history, request.max_tokens) if checked else None
    times = [at for node in request.nodes for at in (node.since, node.until)]
    times += [passage.at for passage in request.passages]

    def result(written: Written) -> Summarised:
        node = Node(
            level=job.level,
            first=job.first,
            last=job.last,
            since=min(times),
            until=max(times),
            text=written.text,
            summariser=written.summariser,
            prompt=written.prompt,
            label=job.label,
            children=tuple((child.level, child.last) for child in job.nodes),
            stand_in=written.stand_in,
            direct=written.direct,
        )
        return Summarised(node, written.facts, state.generation.number, time.time())

    return then(writer.write(request, patterns, known, raw), result)
