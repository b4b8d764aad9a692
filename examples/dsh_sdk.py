"""Give DeepSeek Harness a memory: a second session looks up what the first decided.

Needs `pip install deepseek-harness-sdk==0.2.1rc2`, and no key: the model is the tests' scripted one.
With a real model, only the `patches=` argument is ours:

    DeepSeekHarness(dsh_home=..., patches=(patch_file(),))
"""

import sys
import tempfile
from pathlib import Path

from akasha_session.hosts.dsh import patch_file

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.real_dsh import ScriptedModel, Step, offline_dsh

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ScriptedModel() as model:
    patch = patch_file(Path(folder, "akasha"), on_loop="cancel")

    with offline_dsh(Path(folder, "home"), model, patches=(patch,)) as dsh:
        model.script("We store timestamps in UTC, because the servers span three time zones.")
        dsh.run("Local time or UTC for timestamps?", session_id="monday")

        model.script(Step(tool="mcp__akasha__search", arguments={"query": "timestamps time zone"}))
        result = dsh.run("What did we decide about timestamps?", session_id="friday")

    print("The second session found:")
    for event in result.events:
        if event["type"] == "tool/result":
            print(event["data"]["message"]["content"][0]["text"])
    print("Its bar:", *(line for line in model.requests[-1].text.splitlines() if line.startswith("[akasha]")))
