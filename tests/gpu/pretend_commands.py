"""Run commands on the pretend GPU, and write what each did there as JSON.

python pretend_commands.py COMMANDS.json RESULTS.json
"""

import json
import sys
from collections import Counter
from pathlib import Path

import pretend_gpu
import torch

from hiergen.cli.main import main
from hiergen.runtime.fitting.members import gated, task
from hiergen.runtime.papers import attention

# For each backward pass, the lines that made the host wait since the one before.
waits = []


def noting_waits(backward):
    def noted(*arguments, **keywords):
        # Weighing the members is a few steps of Newton's method, solved on the host.
        if "stacking" not in pretend_gpu.caller():
            waits.append(set(pretend_gpu.syncs))
            pretend_gpu.syncs.clear()
        return backward(*arguments, **keywords)

    return noted


def run(command):
    counters = pretend_gpu.doubles, pretend_gpu.unordered_sums, pretend_gpu.operations
    for record in (waits, *counters):
        record.clear()
    try:
        main(command)
    except SystemExit as stop:
        status = stop.code or 0
    except Exception as error:
        status = repr(error)
    return {
        "status": status,
        "steps": len(waits),
        "steps_that_waited_at": Counter(line for step in waits[1:] for line in step),
        "doubles": pretend_gpu.doubles.copy(),
        "unordered_sums": pretend_gpu.unordered_sums.copy(),
        "operations": pretend_gpu.operations.copy(),
    }


if __name__ == "__main__":
    commands = json.loads(Path(sys.argv[1]).read_text())
    # Each operation passes through Python here, and more steps would show no more.
    attention.FEWEST_STEPS = gated.FEWEST_STEPS = task.FEWEST_STEPS = 20
    torch.autograd.grad = noting_waits(torch.autograd.grad)
    torch.autograd.backward = noting_waits(torch.autograd.backward)
    with pretend_gpu.installed():
        results = {name: run(command) for name, command in commands.items()}
    Path(sys.argv[2]).write_text(json.dumps(results))
