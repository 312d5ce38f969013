"""The test of typical error: an output that is inside its bounds, beside simulated kernels on the same data.

A bound allows for the worst luck at every step, so on a long sum a wrong kernel fits inside it. Here a kernel fails
where its errors are far above those of simulations that round at every step. "Far" follows the simulations' own
spread, which is wide where an output has few elements, or where they share their errors.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpudiff.formats import F32, Array
from gpudiff.judge.compare import Comparison, Excess, Target
from gpudiff.judge.statistics import UNWEIGHTED, WHOLE, Figures, Statistics, flat
from gpudiff.oracle import Reference
from gpudiff.oracle.reference import Region, part_of
from gpudiff.oracle.simulation import Kind, Simulation
from gpudiff.parallel import in_shares
from gpudiff.text import percent

Seen = dict[Kind, list[Figures]]  # the simulations so far

MARGIN = 1.75  # times the RMS error of the simulations, where they all agree
_BIAS_MARGIN = 1.25  # times the bias that constants, truncation or the data's own grid can cause
# Among so many elements, a bias comes from the few roundings that they share. Those are bounded, and so is it.
_MANY, _BIAS_RANGE = 256, 2  # times the largest in all the simulations
_NOISY = 0.1  # errors that are this share of the output say nothing of its scale
_BIAS_FLOOR = 0.25  # of one rounding or of the RMS error, as roundings of a few distinct values do not average out
# A kernel fails this many deviations above the mean of so many shuffled simulations. By Student's t, chance goes so
# far about 3 times in a million, or less. The margin comes on top.
_DEVIATIONS = {4: 100, 8: 15, 16: 7.5, 32: 5.5}
_WELL_INSIDE = 0.7 * min(_DEVIATIONS.values())
# Most kernels are no worse than the first, so the rest are made only as needed.
_SIMULATIONS: list[tuple[Kind, int]] = [("literal", 0), ("shuffled", 0), ("leaning", 0), ("shuffled", 1)]
_SIMULATIONS += [("literal", 1), ("literal", 2), ("leaning", 1), ("leaning", 2)]
_SIMULATIONS += [("shuffled", number) for number in range(2, max(_DEVIATIONS))]
_SAMPLED_REGIONS = 4
_PLAINLY_MORE = 20.0  # times the RMS error of the first few
_CHUNK = 1 << 20  # elements of an output that are tested together


class Yardstick:
    """The errors of correct kernels in some blocks of one output."""

    def __init__(self, reference: Reference, output: int, regions: Sequence[Region]) -> None:
        self.reference, self.output, self.regions = reference, output, regions
        dtype, model = reference.outputs[output], reference.model
        blocks = [block for region in regions if (block := reference.block(region)[output])]
        assert dtype is not None
        self.applies = not dtype.coarse and not any(block.trace.erratic for block in blocks)
        self.statistics = Statistics([Target(block, dtype) for block in blocks])
        self.unit = max(dtype.unit, model.steps.unit)
        self.least = self.statistics.of(self.statistics.value * (1 + F32.unit)).squares
        self._made: list[Figures] = []

    def _stages(self) -> Iterator[Seen]:
        """The simulations so far, after each one more."""
        seen: Seen = {"literal": [], "shuffled": [], "leaning": []}
        for i, (kind, number) in enumerate(_SIMULATIONS):
            if i == len(self._made):
                runs = (self.reference.simulate(region, Simulation(kind, number)) for region in self.regions)
                # No correct kernel is outside its budget, though a simulation of a lasting error may be.
                self._made.append(self.statistics.of(flat([run[self.output] for run in runs]), most=1))
            seen[kind].append(self._made[i])
            yield seen

    def _limits(self, seen: Seen, deviations: float) -> Figures:
        return Figures(self._most_squares(seen, deviations), self._most_bias(seen, deviations))

    def _most_squares(self, seen: Seen, deviations: float) -> Array:
        def largest(kind: Kind) -> Array:
            return np.asarray(np.max([self.least, *(figures.squares for figures in seen[kind])], 0))

        luck = 0
        if shuffled := seen["shuffled"]:
            roots = np.cbrt([figures.squares for figures in shuffled])  # these are nearly normal (Wilson and Hilferty)
            luck = (roots.mean(0) + (deviations * roots.std(0, ddof=1) if deviations else 0)) ** 3
        return np.asarray(MARGIN**2 * np.maximum(largest("literal"), luck + largest("leaning")))

    def _most_bias(self, seen: Seen, deviations: float) -> float:
        noises = np.sqrt([f.squares[WHOLE] / self.statistics.signal for f in (*seen["literal"], *seen["shuffled"])])
        # In f32, another formula's lasting errors are as large as the roundings that a bias would have to beat.
        if self.unit == F32.unit or not noises.max() < _NOISY:
            return np.inf
        sizes = {kind: np.abs([figures.bias for figures in some]) for kind, some in seen.items()}
        luck = max(deviations, MARGIN) * np.sqrt(np.mean(sizes["shuffled"] ** 2)) if seen["shuffled"] else 0
        if len(seen["shuffled"]) == max(_DEVIATIONS) and self.statistics.value.size >= _MANY:
            luck = min(luck, _BIAS_RANGE * sizes["shuffled"].max())
        literal, leaning = _BIAS_MARGIN * sizes["literal"].max(), _BIAS_MARGIN * sizes["leaning"].max(initial=0)
        return float(_BIAS_FLOOR * max(self.unit, noises[0]) + max(literal, leaning + luck))

    def excess(self, values: Array) -> Excess | None:
        """What is too large in a kernel's errors, if anything is."""
        figures = self.statistics.of(values)
        for seen in self._stages():
            enough = len(seen["shuffled"]) >= 8  # to guess the last limit, and stop where it is well away
            if _within(figures, self._limits(seen, _WELL_INSIDE if enough else 0)):
                break
            deviations = _DEVIATIONS.get(len(seen["shuffled"]))
            if deviations and not _within(figures, limits := self._limits(seen, deviations)):
                return self._explained(values, figures, limits, self._limits(seen, 0))
        return None

    def share(self, values: Array, up_to: Kind = "leaning") -> float:
        """The RMS error of these values over that of the simulations, up to the first of one kind."""
        usual = self._limits(next(seen for seen in self._stages() if seen[up_to]), 0).squares
        ratios = self.statistics.of(values).squares / np.maximum(usual, 1e-300)
        return MARGIN * float(np.sqrt(ratios[[WHOLE, UNWEIGHTED]].max()))

    def rejects_zeros(self) -> bool:
        zeros = np.zeros_like(self.statistics.value)
        return self.share(zeros) > _PLAINLY_MORE or self.excess(zeros) is not None

    def _explained(self, values: Array, figures: Figures, limits: Figures, usual: Figures) -> Excess:
        statistics = self.statistics
        over = np.flatnonzero(figures.squares > limits.squares)
        # A bias is named where it is most of the error, as it then points to a scale.
        from_bias = statistics.signal * figures.bias**2
        if abs(figures.bias) > limits.bias and (not over.size or 2 * from_bias > figures.squares[WHOLE]):
            size = f"{percent(figures.bias)} too {'large' if figures.bias > 0 else 'small'} on average"
            words = f"is {size}, where rounding explains about {percent(usual.bias)}"
            return Excess(words, self.regions, statistics.slope * statistics.weight, limits.bias, signed=True)
        weights, place = statistics.weights(first := int(over[0]), values)
        ratio = MARGIN * np.sqrt(figures.squares[first] / max(usual.squares[first], 1e-300))
        words = f"has {min(ratio, 1e9):,.1f} times the RMS error of the least accurate correct kernel{place}"
        return Excess(words, self.regions, weights, float(limits.squares[first]), signed=False)


def _within(figures: Figures, limits: Figures) -> bool:
    return bool((figures.squares <= limits.squares).all() and abs(figures.bias) <= limits.bias)


def share_of_typical(reference: Reference, arrays: Sequence[Array | None]) -> float:
    """The RMS error of the least accurate output, over that of rounding to nearest at the reference's precision."""
    shares, regions = [0.0], reference.regions[:_SAMPLED_REGIONS]
    with np.errstate(all="ignore"):
        for output, array in enumerate(arrays):
            if array is not None and array.size and (dtype := reference.outputs[output]) and dtype.is_float:
                shares.append(Yardstick(reference, output, regions).share(_of(array, regions), "shuffled"))
    return max(shares)


def _of(array: Array, regions: Sequence[Region]) -> Array:
    return flat([part_of(array, region) for region in regions])


def judge_typical(reference: Reference, output: int, answers: Sequence[tuple[Array, Comparison]]) -> None:
    """Adds to the comparisons of those answers that are inside their bounds."""
    pending = [(array, part) for array, part in answers if not part.miss and (part.suspect or part.passes_zeros)]
    if not pending:
        return
    regions, step = reference.regions, max(1, _CHUNK * len(reference.regions) // max(pending[0][0].size, 1))

    def judge(starts: Sequence[int]) -> list[tuple[Comparison, Excess]]:
        found: list[tuple[Comparison, Excess]] = []
        with np.errstate(all="ignore"):
            for yardstick in (Yardstick(reference, output, regions[start : start + step]) for start in starts):
                for array, part in pending if yardstick.applies else ():
                    unsettled = part.suspect and all(part is not failed for failed, _ in found)
                    if unsettled and (excess := yardstick.excess(_of(array, yardstick.regions))):
                        found.append((part, excess))
                    if part.passes_zeros and yardstick.rejects_zeros():
                        part.tells_from_zero = True
        return found

    starts = range(0, len(regions), step)
    for share in in_shares(judge, starts, at_least=2) if reference.threaded else [judge(starts)]:
        for part, excess in share:
            part.excess = part.excess or excess
