"""The work that is timed. Its weights and inputs are the same in every version of torch."""

import contextlib
import os
import re
import zlib
from pathlib import Path
from typing import Any, Callable, Dict, List, NamedTuple, Optional

import torch
from precisions import Plain, need
from torch import nn

CHECKED_STEPS = 3
SEQUENCE = 128
PRIME = 1_000_003


class Spec(NamedTuple):
    precision: Plain
    is_large: bool  # every environment has a GPU
    batch: int
    model: Optional[str]


class Work:
    about = ""  # equal in two environments only if their work is
    amount = 1.0  # of a step, in the workload's unit
    device = "cpu"

    def check(self) -> float:
        """Runs the first steps, and returns a number that depends on all their arithmetic."""
        raise NotImplementedError

    def run(self, steps: int) -> None:
        raise NotImplementedError

    def ranks(self) -> List[int]:
        """Returns the ids of this process and of those that it has started for the work."""
        return [os.getpid()]

    def peak_bytes(self) -> int:
        """Returns the peak memory of the tensors on a GPU, or else of the whole process."""
        if self.device == "cuda":
            return int(torch.cuda.max_memory_allocated())
        sizes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return 1024 * sum(map(int, sizes))

    def close(self) -> None:
        """Ends any processes that the work has started."""


def noise(name: str, device: str, *shape: int) -> Any:
    """Returns uniform noise in [-1, 1]. torch's own generators differ between versions."""
    count = torch.Size(shape).numel()
    numbers = torch.arange(count, device=device) * 7919 + zlib.crc32(name.encode())
    for _ in range(2):
        numbers = numbers % PRIME
        numbers = numbers * (numbers + 40_503) + torch.arange(count, device=device)
    return ((numbers % PRIME).float() * (2 / PRIME) - 1).reshape(shape)


def choices(name: str, device: str, count: int, *shape: int) -> Any:
    return ((noise(name, device, *shape) + 1) * (count / 2)).long().clamp(max=count - 1)


def fill(parameters: Dict[str, Any], device: str) -> None:
    for name, parameter in parameters.items():
        if parameter.dim() > 1:
            spread = (3 / parameter[0].numel()) ** 0.5
            parameter.data.copy_(noise(name, device, *parameter.shape) * spread)
        else:
            parameter.data.fill_(float(name.endswith("weight")))


def created_on(device: str) -> Any:
    """Drawing BERT's first weights takes the CPU seconds, which torch 2 can leave to the GPU."""
    can_choose = device == "cuda" and hasattr(torch.device, "__enter__")
    return torch.device(device) if can_choose else contextlib.ExitStack()


class Network(Work):
    """One batch through a model, over and over."""

    def __init__(
        self, spec: Spec, phase: str, model: Any, optimizer: Any, loss_of: Callable[[Any], Any]
    ) -> None:
        self.precision, self.trains, self.loss_of = spec.precision, phase == "train", loss_of
        self.model, self.optimizer = spec.precision.prepare(model, optimizer)
        self.amount, self.device = spec.batch, spec.precision.device

    def step(self) -> Any:
        with torch.set_grad_enabled(self.trains), self.precision.casting():
            loss = self.loss_of(self.model)
        if self.trains:
            self.precision.update(loss, self.optimizer)
            self.optimizer.zero_grad()
        return loss.detach()

    def check(self) -> float:
        self.model.eval()  # dropout draws other numbers in each version
        losses = [self.step() for _ in range(CHECKED_STEPS if self.trains else 1)]
        self.model.train(self.trains)
        # A model that learnt its batch would end in denormal numbers, which are slow.
        for group in self.optimizer.param_groups:
            group["lr"] *= 1e-4
        return float(losses[-1])

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self.step()


def bert(spec: Spec, phase: str) -> Work:
    transformers, device = need("transformers"), spec.precision.device
    if not transformers.is_torch_available():  # its own error says that torch is not installed
        raise ImportError(
            f"transformers {transformers.__version__} does not work with torch {torch.__version__}"
        )
    if spec.model:
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            spec.model, output_loading_info=True
        )
        fresh, name = set(report["missing_keys"]), spec.model
        if model.config.pad_token_id is None:
            model.config.pad_token_id = 0
    else:
        layers, width, words = (12, 768, 30522) if spec.is_large else (2, 128, 2048)
        config = transformers.BertConfig(
            vocab_size=words,
            hidden_size=width,
            num_hidden_layers=layers,
            num_attention_heads=width // 64,
            intermediate_size=4 * width,
        )
        with created_on(device):
            model = transformers.BertForSequenceClassification(config)
        fresh, name = set(model.state_dict()), f"BERT of {layers} layers of {width}"
    model.float().to(device)
    fill({key: value for key, value in model.named_parameters() if key in fresh}, device)
    length = SEQUENCE if spec.is_large or spec.model else SEQUENCE // 2
    tokens = choices("tokens", device, min(model.config.vocab_size, 2048) - 8, spec.batch, length)
    inputs = {
        "input_ids": tokens + 8,  # past the special ones
        "attention_mask": torch.ones_like(tokens),
        "labels": choices("labels", device, model.config.num_labels, spec.batch),
    }
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5 if length == SEQUENCE else 2e-4)
    work = Network(spec, phase, model, optimizer, lambda it: it(**inputs)[0])
    work.about = f"{name}, batch {spec.batch} of {length} tokens"
    return work


def cnn(spec: Spec, phase: str) -> Work:
    device = spec.precision.device
    side, widths = (224, [3, 64, 128, 256, 512]) if spec.is_large else (48, [3, 16, 32, 64])
    layers = []
    for before, width in zip(widths, widths[1:]):
        for inputs in (before, width):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10))
    fill(dict(model.to(device).named_parameters()), device)
    images = noise("images", device, spec.batch, 3, side, side) * 8
    labels = choices("labels", device, 10, spec.batch)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    work = Network(
        spec, phase, model, optimizer, lambda it: nn.functional.cross_entropy(it(images), labels)
    )
    work.about = f"{2 * len(widths) - 2} convolutions, batch {spec.batch} of {side}x{side} pixels"
    return work


class Product(Work):
    def __init__(self, spec: Spec) -> None:
        side = 8192 if spec.is_large else 768
        self.device, self.amount = spec.precision.device, 2 * side**3 / 1e9
        self.left, self.right = (
            noise(name, self.device, side, side).to(spec.precision.dtype) for name in "ab"
        )
        self.about = f"{side}x{side}"

    def check(self) -> float:
        # One row, as errors would cancel out over all.
        return float(torch.mm(self.left, self.right)[-1].float().abs().mean())

    def run(self, steps: int) -> None:
        for _ in range(steps):
            torch.mm(self.left, self.right)


def matmul(spec: Spec) -> Work:
    return Product(spec)
