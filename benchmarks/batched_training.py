"""Throughput of training the composites paper's networks as a batch, and one after another.

    envs/run python benchmarks/batched_training.py [--epochs 20] [--device cuda]

Both sides train networks of 10-100-100-3 on 4500 rows, with Adam, the mean absolute error and
batches of 50, validate after each epoch, and keep the best state.
"""

import argparse
import copy
import time

import torch
from torch import nn

from rvefactory.surrogates.paths.paper.perceptrons import Examples, Perceptrons, fit_perceptrons
from rvefactory.surrogates.training import Run

ROWS, TRAINING_ROWS, BATCH = 5000, 4500, 50


def plain_loop(tasks, epochs, device):
    losses = []
    for task in tasks:
        x, y = (((v - v.mean(0)) / v.std(0)).to(device) for v in (task.inputs, task.outputs))
        layers = nn.Linear(10, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 3)
        network = nn.Sequential(*layers).to(device)
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
        lowest, best = torch.inf, None
        for _ in range(epochs):
            for rows in torch.randperm(TRAINING_ROWS, device=device).split(BATCH):
                optimiser.zero_grad()
                (3 * nn.functional.l1_loss(network(x[rows]), y[rows])).backward()
                optimiser.step()
            with torch.no_grad():
                loss = 3 * nn.functional.l1_loss(network(x[TRAINING_ROWS:]), y[TRAINING_ROWS:])
            if loss < lowest:
                lowest, best = loss.item(), copy.deepcopy(network.state_dict())
        network.load_state_dict(best)
        losses.append(lowest)
    return losses


def batched(tasks, epochs, device):
    network, run = Perceptrons(len(tasks), 10, 100, 3), Run(device)
    settings = {"epochs": epochs, "batch_size": BATCH, "learning_rate": 1e-3}
    return fit_perceptrons(network, tasks, run=run, **settings).best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    inputs = torch.randn(16, ROWS, 10)
    tasks = [Examples(x, (x @ torch.randn(10, 3) / 3).sin()) for x in inputs]
    print("networks  plain steps/s  batched steps/s  ratio  validation loss (plain, batched)")
    for count in (1, 3, 8, 16):
        rates, losses = [], []
        for train in (plain_loop, batched):
            train(tasks[:1], 1, options.device)
            start = time.perf_counter()
            losses.append(sum(train(tasks[:count], options.epochs, options.device)) / count)
            steps = count * options.epochs * TRAINING_ROWS / BATCH
            rates.append(steps / (time.perf_counter() - start))
        print(
            f"{count:8d}  {rates[0]:13.0f}  {rates[1]:15.0f}  {rates[1] / rates[0]:5.1f}"
            f"  {losses[0]:.3f}, {losses[1]:.3f}"
        )


if __name__ == "__main__":
    main()
