"""`turnfold eval`"""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from turnfold.cli import options
from turnfold.cli.terminal import console, print_json, progress, warn
from turnfold.workers.options import DEFAULT_EMBEDDER, NO_EMBEDDER, embedder_names

Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[FILE]...", help="Transcripts, each with NAME.questions.jsonl."),
]
Shares = Annotated[
    list[float] | None,
    typer.Option(
        "--share", help="A question's budget, as a share of its history: 0.1 and 0.2 if left out."
    ),
]
Budget = Annotated[
    int, typer.Option("--budget", metavar="TOKENS", min=1, help="For the replay and the needles.")
]
Needles = Annotated[
    int,
    typer.Option("--needles", metavar="TURNS", help="The needle test's history; 0 leaves it out."),
]
Replay = Annotated[bool, typer.Option(help="Play each transcript turn by turn, for its cost.")]
Names = Annotated[bool, typer.Option(help="Keep each message's `name`.")]
Llm = Annotated[
    str | None,
    typer.Option("--llm", metavar="openai:MODEL", help="Also answer and judge with this model."),
]
Chart = Annotated[
    Path | None, typer.Option("--chart", metavar="FILE", help="Also save the chart, as SVG.")
]


def evaluate(
    files: Files = None,
    shares: Shares = None,
    budget: Budget = 8_000,
    needles: Needles = 5_000,
    replay: Replay = True,
    names: Names = True,
    llm: Llm = None,
    chart: Chart = None,
    profile: options.Profile = None,
    embedder: options.Embedder = DEFAULT_EMBEDDER,
    summariser: options.Summariser = None,
    url: options.BorrowedUrl = None,
    as_json: options.Json = False,
) -> None:
    """Compare turnfold with the full history, a sliding window and a summary."""
    from turnfold.cli import eval_view
    from turnfold.cli.opening import open_client
    from turnfold.ops.evaluation import run
    from turnfold.ops.evaluation.cases import QUESTIONS, read_cases
    from turnfold.ops.evaluation.judge import Judge
    from turnfold.ops.evaluation.methods import Bench
    from turnfold.schemas.profiles import load_profile
    from turnfold.workers.recall.embedders import embedder_named

    cases = read_cases(files or (), names=names)
    plan = run.Plan(
        cases, shares or (0.1, 0.2), budget, replay, needles, Judge(llm) if llm else None
    )
    chosen = load_profile(profile or "chat")
    name = embedder_names(embedder)[0]
    model = run.Remembering(embedder_named(name)) if name else NO_EMBEDDER
    if chart is not None:
        chart.touch()
    for case in cases:
        if not case.questions:
            warn(f"{case.name} has no questions in a *{QUESTIONS} beside it")
    with (
        TemporaryDirectory(prefix="turnfold-") as folder,
        open_client(url or folder, model, summariser) as client,
        progress("Evaluating", plan.steps) as advance,
    ):
        report = run.evaluate(Bench(client, chosen), plan, advance)
    if as_json:
        print_json(asdict(report))
    else:
        console().print(eval_view.page(report))
    if chart is not None:
        eval_view.save_chart(report, chart)
