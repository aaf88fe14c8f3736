"""The twins of ten models from ten fields, each written plainly and tuned for neither side."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve
from jax.scipy.special import gammaln, logsumexp
from numpy.random import Generator
from twins import Arrays, Group, Inputs

PROGRAMS = Group()
program = PROGRAMS.add
MIB = 1 << 20


def draw_market(rng: Generator) -> Inputs:
    maturity = np.linspace(0, 1, 40)
    loadings = np.stack([0.18 - 0.06 * maturity, 0.08 * np.cos(np.pi * maturity)], 1)
    shocks = rng.normal(size=(2048, 20, 2))
    return {"rates": 0.03 + 0.02 * maturity, "loadings": loadings, "shocks": shocks}


@program(draw_market, memory_limit=4 * MIB)
def libor_swaption(rates: Array, loadings: Array, shocks: Array) -> Arrays:
    """Finance: a swaption's Monte Carlo price, deltas and vegas in the LIBOR market model."""
    tenor, strike, expiry = 0.25, 0.045, shocks.shape[1]

    def price(rates: Array, loadings: Array) -> Array:
        def step(state: Arrays, x: Arrays) -> tuple[Arrays, None]:
            (forwards, bank), (k, shock) = state, x
            sigma = jnp.where(jnp.arange(rates.size)[:, None] > k, loadings, 0.0)
            share = tenor * forwards / (1 + tenor * forwards)
            drift = jnp.sum(sigma * (jnp.cumsum(sigma * share[:, None], 0) - sigma / 2), 1)
            growth = jnp.exp(tenor * drift + tenor**0.5 * (sigma @ shock))
            return (forwards * growth, bank * (1 + tenor * forwards[k])), None

        def payoff(path: Array) -> Array:
            (forwards, bank), _ = lax.scan(step, (rates, jnp.ones(())), (jnp.arange(expiry), path))
            live = forwards[expiry:]
            swap = jnp.sum(jnp.cumprod(1 / (1 + tenor * live)) * tenor * (live - strike))
            return jnp.maximum(swap, 0.0) / bank

        return jnp.mean(jax.vmap(payoff)(shocks))

    value, (deltas, vegas) = jax.value_and_grad(price, (0, 1))(rates, loadings)
    return value, deltas, vegas


def draw_epidemic(rng: Generator) -> Inputs:
    days, regions, ages = 180, 100, 16
    gap = np.abs(np.arange(ages)[:, None] - np.arange(ages))
    return {
        "log_beta": np.log(0.35) + 0.1 * rng.normal(size=(days // 7 + 1, regions)),
        "contacts": 0.3 * np.exp(-gap / 1.5) + 0.01,
        "travel": 0.9 * np.eye(regions) + 0.1 * rng.dirichlet(np.ones(regions), regions),
        "people": rng.uniform(1e4, 1e5, (regions, ages)),
        "severity": np.geomspace(0.001, 0.2, ages),
        "admissions": rng.poisson(40, (days, regions)).astype(float),
    }


@program(draw_epidemic)
def regional_seir(
    log_beta: Array,
    contacts: Array,
    travel: Array,
    people: Array,
    severity: Array,
    admissions: Array,
) -> Arrays:
    """Epidemiology: the likelihood of hospital admissions in an SEIR model by region and age."""

    def loss(log_beta: Array, contacts: Array) -> Array:
        def day(state: Arrays, beta: Array) -> tuple[Arrays, Array]:
            s, e, i = state
            force = beta[:, None] * (travel @ (i / people) @ contacts.T)
            infected, onset, recovered = -s * jnp.expm1(-force), e / 3, i / 5
            return (s - infected, e + infected - onset, i + onset - recovered), onset @ severity

        seeds = 1e-4 * people
        daily = jnp.exp(log_beta)[jnp.arange(admissions.shape[0]) // 7]
        _, expected = lax.scan(day, (people - 2 * seeds, seeds, seeds), daily)
        fit = jnp.sum(admissions * jnp.log(expected) - expected - gammaln(admissions + 1))
        return 50 * jnp.sum(jnp.square(jnp.diff(log_beta, axis=0))) - fit

    value, (by_beta, by_contacts) = jax.value_and_grad(loss, (0, 1))(log_beta, contacts)
    return value, by_beta, by_contacts


def draw_basin(rng: Generator) -> Inputs:
    size, steps, gauges = 160, 180, 24
    y, x = np.mgrid[:size, :size] / size
    depth = 200 + 3800 * np.tanh(4 * x) - 1500 * np.exp(-((x - 0.4) ** 2 + (y - 0.6) ** 2) / 0.01)
    return {
        "uplift": (2 * np.exp(-((x - 0.6) ** 2) / 0.004 - (y - 0.5) ** 2 / 0.02)).astype("f4"),
        "depth": depth.astype("f4"),
        "rows": rng.integers(size, size=gauges),
        "columns": rng.integers(size, size=gauges),
        "records": 0.1 * rng.standard_normal((steps, gauges), np.float32),
    }


@program(draw_basin, memory_limit=12 * MIB)
def tsunami_source(
    uplift: Array, depth: Array, rows: Array, columns: Array, records: Array
) -> Arrays:
    """Oceanography: the adjoint of shallow water in a closed basin, for a fit to tide gauges."""
    dt, dx, gravity, coriolis, drag = 5.0, 2000.0, 9.81, 1e-4, 1e-5
    ny, nx = depth.shape

    def corners(a: Array) -> Array:
        return (a[:-1, :-1] + a[:-1, 1:] + a[1:, :-1] + a[1:, 1:]) / 4

    def step(state: Arrays, _: None) -> tuple[Arrays, Array]:
        eta, u, v = state
        du = coriolis * corners(v) - gravity / dx * jnp.diff(eta, axis=1) - drag * u[:, 1:-1]
        u = u.at[:, 1:-1].add(dt * du)
        dv = -coriolis * corners(u) - gravity / dx * jnp.diff(eta, axis=0) - drag * v[1:-1]
        v = v.at[1:-1].add(dt * dv)
        h = jnp.pad(depth + eta, 1, mode="edge")
        east = u * (h[1:-1, :-1] + h[1:-1, 1:]) / 2
        north = v * (h[:-1, 1:-1] + h[1:, 1:-1]) / 2
        eta = eta - dt / dx * (jnp.diff(east, axis=1) + jnp.diff(north, axis=0))
        return (eta, u, v), eta[rows, columns]

    def misfit(uplift: Array) -> Array:
        start = uplift, jnp.zeros((ny, nx + 1), jnp.float32), jnp.zeros((ny + 1, nx), jnp.float32)
        _, heights = lax.scan(step, start, None, length=records.shape[0])
        return jnp.sum(jnp.square(heights - records)) / 2

    return jax.value_and_grad(misfit)(uplift)


def draw_channel(rng: Generator) -> Inputs:
    x, y = np.mgrid[:192, :64]
    solid = (y == 0) | (y == 63) | (np.hypot(x - 48, y - 30) < 8)
    return {
        "solid": solid,
        "inflow": (0.4 * y[0] / 63 * (1 - y[0] / 63)).astype("f4"),
        "steps": 200,
    }


@program(draw_channel)
def boltzmann_cylinder(solid: Array, inflow: Array, steps: int) -> Arrays:
    """Fluid dynamics: D2Q9 lattice Boltzmann flow past a cylinder in a channel."""
    cx, cy = [0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]
    c = jnp.array([cx, cy], jnp.float32)
    weight = jnp.array([16, 4, 4, 4, 4, 1, 1, 1, 1], jnp.float32) / 36
    opposite = jnp.array([0, 3, 4, 1, 2, 7, 8, 5, 6])

    def equilibrium(rho: Array, u: Array) -> Array:
        cu = 3 * jnp.einsum("dq,dxy->qxy", c, u)
        return weight[:, None, None] * rho * (1 + cu + cu * cu / 2 - 1.5 * jnp.sum(u * u, 0))

    def moments(f: Array) -> Arrays:
        rho = jnp.sum(f, 0)
        return rho, jnp.einsum("dq,qxy->dxy", c, f) / rho

    along = jnp.where(solid, 0.0, inflow)
    start = equilibrium(jnp.ones_like(along), jnp.stack([along, jnp.zeros_like(along)]))

    def step(_: Array, f: Array) -> Array:
        f = jnp.where(solid, f[opposite], f + 1.4 * (equilibrium(*moments(f)) - f))
        f = jnp.stack([jnp.roll(f[q], (cx[q], cy[q]), (0, 1)) for q in range(9)])
        f = f.at[:, 0].set(start[:, 0])
        return f.at[:, -1].set(f[:, -2])

    return moments(lax.fori_loop(0, steps, step, start))


def draw_network(rng: Generator) -> Inputs:
    cells, synapses = 500, 10_000
    pre = rng.integers(cells, size=synapses)
    return {
        "drive": rng.uniform(2, 12, cells),
        "pre": pre,
        "post": rng.integers(cells, size=synapses),
        "strength": rng.uniform(0, 0.02, synapses),
        "reversal": np.where(pre < 0.8 * cells, 0.0, -80.0),
        "steps": 1000,
    }


@program(draw_network)
def spiking_network(
    drive: Array, pre: Array, post: Array, strength: Array, reversal: Array, steps: int
) -> Arrays:
    """Neuroscience: Hodgkin-Huxley cells with sparse synapses, by the exponential Euler method."""
    dt, cells = 0.025, drive.size

    def gate(x: Array, opening: Array, closing: Array | float) -> Array:
        rest = opening / (opening + closing)
        return rest + (x - rest) * jnp.exp(-dt * (opening + closing))

    def step(state: Arrays, _: None) -> tuple[Arrays, Arrays]:
        v, m, h, n, s, spikes = state
        m = gate(m, -0.1 * (v + 40) / jnp.expm1(-(v + 40) / 10), 4 * jnp.exp(-(v + 65) / 18))
        h = gate(h, 0.07 * jnp.exp(-(v + 65) / 20), jax.nn.sigmoid((v + 35) / 10))
        n = gate(n, -0.01 * (v + 55) / jnp.expm1(-(v + 55) / 10), 0.125 * jnp.exp(-(v + 65) / 80))
        s = gate(s, 1.1 * jax.nn.sigmoid((v - 2) / 5), 0.19)
        synaptic, sodium, potassium = strength * s[pre], 120 * m**3 * h, 36 * n**4
        total = sodium + potassium + 0.3 + jax.ops.segment_sum(synaptic, post, cells)
        pull = jax.ops.segment_sum(synaptic * reversal, post, cells)
        rest = (50 * sodium - 77 * potassium - 0.3 * 54.4 + pull + drive) / total
        after = rest + (v - rest) * jnp.exp(-dt * total)
        spikes = spikes + ((v < 0) & (after >= 0))
        return (after, m, h, n, s, spikes), (jnp.mean(after), after[:8])

    one = jnp.ones_like(drive)
    start = -65 * one, 0.05 * one, 0.6 * one, 0.32 * one, 0 * one, jnp.zeros(cells, jnp.int64)
    last, (field, traces) = lax.scan(step, start, None, length=steps)
    return last[5], field, traces


def draw_orbits(rng: Generator) -> Inputs:
    samples, epochs = 4096, 48
    times, errors = np.sort(rng.uniform(0, 1000, epochs)), rng.uniform(2, 5, epochs)
    return {
        "periods": np.exp(rng.uniform(np.log(2), np.log(2000), samples)),
        "eccentricities": 0.9 * rng.beta(0.867, 3.03, samples),
        "phases": rng.uniform(0, 2 * np.pi, samples),
        "times": times,
        "velocities": 6 * np.sin(times / 37) + errors * rng.normal(size=epochs),
        "errors": errors,
    }


@program(draw_orbits)
def planet_search(
    periods: Array,
    eccentricities: Array,
    phases: Array,
    times: Array,
    velocities: Array,
    errors: Array,
) -> Arrays:
    """Astronomy: the evidence for Kepler orbits, with their linear parameters integrated out."""

    def orbit(period: Array, e: Array, phase: Array) -> Arrays:
        anomaly = (2 * np.pi * times / period + phase) % (2 * np.pi)

        def newton(_: Array, x: Array) -> Array:
            return x - (x - e * jnp.sin(x) - anomaly) / (1 - e * jnp.cos(x))

        x = lax.fori_loop(0, 8, newton, anomaly + e * jnp.sin(anomaly))
        nu = 2 * jnp.arctan2(jnp.sqrt(1 + e) * jnp.sin(x / 2), jnp.sqrt(1 - e) * jnp.cos(x / 2))
        terms = [jnp.cos(nu) + e, jnp.sin(nu), jnp.ones_like(nu), times / 1000]
        design, data = jnp.stack(terms, 1) / errors[:, None], velocities / errors
        factor = jnp.linalg.cholesky(design.T @ design + jnp.eye(4) / 400)
        projected = design.T @ data
        best = cho_solve((factor, True), projected)
        return (projected @ best - data @ data) / 2 - jnp.sum(jnp.log(jnp.diagonal(factor))), best

    evidence, linear = jax.vmap(orbit)(periods, eccentricities, phases)
    return evidence, logsumexp(evidence), linear[jnp.argmax(evidence)]


def draw_drones(rng: Generator) -> Inputs:
    return {"starts": rng.normal(size=(128, 6)) * [1, 1, 0.2, 0.5, 0.5, 0.2], "horizon": 50}


@program(draw_drones)
def quadrotor_ilqr(starts: Array, horizon: int) -> Arrays:
    """Optimal control: four iterations of iLQR steer each of many planar quadrotors to a hover."""
    dt, gravity = 0.05, 9.81
    q, r = jnp.diag(jnp.array([1.0, 1.0, 2.0, 0.2, 0.2, 0.2])), 0.5 * jnp.eye(2)

    def fly(x: Array, u: Array) -> Array:
        thrust = gravity + u[0] + u[1]
        push = [-thrust * jnp.sin(x[2]), thrust * jnp.cos(x[2]) - gravity, 8 * (u[0] - u[1])]
        return x + dt * jnp.concatenate([x[3:], jnp.stack(push)])

    def backward(value: Arrays, point: Arrays) -> tuple[Arrays, Arrays]:
        (vx, vxx), (x, u) = value, point
        a, b = jax.jacfwd(lambda x: fly(x, u))(x), jax.jacfwd(lambda u: fly(x, u))(u)
        quu, qux = r + b.T @ vxx @ b, b.T @ vxx @ a
        shift, gain = -jnp.linalg.solve(quu, r @ u + b.T @ vx), -jnp.linalg.solve(quu, qux)
        vxx = q + a.T @ vxx @ a + qux.T @ gain
        return (q @ x + a.T @ vx + qux.T @ shift, (vxx + vxx.T) / 2), (shift, gain)

    def forward(x: Array, law: Arrays) -> tuple[Array, Arrays]:
        old_x, old_u, shift, gain = law
        u = old_u + shift + gain @ (x - old_x)
        return fly(x, u), (x, u)

    def steer(start: Array) -> Arrays:
        def improve(_: Array, path: Arrays) -> Arrays:
            xs, us, end = path
            _, (shifts, gains) = lax.scan(backward, (10 * q @ end, 10 * q), (xs, us), reverse=True)
            end, (xs, us) = lax.scan(forward, start, (xs, us, shifts, gains))
            return xs, us, end

        hover = jnp.zeros((horizon, 6)), jnp.zeros((horizon, 2)), jnp.zeros(6)
        xs, us, end = lax.fori_loop(0, 4, improve, hover)
        return us, (jnp.sum(xs @ q * xs) + jnp.sum(us @ r * us) + 10 * end @ q @ end) / 2

    return jax.vmap(steer)(starts)


def draw_sinogram(rng: Generator) -> Inputs:
    angles, bins = np.linspace(0, np.pi, 120, endpoint=False), np.arange(184) - 91.5
    chords = np.zeros((angles.size, bins.size))
    for x, y, radius, activity in [(0, 0, 55, 1), (20, -10, 12, 3), (-25, 15, 6, 6)]:
        offset = bins - (x * np.cos(angles) + y * np.sin(angles))[:, None]
        chords += 2 * activity * np.sqrt(np.maximum(radius**2 - offset**2, 0))
    return {"counts": rng.poisson(chords).astype("f4"), "angles": angles.astype("f4"), "size": 128}


@program(draw_sinogram, memory_limit=4 * MIB)
def emission_tomography(counts: Array, angles: Array, size: int) -> Arrays:
    """Medical imaging: five iterations of MLEM, with a projector that interpolates linearly."""
    bins = counts.shape[1]
    axis = jnp.arange(size, dtype=jnp.float32) - (size - 1) / 2

    def footprint(angle: Array) -> Arrays:
        place = axis * jnp.cos(angle) + axis[:, None] * jnp.sin(angle) + (bins - 1) / 2
        return jnp.floor(place).astype(jnp.int32), place - jnp.floor(place)

    def project(image: Array) -> Array:
        def view(angle: Array) -> Array:
            left, part = footprint(angle)
            row = jnp.zeros(bins, jnp.float32).at[left].add((1 - part) * image)
            return row.at[left + 1].add(part * image)

        return jax.vmap(view)(angles)

    def back_project(sinogram: Array) -> Array:
        def smear(angle: Array, row: Array) -> Array:
            left, part = footprint(angle)
            return (1 - part) * row[left] + part * row[left + 1]

        return jnp.sum(jax.vmap(smear)(angles, sinogram), 0)

    sensitivity = back_project(jnp.ones_like(counts))

    def improve(image: Array, _: None) -> Arrays:
        expected = project(image) + 0.1
        likelihood = jnp.sum(counts * jnp.log(expected) - expected)
        return image * back_project(counts / expected) / sensitivity, likelihood

    return lax.scan(improve, jnp.ones((size, size), jnp.float32), None, length=5)


def draw_panel(rng: Generator) -> Inputs:
    sites, haplotypes, targets = 600, 400, 32
    panel = rng.random((sites, haplotypes)) < rng.beta(0.5, 1.5, (sites, 1))
    copied = rng.integers(haplotypes, size=(targets, sites // 100)).repeat(100, 1)
    typed = np.where(rng.random(sites) < 0.3, panel[np.arange(sites), copied], -1)
    distances = rng.exponential(0.01, sites).astype("f4")
    return {"panel": panel.astype("i1"), "typed": typed.astype("i1"), "distances": distances}


@program(draw_panel)
def haplotype_imputation(panel: Array, typed: Array, distances: Array) -> Arrays:
    """Population genetics: the Li-Stephens model fills in the alleles that are marked with -1."""
    haplotypes, error = panel.shape[1], 0.01
    switches = -jnp.expm1(-distances)

    def forward(prior: Array, site: Arrays) -> tuple[Array, Arrays]:
        emission, jump = site
        scale = jnp.sum(prior * emission)
        alpha = prior * emission / scale
        return (1 - jump) * alpha + jump / haplotypes, (alpha, scale)

    def backward(later: Array, site: Arrays) -> Arrays:
        emission, jump, scale = site
        beta = (1 - jump) * later + jump * jnp.mean(later)
        return beta * emission / scale, beta

    def impute(alleles: Array) -> Arrays:
        same = (panel == alleles[:, None]).astype(jnp.float32)
        emissions = jnp.where(alleles[:, None] < 0, 1.0, error + (1 - 2 * error) * same)
        one = jnp.ones(haplotypes, jnp.float32)
        _, (alphas, scales) = lax.scan(forward, one / haplotypes, (emissions, switches))
        _, betas = lax.scan(backward, one, (emissions, switches, scales), reverse=True)
        return jnp.sum(alphas * betas * panel, 1), jnp.sum(jnp.log(scales))

    return jax.vmap(impute)(typed)


def draw_beam(rng: Generator) -> Inputs:
    grid = np.mgrid[:21, :5, :5]
    index = np.arange(grid[0].size).reshape(grid.shape[1:])
    strides = np.array(index.strides) // index.itemsize
    # Each cube is cut into six tetrahedra around its diagonal.
    cuts = np.array([np.cumsum([0, *order]) for order in itertools.permutations(strides)])
    return {
        "nodes": 0.05 * (grid.reshape(3, -1).T + rng.uniform(-0.1, 0.1, (index.size, 3))),
        "elements": (index[:-1, :-1, :-1].reshape(-1, 1, 1) + cuts).reshape(-1, 4),
        "clamped": grid[0].ravel() == 0,
        "steps": 200,
    }


@program(draw_beam)
def rubber_cantilever(nodes: Array, elements: Array, clamped: Array, steps: int) -> Arrays:
    """Structural mechanics: a neo-Hookean beam of tetrahedra sags under its own weight."""
    dt, density, mu, lame = 2e-4, 1000.0, 4e5, 1.6e6
    gravity = jnp.array([0.0, 0.0, -9.81])

    def edges(x: Array) -> Array:
        corners = x[elements]
        return jnp.matrix_transpose(corners[:, 1:] - corners[:, :1])

    inverse, volume = jnp.linalg.inv(edges(nodes)), jnp.abs(jnp.linalg.det(edges(nodes))) / 6
    mass = jnp.zeros(nodes.shape[0]).at[elements].add(density * volume[:, None] / 4)

    def energy(x: Array) -> Array:
        f = edges(x) @ inverse
        log_j = jnp.log(jnp.linalg.det(f))
        stretch = jnp.sum(f * f, (1, 2)) - 3
        return jnp.sum(volume * (mu / 2 * stretch - mu * log_j + lame / 2 * log_j * log_j))

    def step(state: Arrays, _: None) -> tuple[Arrays, Array]:
        x, v = state
        stored, slope = jax.value_and_grad(energy)(x)
        v = jnp.where(clamped[:, None], 0.0, v + dt * (gravity - slope / mass[:, None] - 2 * v))
        return (x + dt * v, v), stored

    (x, _), energies = lax.scan(step, (nodes, jnp.zeros_like(nodes)), None, length=steps)
    return x - nodes, energies
