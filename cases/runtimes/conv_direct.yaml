title: ggml's direct convolutions, with f16 weights and in 3-D
op: conv
sweep:
  W: [f32, f16]
  form: [planar, depthwise, volume]
  batch: [1, 2]
  width: {min: 3, max: 2100}
  ins: {min: 1, max: 20}
  outs: {min: 1, max: 70}
let:
  group: ins if form == 'depthwise' else 1
inputs:
  x: {shape: "[batch, ins, 3, 4, width] if form == 'volume' else [batch, ins, 4, width]", values: normal}
  w: {shape: "{'planar': [outs, ins, 2, 3], 'depthwise': [ins, 1, 2, 3], 'volume': [outs, ins, 2, 2, 3]}[form]", dtype: W, values: normal}
  b: {shape: ["ins if form == 'depthwise' else outs"], values: normal}
outputs:
  y: {}
precision: {operands: W}
runtimes: [ggml]
