"""The energy networks."""

import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import ndimage, optimize, sparse, spatial
from scipy.special import logsumexp
from sklearn.neural_network import BernoulliRBM

import shoal
from benchmarks.common import case, median_time, timed
from shoal.energy.cells import TEMPLATES
from shoal.energy.machine import Machine

BEST_CUTS = {"G1": 11624, "G11": 564, "G14": 3064, "G22": 13359}


def _graph(setup, name):
    return shoal.read_gset(setup.data / "optimisation" / f"{name}.txt")


def _new_graphs():
    """Of the kinds in Gset, on which the schedule was developed."""
    rng, grid = np.random.default_rng(2027), np.arange(900).reshape(30, 30)
    around = np.concatenate([np.roll(grid, 1, axis).ravel() for axis in (0, 1)])
    sides = spatial.Delaunay(rng.random((1000, 2))).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    for name, pairs, values in [
        ("Random, 800 nodes", np.argwhere(rng.random((800, 800)) < 0.03), [1.0]),
        ("Random, 2,000 nodes", np.argwhere(rng.random((2000, 2000)) < 0.005), [1.0]),
        ("Torus of ±1, 900 nodes", np.column_stack([np.tile(grid.ravel(), 2), around]), [-1.0, 1.0]),
        ("Planar, 1,000 nodes", sides, [1.0]),
    ]:
        pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
        upper = sparse.csr_array((rng.choice(values, len(pairs)), tuple(pairs.T)), (pairs.max() + 1,) * 2)
        yield name, upper + upper.T


def _dwave_cuts(model, total, sweeps, reads, seed):
    from dwave.samplers import SimulatedAnnealingSampler

    found = SimulatedAnnealingSampler().sample(model, num_reads=reads, num_sweeps=sweeps, seed=seed)
    return (total - found.record.energy) / 2


@case
def annealing(setup):
    """Max-Cut with 64 replicas and 1,000 sweeps, against dwave-samplers, whose reads are split between processes."""
    import dimod

    sweeps = 100 if setup.quick else 1000
    with ProcessPoolExecutor(2) as pool:
        for (name, weights), threads in itertools.product(_new_graphs(), (1, 2)):
            edges = sparse.triu(weights).tocoo()
            model = dimod.BQM.from_numpy_vectors(np.zeros(edges.shape[0]), (*edges.coords, edges.data), 0, "SPIN")
            peer = partial(_dwave_cuts, model, edges.sum(), sweeps, 64 // threads)
            solve = partial(shoal.solve_maxcut, weights, sweeps=sweeps, n_jobs=threads)
            solve(sweeps=1), list(pool.map(partial(_dwave_cuts, model, 0, 1, 1), range(4)))  # warm both up
            runs = []
            for seed in setup.seeds(3):
                ours, seconds = timed(solve, random_state=seed)
                seeds = range(2 * seed, 2 * seed + threads)
                theirs, peer_seconds = timed(lambda each: list((map, pool.map)[len(each) > 1](peer, each)), seeds)  # noqa: B023
                runs.append([ours.cuts.mean(), np.mean(theirs), seconds, peer_seconds])
            cuts, times = np.mean(runs, axis=0)[:2], np.median(runs, axis=0)[2:]
            yield {
                "Graph": name,
                "Cores": threads,
                "Mean cut": f"{cuts[0]:.1f}",
                "dwave's": f"{cuts[1]:.1f}",
                "Seconds": times[0],
                "dwave's seconds": times[1],
                "Ratio": times[1] / times[0],
            }


@case
def best_cuts(setup):
    """The best cut of 64 replicas on all cores, with as many sweeps as a short trial says will take 7 s."""
    for name, known in BEST_CUTS.items():
        solve = partial(shoal.solve_maxcut, _graph(setup, name))
        sweeps = int((0.5 if setup.quick else 7) * 2 / median_time(partial(solve, sweeps=2000), 3)) * 1000
        found, seconds = timed(solve, sweeps=sweeps)
        cuts = {"Cut": int(found.cut), "Best known": known, "Gap": f"{1 - found.cut / known:.3%}"}
        yield {"Graph": name, **cuts, "Sweeps": sweeps, "Seconds": seconds}


def _shortest_tour(distances):
    """Its length, by integer programming: two edges at each city, and a further constraint for each subtour."""
    ends = np.triu_indices(n_cities := len(distances), 1)
    cities = np.arange(n_cities)[:, None]
    limits = [optimize.LinearConstraint((ends[0] == cities) | (ends[1] == cities), 2, 2)]
    while True:
        best = optimize.milp(distances[ends], integrality=1, bounds=(0, 1), constraints=limits)
        edges = sparse.csr_array((best.x > 0.5, ends), distances.shape).toarray()
        n_loops, loop = sparse.csgraph.connected_components(edges, directed=False)
        if n_loops == 1:
            return best.fun
        inside = loop == np.arange(n_loops)[:, None]
        limits.append(optimize.LinearConstraint(inside[:, ends[0]] & inside[:, ends[1]], ub=inside.sum(axis=1) - 1))


@case
def tours(setup):
    """Excess over the shortest tour of random maps, with default settings."""
    rows, rng = [], np.random.default_rng(2027)
    shoal.solve_tsp(np.eye(5)[:, :2])  # compile first
    for size, kind in itertools.product((20,) if setup.quick else (20, 50, 100), ("even", "clustered")):
        cities = rng.random((size, 2))
        cities = cities if kind == "even" else cities[np.arange(size) % 6] + rng.normal(0, 0.06, cities.shape)
        name, distances = f"{size} cities, {kind}", spatial.distance_matrix(cities, cities)
        optimum = _shortest_tour(distances)
        (found, seconds), tank = timed(shoal.solve_tsp, distances), shoal.solve_tsp(distances, "hopfield_tank")
        excess = np.array([found.length, found.lengths.mean(), found.polished_length, tank.length]) / optimum - 1
        rows.append([name, *excess, seconds])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    titles = "Potts, best of 16", "Potts, one restart", "Best after 2-opt", "Hopfield-Tank, best of 16"
    for name, *excess, seconds in rows:
        cells = {title: f"{each:z.1%}" for title, each in zip(titles, excess, strict=True)}
        yield {"Map": name, **cells, "Potts, seconds": seconds}


@case
def capacity(setup):
    """The share of random patterns that 1,000 units recall from themselves with an overlap above 0.9."""
    for load in 0.1, 0.12, 0.14, 0.15, 0.16, 0.18, 0.2, 0.4, 0.5:
        shares = {}
        for rule, seed in itertools.product(["hebb", "storkey", "projection"], setup.seeds(3)):
            X = np.random.default_rng(seed).choice([-1, 1], (int(1000 * load), 1000))
            overlaps = (shoal.Hopfield(rule).fit(X).predict(X[:100]) * X[:100]).mean(axis=1)
            shares.setdefault(rule, []).append(np.mean(overlaps > 0.9))
        yield {"Patterns per unit": load, **{rule: f"{np.mean(each):.0%}" for rule, each in shares.items()}}


def _likelihoods(model, train, *sets):
    """One measure for both libraries: exact up to 20 hidden units, and else by annealed importance sampling."""
    if isinstance(model, BernoulliRBM):
        parts = model.components_.T, np.append(model.intercept_visible_, model.intercept_hidden_)
    else:
        parts = model.weights_, model.biases_
    machine = Machine(*(part.astype(float) for part in parts), 64)
    if machine.exact_bits <= 20:
        total = logsumexp(machine.exact_logs())
    else:
        means = machine.with_hidden(train).mean(axis=0).clip(0.001, 0.999)
        total = logsumexp(
            machine.anneal(np.full((64, 64), np.nan), 1500, np.random.default_rng(0), means)[1] - np.log(64)
        )
    return [machine.clamped(rows, np.zeros(len(rows)))[0].mean() - total for rows in sets]


@case
def rbm(setup):
    """Test log-likelihood on letters, and the seconds to reach that of scikit-learn's BernoulliRBM.

    Each of the 16 features gives four bits, by its quintiles.
    Validation rows pick the peer's rate, batch size and precision for each number of epochs, and the fewest epochs
    at which Shoal, with its defaults otherwise, is ahead. Figures are medians over seeds.
    """
    letters = setup.letters()[0][:2400]
    bits = np.hstack([letters > cut for cut in np.quantile(letters, [0.2, 0.4, 0.6, 0.8], axis=0)])
    train, validation, test = np.split(bits.astype(float), [1200, 1800])

    def measured(make, rows, seeds):
        fits = [timed(make(random_state=seed).fit, rows) for seed in seeds]
        return np.median([[*_likelihoods(model, train, validation, test), seconds] for model, seconds in fits], axis=0)

    for hidden in (16,) if setup.quick else (16, 64):
        ours = {}
        for epochs in (10,) if setup.quick else (10, 50, 200):
            peers = [
                partial(BernoulliRBM, hidden, learning_rate=rate, batch_size=batch, n_iter=epochs)
                for rate, batch in [(0.01, 10), (0.02, 10), (0.05, 10), (0.1, 10), (0.05, 32), (0.1, 32), (0.1, 64)]
            ]
            peer = max(peers, key=lambda make: measured(make, train, [0])[0])
            results = [measured(peer, train.astype(kind), setup.seeds(3)) for kind in "fd"]
            theirs = min(results, key=lambda each: each[2])
            for own_epochs in 2, 3, 5, 7, 10, 14, 20, 30, 45, 70, 100, 150:
                if own_epochs not in ours:
                    make = partial(shoal.BoltzmannMachine, (hidden,), max_iter=own_epochs)
                    ours[own_epochs] = measured(make, train, setup.seeds(3))
                if ours[own_epochs][0] > theirs[0] + 0.1:
                    break
            yield {
                "Hidden": hidden,
                "Peer's epochs, rate, batch": "{n_iter}, {learning_rate}, {batch_size}".format(**peer.keywords),
                "Peer's likelihood": f"{theirs[1]:.2f}",
                "Shoal's": f"{ours[own_epochs][1]:.2f}",
                "Shoal's epochs": own_epochs,
                "Peer's seconds": theirs[2],
                "Shoal's seconds": ours[own_epochs][2],
                "Ratio": theirs[2] / ours[own_epochs][2],
            }


def _start(template, image):
    return image if template.initial == "input" else np.full_like(image, template.initial)


def _scipy_steps(template, image, n_steps):
    """Float32, in place, with the drive computed once."""
    u, step = image.astype(np.float32), np.float32(0.1)
    drive = ndimage.correlate(u, template.B, mode="constant", cval=-1) + np.float32(template.z)
    x, y, change = _start(template, u).copy(), np.empty_like(u), np.empty_like(u)
    for _ in range(n_steps):
        ndimage.correlate(np.clip(x, -1, 1, out=y), template.A, change, "constant", -1)
        change += drive
        change -= x
        change *= step
        x += change
    return x.clip(-1, 1)


def _celnn_steps(template, image, n_steps):
    import celnn

    A, B = (np.pad(each, (3 - len(each)) // 2) for each in (template.A, template.B))
    network = celnn.CellularNetwork(
        image, _start(template, image), A, B, template.z, boundary_value=-1, dtype=np.float32
    )
    return network.run(celnn.SimulationConfig(t_end=0.1 * n_steps, dt=0.1, stability_checks=False)).output


@case
def cellular(setup):
    """Seconds on a 1024 × 1024 image, on one core. All take the same 100 Euler steps, but for the last column."""
    size = 256 if setup.quick else 1024
    image = np.where(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(size, size)), 3) > 0.02, 1.0, -1.0)
    for name in "edge", "hole_filling", "shadow", "connected_components":
        network, peers = shoal.CellularNetwork(name, duration=10), (_scipy_steps, _celnn_steps)
        ours, seconds = network.transform(image), median_time(partial(network.transform, image))
        runs = [[timed(peer, TEMPLATES[name], image, 100) for _ in setup.seeds(3)] for peer in peers]
        scipy_seconds, celnn_seconds = (float(np.median([time for _, time in each])) for each in runs)
        settled, settling_seconds = timed(shoal.CellularNetwork(name).run, image)
        yield {
            "Template": name,
            "Shoal": seconds,
            "SciPy loop's ratio": scipy_seconds / seconds,
            "celnn's ratio": celnn_seconds / seconds,
            "Largest difference": float(max(np.abs(each[0][0] - ours).max() for each in runs)),
            "To the steady state": f"{settling_seconds:.3g} ({settled.steps[0]:,} steps)",
        }


@case
def energy_start(setup):
    """Seconds for a whole process: the first, which compiles, and the next."""
    folder, run = setup.data / "optimisation", partial(subprocess.run, capture_output=True, check=True)
    calls = {
        "`shoal solve G1.txt`": ["-m", "shoal", "solve", folder / "G1.txt"],
        "`shoal solve eil51.tsp`": ["-m", "shoal", "solve", folder / "eil51.tsp"],
        "Hopfield": ["-c", "import shoal; shoal.Hopfield().fit([[1, 0, 1]]).predict([[1, 1, 1]])"],
        "CellularNetwork": ["-c", "import shoal; shoal.CellularNetwork('shadow').transform([[0, 1, 0]])"],
    }
    for name, arguments in calls.items():
        with tempfile.TemporaryDirectory() as cache:
            call = partial(run, [sys.executable, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": cache})
            yield {"What": name, "First": timed(call)[1], "Next": median_time(call, 3)}
