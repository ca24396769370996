"""Molecular dynamics on the melt, in millions of atom-steps a second, list building included.

Usage: python benchmarks/md.py [peers] [threads] [layouts] [sizes] [cuda] [opencl]

`peers` needs LAMMPS's `lmp` and GROMACS's `gmx` on the PATH, and `cuda` needs OpenMM.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import truesum
from truesum import md

PAIR = md.LennardJones({(1, 1): (1.0, 1.0, 2.5)})
PRECISIONS = ("double", "mixed")
# Argon, for the peers that have units: nm, kJ/mol, g/mol and ps.
SIGMA, EPSILON, MASS = 0.34, 1.0, 40.0
TAU = SIGMA * (MASS / EPSILON) ** 0.5


def melted(cells: int, device: str) -> md.System:
    """The crystal after 200 steps, which is where every program starts."""
    simulation = md.Simulation(md.fcc(cells), PAIR, precision="mixed", device=device)
    simulation.run(200)
    return simulation.system


def rate_of(run: Callable[[int], Any], atoms: int, steps: int) -> float:
    start = time.perf_counter()
    run(steps)
    return atoms * steps / (time.perf_counter() - start) / 1e6


def ours(system: md.System, steps: int, threads: int = 1, device: str = "cpu", **settings: Any) -> float:
    truesum.set_threads(threads)
    simulation = md.Simulation(system, device=device, **settings)
    simulation.run(steps // 10)
    return rate_of(simulation.run, len(system), steps)


def medians(rates: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, float]:
    """They take turns, so that a busy spell on the machine falls on all."""
    turns = [{name: rate() for name, rate in rates.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in rates}


def output_of(line: str, folder: Path) -> str:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        line.split(), cwd=folder, env=one_thread, capture_output=True, text=True, check=True
    )
    return done.stdout + done.stderr


def lammps(system: md.System, steps: int, folder: Path) -> float:
    system.write(folder / "melt.data")
    (folder / "in.melt").write_text(
        "units lj\npair_style lj/cut 2.5\nread_data melt.data\nneighbor 0.3 bin\n"
        f"neigh_modify every 1 delay 0 check yes\nfix 1 all nve\nrun {steps // 10}\nrun {steps}\n"
    )
    seconds = re.findall(r"Loop time of (\S+)", output_of("lmp -sf opt -in in.melt", folder))[-1]
    return len(system) * steps / float(seconds) / 1e6


def gromacs(system: md.System, steps: int, folder: Path) -> float:
    """With its usual lists, which allow a few missed pairs."""
    rows = (
        f"{1:5}{'AR':5}{'AR':>5}{1:5}" + "".join(f"{x:12.7f}" for x in (*place * SIGMA, *speed * SIGMA / TAU))
        for place, speed in zip(system.positions, system.velocities, strict=True)
    )
    box = " ".join(map(str, system.box * SIGMA))
    (folder / "conf.gro").write_text("\n".join(["melt", str(len(system)), *rows, box, ""]))
    (folder / "topol.top").write_text(
        f"[ defaults ]\n1 2\n[ atomtypes ]\nAR {MASS} 0 A {SIGMA} {EPSILON}\n[ moleculetype ]\nAR 0\n"
        f"[ atoms ]\n1 AR 1 AR AR 1 0\n[ system ]\nmelt\n[ molecules ]\nAR {len(system)}\n"
    )
    (folder / "grompp.mdp").write_text(
        f"dt={0.005 * TAU}\nnsteps={2 * steps}\nrvdw={2.5 * SIGMA}\nrcoulomb={2.5 * SIGMA}\n"
        "nstcalcenergy=10000\nnstenergy=10000\nnstlog=10000\ncomm-mode=none\n"
    )
    output_of("gmx -nobackup grompp -maxwarn 5", folder)
    report = output_of("gmx -nobackup mdrun -nt 1 -nb cpu -noconfout -resethway", folder)
    nanoseconds_a_day = float(re.findall(r"Performance:\s+(\S+)", report)[-1])
    return len(system) * nanoseconds_a_day * 1000 / 86400 / float(0.005 * TAU) / 1e6


def openmm(system: md.System, steps: int, precision: str) -> Callable[[], float]:
    import openmm

    model, force = openmm.System(), openmm.NonbondedForce()
    x, y, z = system.box * SIGMA
    model.setDefaultPeriodicBoxVectors((x, 0, 0), (0, y, 0), (0, 0, z))
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setCutoffDistance(2.5 * SIGMA)
    force.setUseDispersionCorrection(False)
    for _ in range(len(system)):
        model.addParticle(MASS)
        force.addParticle(0, SIGMA, EPSILON)
    model.addForce(force)
    integrator, platform = openmm.VerletIntegrator(0.005 * TAU), openmm.Platform.getPlatformByName("CUDA")
    context = openmm.Context(model, integrator, platform, {"Precision": precision})
    context.setPositions(system.positions * SIGMA)
    context.setVelocities(system.velocities * SIGMA / TAU)

    def run(steps: int) -> None:
        integrator.step(steps)
        context.getState(energy=True)

    run(steps // 5)
    return partial(rate_of, run, len(system), steps)


def show(title: str, rates: Mapping[str, float]) -> None:
    print(f"{title}: " + ", ".join(f"{name} {rate:.4g}" for name, rate in rates.items()), flush=True)


def peers() -> None:
    system = melted(20, "cpu")
    with tempfile.TemporaryDirectory() as folder:
        rates: dict[str, Callable[[], float]] = {
            p: partial(ours, system, 200, precision=p) for p in PRECISIONS
        }
        rates |= {peer.__name__: partial(peer, system, 200, Path(folder)) for peer in (lammps, gromacs)}
        show("one core, 32000 atoms", medians(rates))


def threads() -> None:
    for cells in (20, 40):
        system = melted(cells, "cpu")
        for precision in PRECISIONS:
            rates = {
                f"{n} threads": partial(ours, system, n * 4000 // cells**2 * 20, n, precision=precision)
                for n in sorted({1, 2, CORES})
            }
            show(f"{len(system)} atoms, {precision}", medians(rates, 3))


def layouts() -> None:
    system = melted(20, "cpu")
    for precision in PRECISIONS:
        rates = {
            kernel: partial(ours, system, 200, precision=precision, kernel=kernel)
            for kernel in ("4xn", "2xnn")
        }
        show(f"one core, {precision}", medians(rates, 3))


def one_size(cells: int) -> None:
    truesum.set_threads(1)
    simulation = md.Simulation(md.fcc(cells), PAIR, device="cpu")
    simulation.run(100)
    rate = rate_of(simulation.run, 4 * cells**3, 60)
    kib = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
    print(f"{4 * cells**3} atoms, double, one core: {rate:.3g}; peak {kib / 1024:.0f} MiB", flush=True)


def sizes() -> None:
    """Each in a process of its own, for its peak of memory."""
    for cells in (20, 40, 63):
        program = f"import md; md.one_size({cells})"
        subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, check=True)


def on_gpu(device: str) -> None:
    for cells in (20, 40, 63):
        system = melted(cells, device)
        for precision in PRECISIONS:
            rates: dict[str, Callable[[], float]] = {
                "truesum": partial(ours, system, 1000, 1, device, precision=precision)
            }
            if (device, cells) == ("cuda", 40):
                rates["OpenMM"] = openmm(system, 1000, precision)
            show(f"{device}, {len(system)} atoms, {precision}", medians(rates, 3))


CORES = truesum.get_threads()

if __name__ == "__main__":
    on_cpu = {part.__name__: part for part in (peers, threads, layouts, sizes)}
    for name in sys.argv[1:] or on_cpu:
        truesum.set_threads(CORES)
        on_cpu.get(name, partial(on_gpu, name))()
