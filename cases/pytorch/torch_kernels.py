import torch
from torch.nn import functional


def matmul(a: torch.Tensor, b: torch.Tensor, reduced):
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = reduced
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = reduced
    return a @ b


def softmax(x: torch.Tensor):
    return torch.softmax(x, -1)


def layer_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, eps):
    return functional.layer_norm(x, x.shape[-1:], scale, bias, eps)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, is_causal):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=bool(is_causal))
