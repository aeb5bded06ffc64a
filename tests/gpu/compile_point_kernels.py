"""Compile the point operators for an H100, with no GPU, and print the shared memory that each needs."""

import json
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from scan2part_training.engines.point_operators.gpu import TritonOperators

if __name__ == "__main__":
    needs, launch, h100 = {}, triton.JITFunction.run, GPUTarget("cuda", 90, 32)
    triton.JITFunction.run = lambda kernel, *args, warmup, **options: needs.update(
        {kernel.__name__: launch(kernel, *args, warmup=True, **options).metadata.shared}
    )
    triton.runtime.driver.set_active(
        SimpleNamespace(get_current_target=lambda: h100, get_current_device=int, get_current_stream=lambda _: 0)
    )
    operators, points, index = TritonOperators(), torch.zeros(16, 4096, 3), torch.zeros(16, 4096, 3, dtype=torch.int64)
    operators.farthest(points, 1024)
    operators.ball(points, points[:, :1024], 0.1, 32)
    operators.nearest(points[:, :1024], points)
    operators.spread(operators.collect(torch.zeros(16, 1024, 128), index, points), index, points, 1024)
    print(json.dumps(needs))
