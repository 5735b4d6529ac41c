import torch


def _inline_inputs():
    tokens = torch.randn((4, 64), dtype=torch.float32)
    slots = torch.randint(0, 8, (4,), dtype=torch.int32)
    cache = torch.zeros((32, 64), dtype=torch.float32)
    return [tokens, slots, cache]
