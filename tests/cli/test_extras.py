import sys

import pytest

from turnfold.cli.main import main


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        (["serve"], "turnfold.server.app", "server"),
        (["mcp", "c"], "turnfold.server.mcp", "mcp"),
        (["worker", "--url", "kafka://127.0.0.1:1"], "turnfold.streams.worker.process", "worker"),
    ],
)
def test_a_missing_extra_is_named_with_the_way_to_install_it(
    command, module, extra, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SystemExit, match="1"):
        main(command)
    assert capsys.readouterr().err.endswith(f"run: pip install '.[{extra}]'\n")
