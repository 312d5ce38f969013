title: Instance norm
op: instance_norm
sweep:
  T: [f32, f16, bf16]
  L: {min: 2, max: 70000}
inputs:
  x: {shape: [2, 3, L], dtype: T}
  scale: {shape: [3], dtype: T}
  bias: {shape: [3], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_instance_norm"}
  - {name: compiled, source: "variants.py:compiled_instance_norm"}
  - {name: jax, source: "variants.py:jax_instance_norm"}
