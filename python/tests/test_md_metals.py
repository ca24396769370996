"""Metals, units and constant pressure, against LAMMPS, ASE and what is known of copper."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import IS_SLOW, POTENTIALS, assert_same, command, fails, succeeds
from truesum import md

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EV_IN_KCAL_PER_MOL = 23.060549


def copper(cells=4, **settings):
    return md.fcc(cells, lattice_constant=3.615, element="Cu", **settings)


@pytest.fixture
def cu(lammps):
    shutil.copy(POTENTIALS / "Cu_u3.eam", ".")
    return md.EAM("Cu_u3.eam")


def jostled(rng, kinds, constant, units="metal", cutoff=7.0):
    """Atoms of unit mass, to which a potential gives its own."""
    crystal = md.fcc(int(2 * cutoff / constant) + 1, lattice_constant=constant)
    positions = crystal.positions + rng.normal(0, 0.1, (len(crystal), 3))
    return md.System(positions, crystal.box, types=rng.permutation(len(crystal)) % kinds + 1, units=units)


def in_lammps(lammps, system, potential, steps=0, timestep=1):
    """The forces, and pe, temp and the pressure's tensor."""
    system.write("in.data")
    values = " ".join(f"$({name}:%.15g)" for name in ["pe", "temp", "pxx", "pyy", "pzz", "pxy", "pxz", "pyz"])
    lammps(
        f"units {system.units}\nread_data in.data\n{potential}\nneigh_modify every 1 delay 0\nfix 1 all nve\n"
        f"thermo_style custom pe temp pxx\ntimestep {timestep}\nrun {steps}\n"
        f"print '{values}' file thermo.txt\n"
        "write_dump all custom forces.txt fx fy fz modify sort id format float %.15g\n"
    )
    return np.loadtxt("forces.txt", skiprows=9), np.loadtxt("thermo.txt")


def script_for(files, elements):
    if len(files) == 1 and not files[0].endswith(".eam"):
        return f"pair_style eam/{files[0].rpartition('.')[2]}\npair_coeff * * {files[0]} {' '.join(elements)}"
    return "pair_style eam" + "".join(
        f"\npair_coeff {kind} {kind} {file}" for kind, file in enumerate(files, 1)
    )


def assert_agrees(lammps, rng, names, elements, constant, units="metal", device="cpu"):
    files = [str(POTENTIALS / name) for name in names]
    potential = md.EAM(files, elements or md.EAM(files).elements)
    system = jostled(rng, len(potential.elements), constant, units, potential.cutoff)
    system = md.Simulation(system, potential).system.thermalized(500)
    energy, timestep = (1, 0.001) if units == "metal" else (EV_IN_KCAL_PER_MOL, 1.0)
    script = script_for(files, potential.elements)
    for precision, steps, tolerance in ("double", 0, 1e-6), ("double", 20, 1e-6), ("mixed", 0, 2e-3):
        forces, (pe, temp, *tensor) = in_lammps(lammps, system, script, steps, timestep)
        sim = md.Simulation(system, potential, precision=precision, device=device)
        sim.run(steps)
        thermo = sim.thermo()
        assert np.abs(sim.forces - forces).max() < tolerance * energy
        assert [thermo.pe, thermo.temp] == pytest.approx(
            [pe, temp], rel=1e-7 if precision == "double" else 1e-5
        )
        assert thermo.pressure_tensor == pytest.approx(tensor, abs=0.02 if precision == "double" else 20)


@pytest.mark.parametrize("units", ["metal", "real"])
@pytest.mark.parametrize(
    ("names", "elements", "constant"),
    [
        (["Cu_u3.eam"], None, 3.615),
        (["Ni_u3.eam", "Au_u3.eam", "Cu_u6.eam"], ["Ni", "Au", "Cu"], 3.8),
        (["CuNi.eam.alloy"], ["Cu", "Ni"], 3.56),
        (["AlFe_mm.eam.fs"], ["Fe", "Al", "Fe"], 3.8),
    ],
)
def test_each_format_agrees_with_lammps(lammps, rng, names, elements, constant, units):
    assert_agrees(lammps, rng, names, elements, constant, units)


def test_and_does_on_each_device(lammps, rng, reproducible_device):
    assert_agrees(lammps, rng, ["NiAlH_jea.eam.fs"], None, 3.6, device=reproducible_device)


def test_every_potential_that_lammps_ships_is_read(lammps, rng):
    paths = [path for ending in ("eam", "eam.alloy", "eam.fs") for path in POTENTIALS.glob(f"*.{ending}")]
    assert len(paths) > 20
    for path in paths:
        assert 3 < md.EAM(path).cutoff < 11
        if IS_SLOW:
            assert_agrees(lammps, rng, [path.name], None, 4.2)


def test_lennard_jones_in_real_units_agrees_with_lammps(lammps):
    argon, pair = (
        md.fcc(4, lattice_constant=5.3, element="ar", units="real", temperature=90),
        {(1, 1): (0.238, 3.405, 8.5)},
    )
    script = "pair_style lj/cut 8.5\npair_modify tail yes\npair_coeff 1 1 0.238 3.405"
    forces, (pe, temp, *tensor) = in_lammps(lammps, argon, script, 50, 5.0)
    sim = md.Simulation(argon, md.LennardJones(pair, tail=True), timestep=5.0)
    assert (sim.thermo().temp, argon.masses.tolist()) == (pytest.approx(90), [39.948])
    sim.run(50)
    assert np.abs(sim.forces - forces).max() < 1e-7
    assert [sim.thermo().pe, sim.thermo().temp] == pytest.approx([pe, temp], rel=1e-7)
    assert sim.thermo().pressure_tensor == pytest.approx(tensor, abs=1e-4)


def test_coppers_lattice_constant_cohesive_energy_and_vacancy_energy(cu):
    """Foiles, Baskes and Daw (1986) give 3.615 Å, 3.54 eV and 1.28 eV for this potential."""
    strained = md.fcc(5, lattice_constant=3.7, element="Cu", temperature=0)
    sim = md.Simulation(strained, cu, thermostat=md.Langevin(0), barostat=md.Barostat(0))
    sim.run(2000)
    perfect, thermo = sim.system, sim.thermo()
    assert (thermo.edges[0] / 5, thermo.pe / 500) == pytest.approx((3.615, -3.54), abs=1e-5)

    sim = md.Simulation(md.System(perfect.positions[1:], perfect.box, names="Cu", units="metal"), cu)
    minimum = sim.minimize(tolerance=1e-6)
    assert minimum.force == pytest.approx(np.linalg.norm(sim.forces, axis=1).max()) and minimum.force <= 1e-6
    assert sim.thermo().pe - thermo.pe * 499 / 500 == pytest.approx(1.28, abs=0.01)


def test_hot_copper_has_lammpss_volume_and_gets_there_in_500_steps(cu, lammps):
    copper(temperature=1000).write("cu.data")
    lammps(
        "units metal\nread_data cu.data\npair_style eam\npair_coeff 1 1 Cu_u3.eam\ntimestep 0.002\n"
        "fix 1 all npt temp 1000 1000 0.2 iso 1e4 1e4 1\nrun 1000\nvariable v equal vol\n"
        "fix 2 all ave/time 10 400 5000 v_v file volume.txt\nrun 4000\n"
    )
    sim = md.Simulation(
        copper(temperature=1000), cu, 0.002, thermostat=md.Bussi(1000), barostat=md.Barostat(1e4)
    )
    first, volumes = sim.thermo().volume, sim.run(5000, every=10)["volume"]
    expected = np.loadtxt("volume.txt")[1]
    assert volumes[100:].mean() == pytest.approx(expected, rel=2e-3)
    assert abs(volumes[45:55].mean() - expected) < 0.2 * (expected - first)


@pytest.mark.parametrize(
    ("make", "settings", "neighbours", "nearest"),
    [
        (md.fcc, {}, 12, 0.5**0.5),
        (md.bcc, {}, 8, 0.75**0.5),
        (md.hcp, {}, 12, 1),
        (md.hcp, {"c_over_a": 1.86}, 6, 1),
    ],
)
def test_crystals_have_their_neighbours(make, settings, neighbours, nearest):
    crystal = make((3, 4, 5), lattice_constant=3.0, element="Zn", **settings)
    apart = crystal.positions[:, None] - crystal.positions
    distances = np.linalg.norm(apart - crystal.box * np.rint(apart / crystal.box), axis=2) + 99 * np.eye(
        len(crystal)
    )
    assert distances.min() == pytest.approx(3 * nearest)
    assert set(np.isclose(distances, 3 * nearest).sum(axis=1)) == {neighbours}
    assert (crystal.names, crystal.masses.tolist(), crystal.units) == (["Zn"], [65.38], "metal")
    reduced = make(3, density=1.1, **settings)
    assert len(reduced) / reduced.box.prod() == pytest.approx(1.1)


@pytest.mark.parametrize("units", ["metal", "real"])
def test_ase_in_and_out(lammps, units):
    build, ase_eam = pytest.importorskip("ase.build"), pytest.importorskip("ase.calculators.eam")
    ase_io, path = pytest.importorskip("ase.io"), str(POTENTIALS / "CuNi.eam.alloy")
    atoms = build.bulk("Ni", cubic=True).repeat(4)
    atoms.symbols[::3] = "Cu"
    atoms.rattle(0.05)
    atoms.set_momenta(np.random.default_rng(0).normal(0, 1, (256, 3)))
    atoms.calc = ase_eam.EAM(potential=path)
    sim = md.Simulation(md.from_ase(atoms, units), md.EAM(path))
    thermo, energy = sim.thermo(), 1 if units == "metal" else EV_IN_KCAL_PER_MOL
    assert thermo.ke == pytest.approx(atoms.get_kinetic_energy() * energy, rel=1e-6)
    assert thermo.pe == pytest.approx(atoms.get_potential_energy() * energy, rel=1e-6)

    sim.system.write("a.xyz")
    for back in sim.system.to_ase(), ase_io.read("a.xyz"):
        assert back.get_chemical_symbols() == atoms.get_chemical_symbols()
        assert back.positions == pytest.approx(atoms.get_positions(wrap=True))
        assert back.get_velocities() == pytest.approx(atoms.get_velocities())
    ase_io.write("b.xyz", atoms)
    assert md.read("b.xyz", units).velocities == pytest.approx(sim.velocities, abs=1e-7)
    for wrong, words in (build.bulk("Cu"), "orthogonal"), (build.molecule("H2"), "periodic"):
        with pytest.raises(ValueError, match=words):
            md.from_ase(wrong)


def test_rows_ramps_and_copies(cu):
    whole = md.Simulation(
        copper(), cu, thermostat=md.Bussi((300, 900)), barostat=md.Barostat(0, anisotropic=True)
    )
    pieces = copy.deepcopy(whole)
    assert (whole.timestep, pieces.thermostat.temperature, pieces.barostat.anisotropic) == (
        0.001,
        (300, 900),
        True,
    )
    whole.run(95)
    rows = pieces.run(95, every=40)
    assert (rows["step"].tolist(), rows["edges"].shape, rows["volume"][-1]) == (
        [40, 80, 95],
        (3, 3),
        whole.thermo().volume,
    )
    assert pickle.dumps(pieces) == pickle.dumps(whole) and whole.thermostat == md.Bussi(900)
    with pytest.raises(ValueError, match="barostat needs a thermostat"):
        whole.thermostat = None
    whole.barostat = whole.thermostat = None
    assert set(whole.run(30, every=10)["volume"]) == {rows["volume"][-1]}
    again = md.Simulation(*pickle.loads(pickle.dumps([whole.system, whole.pair])))
    assert again.units == "metal" and again.thermo().pe == pytest.approx(whole.thermo().pe, rel=1e-12)


def test_pickles_of_version_2_open_and_go_on():
    system, eam, bussi, barostat = pickle.loads((Path(__file__).parent / "data/metal-2.pickle").read_bytes())
    sim = md.Simulation(system, eam, thermostat=bussi, barostat=barostat)
    sim.run(20)
    assert (sim.units, sim.thermo().pe, sim.thermo().volume) == (
        "real",
        -353.8074713796377,
        1182.667059391122,
    )


def test_msd_by_type_is_about_the_centre_of_mass_of_all(lammps, rng):
    potential = md.EAM(POTENTIALS / "CuZr_mm.eam.fs", ["Cu", "Zr"])
    start = md.Simulation(jostled(rng, 2, 4.1, cutoff=7.6), potential).system.thermalized(3000)
    sim = md.Simulation(start, potential)
    sim.run(100)
    end = sim.system
    moved = end.positions + (end.images - start.images) * end.box - start.positions
    moved -= np.average(moved, axis=0, weights=end.masses[end.types - 1])
    expected = [(moved[end.types == kind] ** 2).sum(axis=1).mean() for kind in (1, 2)]
    assert [sim.msd(1), sim.msd(type=2)] == pytest.approx(expected)
    start.write("a.data")
    row = json.loads(
        succeeds(f"md a.data --eam {POTENTIALS}/CuZr_mm.eam.fs --steps 100 --msd-by-type --json")
    )[-1]
    assert [row["msd"], row["msd_1"], row["msd_2"]] == pytest.approx([sim.msd(), *expected])


HEATING = "--element Cu --lattice-constant 3.615 --cells 4 --eam Cu_u3.eam --bussi 300:900 --pressure -100"


def test_the_command_a_run_file_and_python_agree(cu):
    printed = succeeds(f"md run {HEATING} --steps 60 --thermo-every 20 --final end.data --plot p.svg")
    Path("run.toml").write_text(
        'element = "Cu"\nlattice-constant = 3.615\ncells = 4\neam = "Cu_u3.eam"\n'
        "bussi = [300, 900]\npressure = -100\n"
    )
    assert succeeds("md run run.toml --steps 60 --thermo-every 20") == printed
    sim = md.Simulation(copper(), cu, thermostat=md.Bussi((300, 900)), barostat=md.Barostat(-100))
    rows, table = sim.run(60, every=20), np.genfromtxt(printed.splitlines(), delimiter=",", names=True)[1:]
    for name in "temp", "pe", "press", "volume":
        assert_same(table[name].copy(), rows[name])
    assert_same(md.read("end.data").velocities.copy(), sim.velocities)
    assert all(words in Path("p.svg").read_text() for words in ["(ps)", "(Å³)", "(eV)", "(bar)"])


def test_a_checkpoint_holds_its_potential_and_its_ramp(cu, reproducible_device):
    outputs = "--thermo-every 10 -o t.csv --trajectory t.xyz --plot t.png --checkpoint t.ckpt"
    names = ["t.csv", "t.xyz", "t.png", "t.ckpt"]
    sim = md.Simulation(copper(), cu, thermostat=md.Bussi((300, 900)), barostat=md.Barostat(-100))
    sim.save("start.ckpt")
    succeeds(f"md run {HEATING} --steps 50 {outputs}")
    whole = [Path(name).read_bytes() for name in names]
    succeeds(f"md run {HEATING} --steps 50 {outputs} --resume --device {reproducible_device}")
    assert [Path(name).read_bytes() for name in names] == whole
    assert "ramp that ends at step 50" in fails(f"md run {HEATING} --steps 60 {outputs} --resume")
    shutil.copy(POTENTIALS / "Cu_u6.eam", "Cu_u3.eam")
    assert "or another potential" in fails(f"md run {HEATING} --steps 50 {outputs} --resume")
    Path("Cu_u3.eam").unlink()
    assert (
        succeeds(f"md start.ckpt --steps 50 --thermo-every 10 --device {reproducible_device}").encode()
        == whole[0]
    )


def test_a_box_that_shrinks_too_far_leaves_the_last_checkpoint(cu):
    line = HEATING.replace("--cells 4", "--cells 3").replace("-100", "2e6")
    error = fails(f"md {line} --checkpoint t.ckpt --checkpoint-every 20")
    assert "less than twice the cutoff" in error and "less pressure" in error
    with pytest.raises(RuntimeError) as replayed:
        md.resume("t.ckpt").run(20)
    assert str(replayed.value) in error


def test_g_of_r_ends_at_half_a_box_that_shrinks(cu):
    line = HEATING.replace("3.615", "4").replace(":900", "")
    done = command("md", *f"{line} --steps 600 --rdf g.csv --rdf-from 500 --final end.data".split())
    r, g = np.loadtxt("g.csv", delimiter=",", skiprows=1, usecols=(0, 1)).T
    assert "g(r) ends at" in done.stderr and 7.1 < r[-1] < md.read("end.data").box[0] / 2
    assert np.sum(4 * np.pi * r**2 * g * (r < 3) * 0.04) * 255 / 14.55**3 == pytest.approx(12, rel=0.03)


def test_an_alloy_is_made_in_ase():
    pytest.importorskip("ase")
    atoms = copper().to_ase()
    atoms.symbols[:100] = "Au"
    assert md.from_ase(atoms).masses.tolist() == [196.966569, 63.546]
    unnamed = md.System(np.eye(3), 9, types=[1, 2, 2], masses=[58.71, 63.55], units="metal").to_ase()
    unnamed.append("Al")
    assert md.from_ase(unnamed).names == ["Ni", "Cu", "Al"]


def test_minimize_and_average(cu):
    outputs = "--thermo-every 10 -o t.csv --final hot.data --checkpoint t.ckpt"
    succeeds(f"md {HEATING.replace(':900', '')} --steps 3000 {outputs}")
    for source in "hot.data --eam Cu_u3.eam", "t.ckpt":
        [found] = json.loads(succeeds(f"md minimize {source} --final cold.data --json"))
        sim = md.Simulation(md.read("cold.data"), cu)
        assert np.abs(sim.forces).max() < 1.001e-6 and found["pe"] == pytest.approx(
            sim.thermo().pe, rel=1e-12
        )
    assert "after 3 iterations" in fails("md minimize t.ckpt --max-iterations 3 --final warm.data")
    assert "must be at least" in fails("md minimize warm.data --eam Cu_u3.eam --tolerance 1e-11")
    slow, quick = (md.Simulation(md.read("warm.data"), cu, timestep) for timestep in (0.001, 0.004))
    assert slow.minimize() == quick.minimize()

    table = np.genfromtxt("t.csv", delimiter=",", names=True)
    averages = {row["column"]: row for row in json.loads(succeeds("md average t.csv --from 1000 --json"))}
    with pytest.warns(UserWarning, match="too short"):
        expected = md.block_average(table["temp"][100:])
    assert (averages["temp"]["mean"], averages["temp"]["error"]) == (expected.mean, expected.error)
    assert list(averages) == ["temp", "pe", "ke", "energy", "press", "volume"]
    assert "probably too small" in command("md", "average", "t.csv", "--column", "time").stderr
    assert "at least 4 values" in fails("md average t.csv --from 2990")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cu.data --eam short.eam", "short.eam: it is cut short"),
        ("cu.data --eam cu.data", "cu.data: it is no EAM potential"),
        ("cu.data --eam Cu_u3.eam --element Ni", 'lacks "Ni"; it has Cu'),
        ("cu.data --eam Cu_u3.eam --units lj", "must be metal or real"),
        ("cu.data --eam Cu_u3.eam --shift", "--shift is for Lennard-Jones"),
        ("cu.data --eam Cu_u3.eam --timestep 2", "count time in ps"),
        ("cu.data --eam Cu_u3.eam --pressure 0", "--pressure needs --bussi"),
        ("cu.data --eam Cu_u3.eam --bussi 300,5", "neither a temperature nor a ramp"),
        ("cu.data --eam Cu_u3.eam --final Cu_u3.eam", "Cu_u3.eam"),
        ("cu.data", "give --eam"),
        ("cu.data --pair 1,1=0.4,2.3 --element Ni", "given as Ni, but is named Cu"),
        ("cu.data --eam Cu_u3.eam --masses 1", "stands for the potential's own"),
        ("--eam Cu_u3.eam", "needs --lattice-constant"),
        ("--eam Cu_u3.eam --lattice-constant 0.3615 --cells 28", "probably in the wrong units"),
        ("--element Xx --lattice-constant 4", "no chemical symbol"),
        ("--c-over-a 1.6", "needs --crystal hcp"),
    ],
)
def test_mistakes_are_named(cu, line, words):
    copper().write("cu.data")
    Path("short.eam").write_text(Path("Cu_u3.eam").read_text()[:20000])
    assert words in fails(f"md run {line} --steps 200")


def test_masses_that_may_be_wrong_are_warned_of(cu):
    crystal = copper()
    with pytest.warns(UserWarning, match="keeps its mass, 65, though"):
        md.Simulation(md.System(crystal.positions, crystal.box, masses=65, names="Cu", units="metal"), cu)
    with pytest.warns(UserWarning, match="too hot"):
        md.Simulation(md.System(crystal.positions, crystal.box, units="metal").thermalized(300), cu)


def test_mixed_precision_measures_a_crystals_energy_as_double_does(lammps, reproducible_device):
    potential = md.EAM(POTENTIALS / "Al_jnp.eam")
    crystal = md.fcc(4, lattice_constant=4, element="Al", temperature=0)
    double, mixed = (
        md.Simulation(crystal, potential, precision=precision, device=reproducible_device).thermo()
        for precision in ("double", "mixed")
    )
    assert (mixed.pe, mixed.press) == (double.pe, double.press)


def test_real_units_need_a_potential_that_states_its_own(lammps, rng):
    text, system = (POTENTIALS / "Cu_u3.eam").read_text(), jostled(rng, 1, 3.615, "real")

    def energy(text):
        Path("a.eam").write_text(text)
        return md.Simulation(system, copy.copy(md.EAM("a.eam"))).thermo().pe

    assert energy(text.replace("UNITS: metal", "UNITS: real")) != energy(text)
    with pytest.raises(ValueError, match="add UNITS: metal or UNITS: real"):
        energy(text.replace("UNITS: metal", ""))


def test_a_mass_of_one_is_never_taken_as_given(lammps, rng):
    Path("a.eam.alloy").write_text((POTENTIALS / "NiAlH_jea.eam.alloy").read_text().replace("1.0080", "1.0"))
    system = jostled(rng, 1, 3.52)
    with pytest.raises(ValueError, match="neither the name nor the mass"):
        md.Simulation(system, md.EAM("a.eam.alloy"))
    assert md.Simulation(system, md.EAM("a.eam.alloy", ["Ni"])).thermo().pe < -4 * len(system)
    with pytest.warns(UserWarning, match="default mass of 1"):
        md.Simulation(system, md.LennardJones({(1, 1): (0.01, 2.2, 5)}))


def test_a_short_series_seldom_passes_because_its_error_is_small_by_chance(rng):
    series = rng.normal(size=(400, 1000))
    for step in range(1, 1000):
        series[:, step] += 0.9 * series[:, step - 1]
    with pytest.warns(UserWarning) as caught:
        for values in series:
            md.block_average(values)
    assert len(caught) > 360
