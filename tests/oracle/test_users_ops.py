"""Ops as people write them. Each gets plain numpy's value and a tight budget, or a clear error."""

import copy
import functools
import math

import numpy as np
import pytest
import scipy.special
from numpy import zeros
from support.emulation import as_input, fails, judge, passes

import gpudiff
from gpudiff import formats
from gpudiff.errors import UserError
from gpudiff.ops import Op
from gpudiff.oracle import PrecisionModel, Reference

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((2, 6, 8), np.float32)
CODES = RNG.integers(6, size=(6, 8), dtype=np.uint8)
TABLE = np.linspace(0.1, 1, 8)


def loops(x, w):
    out = np.zeros((6, 6), dtype=np.float32)
    for i in range(6):
        for j in np.arange(6):
            total = 0.0
            for k in range(8):
                total += x[i, k] * w[j][k]
            out[i, j] = total
    return out


def accumulates_in_place(x):
    total = zeros(8)
    for row in x:
        total += row * row
    total /= len(x)
    return total


def accumulates_into_elements(x, codes):
    bins = np.zeros(6, x.dtype)
    for i, j in np.ndindex(x.shape):
        bins[codes[i, j]] += x[i, j]
    return bins


def out_buffers(x):
    y = np.empty_like(x)
    np.subtract(x, x.max(axis=1, keepdims=True), out=y)
    np.exp(y, out=y)
    total = np.empty((6, 1))
    np.sum(y, axis=1, keepdims=True, out=total, dtype=np.float64)
    return np.divide(y, total, out=np.zeros(y.shape), where=total > 0)


def changes_its_input(x):
    before = x[1]
    x *= 3
    x[0][2:4] = 0.1
    x.T[0] /= 7
    return x + before


def writes_through_an_early_view(x):
    y = np.zeros(x.shape)
    flat, half = y.reshape(-1), y[:3]
    y[...] = np.exp(x)
    half += 1
    return flat


def masks(x):
    y = x * 1.1
    y[y < 0] = 0
    y[y > 1] *= 0.3
    return y


def doubtful_mask(x):
    y = x * 1.1
    y[y > 1.1 * x[0, 0]] = 1.1 * x[0, 0]
    return y


def online_softmax(x):
    rows = []
    for row in x:
        top, total = -math.inf, 0.0
        for value in row:
            new = max(top, value)
            total = total * math.exp(top - new) + math.exp(value - new)
            top = new
        rows.append([math.exp(value - top) / total for value in row])
    return np.array(rows)


def causal_attention(x, w):
    scores = np.einsum("id,jd->ij", x, w) / np.sqrt(x.shape[-1])
    scores = np.where(np.tril(np.ones((6, 6), bool)), scores, np.finfo(x.dtype).min)
    weights = np.exp(scores - scores.max(-1)[:, None])
    return (weights / weights.sum(-1)[:, None]).dot(w)


def additive_mask(x, w):
    scores = x @ w.T + np.triu(np.full((6, 6), -np.inf), 1)
    weights = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
    return weights / np.sum(weights, axis=-1, keepdims=True)


def rope(x):
    angles = np.outer(np.arange(6), 1.0 / 10000 ** (np.arange(0, 8, 2) / 8))
    a, b = np.split(x, 2, axis=-1)
    return np.concatenate((a * np.cos(angles) - b * np.sin(angles), a * np.sin(angles) + b * np.cos(angles)), axis=-1)


def routes(x, w):
    chosen = np.argsort(-x, axis=-1)[:, :2]
    return np.take_along_axis(w, chosen, -1) * np.exp(x[np.arange(6)[:, None], chosen])


def keeps_the_top(x):
    y = np.zeros_like(x)
    chosen = np.argpartition(x, -3, axis=1)[:, -3:]
    np.put_along_axis(y, chosen, np.take_along_axis(x, chosen, 1), 1)
    return y


def scatters(x, codes):
    y = np.ones(6)
    np.add.at(y, codes, x)
    np.maximum.at(y, codes[0], x[0])
    return y


def quantises(x):
    scale = np.abs(x).max(-1, keepdims=True) / 127
    return np.clip(np.round(x / scale), -127, 127).astype(np.int8).astype(np.float32) * scale


def fills(x):
    y = copy.deepcopy(x)
    y[0].fill(0.3)
    np.copyto(y, x / 3, where=x > 0)
    return y


STYLES = [
    *(loops, accumulates_in_place, accumulates_into_elements, out_buffers, changes_its_input, masks, doubtful_mask),
    *(writes_through_an_early_view, online_softmax, causal_attention, additive_mask, rope, routes, keeps_the_top),
    *(scatters, quantises, fills),
    lambda x: np.asarray(x, dtype=np.float64) ** 3 + np.ascontiguousarray(x.T).T,
    lambda x: (x.astype("float32") / 3).astype(x.dtype),
    lambda x: (x - x.mean(-1, keepdims=True, dtype=np.float32)) / (x.var(-1, keepdims=True) + 1e-5) ** 0.5,
    lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True) + x.std(ddof=1),
    lambda x: 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    lambda x: scipy.special.erf(x) + scipy.special.expit(x) + scipy.special.erfc(x) + scipy.special.ndtr(x),
    lambda x: sum(row.item(0) * row for row in x),
    lambda x: np.array([sum(row) for row in x.tolist()]),
    lambda x: x * (x > 0) + 0.1 * x * ~(x > 0) + (x > 1).sum() + ((x > 0) ^ (x > 1)),
    lambda x: np.select([x < -1, x < 1], [0.1, x * x], np.polyval([0.3, 2, 1], x)),
    lambda x: np.median(x, axis=1) + np.ptp(x, axis=1) + np.sort(x)[:, 2] + np.median(x),
    lambda x: np.maximum.accumulate(x, axis=1) + np.cumsum(x, axis=1) + np.add.accumulate(x) + np.cumprod(x, 1),
    lambda x: np.subtract.outer(x[0], TABLE) + np.average(x, axis=0, weights=np.arange(1, 7)),
    lambda x: np.append(np.pad(x, 1, mode="reflect"), np.pad(x, ((1, 0), (0, 2)), constant_values=0.1)),
    lambda x: np.convolve(x[0], x[1], mode="same") + np.diff(x.ravel())[:8],
    lambda x: np.nan_to_num(x / 3) + np.sum(x, axis=0, where=x > 0) + np.nanmax(x) + np.nansum(x),
    lambda x: np.eye(8)[x.argmax(1)] * x + np.cbrt(x),
    lambda x: x[x > 0].mean() + x[np.nonzero(x < 0)].sum() + x.flat[3],
    lambda x: np.sum([x, x * x], axis=0) + np.max([x, -x], axis=0) + np.mean((x, x), 0),
    lambda x: np.hypot(*np.meshgrid(x[0], np.arange(1.0, 4))) / np.prod(x.shape),
    lambda x, w: np.tensordot(x, w, axes=(1, 1)) + np.einsum("...k,jk->...j", x, w, optimize=True) + np.inner(x, w),
    lambda x, codes: (codes.astype(np.int32) - 8) * x + (codes >> 1 & 1) / 3 + codes.view(np.int8).mean(),
    lambda x, codes: x[codes] + TABLE[codes][..., None] + np.take(TABLE, codes)[..., None] + x[codes[:1, 0]],
    lambda x, codes: x[: int(codes.max()), : codes[0, 0] + 1] * float(codes.sum()),
    lambda x, codes: np.bincount(codes.ravel(), weights=x.ravel(), minlength=7),
]


def arguments(function):
    return {name: {"x": X, "w": W, "codes": CODES}[name] for name in Op("", function).parameters}


@pytest.mark.parametrize("function", STYLES, ids=lambda f: f"{f.__name__}-{f.__code__.co_firstlineno}")
def test_a_style_gets_a_tight_budget(function):
    given = arguments(function)
    answer = np.asarray(function(**{name: array.copy() for name, array in given.items()}), np.float32)
    assert passes(function, answer, **given)
    assert np.mean(judge(function, answer * np.float32(1.001), **given)[answer != 0] > 1) > 0.8
    assert all(np.array_equal(a, b) for a, b in zip(given.values(), arguments(function).values(), strict=True))


def into_a_plain_array(x):
    TABLE.copy()[:] = x[0]


REFUSED = {
    "plain array, number": [
        lambda x: float(x[0, 0]),
        lambda x: np.float32(x),
        lambda x: math.gamma(x[0, 0]),
        lambda x: scipy.special.softmax(x),
        lambda x: TABLE[(x[0] / x[0] * 2).astype(int)],
        into_a_plain_array,
    ],
    "plain array would drop": [lambda x: np.exp(x[0], out=TABLE.copy()), lambda x: np.add.at(TABLE.copy(), 0, x[0, 0])],
    "no budget for np.fft": [lambda x: np.fft.fft(x)],
    "no budget for np.gammaln": [lambda x: scipy.special.gammaln(x)],
    "outcome of this comparison": [lambda x: 1 if x[0, 0] / 3 * 3 > x[0, 0] else 0, lambda x: x[x / 3 * 3 > x]],
    "complex": [lambda x: x * np.exp(1j * TABLE)],
    "bits": [lambda x: x.view(np.float16)],
    "these arguments": [lambda x: x.sum(dtype=np.float16)],
    "tied": [lambda x: TABLE[np.argmax(x * 0)]],
}


@pytest.mark.parametrize(("text", "function"), [(text, f) for text, some in REFUSED.items() for f in some])
def test_dropping_the_budget_is_an_error_at_its_line(text, function):
    op = Op("mine", function, file=__file__)
    with pytest.raises(UserError, match=text) as caught:
        Reference(op, {"x": as_input(X)}, {}, [formats.F32], PrecisionModel("opencl"))
    assert 0 <= caught.value.place.line - function.__code__.co_firstlineno <= 1


def test_numpy_is_plain_outside_the_op():
    op = Op("mine", loops, file=__file__)
    assert list(op.parameters) == ["x", "w"]
    assert type(np.zeros(3)) is type(zeros(3)) is type(op.function(x=X, w=W)) is np.ndarray


def test_a_step_leaves_its_operands_alone():
    def twice(x):
        y = x * 1.1
        y / 1024
        return y

    assert passes(twice, X * np.float32(1.1), x=X)


TIED = np.float32([[1, 5, 5, 0, 5], [4, 3, 2, 1, 0]])


@pytest.mark.parametrize(
    "top_two",
    [
        lambda x: np.argsort(-x)[:, :2].astype(np.int32),
        lambda x: x.argsort(axis=1)[:, ::-1][:, :2].copy(),
        lambda x: np.argsort(-x.T, axis=0)[:2].T,
    ],
)
def test_ties_survive_movement(top_two):
    for first in ([1, 2], [4, 1], [2, 4]):
        assert passes(top_two, np.int32([first, [0, 1]]), x=TIED)
    for first in ([1, 1], [2, 2], [4, 4], [1, 0], [1, 5], [-1, 1]):
        assert fails(top_two, np.int32([first, [0, 1]]), x=TIED)
    assert fails(top_two, np.int32([[1, 2], [1, 0]]), x=TIED)


def test_a_stable_sort_has_one_answer():
    check = functools.partial(passes, lambda x: np.argsort(x, kind="stable"), x=TIED[0])
    assert check(np.int32([3, 0, 1, 2, 4]))
    assert not check(np.int32([3, 0, 2, 1, 4]))


@pytest.mark.parametrize(
    "function", [lambda x, w: w[np.arange(2), x.argmax(1)], lambda x, w: (x.argmax(1) + np.arange(2) * 5) * 1.0]
)
def test_what_follows_from_a_tie_is_not_judged(function):
    w = np.arange(10, dtype=np.float32).reshape(2, 5)
    tied, clear = judge(function, np.float32([4, 6]), x=TIED, w=w)
    assert np.isnan(tied)
    assert clear > 1


@pytest.mark.parametrize(
    "function",
    [lambda x, w: x[np.abs(x).argmax()], lambda x, w: w[np.abs(x).argmax()]],
    ids=["the signed largest magnitude", "values that agree by chance"],
)
def test_a_tie_between_different_values_is_not_judged(function):
    assert np.isnan(judge(function, np.float32(-2), x=np.float32([2, -2, 1]), w=np.float32([2, -2, 0])))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_tie_picks_the_same_values_from_what_it_ranked(axis):
    x = np.float32([[1, 5, 5], [1, 5, 0]])
    expected = np.flip(np.sort(x, axis), axis)
    assert passes(lambda x: np.take_along_axis(x, np.argsort(-x, axis), axis), expected, x=x)


@pytest.mark.parametrize(
    "product",
    [
        lambda a, b: a @ b,
        lambda a, b: np.matmul(a, b),
        lambda a, b: np.dot(a, b),
        lambda a, b: np.einsum("ik,kj", a, b),
        lambda a, b: np.tensordot(a, b, 1),
        lambda a, b: (a[..., None] * b).sum(1, dtype=np.int32),
    ],
)
def test_a_product_of_integers_is_exact(product):
    a, b = np.full((2, 4000), 255, np.int32), np.full((4000, 3), 255, np.int32)
    assert gpudiff.check(a @ b, product, a, b).status == "pass"
    assert gpudiff.check(a @ b + 1, product, a, b).status == "fail"


@pytest.mark.parametrize("op", ["matmul_integer", "conv_integer"])
def test_a_built_in_product_of_integers_is_exact(op):
    shapes = [(1, 4000), (4000, 1), (1, 1)] if op == "matmul_integer" else [(1, 4000, 1), (1, 4000, 1), (1, 1, 1)]
    a, b, y = (np.full(shape, 255, np.uint8) for shape in shapes)
    right = y.astype(np.int32) * 255 * 4000
    assert [gpudiff.check(right + off, op, a, b).status for off in (0, 1)] == ["pass", "fail"]
