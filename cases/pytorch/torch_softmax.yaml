title: Softmax
op: softmax
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T, layout: any}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_softmax"}
  - {name: compiled, source: "variants.py:compiled_softmax"}
  - {name: jax, source: "variants.py:jax_softmax"}
