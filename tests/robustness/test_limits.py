"""Each limit refuses at the user's line, within caps on memory and time, and the next launch works."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from kernel_files import output_of

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
TILE = "t = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addr=0)"
GROUP = "pl.make_tile_group(type=pl.TileType(shape=[1, 8], dtype=pl.DT_FP32), addrs=0, depth={})"
VECTOR, THREADS = "@pl.vector_function\n", '@pl.vector_function(mode="simt", max_threads={})\n'


def kernel(body, before="", launch="kernel[1](out)"):
    head = "@pl.jit\ndef kernel(out: pl.Tensor[[8], pl.DT_INT64]):\n    with pl.section_vector():\n"
    return f"{before}\n{head}{textwrap.indent(body, ' ' * 8)}\n{launch}\n"


def helpers(depth, leaf, calls=2, decorator=""):
    bodies = [leaf, *("; ".join([f"h{level}(x)"] * calls) for level in range(depth))]
    return "".join(f"{decorator}def h{level}(x):\n    {body}\n" for level, body in enumerate(bodies))


# By the start of its row on the page.
BEYOND = {
    "Helpers nested": kernel("h40(out)", helpers(40, "x[0] = 1", calls=1)),
    "Statements and expressions": kernel("h30(out)", helpers(30, "pl.get_block_num()")),
    "Steps that": kernel(f"h9({GROUP.format(4096)})", helpers(9, "pl.set_validshape(x, [1, 4])")),
    "Code of one": kernel(
        f"{TILE}\nh10(t)", helpers(10, "a = vf.exp(vf.load_align(x), vf.create_mask())", 2, VECTOR)
    ),
    "Loads and stores": kernel(
        f"{TILE}\nh10(t)",
        helpers(10, "a = vf.gather(x, vf.arange(0, pl.DT_UINT32), vf.create_mask())", 2, VECTOR),
    ),
    "Constant loop bounds": kernel(
        f"{TILE}\nf(t)", f"{VECTOR}def f(t):\n  for i in pl.range(65536):\n    pass"
    ),
    "Threads of": kernel("f[4096](out)", f"{THREADS.format(2048)}def f(x):\n    x[0] = 1"),
    "Scalars in": kernel("a = pl.array(2**40, dtype=pl.DT_INT64)"),
    "Items in": kernel("a = [out[0]]\n" + "a = a + a\n" * 50),
    "Bits in a compile-time": kernel("out[0] = 9**9**9"),
    "Tiles in": kernel(f"g = {GROUP.format(2**40)}"),
    "Rank of": kernel("t = pl.make_tensor(out, [1] * 17)"),
    "`preload`": "pl.pipeline.PipelineConfig(preload=65)",
    "Bits in a tiling key": "pl.jit(tiling_key=type('K', (), {'a': Field(bits=65, values=[0])}))",
    "Blocks": kernel("out[0] = 1", launch="kernel[65536](out)"),
    "Elements that": kernel("pl.dump_data(pl.make_tensor(out, [2**20, 2**20]))"),
}
WITHOUT_A_KERNEL_LINE = {"`preload`", "Bits in a tiling key", "Blocks", "Elements that"}
PROGRAM = """\
import json, pathlib, runpy
from counting import np, pl, works
from pypto_pro.runtime.tilingkey import TilingKeyField
from jumar.base.errors import PyptoProError

endings = {}
for path in pathlib.Path().glob("case*.py"):
    try:
        runpy.run_path(str(path), dict(pl=pl, vf=pl.Vf, Field=TilingKeyField, out=np.zeros(8, np.int64)))
    except PyptoProError as error:
        endings[path.stem] = error.message, error.location and error.location.file, works()
print(json.dumps(endings))
"""


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for number, text in enumerate(BEYOND.values()):
        (folder / f"case{number}.py").write_text(text)
    return json.loads(output_of(folder, PROGRAM))


def test_each_refusal_gives_the_number_that_the_page_does(endings):
    for number, row in enumerate(BEYOND):
        message, file, next_launch_works = endings[f"case{number}"]
        stated = re.search(rf"^\| {re.escape(row)}.*\| (?:About )?([\d,]+)", PAGE.read_text(), re.MULTILINE)[
            1
        ]
        assert stated.replace(",", "") in message.replace(",", ""), row
        assert file == f"case{number}.py" or row in WITHOUT_A_KERNEL_LINE, row
        assert next_launch_works
