"""Train the domain-adversarial network. This module is a program of its own, and the only one to import torch.

torch and LightGBM each bring an OpenMP runtime, and on macOS two in one process crash.
"""

import io
import json
import math
import sys
from typing import Any

import numpy as np
import torch
from torch import nn


def train(source: Any, classes: Any, target: Any, count: int, settings: dict[str, Any]) -> list[Any]:
    """The encoder's and the class head's weights and biases, layer by layer."""
    first, second = settings["units"]
    encoder = nn.Sequential(
        nn.Linear(source.shape[1], first), nn.ReLU(), nn.Dropout(settings["dropout"]),
        nn.Linear(first, second), nn.ReLU(), nn.Dropout(settings["dropout"]),
    )  # fmt: skip
    head, hidden = nn.Linear(second, count), settings["discriminator_units"]
    discriminator = nn.Sequential(nn.Linear(second, hidden), nn.ReLU(), nn.Linear(hidden, 1))
    optimiser = torch.optim.AdamW(nn.ModuleList([encoder, head, discriminator]).parameters(), settings["learning_rate"])
    batch, balance = settings["batch"], 1 / torch.bincount(classes, minlength=count).clamp(min=1)
    cities = torch.cat([torch.zeros(batch, 1), torch.ones(batch, 1)])
    for step in range(settings["steps"]):
        labelled, unlabelled = torch.randint(len(source), (batch,)), torch.randint(len(target), (batch,))
        encoded = encoder(torch.cat([source[labelled], target[unlabelled]]))
        reversal = settings["reversal"] * (2 / (1 + math.exp(-10 * step / settings["steps"])) - 1)
        # The same values going forwards; going backwards, the gradient times -reversal.
        opposed = (1 + reversal) * encoded.detach() - reversal * encoded
        loss = nn.functional.cross_entropy(head(encoded[:batch]), classes[labelled], weight=balance)
        loss = loss + nn.functional.binary_cross_entropy_with_logits(discriminator(opposed), cities)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return [parameter.detach().numpy() for parameter in (*encoder.parameters(), *head.parameters())]


def main() -> None:
    settings = json.loads(sys.argv[1])
    torch.set_num_threads(1)
    torch.manual_seed(settings["seed"])
    given = np.load(io.BytesIO(sys.stdin.buffer.read()))
    source, classes, target = (torch.from_numpy(given[name]) for name in ("source", "classes", "target"))
    answer = io.BytesIO()
    np.savez(answer, *train(source, classes, target, settings["count"], settings))
    sys.stdout.buffer.write(answer.getvalue())


if __name__ == "__main__":
    main()
