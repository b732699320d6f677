"""The docstrings of the public names are whole, true to the code, and their examples run."""

import doctest
import inspect
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest

import shoal
from shoal.common import registry
from shoal.common.docstrings import documented
from shoal.core.estimator import Estimator

PUBLIC = {name: getattr(shoal, name) for name in registry.PUBLIC}
for package in shoal.explain, shoal.superposition:
    PUBLIC |= {name: getattr(package, name) for name in package.__all__}


def kinds_of(base):
    return [name for name, each in PUBLIC.items() if inspect.isclass(each) and issubclass(each, base) and each != base]


ESTIMATORS, TRAINERS = kinds_of(Estimator), kinds_of(shoal.Trainer)
FUNCTIONS = [name for name in registry.PUBLIC if not inspect.isclass(PUBLIC[name])]


def section(name, title):
    found = re.search(rf"(?m)^{title}\n-+\n((?:.+\n?)+)", inspect.cleandoc(PUBLIC[name].__doc__ or ""))
    return found[1] if found else ""


def entries(name, title):
    """Each name with its type and its meaning."""
    found = re.findall(r"(?m)^\**(\S+?)(?: : (.*))?$((?:\n .*)*)", section(name, title))
    assert len({each for each, _, _ in found}) == len(found), "a name is listed twice"
    return {each: (kind, meaning.strip()) for each, kind, meaning in found}


@pytest.mark.parametrize("name", ESTIMATORS + TRAINERS + FUNCTIONS)
def test_the_parameters_are_those_of_the_signature(name):
    listed, parameters = entries(name, "Parameters"), inspect.signature(PUBLIC[name]).parameters
    takes_others = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    assert set(parameters) - set(listed) <= ({"options"} if name == "read_table" else set())
    assert takes_others or set(listed) == set(parameters)
    assert [each for each, (_, meaning) in listed.items() if not meaning] == []
    if name not in FUNCTIONS:
        assert [each for each, (kind, _) in listed.items() if not re.fullmatch(".+, default=.+", kind)] == []


@pytest.mark.parametrize("name", ESTIMATORS + TRAINERS)
def test_each_method_has_its_reference(name):
    assert re.match(r"- .+ \(\d{4}\)\. ", section(name, "References"))


@pytest.mark.filterwarnings("error::shoal.ShoalWarning")
@pytest.mark.parametrize("name", [name for name in PUBLIC if name in ESTIMATORS or section(name, "Examples")])
def test_the_example_runs_and_leaves_the_listed_attributes(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example, report = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append, clear_globs=False).failed, "".join(report)
    assert any(each.want for each in example.examples)
    if name not in ESTIMATORS:
        return
    models, listed = (
        [each for each in example.globs.values() if type(each) is PUBLIC[name]],
        entries(name, "Attributes"),
    )
    assert models, "the example must keep its model in a variable"
    found = {each for model in models for each in dir(model) if re.fullmatch(r"[^_].*_", each) and hasattr(model, each)}
    declared = {each for base in PUBLIC[name].__mro__ for each in [*vars(base), *vars(base).get("saved", ())]}
    conditional = {each for each, (_, meaning) in listed.items() if meaning.startswith("Only ")} & declared
    assert found | conditional == set(listed)
    assert all(kind and meaning for kind, meaning in listed.values())


def test_shared_entries_come_from_bases_then_sources_then_the_glossary():
    class Base:
        """Parameters
        ----------
        size : int
            The base's.
        """

    def relative():
        """Parameters
        ----------
        size : float
            The relative's.
        scale : str, default="other"
            The relative's,
            on two lines.
        """

    @documented(relative)
    @dataclass
    class Own(Base):
        """Parameters
        ----------
        size, scale
        verbose
        """

        size: int
        scale: str = "own"
        verbose: bool = True

    assert Own.__doc__.splitlines()[2:8] == [
        "size : int",
        "    The base's.",
        'scale : str, default="own"',
        "    The relative's,",
        "    on two lines.",
        "verbose : bool, default=True",
    ]


def test_it_works_without_docstrings():
    """Under -OO a dataclass makes up a docstring, and a function has none."""
    code = """
from dataclasses import dataclass
from shoal.common.docstrings import documented

@documented()
def first(scale=True):
    '''Gone.'''

@documented(first)
@dataclass
class Second:
    '''Gone.'''
    scale: bool = True

print(first.__doc__, Second().scale)
"""
    done = subprocess.run([sys.executable, "-OO", "-B", "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "None True\n"
