"""Each operation of tests/support/tables/special_table.cc in SciPy, and its inputs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from operation_row import POSITIVE, ROW, UNIT, Array, Input, Row, X, refusing_complex
from scipy import special

SHAPE = Input("n", "positive")
SECOND = Input("m1", "positive")
PARAMETER = Input("n", "unit")


def row(
    name: str,
    inputs: Sequence[Input],
    function: Callable[..., Any] | None = None,
    edges: bool = True,
    units: int = 64,
) -> Row:
    """SciPy's function of that name, on f64. The units allow for SciPy's own error."""
    f = function or getattr(special, name)

    def in_f64(*arguments: Array) -> Any:
        return f(*(np.asarray(x, np.float64) for x in arguments))

    return Row(name, in_f64, inputs, edges=edges, units=units)


def of_magnitude(name: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(special, name)(*arguments[:-1], abs(arguments[-1]))


# At infinite arguments, weir gives some limits for which SciPy gives NaN, and the reverse. Those
# rows have no edges here, and tests/ops/special/edge_test.cc checks them.
ROWS = [
    *(row(name, [X]) for name in ("gamma", "gammasgn", "i0e", "i1e", "expi", "erfcx", "zeta")),
    *(row(name, [POSITIVE]) for name in ("k0", "k1", "k0e", "k1e", "exp1", "ellipkm1")),
    *(row(name, [X], edges=False) for name in ("rgamma", "j0", "j1", "i0", "i1", "sinc")),
    *(row(name, [POSITIVE], edges=False) for name in ("y0", "y1")),
    *(row(name, [UNIT]) for name in ("ellipk", "ellipe")),
    *(row(name, [SHAPE, POSITIVE]) for name in ("gammainc", "gammaincc")),
    row("gammaincinv", [SHAPE, UNIT], of_magnitude("gammaincinv"), edges=False),
    row("gammainccinv", [SHAPE, UNIT], of_magnitude("gammainccinv")),
    *(row(name, [SHAPE, SECOND, UNIT], of_magnitude(name)) for name in ("betainc", "betaincc")),
    *(
        row(name, [SHAPE, SECOND, UNIT], of_magnitude(name), edges=False)
        for name in ("betaincinv", "betainccinv")
    ),
    *(row(name, [SHAPE, POSITIVE], edges=False) for name in ("beta", "elliprc")),
    *(row(name, [ROW, POSITIVE], edges=False) for name in ("jv", "yv", "iv", "ive")),
    *(row(name, [ROW, POSITIVE], edges=False, units=256) for name in ("kv", "kve")),
    row("jn", [X], partial(special.jn, 3), edges=False),
    row("yn", [POSITIVE], partial(special.yn, 2), edges=False),
    row("kn", [POSITIVE], partial(special.kn, 2)),
    row("spherical_jn", [X], partial(special.spherical_jn, 2)),
    row("spherical_yn", [X], partial(special.spherical_yn, 1)),
    row("spherical_jn_derivative", [X], partial(special.spherical_jn, 1, derivative=True)),
    row("hurwitz_zeta", [SHAPE, POSITIVE], lambda s, q: special.zeta(2 + s, q), edges=False),
    row("expn", [POSITIVE], partial(special.expn, 3)),
    # Where the integral diverges, SciPy gives plus infinity even for a negative angle.
    row(
        "ellipkinc",
        [X, PARAMETER],
        lambda a, m: np.copysign(special.ellipkinc(a, m), a),
        edges=False,
    ),
    row("ellipeinc", [X, PARAMETER], edges=False),
    *(
        row(name, [SHAPE, SECOND, POSITIVE], edges=False)
        for name in ("elliprd", "elliprf", "elliprg")
    ),
    row("elliprj", [SHAPE, SECOND, POSITIVE], partial(special.elliprj, 2), edges=False),
]

# SciPy takes complex numbers in some of these, and weir in none.
ROWS = refusing_complex(ROWS, " ".join(row.name for row in ROWS))
