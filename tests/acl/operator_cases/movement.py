from functools import partial

from . import SAME, backward, case, normal, torch, whole

F = torch.nn.functional
X, MATRIX, ROWS = normal(3, 4, 5), normal(4, 5), torch.tensor([3, 0, 2])
INDEX, POINTS = (
    torch.stack([torch.arange(4).roll(n)[:3] for n in (0, 1)])[:, :, None],
    torch.tensor([[2, 1], [0, 3]]),
)

case("InplaceFillScalar", lambda value: torch.full((2, 3), value), 2.75)
case("InplaceFillTensor", lambda value: value.expand(2, 3), torch.tensor([5.0]))
case("InplaceZero", lambda: torch.zeros(2, 3))
case("InplaceOne", lambda: torch.ones(2, 3))
case("InplaceCopy", lambda x: x.expand(2, 3, 4, 5), X)
case("Cast", torch.Tensor.to, X, torch.int8)
case("Cast", torch.Tensor.to, whole(-9, 9, 2, 3), SAME)
case("Arange Range", torch.arange, 1.0, 4.25, 0.5)
case("Arange", torch.arange, 2**60, 2**60 - 7, -3)
case("Linspace", torch.linspace, -1.0, 2.0, 7)
case("LogSpace", torch.logspace, -1.0, 2.0, 7, 3.0)
case("Eye", torch.eye, 3, 4)
case(
    "OneHot",
    lambda x, n, on, off, _: torch.where(F.one_hot(x, n).T == 1, on, off),
    ROWS,
    5,
    torch.tensor([7]),
    torch.tensor([-1]),
    0,
)
case("InplaceFillDiagonal", lambda x, *settings: x.clone().fill_diagonal_(*settings), normal(7, 3), 2.0, True)

case("Permute", torch.permute, X, [2, 0, -2])
case("Flip", torch.flip, X, [0, -1])
case("Tril", torch.tril, X, 1)
case("Triu", torch.triu, X, -1)
case("Diag", torch.diag, MATRIX, 1)
case("Diag DiagFlat", torch.diagflat, normal(3), -1)
case("Flatten", lambda x, _: x.flatten(1), X, 1)
case("Expand", torch.Tensor.expand, normal(3, 1), [2, -1, 4])
case("Repeat", torch.Tensor.repeat, MATRIX, [2, 1, 3])
case("Roll", torch.roll, X, [1, -2], [0, 2])
case("Roll", torch.roll, X, [7], [])
case("ChannelShuffle", F.channel_shuffle, normal(2, 6, 3), 2)
case("Cat", torch.cat, [X, normal(3, 1, 5)], -2)
case("Stack", torch.stack, [X, -X], -1)
case("SplitWithSize", lambda *inputs: list(torch.split(*inputs)), X, [1, 0, 4], 2)
case("SplitTensor", lambda *inputs: list(torch.split(*inputs)), X, 2, -1)
case("Slice", lambda x, *_: x[:, :, -4:99:2], X, 2, -4, 99, 2)
case("SliceV2", lambda x, *_: x[1:3, :, 0:-1:2], X, [0, 1], [-1, 3], [-1, 0], [2, 1])
case(
    "StridedSlice",
    lambda x, *_: x[1, None, ..., :4:2],
    X,
    [1, 0, 0, 3],
    [2, 0, 0, 4],
    [1, 1, 1, 2],
    8,
    0,
    4,
    2,
    1,
)
case("StridedSlice", lambda x, *_: x.flip(0)[:2, 1:, 2], X, [-1, 1, 2], [0, 0, 3], [-1, 1, 1], 0, 2, 0, 0, 4)
case("ConstantPadNd", lambda x, pad, value: F.pad(x, pad, value=value), X, [1, -2, 0, 3], 1.5)
for name, mode in {"Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}.items():
    for rank in (1, 2, 3):
        x, padding, pad = normal(2, 1, *[4] * rank), [1, 3, 2, 0, 1, 1][: 2 * rank], partial(F.pad, mode=mode)
        if mode != "circular":
            case(f"{name}Pad{rank}d", pad, x, padding)
        if (mode, rank) != ("circular", 1):
            case(f"{name}Pad{rank}dBackward", backward(pad), normal(*pad(x, padding).shape), x, padding)

case("IndexSelect", torch.index_select, X, 1, ROWS)
case("GatherV2", lambda x, _, index: x[:, index], X, -2, POINTS - 1)
case(
    "GatherV3",
    lambda x, _, index, *rest: torch.stack([a[:, i] for a, i in zip(x, index, strict=True)]),
    X,
    2,
    whole(0, 5, 3, 2),
    1,
    1,
)
case("Embedding", lambda weight, indices: F.embedding(indices, weight), MATRIX, POINTS)
case("Take", torch.take, X, POINTS * 9 - 10)
case("Gather", lambda x, dim, index: x.gather(dim, index % 4), X, 1, INDEX - 1)
case("GatherNd", lambda x, points, _: x[points[:, 0], points[:, 1]], X, POINTS - 1, True)
case("Index", lambda x, indices: x[tuple(indices)], X, [torch.tensor([[0], [-1]]), ROWS])
case("Index", lambda x, indices: x[:, indices[1]], X, [ROWS[:0], ROWS])
case("Index", lambda x, indices: x[tuple(indices)], X, [X[:, :, 0] > 0])
case("MaskedSelect", torch.masked_select, X, MATRIX > 0)
case("Nonzero", torch.nonzero, X.round())
case("NonzeroV2", lambda x: torch.nonzero(x).T, X.round())
case("RepeatInterleaveWithDim", lambda x, n, dim, _: x.repeat_interleave(n, dim), X, ROWS, 0, 5)
case("RepeatInterleaveIntWithDim", lambda x, n, dim, _: x.repeat_interleave(n, dim), X, 2, -1, 10)
case("RepeatInterleaveInt", lambda x, n, _: x.repeat_interleave(n), X, 2, 120)
case("RepeatInterleave", lambda x, n, _: x.repeat_interleave(n), normal(3, 1), ROWS, 5)
case("RepeatInterleaveTensor", lambda n, _: torch.repeat_interleave(n), ROWS, 5)
case("Scatter", lambda *inputs: torch.scatter(*inputs[:4]), X, 1, INDEX, -X, 0)
case("Scatter", lambda *inputs: torch.scatter_reduce(*inputs[:4], "prod"), X, 1, INDEX // 2, -X, 2)
case("ScatterValue", lambda *inputs: torch.scatter(*inputs[:4], reduce="add"), X, 1, INDEX // 2, 1.5, 1)
case("ScatterAdd", torch.scatter_add, X, 1, INDEX // 2, -X)
case(
    "ScatterNd ScatterNdUpdate",
    lambda x, at, values: x.index_put(tuple(at.T), values),
    X,
    POINTS,
    normal(2, 5),
)
case("IndexCopy", torch.index_copy, X, 1, ROWS, normal(3, 3, 5))
case(
    "IndexAdd",
    lambda *inputs: torch.index_add(*inputs[:4], alpha=inputs[4]),
    X,
    1,
    ROWS // 2,
    normal(3, 3, 5),
    2,
)
case(
    "IndexFill",
    lambda x, dim, index, value: x.index_fill(dim, index[:2], value),
    X,
    1,
    torch.tensor([-1, 0, 9]),
    1.5,
)
case(
    "IndexFillTensor",
    lambda x, dim, index, value: x.index_fill(dim, torch.tensor(index), value),
    X,
    2,
    [4, 0],
    1.5,
)
case("IndexPutImpl", lambda *inputs: torch.index_put(*inputs[:4]), X, [ROWS // 2], MATRIX, True, False)
case(
    "IndexPutImpl", lambda *inputs: torch.index_put(*inputs[:4]), X, [ROWS > 0], normal(2, 4, 5), False, False
)
case("InplacePut", torch.put, X, POINTS // 2 - 1, normal(4), True)
case("InplaceMaskedScatter", torch.masked_scatter, X, MATRIX > 0, normal(60))
case("EmbeddingDenseBackward", torch.ops.aten.embedding_dense_backward, X, whole(0, 5, 3, 4), 6, 2, True)
case(
    "InplaceScatterUpdate",
    lambda x, at, new, _: torch.stack(
        [a.slice_scatter(b, 1, i, i + 2) for a, b, i in zip(x, new, at.tolist(), strict=True)]
    ),
    X,
    ROWS,
    normal(3, 4, 2),
    -1,
)
case(
    "InplaceScatterUpdate",
    lambda x, at, new, _: x.index_put(tuple(at.T), new[:, 0]),
    X,
    POINTS,
    normal(2, 1, 5),
    1,
)
