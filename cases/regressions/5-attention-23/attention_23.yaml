title: ONNX Attention, opset 23
origin: https://github.com/microsoft/onnxruntime/pull/26466
op: attention
sweep:
  E: [f32, f16, bf16]
  # Options are ranges too, so that they are covered in pairs and not crossed in full.
  merged: {min: 0, max: 1}      # 1: q, k, v and y are [B, S, H * D]
  causal: {min: 0, max: 1}
  capped: {min: 0, max: 1}
  mask: {min: 0, max: 2}        # none, added, boolean
  mask_rank: {min: 2, max: 4}
  mode: {min: 0, max: 3}        # the stage that qk shows
  B: {min: 1, max: 2}
  Hkv: {min: 1, max: 3}
  G: {min: 1, max: 2}           # query heads to a KV head
  Sq: {min: 1, max: 5}
  Skv: {min: 1, max: 40}
  P: {min: 0, max: 40}
  D: {min: 1, max: 20}
  Dv: {min: 1, max: 40}
points:
  - {causal: 1, Skv: 2}                                 # causal-bottom-right
  - {causal: 1, P: 1}                                   # causal-ignores-past
  - {mask: 1, mask_rank: 3, Hkv: 2, Sq: 2, Skv: 3}      # mask-per-batch
  - {merged: 1, Hkv: 2, Sq: 2, Skv: 2}                  # layouts-swapped
  - {capped: 1, mask: 2, Sq: 4, Skv: 5}                 # softcap-ignored, softcap-after-mask
  - {Hkv: 2, G: 2}                                      # kv-head-modulo
deep_points:
  - {E: f16, merged: 1, causal: 1, Hkv: 8, G: 3, Sq: 256, Skv: 256, D: 128, Dv: 128}    # Phi-4-mini, a prompt
  - {merged: 1, causal: 1, Hkv: 8, G: 3, P: 2047, D: 128, Dv: 128}                      # and one more token
let:
  H: Hkv * G
  T: P + Skv
  scale: 1 / sqrt(D)
  softcap: 4.0 if capped else 0.0
inputs:
  q: {shape: "[B, Sq, H * D] if merged else [B, H, Sq, D]", dtype: E}
  k: {shape: "[B, Skv, Hkv * D] if merged else [B, Hkv, Skv, D]", dtype: E}
  v: {shape: "[B, Skv, Hkv * Dv] if merged else [B, Hkv, Skv, Dv]", dtype: E}
  attn_mask:
    shape: "{2: [Sq, T], 3: [H, Sq, T], 4: [B, H, Sq, T]}[mask_rank]"
    dtype: bool if mask == 2 else E
    where: mask
  past_key: {shape: [B, Hkv, P, D], dtype: E, where: P}
  past_value: {shape: [B, Hkv, P, Dv], dtype: E, where: P}
outputs:
  y: {}
  present_key: {}
  present_value: {}
  qk: {}
attrs:
  is_causal: =causal
  q_num_heads: =H
  kv_num_heads: =Hkv
  qk_matmul_output_mode: =mode
kernels:
  - name: wgsl
    source: attention_23.wgsl
    where: [E == f32, T <= 2048]
    passes:
      - {entry: append, groups: [T, Hkv, B]}
      - {entry: attend, groups: [Sq, H, B]}
  - &opencl
    name: opencl
    source: attention_23.cl
    defines: {HALF: =E == f16, BFLOAT: =E == bf16}
    group_size: [32]
    passes:
      - {entry: append, groups: [T, Hkv, B]}
      - {entry: attend, groups: [Sq, H, B], args: {scores: {elements: T}}}
  - name: cuda
    source: attention_23.cu
    group_size: [64]
    passes:
      - entry: '="append<" + ("__nv_bfloat16" if E == bf16 else ctype(E)) + ">"'
        groups: [T, Hkv, B]
      - entry: '="attend<" + ("__nv_bfloat16" if E == bf16 else ctype(E)) + ">"'
        groups: [Sq, H, B]
        shared_bytes: 4 * T
  - &fault
    <<: *opencl
    name: causal-bottom-right
    defines: {CAUSAL_BOTTOM_RIGHT: true}
    where: E == f32
    expect: fail
    note: Offsets the causal triangle by T - Sq, which differs from the past's length in cross-attention.
  - <<: *fault
    name: causal-ignores-past
    defines: {CAUSAL_IGNORES_PAST: true}
    note: Does not offset the causal triangle by the past's length.
  - <<: *fault
    name: mask-per-batch
    defines: {MASK_PER_BATCH: true}
    note: Takes the first axis of a rank-3 mask for the batch, not the head.
  - <<: *fault
    name: layouts-swapped
    defines: {LAYOUTS_SWAPPED: true}
    note: Indexes 3D tensors as if they were 4D, and the reverse.
  - <<: *fault
    name: softcap-ignored
    defines: {SOFTCAP_IGNORED: true}
    note: A neighbour of upstream's faults; its kernel refused a softcap.
  - <<: *fault
    name: softcap-after-mask
    defines: {SOFTCAP_AFTER_MASK: true}
    note: A neighbour of upstream's faults. The cap turns -inf into a finite score, so hidden keys get weight.
  - <<: *fault
    name: kv-head-modulo
    defines: {KV_HEAD_MODULO: true}
    note: Gives query head h the KV head h mod Hkv, as ONNX's reference once did.
runtimes:
  - {name: onnxruntime, where: [E == f32, Sq == 2, Skv == 3, P == 0, D == 1, Dv == 1]}
