title: Layer norm
op: layer_norm
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T, layout: rows}
  scale: {shape: [cols], dtype: T}
  bias: {shape: [cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_layer_norm"}
  - {name: compiled, source: "variants.py:compiled_layer_norm"}
  - {name: jax, source: "variants.py:jax_layer_norm"}
