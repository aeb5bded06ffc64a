"""Compile the kernels of a training step for a GPU, with no GPU: `python -m tests.gpu.compile_kernels 90`.

Each launch becomes Triton's warm-up, which compiles and does not run. Prints the shared memory that each needs.
"""

import json
import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from scan2part_training.engines import triton_conv
from scan2part_training.engines.keys import pad_rows, sort_voxels
from scan2part_training.engines.triton_engine import TritonEngine
from scan2part_training.networks import UNet
from scan2part_training.networks.unet import UNetShape


def shared_memory(capability, shape):
    needs, launch = {}, triton.JITFunction.run

    def compile_only(kernel, *args, warmup, **options):
        compiled = launch(kernel, *args, warmup=True, **options)
        needs[kernel.__name__] = max(needs.get(kernel.__name__, 0), compiled.metadata.shared)

    triton.JITFunction.run = compile_only
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
        )
    )
    torch.cuda.get_device_properties = lambda device: SimpleNamespace(major=capability // 10, multi_processor_count=132)
    card = triton_conv._card(torch.device("cuda"))
    triton_conv._card = lambda device: card
    triton_conv.TritonMap.SORT_FROM_ROWS = 1024

    network, engine = UNet(4, shape), TritonEngine(torch.device("cpu"), torch.bfloat16)
    keys, _, counts = sort_voxels(torch.ones(1, 9, 9, 9).nonzero(), network.depth)
    sizes = engine.sizes(counts)
    grid = engine.grid(pad_rows(keys, sizes[0], -1), sizes)
    network(torch.zeros(sizes[0], 4, dtype=engine.dtype), grid).sum().backward()
    return needs


if __name__ == "__main__":
    widest_tiles = UNetShape(16, widths=(128, 16), blocks=(1, 0))
    print(json.dumps(shared_memory(int(sys.argv[1]), widest_tiles)))
