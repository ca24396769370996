"""Molecular dynamics of metals and Lennard-Jones atoms, with the same trajectory on every device.

>>> from truesum import md
>>> sim = md.Simulation(md.fcc(cells=5), md.LennardJones({(1, 1): (1.0, 1.0, 2.5)}))
>>> sim.run(100)
>>> sim.thermo().temp < 1
True
"""

from ._crystals import bcc, fcc, hcp
from ._ensembles import Barostat, Bussi, Langevin
from ._potentials import EAM, LennardJones
from ._rdf import Rdf
from ._results import Average, Minimum, Thermo, block_average
from ._simulation import Simulation, resume
from ._system import System, from_ase, read

__all__ = [
    "EAM",
    "Average",
    "Barostat",
    "Bussi",
    "Langevin",
    "LennardJones",
    "Minimum",
    "Rdf",
    "Simulation",
    "System",
    "Thermo",
    "bcc",
    "block_average",
    "fcc",
    "from_ase",
    "hcp",
    "read",
    "resume",
]

# Pickles name a class by its module, so that must be the public one.
for _kind in EAM, Average, Barostat, Bussi, Langevin, LennardJones, Minimum, Rdf, Simulation, System, Thermo:
    _kind.__module__ = __name__
