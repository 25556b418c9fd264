import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import curve
from scipy.optimize import approx_fprime, least_squares

import evojax_nn as enn
import papers
import publish
import speed
import sweep
from benchmarks import launches, mgh, peers, timing
from headlines import headlines

EXAMPLE = Path(sweep.__file__).with_suffix(".toml")


@pytest.fixture
def table(tmp_path):
    X, y = curve()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y, specimen=np.arange(60) // 3, note="text")
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


def run_script(script, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["script", *map(str, arguments)])
    script.main()


def test_the_sweep_script_gives_what_the_call_gives_and_records_how(table, tmp_path, monkeypatch):
    text = EXAMPLE.read_text().replace('# ignore = ["date"]', 'ignore = ["Note"]').replace("# group", "group")
    (tmp_path / "s.toml").write_text(
        text.replace("[2, 4, 8, [6, 4]]", "[2, 4]").replace('"LM.damping"', "LM.damping")
    )
    run_script(sweep, monkeypatch, tmp_path / "s.toml", tmp_path / "table.csv", "--out", tmp_path / "out")
    grid = {"hidden": [2, 4], "LM.damping": [0.01, 1]}
    expected = enn.sweep(
        *curve(), stages=enn.LM(steps=100), seeds=range(5), folds=5, groups=table.specimen, grid=grid
    )
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out/runs.csv").validation_loss, expected.to_frame().validation_loss
    )
    np.testing.assert_array_equal(
        enn.load(tmp_path / "out/best.npz").predict(table), expected.best.model.predict(curve()[0])
    )
    record = json.loads((tmp_path / "out/record.json").read_text())
    assert record["settings"]["folds"] == 5
    assert {"jax", "numpy"} <= record["machine"]["versions"].keys()
    arguments = tmp_path / "s.toml", tmp_path / "table.csv", "--out", tmp_path / "out"
    run_script(sweep, monkeypatch, *arguments)
    (tmp_path / "out/summary.csv").write_text("my,own\n1,2\n")
    with pytest.raises(SystemExit, match="2"):
        run_script(sweep, monkeypatch, *arguments)
    assert (tmp_path / "out/summary.csv").read_text() == "my,own\n1,2\n"
    run_script(sweep, monkeypatch, *arguments, "--force")
    assert len(pd.read_csv(tmp_path / "out/summary.csv")) == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "sedes", "'sedes' is not a key"),
        ('"LM"', '"ML"', "one of BGA"),
        ("steps =", "step =", "valid ones are method, steps"),
        ('"y"', '"why"', "has no column 'why'"),
        ('"y"', "3", "target under [data] must be"),
    ],
)
@pytest.mark.usefixtures("table")
def test_the_sweep_script_names_a_mistake_in_one_line(old, new, message, tmp_path, monkeypatch, capsys):
    (tmp_path / "s.toml").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(SystemExit, match="2"):
        run_script(sweep, monkeypatch, tmp_path / "s.toml", tmp_path / "table.csv", "--out", tmp_path / "out")
    assert message in capsys.readouterr().err


def test_the_speed_script_skips_missing_peers_and_writes_its_files(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(timing, "find_spec", lambda name: None)
    monkeypatch.setattr(timing, "SETTLING_SECONDS", 0)
    tables = ["generations", "lm_steps", "cg_to_a_loss", "fixed_cost", "yacht", "xor_sweep", "parity"]
    tables += ["search_to_a_loss", "h100_launches"]
    run_script(speed, monkeypatch, "--quick", "--shapes", "small", "--out", tmp_path, "--only", *tables)
    results = json.loads((tmp_path / "speed.json").read_text())
    assert [row["method"] for row in results["generations"]] == ["RGA", "BGA", "SA"]
    assert results["lm_steps"][0].get("peer", "").startswith("SciPy") == peers.on_cpu()
    assert results["search_to_a_loss"] == results["h100_launches"] == []
    assert "evosax is not installed" in capsys.readouterr().out
    assert "| RGA | small |" in (tmp_path / "speed.md").read_text(encoding="utf-8")


def test_launches_are_counted_by_the_dearest_branch_and_one_pass_of_an_inner_loop():
    computations = {
        "test": ["f32[] fusion(%a), calls=%fused"],
        "fused": ["f32[] copy(%a)"],
        "cheap": ["f32[] copy(%a)"],
        "dear": ['f32[] custom-call(%a), custom_call_target="cusolver_potrf_ffi"', "f32[] sort(%a)"],
        "step": [
            "f32[] conditional(%a), branch_computations={%cheap, %dear}",
            "f32[] while(%a), condition=%test, body=%cheap",
            "f32[] bitcast(%a)",
        ],
        "main": [
            "f32[] copy(%a)",
            'f32[] while(%a), condition=%test, body=%step, metadata={op_name="jit(f)/vmap(steps)/while"}',
        ],
    }
    text = "".join(
        f"%{name} (a: f32[]) -> f32[] {{\n" + "".join(f"  %b = {line}\n" for line in lines) + "}\n"
        for name, lines in computations.items()
    )
    assert launches.step_launches(text) == {
        "launches": 7,
        "kernels": 3,
        "copies": 1,
        "library calls": 1,
        "loops and branches": 2,
        "solver calls": 1,
    }


def test_the_speed_script_times_predictions_and_files(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "SETTLING_SECONDS", 0)
    run_script(
        speed, monkeypatch, "--quick", "--shapes", "small", "--out", tmp_path, "--only", "predict", "files"
    )
    results = json.loads((tmp_path / "speed.json").read_text())
    assert [row["rows"] for row in results["predict"]] == [1, 1000]
    assert [(row["weights"], ".tex" in row) for row in results["files"]] == [(26, True), (260, False)]


def test_the_speed_script_runs_the_benchmarks_of_functions(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "find_spec", lambda name: None)
    monkeypatch.setattr(timing, "SETTLING_SECONDS", 0)
    tables = ["mgh_from_starts", "mgh_from_bounds", "curve_fits", "cheap_generations"]
    run_script(speed, monkeypatch, "--quick", "--out", tmp_path, "--only", *tables)
    results = json.loads((tmp_path / "speed.json").read_text())
    assert [row["missed"] for row in results["mgh_from_starts"]] == ["freudenstein_roth"] * 4
    assert results["mgh_from_bounds"][0]["solved"] == 2
    assert [row["loss"] for row in results["curve_fits"]] == pytest.approx([50 * 0.05**2] * 2, rel=0.4)


@pytest.mark.parametrize("problem", mgh.PROBLEMS, ids=lambda problem: problem.name)
def test_the_least_squares_problems_have_their_published_minima(problem):
    # From the standard start, the trigonometric function leads to a local minimum that the paper omits.
    start = problem.start if problem.name != "trigonometric" else problem.start / 100
    found = least_squares(problem.residuals, start, method="lm", args=(np,), ftol=1e-13, xtol=1e-13)
    assert any(2 * found.cost == pytest.approx(each, rel=1e-5, abs=1e-13) for each in problem.minima)


def test_the_papers_script_writes_every_table_and_picture(tmp_path, monkeypatch):
    run_script(papers, monkeypatch, "--quick", "--out", tmp_path)
    results = json.loads((tmp_path / "papers.json").read_text())
    assert [row["rule"] for row in results["rules"]] == ["CG", "BGA, CG"]
    assert [row["refiner"] for row in results["restarts"]] == ["CG", "LM"]
    assert {
        row[f"{name}: met, %"] for row in results["constructive"] for name in ("plain lp", "default")
    } == {100}
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_measured_tables_replace_their_places_in_a_page_and_nothing_else():
    page = "A\n<!-- table one: n | ms -->\nold\n<!-- end -->\nB\n<!-- table two -->\nkept\n<!-- end -->\n"
    found = publish.filled(page, {"one": [{"ms": 0.12345, "other": 1, "n": 3}]})
    assert found == page.replace("old", "\n| n | ms |\n| --- | --- |\n| 3 | 0.123 |\n")
    some = page.replace("ms -->", "ms; other = 1, 2 -->")
    rows = [{"ms": 0.12345, "other": other, "n": 3} for other in (1, 3)]
    assert publish.filled(some, {"one": rows}) == found.replace("ms -->", "ms; other = 1, 2 -->")
    with pytest.raises(ValueError, match="no column 'ms'"):
        publish.filled(page, {"one": [{"n": 3}]})


def test_a_gpus_table_never_replaces_a_cpus(tmp_path, monkeypatch):
    page = "<!-- table one -->\ncpu\n<!-- end -->\n<!-- table gpu_one -->\nold\n<!-- end -->\n"
    (tmp_path / "README.md").write_text(page)
    results = {"machine": {"platform": "gpu"}, "quick": False, "one": [{"n": 3}]}
    (tmp_path / "speed.json").write_text(json.dumps(results))
    monkeypatch.setattr(publish, "ROOT", tmp_path)
    run_script(publish, monkeypatch, tmp_path / "speed.json")
    assert (tmp_path / "README.md").read_text() == page.replace("old", "\n| n |\n| --- |\n| 3 |\n")


def test_a_headline_is_the_range_of_its_rows_and_needs_all_of_its_tables():
    ratios = [
        {"method": "RGA", "ratio": 1.234},
        {"method": "RGA", "ratio": 12.6},
        {"method": "SA", "ratio": 50},
    ]
    tables = {
        "generations": ratios,
        "lm_steps": ratios[:1],
        "search_to_a_loss": [{"method": "ES", "ratio": 3}],
    }
    assert headlines(tables) == {}
    found = headlines(tables | {"lm_sweep": [{"solver": "optimistix", "ratio": 8}]})["speed_headlines"]
    assert [row["Times as fast"] for row in found] == ["3", "1.2 to 13", "1.2", "8"]


def test_the_peers_analytic_jacobian_is_right():
    task = peers.Task(*curve(), (4, 3), 1)
    weights = task.starts(0)[0]
    expected = approx_fprime(weights, lambda w: task.residuals(w, (task.X, task.y), np))
    np.testing.assert_allclose(task.jacobian(weights), expected, atol=1e-6)
