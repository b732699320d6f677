import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from scipy.special import softmax
from support import assert_matches

import shoal
from shoal.energy import spin_kernel

METHODS = "boltzmann", "mean_field", "hopfield"


def all_spins(size):
    return 1 - 2 * (np.arange(2**size)[:, None] >> np.arange(size) & 1)


def glass(size, seed):
    rng = np.random.default_rng(seed)
    J = np.triu(rng.normal(size=(size, size)), 1)
    return J + J.T, rng.normal(size=size)


def energies(J, h, states):
    return -0.5 * (states @ J * states).sum(axis=1) - states @ h


@pytest.mark.parametrize("method", METHODS)
def test_the_brute_force_optimum_is_found(method):
    for seed in range(8):
        J, h = glass(16, seed)
        found = shoal.solve_ising(J, h, method)
        assert found.states.shape == (64, 16)
        assert_matches(found.energies, energies(J, h, found.states))
        assert_matches([found.energy, *energies(J, h, found.best[None])], [energies(J, h, all_spins(16)).min()] * 2)


@pytest.mark.parametrize("method", METHODS)
def test_every_replica_ends_in_a_local_minimum_and_the_trace_leads_there(method):
    J, h = glass(60, 0)
    found = shoal.solve_ising(J + np.eye(60), h, method, sweeps=80, replicas=40)
    assert (found.states * (found.states @ J + h) >= 0).all()
    assert abs(found.trace[:, 0].mean() + 30) < 25  # random spins have only the diagonal's energy
    assert found.trace.shape == (40, len(found.sweeps))
    assert (found.trace[:, -1] <= found.trace[:, 0]).all()
    assert method != "hopfield" or (np.diff(found.trace) <= 1e-12).all()


def test_annealing_beats_descent_at_any_scale():
    J, h = glass(100, 1)
    descent, annealed = (shoal.solve_ising(J, h, method, 200) for method in ("hopfield", "boltzmann"))
    assert annealed.energies.mean() < descent.energies.mean() - descent.energies.std()
    for scale in 2.0**-200, 2.0**200:
        assert (shoal.solve_ising(J * scale, h * scale, sweeps=200).states == annealed.states).all()


@pytest.mark.parametrize("method", METHODS)
def test_tiny_fields_are_followed(method):
    h = np.random.default_rng(0).choice([-0.001, 0.001], 100)
    assert (shoal.solve_ising(np.zeros((100, 100)), h, method).states == np.sign(h)).all()


def test_a_weak_part_is_annealed_beside_a_strong_one():
    J, h = glass(14, 5)  # descent alone solves it in a third of the replicas
    found = shoal.solve_ising(sparse.block_diag([sparse.coo_array(J * 1e8), J]), np.append(h * 1e8, h))
    assert np.isclose(energies(J, h, found.states[:, 14:]), energies(J, h, all_spins(14)).min()).mean() > 0.6


def test_qubo_and_maxcut_match_brute_force():
    rng, spins = np.random.default_rng(0), all_spins(16)
    Q, bits = rng.normal(size=(16, 16)), (spins + 1) // 2
    found = shoal.solve_qubo(Q)
    assert_matches([found.energy, found.best @ Q @ found.best], [(bits @ Q * bits).sum(axis=1).min()] * 2)
    W = glass(16, 0)[0] + np.eye(16)
    cuts = (bits @ W * (1 - bits)).sum(axis=1)
    found = shoal.solve_maxcut(sparse.coo_matrix(W))
    assert_matches([found.cut, W[found.best > 0][:, found.best < 0].sum()], [cuts.max()] * 2)


def test_results_depend_on_the_seed_alone():
    J, h = glass(80, 0)
    one, two, other = (
        shoal.solve_ising(form(J), h, sweeps=5, replicas=70, n_jobs=n_jobs, random_state=seed).states
        for form, n_jobs, seed in [(np.array, 1, 0), (sparse.csc_array, 3, 0), (np.array, 1, 1)]
    )
    assert (one == two).all()
    assert (one != other).any()
    cities = np.random.default_rng(0).random((20, 2))
    assert (shoal.solve_tsp(cities, restarts=4, n_jobs=1).tours == shoal.solve_tsp(cities, "potts", 4, 3).tours).all()


def test_a_sparse_problem_stays_sparse():
    ring = sparse.eye_array(30_000, k=1)
    shoal.solve_maxcut(np.ones((2, 2)))  # compile first
    tracemalloc.start()
    cut = shoal.solve_maxcut(ring + ring.T, sweeps=20, replicas=4).cut
    shoal.solve_qubo(ring, sweeps=2, replicas=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert cut > 27_000


def test_the_annealer_samples_the_boltzmann_distribution():
    from shoal.energy.annealing import Couplings, random_start

    J, h = glass(10, 0)
    problem, codes = Couplings.of(sparse.csr_array(J), h).single(), []
    spins, streams = random_start(10, np.random.default_rng(0))
    spins = spins.astype(np.float32)
    for _ in range(6000):
        problem.sweep(spins, np.full(20, 4 / problem.unit), spin_kernel.METROPOLIS, streams)
        codes.append(2 ** np.arange(10) @ (spins < 0))
    expected = softmax(-energies(J, h, all_spins(10)) / 4) * np.size(codes)
    assert stats.chisquare(np.bincount(np.ravel(codes), minlength=1024), expected).pvalue > 0.001
    between_lanes = np.corrcoef(np.transpose(codes))[np.triu_indices(32, 1)]
    assert stats.kstest(between_lanes * 6000**0.5, "norm").pvalue > 0.001


def test_the_generator_is_xoshiro():
    words = ours = [0x12345678, 0x9ABCDEF0, 0x0F1E2D3C, 0xFFFFFFFF]
    for _ in range(50):
        uniform, *ours = spin_kernel.draw(*map(np.uint32, ours))
        a, b, c, d = words
        assert abs(uniform - (a + d) % 2**32 / 2**32) < 1e-7
        words = [a ^ d ^ b, b ^ c ^ a, (c ^ a ^ b << 9) % 2**32, ((d ^ b) << 11 | (d ^ b) >> 21) % 2**32]
    powers = np.linspace(-60, 60, 1001, dtype=np.float32)
    np.testing.assert_allclose([spin_kernel.power_of_two(x) for x in powers], 2 ** powers.astype(float), 4e-7)


def length(distances, tours):
    return distances[tours, np.roll(tours, 1, axis=-1)].sum(axis=-1)


@pytest.mark.parametrize(("method", "slack"), [("potts", 1.03), ("hopfield_tank", 1.1)])
def test_tours_are_near_the_brute_force_optimum(method, slack):
    every = np.array([(0, *rest) for rest in itertools.permutations(range(1, 9))])
    for seed in range(2):
        cities = np.random.default_rng(seed).random((9, 2))
        distances, found = cdist(cities, cities), shoal.solve_tsp(cities * 1000, method, 4, 1)
        assert_matches(found.lengths, 1000 * length(distances, found.tours))
        assert_matches(found.polished_length, 1000 * length(distances, found.polished_tour))
        assert found.polished_length <= found.length + 1e-9 <= slack * 1000 * length(distances, every).min()
        assert not found.repaired.all()


def test_forty_cities_on_a_circle_with_a_forbidden_road():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 40)
    cities = np.column_stack([np.cos(angles), np.sin(angles)])
    distances = cdist(cities, cities)
    far = distances[0].argmax()
    distances[0, far] = distances[far, 0] = 1e9
    assert shoal.solve_tsp(distances, restarts=4).length < 1.03 * length(distances, np.argsort(angles))


@pytest.mark.parametrize("method", ["potts", "hopfield_tank"])
@pytest.mark.parametrize(
    "cities", [[[1, 2]], np.ones((5, 2)), 1 - np.eye(6), np.eye(2).repeat(4, axis=0)], ids=range(4)
)
def test_degenerate_maps_get_a_valid_tour(cities, method):
    assert (np.sort(shoal.solve_tsp(cities, method, 1).tours) == np.arange(len(cities))).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shoal.solve_ising([[0, 1], [0, 0]]), r"not symmetric: \[., .\] is . but .* J \+ J.T"),
        (lambda: shoal.solve_maxcut(sparse.eye_array(4, k=1)), "not symmetric"),
        (lambda: shoal.solve_ising([[0, np.inf], [1, 0]]), r"inf at \[0, 1\]"),
        (lambda: shoal.solve_qubo(sparse.csr_array([[0, 1], [np.nan, 0]])), r"NaN at \[1, 0\]"),
        (lambda: shoal.solve_ising(np.eye(2), [1, 2, 3]), "one number for each"),
        (lambda: shoal.solve_ising(np.ones((2, 3))), "square"),
        (lambda: shoal.solve_ising(sparse.coo_array((10**9, 10**9))), "limit is 2,000,000"),
        (lambda: shoal.solve_ising(np.eye(2), method="boltzman"), "Did you mean 'boltzmann'"),
        (lambda: shoal.solve_ising(np.eye(2), temperatures=(1, 0)), "last of temperatures"),
        (lambda: shoal.solve_tsp(np.triu(np.ones((4, 4)), 1)), "not symmetric"),
        (lambda: shoal.solve_tsp(np.ones((1001, 2))), "limit is 1,000"),
    ],
)
def test_bad_problems_are_named(call, message):
    with pytest.raises(shoal.ShoalError, match=message):
        call()
