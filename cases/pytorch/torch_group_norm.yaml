title: Group norm
op: group_norm
sweep:
  T: [f32, f16, bf16]
  L: {min: 2, max: 17500}
inputs:
  x: {shape: [2, 8, L], dtype: T}
  scale: {shape: [8], dtype: T}
  bias: {shape: [8], dtype: T}
outputs:
  y: {}
attrs: {num_groups: 2}
kernels:
  - {name: eager, source: "variants.py:eager_group_norm"}
  - {name: compiled, source: "variants.py:compiled_group_norm"}
  - {name: jax, source: "variants.py:jax_group_norm"}
