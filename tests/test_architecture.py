"""The rules of docs/architecture.md that import-linter does not hold."""

import ast
import graphlib
from pathlib import Path

import shoal

ROOT = Path(shoal.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in ROOT.rglob("*.py")
}
FAMILIES = {"feedforward", "local", "kan", "dynamic", "selforganizing", "energy", "superposition", "estimators"}


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def imports(tree):
    """Each imported name with its module, also from inside functions and behind TYPE_CHECKING."""
    for node in nodes(tree, ast.ImportFrom):
        for alias in node.names if node.module.startswith("shoal") else ():
            yield alias.name, whole if (whole := f"{node.module}.{alias.name}") in TREES else node.module


def package(module):
    return [*module.split("."), ""][1]


def test_there_is_no_import_cycle():
    graph = {name: {module for _, module in imports(tree)} for name, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_private_member_is_reached_across_packages():
    own = {}
    for name, tree in TREES.items():
        defined = {node.name for node in nodes(tree, ast.FunctionDef)}
        defined |= {node.attr for node in nodes(tree, ast.Attribute) if isinstance(node.ctx, ast.Store)}
        own.setdefault(package(name), {"_replace", "_asdict"}).update(defined)
    reached = [
        (name, node.attr)
        for name, tree in TREES.items()
        for node in nodes(tree, ast.Attribute)
        if node.attr.startswith("_") and not node.attr.endswith("__") and node.attr not in own[package(name)]
        if ast.unparse(node.value) not in ("self", "cls", "super()", "os")
    ]
    reached += [(name, each) for name, tree in TREES.items() for each, _ in imports(tree) if each[0] == "_" != each[1]]
    assert reached == []


def test_nothing_outside_a_family_tests_for_its_classes():
    tested = []
    for name, tree in TREES.items():
        foreign = {each for each, module in imports(tree) if package(module) in FAMILIES - {package(name)}}
        kinds = [
            node.args[1] for node in nodes(tree, ast.Call) if ast.unparse(node.func) in ("isinstance", "issubclass")
        ]
        kinds += [node.cls for node in nodes(tree, ast.MatchClass)]
        tested += [(name, word.id) for kind in kinds for word in nodes(kind, ast.Name) if word.id in foreign]
    assert tested == []
