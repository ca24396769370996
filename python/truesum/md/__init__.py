"""Lennard-Jones molecular dynamics, with the same trajectory on every device.

>>> from truesum import md
>>> sim = md.Simulation(md.fcc(cells=5), md.LennardJones({(1, 1): (1.0, 1.0, 2.5)}))
>>> sim.run(100)
>>> sim.thermo().temp < 1
True
"""

from ._rdf import Rdf
from ._simulation import Langevin, Simulation, Thermo, resume
from ._system import LennardJones, System, fcc, read

__all__ = ["Langevin", "LennardJones", "Rdf", "Simulation", "System", "Thermo", "fcc", "read", "resume"]

# Pickles name a class by its module, so that must be the public one.
for _kind in Langevin, LennardJones, Rdf, Simulation, System, Thermo:
    _kind.__module__ = __name__
