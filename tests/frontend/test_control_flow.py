"""Branches, loops and helpers, against Python running the same text."""

import contextlib
import random
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.verdicts import assert_only_older
from kernel_text import execute, kernel_of, launch, outputs

import jumar.language as pl
from jumar import findings

NAMES = "xyzw"
PLAIN = SimpleNamespace(range=range, section_vector=contextlib.nullcontext)


def in_python(body, a, b, prelude=""):
    text = (
        f"{textwrap.dedent(prelude)}\ndef run(out, a, b):\n{textwrap.indent(textwrap.dedent(body), '    ')}"
    )
    out = [0] * 16
    execute(text, pl=PLAIN)["run"](out, a, b)
    return out


class Writer:
    """Writes random programs whose loops end and whose numbers stay small."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.helpers = []
        self.counters = 0

    def value(self, depth=2):
        pick = self.random.choice
        if depth == 0:
            return pick([*NAMES, "a", "b", str(self.random.randint(-9, 9))])
        first, second = self.value(depth - 1), self.value(depth - 1)
        forms = [f"({first} {pick('+-*&|^')} {second})", f"({first} {pick(['//', '%'])} {pick([3, -4, 8])})"]
        forms += [
            f"({first} if {self.condition(0)} else {second})",
            f"{pick(['min', 'max'])}({first}, {second})",
        ]
        forms += [f"(x, 5, y)[{first} % 3]", f"out[{first} % 16]", first]
        forms += [f"{helper}(out, {first} % 97, {second} % 97)[{pick([0, 1])}]" for helper in self.helpers]
        return pick(forms)

    def condition(self, depth=1):
        pick = self.random.choice
        simple = f"{self.value(depth)} {pick(['<', '==', '>=', '!='])} {self.value(0)}"
        if depth == 0:
            return simple
        other = self.condition(0)
        return pick(
            [simple, f"{simple} and {other}", f"{other} or {simple}", f"not {simple}", "x in (1, y, 3)"]
        )

    def block(self, depth, jumps):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, jumps)]
        return [f"    {line}" for line in lines]

    def statement(self, depth, jumps):
        pick = self.random.choice
        kind = pick(
            ["assign", "assign", "swap", "store", "jump", *["if", "if", "for", "while"] * bool(depth)]
        )
        in_loop = [*jumps, "break", "continue"]
        if kind == "if":
            otherwise = pick([[], ["else:", *self.block(depth - 1, jumps)]])
            return [f"if {self.condition()}:", *self.block(depth - 1, jumps), *otherwise]
        if kind == "for":
            bounds = pick(["3", "x % 4", "-2, y % 5, 2", "1, 6, z % 3 + 1"])
            return [f"for {pick(NAMES)} in pl.range({bounds}):", *self.block(depth - 1, in_loop)]
        if kind == "while":
            self.counters += 1
            n = f"n{self.counters}"
            head = [f"{n} = 0", f"while {n} < 4 and ({self.condition()}):", f"    {n} += 1"]
            return head + self.block(depth - 1, in_loop)
        if kind == "jump":
            return pick([[f"if {self.condition()}:", f"    {pick(jumps)}"]] * 4 + [[pick(jumps)]])
        if kind == "swap":
            return ["{0}, {1} = {1}, {0}".format(*self.random.sample(NAMES, 2))]
        target = pick(NAMES) if kind == "assign" else f"out[{self.random.randrange(12)}]"
        return [f"{target} = {self.value()} % 101"]

    def program(self):
        start, prelude = "    x, y, z, w = a, b, 1, 2", []
        for name in ("first", "second"):
            body = self.block(2, ["return x, w", "return (7, y)"])
            prelude += [f"def {name}(out, a, b):", start, *body, "    return z, x"]
            self.helpers.append(name)
        body = [start, *self.block(3, ["pass", "pass", "pass", "return"]), *self.block(3, ["pass"])]
        return "\n".join(prelude), "\n".join(
            [*body, "    out[12] = x; out[13] = y; out[14] = z; out[15] = w"]
        )


def check_random_program(seed):
    prelude, body = Writer(seed).program()
    kernel = kernel_of(body, prelude=prelude)
    for a, b in [(0, 0), (3, -7), (-5, 2), (11, 4)]:
        assert outputs(kernel, a, b) == in_python(body, a, b, prelude), f"{prelude}\n{body}"


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_agree_with_python(seed):
    check_random_program(seed)


def test_and_does_not_read_the_element_that_its_left_side_guards():
    assert outputs(kernel_of("out[0] = 1 + (a < 16 and out[a] == 0)"), 99)[0] == 1


def test_a_scratch_name_may_change_type_where_nothing_reads_the_old_value():
    body = """
        t = (1, 2)
        for i in pl.range(a):
            t = i * 0.5
            out[i] = t * 4
    """
    assert outputs(kernel_of(body), 3)[:3] == [0, 2, 4]


def test_a_constant_condition_compiles_only_its_branch():
    assert (
        outputs(kernel_of("out[0] = 5 if SIZE > 1 else undefined\nif not SIZE: undefined()", SIZE=2))[0] == 5
    )


@pytest.mark.parametrize("step", [3, -2])
def test_a_run_time_step_may_have_either_sign(step):
    body = "for i in pl.range(4, a, b):\n    out[i] = 1\nout[15] = 10 in pl.range(4, a, b)"
    assert outputs(kernel_of(body), 4 + 3 * step, step)[:15] == in_python(body, 4 + 3 * step, step)[:15]


def test_a_run_time_step_of_zero_is_reported_and_does_not_hang():
    out, [finding] = launch(kernel_of("for i in pl.range(0, 4, a):\n    out[i] = 1"), 0)
    assert (finding.kind, finding.severity, sum(out)) == ("misuse", "error", 0)


def test_helpers_of_constants_may_use_all_of_python():
    prelude = """
        def round_up_to_power(n):
            power = 1
            while power < n:
                power *= 2
            return power
    """
    body = """
        sizes = [round_up_to_power(n) for n in (3, 20)]
        tile = pl.make_tile(pl.TileType(shape=[1, round_up_to_power(20)], dtype=pl.DT_FP32), addr=0)
        out[0] = sizes[a]
        out[1] = tile.shape[1]
        out[2] = {"k": int(np.sqrt(49))}["k"] ** 2
    """
    assert outputs(kernel_of(body, prelude=prelude), 1)[:3] == [32, 32, 49]


def test_methods_partials_lambdas_and_defaults_are_inlined():
    prelude = """
        import functools
        class Scale:
            factor = 3
            def of(self, x, plus=1):
                return x * self.factor + plus
        scale = Scale()
        twice = lambda x: x + x
        shifted = functools.partial(scale.of, plus=10)
    """
    body = "out[0] = scale.of(a); out[1] = twice(a); out[2] = shifted(a)"
    assert outputs(kernel_of(body, prelude=prelude), 4)[:3] == [13, 8, 22]


def test_kernels_from_one_factory_keep_their_own_closures():
    def make(value):
        @pl.jit
        def fill(out: pl.Tensor[[16], pl.DT_INT64], a: pl.DT_INT64, b: pl.DT_INT64):
            with pl.section_vector():
                out[0] = value

        return fill

    assert [outputs(make(value))[0] for value in (3, 4)] == [3, 4]


def test_rebinding_what_a_kernel_read_compiles_it_again():
    config = SimpleNamespace(size=1, inner=0)
    prelude = "def plain():\n    return DEEP + config.inner"
    kernel = kernel_of(
        "out[0] = TOP + config.size + plain()", prelude=prelude, TOP=10, DEEP=100, config=config
    )
    results = [outputs(kernel)[0]]
    for namespace, name in [(kernel.function.__globals__, "TOP"), (kernel.function.__globals__, "DEEP")]:
        namespace[name] *= 2
        results.append(outputs(kernel)[0])
    for name in ("size", "inner"):
        setattr(config, name, 2)
        results.append(outputs(kernel)[0])
    assert results == [111, 121, 221, 222, 224]


@pytest.mark.parametrize(
    ("with_cube", "expected"),
    [(False, [[0, 2, 0, 1], [1, 2, 0, 1]]), (True, [[n, 2, n % 2, 2] for n in range(4)])],
)
def test_block_numbers_follow_the_sections_that_are_reached(with_cube, expected):
    def cube_part():
        with pl.section_cube():
            pass

    @pl.jit
    def numbers(out: pl.Tensor[[4, 8], pl.DT_INT64]):
        if with_cube:
            cube_part()
        with pl.section_vector():
            me = pl.get_block_idx()
            out[me, 0] = me
            out[me, 1] = pl.get_block_num()
            out[me, 2] = pl.get_subblock_idx()
            out[me, 3] = pl.get_subblock_num()

    out = np.zeros((4, 8), np.int64)
    with findings.capture() as found:
        numbers[2](out)
    assert not found
    assert out[: len(expected), :4].tolist() == expected
    assert not out[len(expected) :].any()


def test_code_outside_sections_may_use_the_only_kind_that_is_reached():
    section, with_cube = pl.section_vector, False
    row = pl.TileType(shape=[1, 16], dtype=pl.DT_INT64)

    @pl.jit
    def fill(out: pl.Tensor[[16], pl.DT_INT64], a: pl.DT_INT64, b: pl.DT_INT64):
        tile = pl.make_tile_group(type=row, addrs=0, mutex_ids=[0]).next()
        pl.expands(tile, a)
        pl.store(out, tile, [0])
        if with_cube:
            with pl.section_cube():
                pass
        with section():
            pass

    assert outputs(fill, 7) == [7] * 16


def test_a_register_may_outlive_its_loop_with_a_warning():
    prelude = """
        @pl.vector_function
        def last(tile, count):
            mask = vf.create_mask(pattern=pl.MaskPattern.ALL, dtype=pl.DT_INT32)
            for n in pl.range(count):
                value = vf.full(n, mask, dtype=pl.DT_INT32)
            vf.store_align(tile, value, mask)
    """
    body = """
        kind = pl.TileType(shape=[1, 64], dtype=pl.DT_INT32)
        tile = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0]).current()
        last(tile, a)
        out[0] = tile[0, 63]
    """
    out, found = launch(kernel_of(body, prelude=prelude), 5)
    assert out[0] == 4
    assert_only_older(found, "outside the block")
