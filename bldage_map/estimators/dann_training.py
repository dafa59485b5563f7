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


def train(source: Any, classes: Any, target: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """The weights and biases of the encoder's two layers and of the class head, by name."""
    first_units, second_units = settings["units"]
    first = nn.Linear(source.shape[1], first_units)
    second = nn.Linear(first_units, second_units)
    dropout = nn.Dropout(settings["dropout"])
    encoder = nn.Sequential(first, nn.ReLU(), dropout, second, nn.ReLU(), dropout)
    head = nn.Linear(second_units, settings["class_count"])
    hidden = settings["discriminator_units"]
    discriminator = nn.Sequential(nn.Linear(second_units, hidden), nn.ReLU(), nn.Linear(hidden, 1))
    optimiser = torch.optim.AdamW(nn.ModuleList([encoder, head, discriminator]).parameters(), settings["learning_rate"])

    batch = settings["batch"]
    balance = 1 / torch.bincount(classes, minlength=settings["class_count"]).clamp(min=1)
    is_target = torch.cat([torch.zeros(batch, 1), torch.ones(batch, 1)])
    for step in range(settings["steps"]):
        labelled = torch.randint(len(source), (batch,))
        unlabelled = torch.randint(len(target), (batch,))
        encoded = encoder(torch.cat([source[labelled], target[unlabelled]]))
        reversal = settings["reversal"] * (2 / (1 + math.exp(-10 * step / settings["steps"])) - 1)
        # The same values going forwards; going backwards, the gradient times -reversal.
        opposed = (1 + reversal) * encoded.detach() - reversal * encoded
        class_loss = nn.functional.cross_entropy(head(encoded[:batch]), classes[labelled], weight=balance)
        city_loss = nn.functional.binary_cross_entropy_with_logits(discriminator(opposed), is_target)
        optimiser.zero_grad()
        (class_loss + city_loss).backward()
        optimiser.step()
    kept = nn.ModuleDict({"first": first, "second": second, "head": head})
    return {name: values.numpy() for name, values in kept.state_dict().items()}


def main() -> None:
    settings = json.loads(sys.argv[1])
    torch.set_num_threads(1)
    torch.manual_seed(settings["seed"])
    given = np.load(io.BytesIO(sys.stdin.buffer.read()))
    tensors = {name: torch.from_numpy(values) for name, values in given.items()}
    answer = io.BytesIO()
    np.savez(answer, **train(**tensors, settings=settings))
    sys.stdout.buffer.write(answer.getvalue())


if __name__ == "__main__":
    main()
