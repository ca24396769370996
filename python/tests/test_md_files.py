"""What MD's files say, leave out and keep, against ASE and LAMMPS themselves."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import COMMAND, assert_same, command, fails, succeeds
from truesum import md

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MASSES, COEFFS = "Masses\n\n1 39.948\n\n", "Pair Coeffs # lj/cut\n\n1 0.5 1.1 2.5\n\n"
DATA = f"""two atoms

2 atoms
1 atom types
0 9 xlo xhi
0 9 ylo yhi
0 9 zlo zhi

{MASSES}{COEFFS}Atoms # atomic

1 1 1 1 1
2 1 2.5 1 1

Velocities

1 0.25 0 0
2 0 -1 0
"""


def last_row(line):
    return json.loads(succeeds(f"md run {line} --json"))[-1]


def warnings_of(line):
    done = command("md", "run", "--steps=0", *line.split())
    assert done.returncode == 0, done.stderr
    return "".join(said for said in done.stderr.splitlines() if said.startswith("warning: "))


@pytest.mark.parametrize(
    ("title", "units"),
    [
        ("LAMMPS data file via write_data, version 2 Aug 2023, timestep = 0, units = metal", "metal"),
        ("# Units: REAL", "real"),
        ("argon, in metal units", "metal"),
    ],
)
def test_a_title_gives_the_units(here, title, units):
    Path("a.data").write_text(DATA.replace("two atoms", title))
    system = md.read("a.data")
    assert (warnings_of("a.data"), system.units) == ("", units)
    assert last_row("a.data --steps 0")["temp"] == md.Simulation(system).thermo().temp > 1
    for name in "b.data", "b.xyz":
        system.write(name)
        assert md.read(name).units == units
    other = {"metal": "real", "real": "metal"}[units]
    assert f"in {units} units, not {other}" in fails(f"md a.data --units {other}")
    Path("old.toml").write_text('input = "a.data"')
    assert f'add units = "{units}"' in warnings_of("old.toml")
    assert last_row("old.toml --steps 0") == last_row("a.data --steps 0 --units lj")
    assert last_row("a.data --steps 0 --units lj")["temp"] == pytest.approx(39.948 * 1.0625 / 3)


@pytest.mark.parametrize("title", ["argon\n# units si", "(written by ASE)"])
def test_other_physical_units_are_warned_of(here, title):
    Path("a.data").write_text(DATA.replace("two atoms", title))
    assert "physical units" in warnings_of("a.data --pair 1,1=1,1")
    with pytest.warns(UserWarning, match="physical units"):
        md.read("a.data")


@pytest.mark.parametrize("title", ["timestep = 0, units = lj", "a real metal, in reduced units"])
def test_reduced_units_are_not(here, title):
    Path("a.data").write_text(DATA.replace("two atoms", title))
    assert (warnings_of("a.data"), len(md.read("a.data"))) == ("", 2)


def test_atoms_with_no_coefficients_are_said_to_run_as_lennard_jones(here):
    Path("a.data").write_text(DATA.replace(COEFFS, ""))
    assert "runs as Lennard-Jones" in warnings_of("a.data")
    assert warnings_of("a.data --pair 1,1=1,1") == ""


@pytest.mark.parametrize(
    "text", [DATA.replace(MASSES, ""), '2\nLattice="9 0 0 0 9 0 0 0 9"\nAr 1 1 1\nAr 2.5 1 1\n']
)
def test_missing_masses_are_warned_of(here, text):
    Path("argon").write_text(text)
    assert "mass is 1; give --masses" in warnings_of("argon --pair 1,1=1,1")
    assert warnings_of("argon --pair 1,1=1,1 --masses 39.948") == ""
    with pytest.warns(UserWarning, match="no masses"):
        assert md.read("argon").masses.tolist() == [1]


@pytest.mark.parametrize(
    ("remark", "warning"),
    [
        ("lj", ""),
        ("Lennard-Jones", ""),
        ("4*epsilon*((sigma/r)^12-(sigma/r)^6)", ""),
        ("u(r) = 4 eps [(sigma/r)^12 - (sigma/r)^6]", ""),
        ("epsilon sigma cutoff, from table 2", ""),
        ("Table 2 of the paper", ""),
        ("lj/cut/omp, fitted to a Morse curve", ""),
        ("argon", "lj/cut is assumed"),
        ("kcal/mol Angstrom", "lj/cut is assumed"),
    ],
)
def test_a_remark_on_the_coefficients_is_read(here, remark, warning):
    Path("a.data").write_text(DATA.replace("lj/cut", remark))
    said = warnings_of("a.data")
    assert warning in said and bool(said) == bool(warning)
    assert md.read("a.data").pair == md.LennardJones({(1, 1): (0.5, 1.1, 2.5)})


@pytest.mark.parametrize(
    ("remark", "style"),
    [
        ("morse D0 alpha r0", "morse"),
        ("for the Buckingham potential", "Buckingham"),
        ("pair_style lj/expand", "lj/expand"),
        ("soft A cutoff", "soft"),
        ("eam/alloy", "eam/alloy"),
    ],
)
def test_another_pair_style_is_refused_by_name(here, remark, style):
    Path("a.data").write_text(DATA.replace("lj/cut", remark))
    assert f"the pair style is {style}," in fails("md run a.data")


@pytest.mark.parametrize("flags", ["--shift", "--tail", "--shift --tail"])
def test_a_final_file_keeps_the_shift_and_the_tail(here, flags):
    end = last_row(f"--cells 4 --steps 20 {flags} --final end.data")
    again, plain = last_row("end.data --steps 0"), last_row("--cells 4 --steps 20")
    assert (again["pe"], again["press"]) == (end["pe"], end["press"])
    assert md.Simulation(md.read("end.data")).thermo().pe == end["pe"]
    assert last_row("end.data --steps 0 --shift=false --tail=false")["pe"] == plain["pe"] != end["pe"]
    assert "no place for --shift or --tail" in warnings_of(f"--cells 4 {flags} --final end.xyz")


def test_the_title_that_keeps_them_stays_readable(here):
    title = "LAMMPS data file from truesum md, pair_modify shift yes, pair_modify tail yes"
    Path("a.data").write_text(DATA.replace("two atoms", title))
    assert md.read("a.data").pair == md.LennardJones({(1, 1): (0.5, 1.1, 2.5)}, shift=True, tail=True)


def test_momenta_with_no_masses_give_ases_velocities(here, rng):
    ase = pytest.importorskip("ase")
    for numbers in range(48), range(48, 95):
        atoms = ase.Atoms(numbers, [[2 * at, 0, 0] for at in range(len(numbers))], cell=[99] * 3, pbc=True)
        atoms.set_velocities(rng.normal(size=(len(atoms), 3)))
        atoms.write("a.xyz")
        system = md.read("a.xyz")
        assert_same(system.masses[system.types - 1], atoms.get_masses())
        assert_same(system.velocities, ase.io.read("a.xyz").get_velocities())
    atoms.set_chemical_symbols(["Ar"] * len(atoms))
    atoms.write("a.xyz")
    for flags in "", "--masses 39.948":
        assert last_row(f"a.xyz --steps 0 {flags}")["ke"] == pytest.approx(atoms.get_kinetic_energy())


def test_ase_reads_our_velocities_and_we_read_them_back(here, rng):
    read = pytest.importorskip("ase.io").read
    crystal = md.fcc(4)
    system = md.System(crystal.positions, crystal.box, types=rng.integers(1, 3, 256), masses=[0.001, 39.948])
    system = system.thermalized(1.5)
    system.write("ours.xyz")
    atoms = read("ours.xyz")
    assert atoms.get_velocities() == pytest.approx(system.velocities, rel=1e-15)
    assert_same(md.read("ours.xyz").velocities, system.velocities)
    atoms.write("theirs.xyz")
    assert md.read("theirs.xyz").velocities == pytest.approx(system.velocities, abs=1e-8)


def test_msd_is_lammpss_about_the_centre_of_mass(here, rng, lammps):
    crystal, pair = md.fcc(4), md.LennardJones({(1, 1): (1, 1, 2.5), (2, 2): (1, 1, 2.5)})
    kinds = {"types": rng.integers(1, 3, 256), "masses": [1, 7], "pair": pair}
    md.System(crystal.positions, crystal.box, velocities=crystal.velocities + 3, **kinds).write("a.data")
    lammps(
        "pair_style lj/cut 2.5\nread_data a.data\nneigh_modify every 1 delay 0\nfix 1 all nve\n"
        "compute m all msd com yes\nthermo_style custom c_m[4]\nrun 100\nprint $(c_m[4]:%.15g) file msd.txt\n"
    )
    assert last_row("a.data --steps 100 --msd")["msd"] == pytest.approx(np.loadtxt("msd.txt"), rel=1e-6)


def test_the_drift_that_a_bath_leaves_is_not_diffusion(here):
    succeeds("md --cells 4 --langevin 0.7 --steps 300 --final bathed.data")
    bathed = md.read("bathed.data")
    drift, sim = bathed.velocities.mean(axis=0), md.Simulation(bathed)
    sim.run(400)
    moves = sim.positions - bathed.positions + (sim.system.images - bathed.images) * bathed.box
    assert moves.mean(axis=0) == pytest.approx(2 * drift) and drift @ drift > 1e-3
    assert last_row("bathed.data --steps 400 --msd")["msd"] == pytest.approx(moves.var(axis=0).sum())


@pytest.mark.parametrize(
    "output", ["-o a.csv", "--trajectory a.xyz", "--checkpoint a.ckpt", "--final a.data", "--plot a.svg"]
)
def test_a_second_run_on_one_output_is_refused(here, output):
    line = f"md --cells 4 --steps 1e9 --thermo-every 1e9 {output}"
    with subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE) as first:
        try:
            first.stdout.readline()
            before = {path: path.read_bytes() for path in here.iterdir()}
            assert "another run is writing it" in fails(f"md --cells 5 --steps 1 {output}")
            if (name := output.split()[1]).endswith((".xyz", ".data")):
                assert "another run is writing it" in fails(f"md minimize --cells 4 --final {name}")
            assert {path: path.read_bytes() for path in here.iterdir()} == before
        finally:
            first.kill()
    succeeds(f"md --cells 5 --steps 1 {output}")
    assert [path.name for path in here.iterdir()] == output.split()[1:]
