import math
from functools import reduce

from . import SAME, between, case, normal, torch

X, POSITIVE, MATRIX = normal(3, 4, 5), between(0.5, 1.5, 3, 4, 5), normal(4, 5)
TIED, SCALAR = X.round(), torch.tensor(1.5)
HOLED = X.masked_fill(X > 2, math.nan)
SQUARE = normal(2, 4, 4) / 8 + torch.eye(4)


def typed(function):
    return lambda *inputs: function(*inputs[:-1], dtype=inputs[-1])


for x, dims, keep in ((X, [], False), (X, [-1, 0], True), (X, [1], False), (SCALAR, [0], True)):
    case("ReduceSum", typed(torch.sum), x, dims, keep, SAME)
    case("Mean", typed(torch.mean), x, dims, keep, SAME)
    case("Amax", torch.amax, x, dims, keep)
    case("Amin", torch.amin, x, dims, keep)
    case("Aminmax", lambda *inputs: (torch.amin(*inputs), torch.amax(*inputs)), x, dims, keep)
    case("MaxV2", lambda *inputs: torch.amax(*inputs[:3]), x, dims, keep, False)
    case("MeanV2", lambda *inputs: torch.mean(*inputs[:3]), x, dims, keep, False)
for p in (0, 1, 2.5, math.inf, -math.inf):
    case("Norm", torch.linalg.vector_norm, TIED, p, [0, 2], True)
for x, dim in ((TIED, 1), (HOLED, -1), (SCALAR, 0)):
    for flag in (False, True):
        case("ArgMax", torch.argmax, x, dim, flag)
        case("ArgMin", torch.argmin, x, dim, flag)
        case("MaxDim", torch.max, x, dim, flag)
        case("MinDim", torch.min, x, dim, flag)
        case("Argsort", lambda x, dim, down: x.argsort(dim=dim, descending=down, stable=True), x, dim, flag)
        case(
            "Sort", lambda x, _, dim, down: x.sort(dim=dim, descending=down, stable=True), x, True, dim, flag
        )
    case("Cummin", torch.cummin, x, dim)
    case("Median", torch.median, x)
    case("NanMedian", torch.nanmedian, x)

case("MaxV2 MeanV2", lambda x, *_: x, X, [], False, True)
case("ReduceNansum", typed(torch.nansum), HOLED, [1], False, SAME)
case("ReduceLogSum", lambda x, dims, keep, _: x.sum(dims, keep).log(), POSITIVE, [1], True, False)
case("LogSumExp", torch.logsumexp, 50 * X, [0, 2], False)
case("Prod", typed(torch.prod), POSITIVE, SAME)
case("ProdDim", typed(torch.prod), X, 1, True, SAME)
case("Max", torch.max, X)
case("Min", torch.min, X)
case("AminmaxAll", torch.aminmax, X)
case("AminmaxDim", lambda x, dim, keep: torch.aminmax(x, dim=dim, keepdim=keep), X, 1, True)
case("All", torch.all, TIED, [1], False)
case("Any", torch.any, X > 2, [0, 2], True)
case("GlobalAveragePool", lambda x: x.mean((2, 3), True), normal(2, 3, 4, 5))
case("GlobalMaxPool", lambda x: x.amax((2, 3), True), normal(2, 3, 4, 5))
case("Sum", sum, [X, MATRIX, POSITIVE])
case("MaxN", lambda xs: reduce(torch.maximum, xs), [X, MATRIX, POSITIVE])
case("MinN", lambda xs: reduce(torch.minimum, xs), [X, MATRIX, POSITIVE])
case("Trace", torch.trace, MATRIX)
for name, function in {
    "VarCorrection": torch.var,
    "Std": torch.std,
    "VarMean": torch.var_mean,
    "StdMeanCorrection": torch.std_mean,
}.items():
    case(
        name, lambda x, dims, n, keep, f=function: f(x, dims, correction=n, keepdim=keep), X, [0, 2], 2, True
    )
case("Var", torch.var, X, [1], True, False)
case("LinalgVectorNorm", typed(torch.linalg.vector_norm), X, 3, [1], False, SAME)
case("Renorm", torch.renorm, X, 2, 1, 7.5)
case("Cumsum", typed(torch.cumsum), X, 1, SAME)
case("CumsumV2", lambda x, dim, *_: x.sum(dim, True) - x.cumsum(dim), X, -1, True, True)

DISTINCT = torch.arange(60.0).mul(37).remainder(60).reshape(3, 4, 5)
case("Topk", torch.topk, DISTINCT, 2, 1, True, True)
case("Topk", torch.topk, DISTINCT, 3, -1, False, True)
case("Kthvalue", torch.kthvalue, DISTINCT, 2, 1, False)
case("MedianDim", torch.median, DISTINCT, 1, True)
case("NanMedianDim", torch.nanmedian, DISTINCT.masked_fill(DISTINCT > 50, math.nan), 2, False)
for right in (False, True):
    case(
        "Bucketize",
        lambda x, at, _, right: torch.bucketize(x, at, right=right),
        TIED,
        torch.arange(3.0),
        False,
        right,
    )
    case(
        "SearchSorted",
        lambda rows, x, _, right, order: torch.searchsorted(rows, x, right=right, sorter=order),
        TIED,
        TIED.flip(0),
        False,
        right,
        TIED.argsort(),
    )
case("Bincount", torch.bincount, torch.tensor([1, 4, 1]), None, 0)
case("Bincount", torch.bincount, torch.tensor([1, 4, 1]), normal(3), 7)
case("Histc", torch.histc, TIED, 4, -2, 2)
case("Histc", torch.histc, DISTINCT, 7, 0, 0)

for left, right in (
    ((3, 4), (4, 5)),
    ((4,), (4,)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((2, 1, 3, 4), (5, 4, 2)),
):
    case("Matmul", lambda a, b, _: a @ b, normal(*left), normal(*right), 0)
case("Mm", lambda a, b, _: a.half().float() @ b.half().float(), MATRIX, normal(5, 2), 2)
case("Mm", lambda a, b, _: a @ b, normal(3, 0), normal(0, 2), 0)
case("Mv", lambda a, b, _: a @ b, MATRIX, normal(5), 0)
case("BatchMatMul", lambda a, b, _: a @ b, X, normal(1, 5, 2), 0)
for name, shapes in {
    "Addmm": [(2,), (4, 5), (5, 2)],
    "Baddbmm": [(4, 2), (3, 4, 5), (3, 5, 2)],
    "Addbmm": [(4, 2), (3, 4, 5), (3, 5, 2)],
}.items():
    x, a, b = (normal(*shape) for shape in shapes)
    function = getattr(torch, name.lower())
    for addend, beta in ((x, 0.5), (function(x, a, b), 2), (x * math.nan, 0)):
        case(
            name,
            lambda x, a, b, beta, alpha, _, f=function: f(x, a, b, beta=beta, alpha=alpha),
            addend,
            a,
            b,
            beta,
            2,
            0,
        )
case(
    "Addmv", lambda x, a, b, alpha, beta, _: beta * x + alpha * a @ b, normal(4), MATRIX, normal(5), 2, 0.5, 0
)
case(
    "Addr",
    lambda x, a, b, beta, alpha: beta * x + alpha * a[:, None] * b,
    MATRIX,
    normal(4),
    normal(5),
    2,
    0.5,
)
case(
    "Gemm",
    lambda a, b, c, alpha, beta, *_: alpha * a.T @ b + beta * c,
    MATRIX,
    normal(4, 2),
    normal(5, 2),
    2.0,
    0.5,
    1,
    0,
    0,
)
case("Dot", torch.dot, normal(5), normal(5))
case("Ger", torch.outer, normal(5), normal(3))
case(
    "Einsum",
    lambda xs, text: torch.einsum(text, *xs),
    [normal(2, 1, 3, 4), normal(2, 1, 3, 5, 4)],
    "abcd,abced->abce",
)
case("LinalgCross", lambda a, b, dim: torch.linalg.cross(a, b, dim=dim), X, normal(3, 1, 5), 0)
case("Cdist", lambda a, b, p, _: torch.cdist(a, b, p), X, normal(2, 5), 3.0, 0)
case("Inverse", torch.inverse, SQUARE)
case("Logdet", torch.logdet, SQUARE)
case("Slogdet", torch.slogdet, normal(3, 3, 3))
for flags in ((True, False, False), (True, True, False), (False, False, True)):
    case("TriangularSolve", torch.ops.aten.triangular_solve, MATRIX, SQUARE, *flags)
for parts, arrange in ((1, lambda y: y), (2, lambda y: torch.stack(y.flatten(1).chunk(2, 1)))):
    case(
        "TransposeBatchMatMul",
        lambda a, b, *_, f=arrange: f(torch.einsum("mbk,bnk->mbn", a, b)),
        X,
        normal(4, 2, 5),
        [1, 0, 2],
        [0, 2, 1],
        [1, 0, 2],
        0,
        parts,
    )
