"""For each case torch_OP.yaml, the kernels eager_OP, compiled_OP and jax_OP. A missing library skips its own."""

import os
from importlib.util import find_spec
from pathlib import Path

OPS = [path.stem.removeprefix("torch_") for path in Path(__file__).parent.glob("torch_*.yaml")]


def define(variant, make):
    globals().update({f"{variant}_{op}": make(op) for op in OPS})


def skip(variant, library):
    def kernel():
        raise NotImplementedError(f"{library} is not installed")

    define(variant, lambda op: kernel)


if find_spec("torch"):
    import torch
    import torch.fx.experimental._config
    import torch_kernels

    # Past its recompile limit, dynamo would run the function eagerly.
    torch._dynamo.config.recompile_limit = 64
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    # Axes that happen to be equal would share a symbol, and cost a recompile when they part.
    torch.fx.experimental._config.use_duck_shape = False
    define("eager", lambda op: getattr(torch_kernels, op))
    define("compiled", lambda op: torch.compile(getattr(torch_kernels, op), dynamic=True, fullgraph=True))
else:
    skip("eager", "torch")
    skip("compiled", "torch")

if find_spec("jax"):
    # Otherwise JAX takes most of the memory of the GPU that it shares with PyTorch.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import jax_kernels

    define("jax", lambda op: jax.jit(getattr(jax_kernels, op)))
else:
    skip("jax", "jax")
