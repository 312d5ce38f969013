title: Rows as long as a vocabulary, which ggml's Vulkan backend shares between workgroups
op: softmax
sweep:
  cols: [16384, 16385, 50257]
inputs:
  x: {shape: [2, cols], values: [normal, large, outlier]}
outputs:
  y: {}
runtimes: [ggml]
