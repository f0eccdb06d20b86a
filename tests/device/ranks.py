"""A script: three processes, each on its own card, check the collectives against hand-worked values."""

import os
import sys

import pytest
import torch
import torch.distributed as dist
import torch_npu  # noqa: F401

import jumar

WORLD = 3


def npu(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="npu")


def check_values(rank):
    for dtype in torch.float32, torch.bfloat16, torch.int64:
        x = npu([rank + 1, 10], dtype)
        dist.all_reduce(x)
        assert x.tolist() == [6, 30] and x.device.index == rank
    for op, wanted in (dist.ReduceOp.MAX, 3), (dist.ReduceOp.MIN, 1), (dist.ReduceOp.AVG, 2):
        x = npu(rank + 1)
        dist.all_reduce(x, op)
        assert x.item() == wanted
    x = npu([rank, rank])
    dist.broadcast(x, src=1)
    assert x.tolist() == [1, 1]
    parts, whole = [torch.empty(1, device="npu") for _ in range(WORLD)], torch.empty(WORLD, device="npu")
    dist.all_gather(parts, npu([rank]))
    dist.all_gather_into_tensor(whole, npu([rank]))
    assert torch.cat(parts).tolist() == whole.tolist() == [0, 1, 2]
    own = torch.empty(1, device="npu")
    dist.reduce_scatter_tensor(own, npu([1, 2, 3]) * (rank + 1))
    assert own.item() == 6 * (rank + 1)
    dist.reduce_scatter(own, list(npu([[1], [2], [3]])))
    assert own.item() == 3 * (rank + 1)
    dist.all_to_all_single(whole, npu([0, 1, 2]) + 10 * rank)
    dist.all_to_all(parts, list(npu([[0], [1], [2]]) + 10 * rank))
    assert torch.cat(parts).tolist() == whole.tolist() == [rank, 10 + rank, 20 + rank]
    uneven = torch.empty(WORLD * rank, 2, device="npu")
    dist.all_to_all_single(uneven, torch.full((3, 2), rank + 0.0, device="npu"), [rank] * WORLD, [0, 1, 2])
    assert uneven[:, 0].tolist() == sorted([0, 1, 2] * rank)
    x = npu([rank + 1])
    dist.reduce(x, dst=2)
    assert x.item() == [1, 2, 6][rank]
    objects = [None] * WORLD
    dist.all_gather_object(objects, {"rank": rank})
    assert objects == [{"rank": each} for each in range(WORLD)]
    pair = dist.new_group([0, 2])
    if rank != 1:
        dist.all_reduce(x, group=pair)
        assert x.item() == 7
    dist.barrier()


def check_transfers(rank):
    after, before, got = (rank + 1) % WORLD, (rank - 1) % WORLD, torch.empty(2, device="npu")
    for handle in [dist.irecv(got, before), dist.isend(npu([rank, 5]), after)]:
        handle.wait()
    assert got.tolist() == [before, 5]
    dist.irecv(got, before), dist.isend(npu([7, rank]), after)
    torch.npu.synchronize()
    assert got.tolist() == [7, before]
    if rank == 0:
        dist.send(npu([8, 9]), 2)
    elif rank == 2:
        dist.recv(got, 0)
        assert got.tolist() == [8, 9]


def check_training(rank):
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).to("npu"))
    model(npu([[rank, 1]])).sum().backward()
    assert model.module.weight.grad.tolist() == [[pytest.approx(1), pytest.approx(1)]]


def check_faults(rank):
    for waits in False, True:
        with jumar.capture_findings() as found:
            x = npu([1])
            handle = dist.all_reduce(x, async_op=True)
            if waits:
                handle.wait()
            assert (x + 1).item() == 4
            handle.wait()
        assert [(f.kind, f.severity, "wait()" in f.hint) for f in found] == [("race", "error", True)] * (
            not waits
        )
    with jumar.capture_findings() as found:
        x = (torch.empty if rank == 1 else torch.zeros)(2, device="npu")
        dist.all_reduce(x)
        x.cpu()
    assert [(f.kind, f.severity) for f in found] == [("uninitialized", "error")]
    with pytest.raises(RuntimeError, match="what rank 0 sends is not what rank 1 expects"):
        dist.all_reduce(npu([0] * (1 + rank)))
    with pytest.raises(RuntimeError, match="takes npu tensors"):
        dist.all_reduce(torch.ones(1))
    with pytest.raises(RuntimeError, match="must be contiguous"):
        dist.all_reduce(npu([[1, 2], [3, 4]]).T)
    with pytest.raises(RuntimeError, match=r"all_reduce of torch.\w+32 by SUM, and rank . does not"):
        dist.all_reduce(npu([1], torch.int32 if rank else torch.float32))
    if rank == 0:
        dist.send(npu([1]), 1)
    elif rank == 1:
        with pytest.raises(RuntimeError, match="another size or type"):
            dist.recv(npu([1, 2]), 0)


def check_hints(rank):
    whole, x, side = npu([0] * WORLD), npu([1]), torch.npu.Stream()
    x.neg_()
    with jumar.capture_findings() as found, torch.npu.stream(side):
        dist.all_gather_into_tensor(whole, x)
    assert "side.wait_stream(torch.npu.default_stream())" in found[0].hint
    assert "dist.all_gather_into_tensor" in found[0].sites[-1].text
    torch.npu.synchronize()
    with jumar.capture_findings() as found:
        dist.all_reduce(torch.ones(1, device="npu:0"))
    assert [(f.severity, "set_device" in f.hint) for f in found] == [("warning", True)] * (rank > 0)


def main(rank, meeting_place):
    torch.npu.set_device(rank)
    dist.init_process_group("hccl", f"file://{meeting_place}", rank=rank, world_size=WORLD)
    assert dist.get_backend() == "hccl"
    for check in check_values, check_transfers, check_training, check_faults, check_hints:
        check(rank)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.multiprocessing.start_processes(main, (sys.argv[1],), WORLD, start_method="fork")
    print("done")
