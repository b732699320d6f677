"""Outputs that cannot be written: no lost fit, no damaged file, no traceback and no temporary file."""

import errno
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import typer.core
from support import plants

import shoal
from shoal import cli
from shoal.reporting.reproduce import how_to_reproduce
from shoal.runtime import files

FIT = "fit plants.csv height --set hidden=2 --set max_iter=5 --set n_jobs=1"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs links, /dev/full and limits on a file's size")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "_PAUSES", (0, 0, 0))
    plants(400).to_csv("plants.csv", index=False)
    shoal.save(shoal.fit("plants.csv", "height", hidden=(3,), max_iter=5, validate=False), "m.shoal")
    Path("temporary").mkdir()


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr(shoal, "fit", lambda **_: pytest.fail("The fit was begun."))
    monkeypatch.setattr(shoal.NARX, "fit", lambda *_: pytest.fail("The fit was begun."))


def run(line):
    with pytest.raises(SystemExit) as ending:
        cli.main(line.split())
    return ending.value.code


def run_apart(line, before="", **streams):
    script = f"import sys, shoal.cli\n{before}\nshoal.cli.main()"
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    settings |= {"TMPDIR": str(Path("temporary").absolute()), "PYTHONDONTWRITEBYTECODE": "1"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(
        [sys.executable, "-c", script, *line.split()], env=settings, text=True, timeout=100, **streams
    )


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def failing(monkeypatch, method, name, times, code=errno.EACCES):
    """`Path.method` fails so many times where a path with `name` in it is involved."""
    real, tries = getattr(Path, method), iter(range(times))

    def attempt(*arguments, **settings):
        if any(name in str(each) for each in arguments) and next(tries, None) is not None:
            raise OSError(code, os.strerror(code), str(arguments[0]))
        return real(*arguments, **settings)

    monkeypatch.setattr(Path, method, attempt)


@pytest.mark.parametrize("option", ["-o", "--report"])
def test_a_read_only_file_is_refused_before_fitting(option, no_fitting):
    Path("m.shoal").chmod(0o444)
    before = contents()
    assert "m.shoal: it is read-only" in run(f"{FIT} {option} m.shoal")
    with pytest.raises(PermissionError, match="read-only"):
        shoal.save(shoal.load("m.shoal"), "m.shoal")
    assert contents() == before


@pytest.mark.parametrize(
    ("method", "name", "code", "message"),
    [
        ("open", ".tmp", errno.EACCES, "Permission denied"),
        ("write_bytes", ".tmp", errno.ENOSPC, "Make room"),
        ("open", "r+b", errno.EACCES, "open in another program"),
    ],
)
def test_an_output_that_would_fail_is_refused_before_fitting(method, name, code, message, monkeypatch, no_fitting):
    before = contents()
    failing(monkeypatch, method, name, 99, code)
    assert re.search(f"use m.shoal: .*{message}", run(f"{FIT} -o m.shoal"))
    assert contents() == before


@on_linux
@pytest.mark.parametrize(
    "line", [f"{FIT} -o", f"{FIT} --checkpoint", "predict m.shoal plants.csv -o", "predict m.shoal", "show", "example"]
)
def test_a_loop_of_links_gets_a_message(line, no_fitting):
    Path("loop.csv").symlink_to("loop.csv")
    before = contents()
    assert re.match("Error: .*loop.csv", run(f"{line} loop.csv"))
    assert contents() == before


def test_the_file_that_is_standard_input_stays():
    before = contents()
    with Path("plants.csv").open() as file:
        done = run_apart("predict m.shoal - -o plants.csv", stdin=file)
    assert (done.returncode, "is the standard input" in done.stderr) == (1, True)
    assert contents() == before


def test_a_held_file_is_tried_again(monkeypatch):
    failing(monkeypatch, "replace", "out.csv", 3)
    assert not run("predict m.shoal plants.csv -o out.csv")
    assert len(pd.read_csv("out.csv")) == 400


@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_failed_save_prints_the_score_and_keeps_the_model(whole_folder, monkeypatch, capfd, tmp_path_factory):
    home, old = tmp_path_factory.mktemp("home"), Path("m.shoal").read_bytes()
    monkeypatch.setattr(Path, "home", lambda: home)
    failing(monkeypatch, "replace", str(Path.cwd() / ("" if whole_folder else "m.shoal")), 99)
    assert run(f"{FIT} -o m.shoal") == 1
    printed, errors = capfd.readouterr()
    kept = Path(re.search("cannot write m.shoal.* kept in (.*) instead", errors)[1])
    assert kept.parent == (home if whole_folder else Path.cwd())
    assert "Held-out score" in printed
    assert shoal.load(kept).summary() == printed.rstrip("\n")
    assert Path("m.shoal").read_bytes() == old
    assert not list(Path().glob(".*"))


def test_a_failed_checkpoint_is_a_warning(monkeypatch, capfd):
    failing(monkeypatch, "replace", ".npz", 999, errno.ENOSPC)
    assert not run(f"{FIT} --checkpoint progress -o new.shoal")
    assert "Warning: A checkpoint could not be written" in capfd.readouterr().err
    assert not list(Path("progress").iterdir())
    assert not run(f"{FIT} -o plain.shoal")
    assert Path("new.shoal").read_bytes() == Path("plain.shoal").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        *(f"predict m.shoal plants.csv -o out.{end}" for end in ("xls", "ODS", "sav", "csv.zip", "xlsx.gz")),
        "predict m.shoal plants.csv --json -o out.xlsx",
        "forecast plants.csv --output height -o out.xls",
        "solve plants.csv -o out.xls",
    ],
)
def test_a_name_never_belies_the_format(line, no_fitting):
    before = contents()
    assert re.search(r"out\..*\.json", run(line))
    assert contents() == before


def test_other_names_get_what_they_say():
    assert not run("predict m.shoal plants.csv -o out.json.gz")
    assert not run("predict m.shoal plants.csv -o out.txt")
    assert len(json.loads(gzip.decompress(Path("out.json.gz").read_bytes()))) == len(pd.read_csv("out.txt")) == 400


def test_a_missing_input_is_not_blamed_on_the_output():
    assert "absent.csv" in run("predict m.shoal absent.csv -o out.csv")


@on_linux
@pytest.mark.parametrize(
    "line",
    [
        *(f"predict m.shoal plants.csv -o out.{end}" for end in ("csv", "csv.gz", "json", "xlsx", "parquet")),
        *(f"export m.shoal out.{end}" for end in ("c", "xlsx")),
        f"{FIT} -o m.shoal",
        "example",
    ],
)
def test_a_disk_that_fills_up_leaves_all_as_it_was(line):
    before = contents()
    limit = "import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); os.environ['HOME'] = '.'"
    done = run_apart(line, limit)
    assert done.returncode == 1
    assert re.fullmatch(r"\s*Error: .*Make room.*\n", done.stderr)
    assert contents() == before


@on_linux
@pytest.mark.parametrize("line", ["models", "predict m.shoal plants.csv --interval 0.9 --json"])
def test_standard_output_that_is_full_or_closed(line):
    with Path("/dev/full").open("w") as full:
        done = run_apart(line, stdout=full)
    assert done.returncode == 1
    assert re.fullmatch("Error: .*No space left.*\n", done.stderr)
    reader, writer = os.pipe()
    os.close(reader)
    done = run_apart(line, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


def test_on_windows_a_closed_pipe_is_einval(monkeypatch):
    def closed(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(cli.commands, "print_model", closed)
    assert "Invalid argument" in run("show m.shoal")
    monkeypatch.setattr(cli, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    assert run("show m.shoal") == 1


def test_on_windows_arguments_are_not_expanded(monkeypatch):
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["shoal", "show", "*.shoal"])
    with pytest.raises(SystemExit, match=r"\*\.shoal: No such file"):
        cli.main()


@pytest.mark.parametrize("name", ["my height", "it's (a) & b^2 <c> | ~*;", "größe", "$x", "50%", 'a "b"', "a\\", "a!"])
def test_the_reports_command_is_safe_in_every_shell(name):
    plants().rename(columns={"height": name}).to_csv("my data.csv", index=False)
    text = how_to_reproduce(shoal.fit("my data.csv", name, hidden=(2,), max_iter=2, validate=False))
    if re.search(r'[$%"\\!]', name):
        assert text.startswith(f"shoal.fit('my data.csv', {name!r}")
        return
    words = ["shoal", "fit", "my data.csv", name, "--set=hidden=(2,)", "--set=max_iter=2"]
    assert shlex.split(text) == words
    assert re.fullmatch(r"[\w ./=+-]*", re.sub('"[^"]*"', "", text))  # cmd knows no single quotes
    if shutil.which("sh"):
        assert subprocess.check_output(["sh", "-c", f"printf '%s\\n' {text}"], encoding="utf-8").splitlines() == words
