"""Measures the elementary functions against FP64. Run it to try every FP32, which takes some minutes."""

import numpy as np
from lanewise import compiled

from jumar.base.dtypes import FP32
from jumar.emit import math

FUNCTIONS = {
    name: (getattr(math, name), getattr(np, name)) for name in ("exp", "exp2", "log", "log2", "log10")
}


def worst_error(name, step):
    """In units of the last place, over every `step`-th bit pattern. A wrong special value is infinite."""
    formula, reference = FUNCTIONS[name]
    run, worst, batch = compiled(formula, FP32), 0.0, step << 16
    with np.errstate(all="ignore"):
        for start in range(0, 1 << 32, batch):
            x = np.arange(start, min(start + batch, 1 << 32), step).astype(np.uint32).view(np.float32)
            found, exact = run(x), reference(x.astype(np.float64))
            nearest = exact.astype(np.float32)
            same = (found == nearest) | (np.isnan(found) & np.isnan(nearest))
            if not same.all():
                unit = np.ldexp(1.0, np.maximum(np.frexp(exact[~same])[1] - 24, -149))
                worst = max(worst, np.nan_to_num(abs(found[~same] - exact[~same]) / unit, nan=np.inf).max())
    return max(worst, 0.5)


if __name__ == "__main__":
    for name in FUNCTIONS:
        print(f"{name}: {worst_error(name, 1):.3f} ulp", flush=True)
