"""One GRU decoder behind each kind of encoder, in PyTorch. It sees the fields alone, and has no teachers."""

from typing import Any

import numpy
import torch
from arrays import Arrays, codes_of, is_number
from torch import nn

KINDS = ("dense", "recurrent", "convolutional", "attention")
WIDTH, TOKEN_WIDTH, KNOTS = 64, 32, 6
STEPS, BATCH, TEMPERATURE = 2000, 128, 0.03
DIVISORS = (2, 3, 4, 8, 16, 32, 64, 128, 256)


def token_of(column: Any) -> Any:
    if not is_number(column):
        return numpy.eye(column.nunique())[codes_of(column)]
    values = column.to_numpy(float)
    logarithm = numpy.arcsinh(values / numpy.quantile(abs(values[values != 0]), 0.02))
    knots = numpy.unique(numpy.quantile(logarithm, numpy.linspace(0, 1, KNOTS + 1)))
    pieces = ((logarithm[:, None] - knots[:-1]) / numpy.diff(knots)).clip(0, 1)
    standard = (logarithm - logarithm.mean()) / logarithm.std()
    return numpy.column_stack([standard, pieces, values[:, None] % DIVISORS == 0])


class Network:
    def __init__(self, table: Arrays, kind: str) -> None:
        tokens = [torch.tensor(token_of(each)).float().T for _, each in table.problems.items() if each.nunique() > 1]
        self.tokens = nn.utils.rnn.pad_sequence(tokens).permute(2, 1, 0).contiguous()
        self.values = torch.tensor(numpy.column_stack([codes_of(each) for _, each in table.configurations.items()]))
        counts = self.values.amax(0) + 1
        self.symbols = self.values + counts.cumsum(0) - counts
        self.mask = torch.where(torch.arange(len(counts))[:, None] == torch.repeat_interleave(counts), 0, -1e4)

        _, fields, size = self.tokens.shape
        self.kind = kind
        mixers = {
            "dense": nn.Identity(),
            "recurrent": nn.GRU(TOKEN_WIDTH, WIDTH, batch_first=True),
            "convolutional": nn.Sequential(nn.Conv1d(TOKEN_WIDTH, TOKEN_WIDTH, 3, padding=1), nn.SiLU()),
            "attention": nn.TransformerEncoderLayer(TOKEN_WIDTH, 4, WIDTH, 0, batch_first=True, norm_first=True),
        }
        mixed = {"dense": fields * size, "recurrent": WIDTH}.get(kind, fields * TOKEN_WIDTH)
        self.parts = nn.ModuleDict(
            {
                "dropout": nn.Dropout(0.1),
                "fields": nn.Conv1d(fields * size, fields * TOKEN_WIDTH, 1, groups=fields),
                "mixer": mixers[kind],
                "context": nn.Sequential(nn.Linear(mixed, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()),
                "symbols": nn.Embedding(int(counts.sum()), WIDTH),
                "decoder": nn.GRU(WIDTH, WIDTH, batch_first=True),
                "output": nn.Linear(WIDTH, int(counts.sum())),
            }
        )

    def context(self, problems: Any) -> Any:
        parts, tokens = self.parts, self.parts.dropout(self.tokens[problems])
        if self.kind != "dense":
            tokens = parts.fields(tokens.flatten(1)[..., None]).view(len(tokens), -1, TOKEN_WIDTH)
        mixed = parts.mixer(tokens.mT if self.kind == "convolutional" else tokens)
        return parts.context(mixed[1][0] if self.kind == "recurrent" else mixed.flatten(1))

    def log_probabilities(self, problems: Any, configurations: Any) -> Any:
        symbols = self.symbols[configurations]
        before = nn.functional.pad(self.parts.symbols(symbols[:, :-1]), (0, 0, 1, 0))
        states = self.parts.decoder(before + self.context(problems)[:, None])[0]
        return (self.parts.output(states) + self.mask).log_softmax(2).gather(2, symbols[..., None]).sum((1, 2))


def quality_of_encoder(table: Arrays, kind: str) -> float:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = Network(table, kind)
    rows = table.training_rows
    masses = table.share[rows] ** (1 / TEMPERATURE)
    masses /= numpy.bincount(table.problem[rows], masses)[table.problem[rows]]
    optimiser = torch.optim.AdamW(network.parts.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.008, STEPS, pct_start=0.05)
    for batch in numpy.random.default_rng(0).choice(rows, (STEPS, BATCH), p=masses / masses.sum()):
        optimiser.zero_grad()
        (-network.log_probabilities(table.problem[batch], table.configuration[batch]).mean()).backward()
        optimiser.step()
        schedule.step()
    network.parts.eval()
    with torch.no_grad():
        return table.quality(lambda problem, choices: network.log_probabilities([problem], choices))
