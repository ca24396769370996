import io
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_same, command, fails, limited, needs_unix, peak_mib, succeeds
from truesum import md

DATA = Path(__file__).parents[2] / "crates/truesum-md/tests/data"
UNIT = md.LennardJones({(1, 1): (1.0, 1.0, 2.5)})
MIXTURE = md.LennardJones({(1, 1): (1, 1, 2.5), (1, 2): (1.5, 0.8, 2), (2, 2): (0.5, 0.88, 2.2)}, shift=True)
PAIRS = "--pair 1,1=1,1 --pair 1,2=1.5,0.8,2 --pair 2,2=0.5,0.88,2.2 --shift"
OUTPUTS = "-o t.csv --trajectory t.xyz --plot t.svg --rdf g.csv --final t.data --checkpoint t.ckpt"
RUN_FILE = """
version = 1
input = "ka.data"
steps = 1e2
Thermo-Every = 50
shift = true
output = "rows.csv"
pair = [
  { types = [1, 1], epsilon = 1, Sigma = 1 },
  { types = [2, 1], epsilon = 1.5, sigma = 0.8, cutoff = 2 },
  "2,2=0.5,0.88,2.2",
]
"""


@pytest.fixture
def ka(here):
    shutil.copy(DATA / "ka_mixture_600.data", "ka.data")
    return md.read("ka.data")


def table(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True, ndmin=1)


def written():
    return {path.name: path.read_bytes() for path in Path().glob("[tg].*")}


def test_the_interface_of_the_spec(reproducible_device):
    system = md.read(DATA / "lj_liquid_500.data")
    sim = md.Simulation(
        system, UNIT, timestep=0.005, precision="double", skin=0.3, device=reproducible_device
    )
    assert sim.device.startswith(reproducible_device)
    assert np.abs(sim.forces - np.loadtxt(DATA / "lj_liquid_500.forces0.txt")[:, 1:]).max() < 1e-7
    sim.run(100)
    assert (sim.step, sim.thermo().temp) == (100, pytest.approx(0.9118071793368437, rel=1e-7))
    state = np.hstack([sim.positions, sim.velocities])
    assert np.abs(state - np.loadtxt(DATA / "lj_liquid_500.state100.txt")[:, 1:]).max() < 1e-6


def test_a_system_from_arrays_is_ordered_by_id_and_pickles(ka, rng):
    order = rng.permutation(600)
    arrays = {name: getattr(ka, name)[order] for name in ("positions", "velocities", "types", "ids")}
    shuffled = pickle.loads(pickle.dumps(md.System(box=ka.box, pair=MIXTURE, **arrays)))
    assert shuffled.pair == MIXTURE
    first, second = md.Simulation(ka, MIXTURE), md.Simulation(shuffled)
    first.run(20)
    second.run(7)
    second = pickle.loads(pickle.dumps(second))
    second.run(13)
    assert first.thermo() == second.thermo()
    assert_same(first.positions, second.positions)


def test_the_crystal_is_as_asked():
    system = md.fcc((3, 4, 5), density=0.9, temperature=2.0, seed=1)
    assert len(system) / system.box.prod() == pytest.approx(0.9, rel=1e-15)
    assert (system.velocities**2).sum() / (3 * 240 - 3) == pytest.approx(2, rel=1e-14)
    assert np.abs(system.velocities.sum(axis=0)).max() < 1e-12
    assert (md.fcc(3, seed=2).velocities != md.fcc(3).velocities).all()


@pytest.mark.parametrize("types", [None, (2, 1), (2, 2)])
def test_g_counts_every_pair(ka, types):
    sim = md.Simulation(ka, MIXTURE)
    apart = sim.positions[:, None] - sim.positions
    distances = np.linalg.norm(apart - ka.box * np.rint(apart / ka.box), axis=-1)
    chosen = (
        np.ones((600, 600), bool) if types is None else np.outer(ka.types == types[0], ka.types == types[1])
    )
    distances = distances[np.triu(chosen | chosen.T, 1)]
    for reach in (1.5, 3.0):
        counts, edges = np.histogram(distances, 30, (0, reach))
        rdf = md.Rdf(reach, 30, types).sample(sim).sample(sim)
        assert rdf.counts.tolist() == (2 * counts).tolist()
        assert rdf.g == pytest.approx(
            counts * ka.box.prod() / len(distances) / np.diff(edges**3 * 4 / 3 * np.pi)
        )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: md.System(np.zeros((3, 2)), 5), ValueError, "N, 3"),
        (lambda: md.System(np.eye(3), 5, types=[0, 1, 1]), ValueError, "types must be"),
        (lambda: md.System(np.eye(3), np.eye(3)), ValueError, "box must have"),
        (lambda: md.System(np.eye(3), 5, types=[1, 2, 1], masses=[1]), ValueError, "atom 2 has type 2"),
        (lambda: md.System(np.eye(3), 5, masses=[1, 2, 3]), ValueError, "each type, not each atom"),
        (lambda: md.System(np.eye(3), 5, types=[1, 2, 1], names="Ar"), ValueError, "2 types and 1 names"),
        (lambda: md.System(np.ma.masked_array(np.eye(3), True), 5), TypeError, "MaskedArray"),
        (lambda: md.fcc(1).write("missing/a.xyz.gz"), ValueError, "not a .gz file"),
        (lambda: md.LennardJones(1.0, 1.0, 2.5), TypeError, "pairs is a dict"),
        (lambda: md.LennardJones({(1, 1): (1, 1)}), ValueError, "cutoff"),
        (lambda: md.LennardJones({(1, 2): (1, 1, 2), (2, 1): (1, 1, 3)}), ValueError, "twice"),
        (lambda: md.Simulation(md.fcc(4)), ValueError, "LennardJones"),
        (lambda: md.Simulation(md.fcc(4), UNIT, precision="single"), ValueError, "double or mixed"),
        (lambda: md.Simulation(md.fcc(4), UNIT).run(-1), ValueError, "steps"),
        (lambda: md.Simulation(md.fcc(4), UNIT, 0.1).run(100), RuntimeError, r"step \d+: atom"),
        (lambda: md.read("missing.data"), FileNotFoundError, "missing.data"),
        (lambda: md.resume(__file__), ValueError, "not a checkpoint"),
    ],
)
def test_bad_calls_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_flags_a_run_file_and_python_give_the_same_rows(ka):
    Path("runs").mkdir()
    Path("runs/ka.toml").write_text(RUN_FILE.replace("ka.data", "../ka.data"))
    printed = succeeds(f"md run ka.data {PAIRS} --steps 100 --thermo-every 50")
    assert succeeds("md runs/ka.toml") == printed == Path("runs/rows.csv").read_text()
    sim = md.Simulation(ka, MIXTURE)
    sim.run(100)
    last = json.loads(succeeds("md run runs/ka.toml --json --msd"))[-1]
    assert (last["pe"], last["pxy"], last["msd"]) == (
        sim.thermo().pe,
        sim.thermo().pressure_tensor[3],
        sim.msd(),
    )
    assert table(printed)["pe"][-1] == last["pe"]


def test_with_no_system_it_runs_the_melt():
    first = table(succeeds("md --steps 0"))[0]
    assert (first["temp"], first["pe"] / 32000) == pytest.approx((1.44, -6.7733681), abs=1e-7)


@pytest.mark.parametrize("name", ["out.xyz", "out.dump"])
def test_ase_opens_trajectories(ka, name):
    read = pytest.importorskip("ase.io").read
    succeeds(f"md run ka.data {PAIRS} --steps 20 --trajectory {name} --trajectory-every 10")
    sim = md.Simulation(ka, MIXTURE)
    for frame in read(name, ":"):
        assert_same(frame.positions, sim.positions)
        assert (frame.numbers.tolist(), frame.cell.lengths().tolist()) == (ka.types.tolist(), ka.box.tolist())
        sim.append_frame("python_" + name)
        sim.run(10)
    assert (sim.step, Path("python_" + name).read_text()) == (30, Path(name).read_text())


@pytest.mark.parametrize("kind", ["extxyz", "lammps-data"])
def test_what_ase_writes_is_read(here, rng, kind):
    atoms = pytest.importorskip("ase").Atoms("KrAr2", rng.random((3, 3)) * 5, cell=[6, 7, 8], pbc=True)
    atoms.set_masses([2, 1, 1])
    atoms.write("atoms.txt", format=kind, **({"masses": True} if kind == "lammps-data" else {}))
    system = md.read("atoms.txt")
    assert (system.names, system.types.tolist(), system.box.tolist()) == (["Ar", "Kr"], [2, 1, 1], [6, 7, 8])
    assert system.positions == pytest.approx(atoms.positions, abs=1e-7)


def test_lammps_opens_the_final_file_and_agrees_on_the_tail(ka, lammps):
    pairs = "--pair 1,1=1,1,2.5 --pair 2,2=0.5,0.88,2.2"
    ours = table(succeeds(f"md run ka.data {pairs} --masses 1,2 --tail --steps 50 --final end.data"))[-1]
    lammps(
        "units lj\npair_style lj/cut 2.5\npair_modify tail yes\nread_data end.data\n"
        "thermo_modify norm no\nrun 0\n"
        "print '$(pe:%.15g) $(press:%.15g) $(temp:%.15g)' file found.txt\nwrite_data back.data pair ij\n"
    )
    assert np.loadtxt("found.txt") == pytest.approx([ours["pe"], ours["press"], ours["temp"]], rel=1e-9)
    assert table(succeeds("md run back.data --tail --steps 0"))["pe"] == pytest.approx(ours["pe"], rel=1e-6)


def test_a_killed_run_resumes_elsewhere_to_the_same_files(ka, reproducible_device):
    line = f"md run ka.data {PAIRS} --langevin 1 --msd --thermo-every 10 {OUTPUTS}"
    succeeds(f"{line} --steps 60")
    whole = written()
    assert "add --resume" in fails(f"{line} --steps 30")
    os.remove("t.ckpt")
    succeeds(f"{line} --steps 30")
    # As a kill leaves them: records past the checkpoint, the last cut short.
    for name in ("t.csv", "t.xyz"):
        Path(name).write_bytes(whole[name][: len(whole[name]) * 5 // 6])
    succeeds(f"{line} --steps 60 --resume --skin 0.6 --device {reproducible_device}")
    assert written() == whole


@needs_unix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(here, stop):
    line = "md run --cells 8 --steps 1e9 --thermo-every 1e9 --checkpoint t.ckpt --json"
    with subprocess.Popen([sys.executable, "-m", "truesum", *line.split()], stdout=-1, stderr=-1) as run:
        start = os.read(run.stdout.fileno(), 1)
        time.sleep(0.1)
        run.send_signal(stop)
        rest, said = run.communicate()
    saved, again = md.resume("t.ckpt"), md.Simulation(md.fcc(8), UNIT)
    assert (run.returncode, len(json.loads(start + rest)), os.listdir()) == (130, 1, ["t.ckpt"])
    assert f"interrupted at step {saved.step};" in said.decode()
    again.run(saved.step)
    assert_same(saved.velocities, again.velocities)


def test_a_checkpoint_goes_on_only_as_it_was(ka):
    succeeds(f"md run ka.data {PAIRS} --steps 20 --thermo-every 10 {OUTPUTS}")
    shutil.copy("t.ckpt", "early.ckpt")
    assert table(succeeds(f"md run t.ckpt --steps 20 {OUTPUTS}"))["step"].tolist() == [20, 30, 40]
    assert table(Path("t.csv").read_text())["step"].tolist() == [0, 10, 20, 30, 40]
    Path("g.xyz").write_text("my notes\n")
    succeeds(f"md run ka.data {PAIRS} --temperature 1 --steps 50 --thermo-every 10 -o g.other.csv")
    before = written()
    assert "left as it is" in fails("md run t.ckpt --steps 10 -o g.other.csv")
    assert "--trajectory, --final" in command("md", "t.ckpt", "--steps", "1").stderr
    assert "give --steps" in fails("md run t.ckpt")
    assert "ended at step 40" in fails(f"md run t.ckpt --steps 20 --resume {OUTPUTS}")
    assert "starts afresh" in command("md", "--cells=4", "--steps=0", "--checkpoint=new", "--resume").stderr
    assert "--timestep cannot" in fails("md run t.ckpt --steps 1 --timestep 0.001")
    assert "other atoms or settings" in fails(f"md run ka.data {PAIRS} --tail --resume {OUTPUTS}")
    assert "would be lost" in fails("md run early.ckpt --steps 10 -o t.csv")
    assert "left as it is" in fails("md run t.ckpt --steps 10 -o t.csv --trajectory g.xyz")
    assert "left as it is" in fails("md run t.ckpt --steps 10 -o g.csv")
    assert written() == before


def test_a_run_that_is_extended_has_the_g_of_r_of_an_unbroken_one(here):
    succeeds("md --cells 4 --steps 200 --rdf whole.csv")
    line = "md --cells 4 --rdf g.csv --checkpoint t.ckpt --resume --steps"
    succeeds(f"{line} 50")
    assert table(Path("g.csv").read_text())["pairs"].sum() > 0
    succeeds(f"{line} 200")
    assert Path("g.csv").read_text() == Path("whole.csv").read_text()
    assert "average starts again" in command(*f"{line} 300 --rdf-bins 50".split()).stderr


def test_settings_that_a_file_or_a_checkpoint_overrules_are_named(ka):
    def said(flags):
        return command(*f"md {flags}".split()).stderr

    assert "--seed changes nothing" in said(f"ka.data {PAIRS} --steps 0 --seed 1")
    assert "--seed" not in said(f"ka.data {PAIRS} --steps 1 --seed 1 --bussi 1 -o t.csv --checkpoint t.ckpt")
    assert "--pressure cannot be given" in fails("md t.ckpt --steps 1 --pressure 0")
    assert "its columns are step," in fails("md t.ckpt --steps 1 -o t.csv --msd")


def test_a_checkpoint_of_version_1_keeps_its_outputs_settings(here):
    rows = table(succeeds(f"md run {DATA}/mixed-1.ckpt --steps 10 --rdf g.csv"))
    assert (rows["step"].tolist(), rows.dtype.names[-1]) == ([20, 25, 30], "msd")
    assert len(table(Path("g.csv").read_text())) == 8
    said = command("md", DATA / "mixed-1.ckpt", "--steps=5", "--checkpoint=new.ckpt").stderr
    assert "from step 20 it is about the centre of mass" in said
    assert "centre of mass" not in command("md", "new.ckpt", "--steps=5").stderr


@needs_unix
def test_a_run_with_files_outlives_the_reader_of_its_table(here):
    line = "md --cells 4 --steps 2000 --thermo-every 1 --checkpoint t.ckpt"
    subprocess.run(
        f"{sys.executable} -m truesum {line} | head -1", shell=True, check=True, capture_output=True
    )
    assert md.resume("t.ckpt").step == 2000


def test_what_a_data_file_leaves_out_is_said(ka):
    Path("own.data").write_text(Path("ka.data").read_text() + "\nPair Coeffs\n\n1 1 1\n2 0.5 0.88\n")
    said = command("md", "own.data", "--steps", "0").stderr
    assert "2.5 sigma is assumed" in said and "Lorentz-Berthelot" in said
    assert (
        "warning" not in command(*["md", "own.data", "--steps=0", "--cutoff=2", "--mixing=geometric"]).stderr
    )
    assert "Lorentz-Berthelot" in command("md", "own.data", "--steps=0", "--pair=1,1=1,1").stderr
    md.fcc(4).write("bare.xyz")
    assert "no coefficients" in command("md", "bare.xyz", "--steps=0").stderr
    with pytest.warns(UserWarning, match="in the system's file"):
        md.Simulation(md.read("own.data"))
    succeeds("md --cells 4 --cutoff 1.5 --steps 0 --final short.data")
    assert succeeds("md short.data --steps 0 --pair 1,1=1,1") == succeeds("md short.data --steps 0")


def test_a_blow_up_leaves_valid_files(here):
    done = command(
        *f"md run --cells 4 --timestep 0.035 --thermo-every 1 --checkpoint-every 1 {OUTPUTS}".split()
    )
    step = int(done.stderr.split("error: step ")[1].split(":")[0])
    assert (done.returncode, md.resume("t.ckpt").step) == (1, step - 1)
    assert len(table(Path("t.csv").read_text())) == step
    assert_same(md.read("t.xyz").positions, md.resume("t.ckpt").positions)
    assert not Path("t.data").exists()


def test_a_full_disk_leaves_whole_frames(here):
    line = [sys.executable, "-m", "truesum", "md", "--cells", "4", "--trajectory", "t.xyz"]
    done = subprocess.run(line, preexec_fn=limited(FSIZE=100_000), capture_output=True, text=True)
    assert done.returncode == 1 and "t.xyz" in done.stderr
    assert len(md.read("t.xyz")) == 256


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("ka.data", "add --pair 1,1="),
        (f"ka.data {PAIRS} --final ka.data", "already in use"),
        (f"ka.data {PAIRS} --checkpoint ./ka.data", "already in use"),
        ("ka.data --cells 4", "a file was given"),
        ("--cells 2", "twice the cutoff"),
        ("--cells 4 --damping 1", "needs --langevin"),
        ("--cells 4 --thermo-every 0", "at least 1"),
        ("--cells 4 --rdf g.csv --rdf-range 9", "half the shortest edge"),
        ("--cells 4 --trajectory out.pdb", ".xyz or"),
        ("--cells 4 --pair 1,1=1", "two types, epsilon"),
        ("--cells 1000", "from 1 to 67108863"),
    ],
)
def test_bad_command_lines_are_explained(ka, flags, words):
    assert words in fails(f"md run {flags}")
    assert os.listdir() == ["ka.data"]


def test_memory_is_under_a_kib_an_atom():
    small, large = (peak_mib(f"md --cells {cells} --steps 10 --device cpu") for cells in (4, 40))
    assert (large - small) * 1024 / 256_000 < 1
