"""Setting a documented attribute of a tool's class takes effect, or raises."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_same
from truesum import lattice, md, soil

UNIT = md.LennardJones({(1, 1): (1.0, 1.0, 2.5)})
BATH = md.Langevin(3.0, seed=5)


def test_all_but_a_simulations_thermostat_barostat_and_velocities_raise():
    sim, world, model = md.Simulation(md.fcc(4), UNIT), soil.world(), lattice.Model((3, 3))
    relaxed = model.relax(steps=1, records=1)
    instances = [BATH, UNIT, md.Rdf(2).sample(sim), sim, sim.system, sim.thermo()]
    instances += [md.Bussi(1), md.Barostat(0), sim.minimize(), md.block_average([1] * 9)]
    instances += [md.EAM(Path(__file__).parents[2] / "fuzz/seeds/eam/one.eam")]
    instances += [world, world.run(1), soil.summarize([1, 2])]
    instances += [model, relaxed, relaxed.energy, relaxed.history, model.solve(sweeps=1)]
    public = [getattr(module, name) for module in (md, soil, lattice) for name in module.__all__]
    assert set(map(type, instances)) == set(filter(inspect.isclass, public))
    for instance in instances:
        properties = inspect.getmembers(type(instance), lambda member: isinstance(member, property))
        names = {*inspect.signature(type(instance)).parameters, *dict(properties)}
        names -= {"path"} if isinstance(instance, md.EAM) else set()
        for name in names - ({"thermostat", "barostat", "velocities"} if instance is sim else set()):
            value = getattr(instance, name)
            with pytest.raises(AttributeError):
                setattr(instance, name, value)


def test_what_is_assigned_at_step_0_is_as_if_it_were_given(reproducible_device):
    crystal = md.fcc(4)
    assigned = md.Simulation(crystal, UNIT, 0.002, device=reproducible_device)
    assigned.thermostat = BATH
    assigned.velocities *= 0.1
    slowed = md.System(crystal.positions, crystal.box, velocities=crystal.velocities * 0.1)
    given = md.Simulation(slowed, UNIT, 0.002, thermostat=BATH)
    assigned.run(20)
    given.run(20)
    assert_same(assigned.velocities, given.velocities)
    assert assigned.thermostat == BATH and assigned.device.startswith(reproducible_device)


def test_a_run_goes_on_from_what_is_assigned_and_so_does_its_checkpoint():
    sim = md.Simulation(md.fcc(4), UNIT)
    sim.run(50)
    before = sim.step, sim.msd(), sim.thermo().pe
    sim.velocities, sim.thermostat = 0, BATH
    assert (sim.step, sim.msd(), sim.thermo().pe, sim.thermo().ke) == (*before, 0)
    copied = pickle.loads(pickle.dumps(sim))
    sim.run(600)
    copied.run(600)
    assert sim.thermo() == copied.thermo() and sim.thermo().temp == pytest.approx(3, rel=0.2)
    assert copied.thermostat == md.Langevin(3.0, 0.5, 5)
    sim.thermostat, energy = None, sim.thermo().energy
    sim.run(100)
    assert sim.thermo().energy == pytest.approx(energy, abs=3)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("thermostat", 0.7, "cannot be a float"),
        ("thermostat", md.Langevin(-1), "temperature must be"),
        ("velocities", np.zeros((3, 256)), "must have the shape"),
        ("velocities", np.nan, "atom 1 has the velocity"),
    ],
)
def test_a_bad_assignment_changes_nothing(name, value, words):
    sim = md.Simulation(md.fcc(4), UNIT)
    before = pickle.dumps(sim)
    with pytest.raises((TypeError, ValueError), match=words):
        setattr(sim, name, value)
    assert (pickle.dumps(sim), sim.thermostat) == (before, None)


def test_a_simulations_arrays_are_copies():
    sim = md.Simulation(md.fcc(4), UNIT)
    before = pickle.dumps(sim)
    sim.velocities[:] = sim.positions[:] = sim.forces[:] = 0
    assert pickle.dumps(sim) == before
