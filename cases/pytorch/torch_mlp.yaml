title: Llama's MLP block
op: numpy_ops.py:mlp
sweep:
  T: [f32, f16, bf16]
  hidden: {min: 2, max: 14336}
points: [{T: bf16, hidden: 14336}]
inputs:
  x: {shape: [5, 16], dtype: T}
  w_gate: {shape: [hidden, 16], dtype: T}
  w_up: {shape: [hidden, 16], dtype: T}
  w_down: {shape: [16, hidden], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_mlp"}
  - {name: compiled, source: "variants.py:compiled_mlp"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_mlp", where: "hidden in [33, 14336]"}
