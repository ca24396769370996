"""Molecular dynamics on the melt and on copper, in millions of atom-steps a second, list building included.

Usage: md.py [peers] [metal] [pressure] [threads] [layouts] [sizes] [release] [cuda] [opencl]

`peers` needs LAMMPS's `lmp` and GROMACS's `gmx` on the PATH, and `cuda` also times any OpenMM.
Copper needs Cu_u3.eam from LAMMPS_POTENTIALS, which is by default Debian's folder.
`release` needs the command of release 0.1.0 in TRUESUM_RELEASE.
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
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import truesum
from truesum import md

PAIR = md.LennardJones({(1, 1): (1.0, 1.0, 2.5)})
COPPER = Path(os.environ.get("LAMMPS_POTENTIALS", "/usr/share/lammps/potentials"), "Cu_u3.eam")
PRECISIONS = ("double", "mixed")
# Argon, for the peers that have units: nm, kJ/mol, g/mol and ps.
SIGMA, EPSILON, MASS = 0.34, 1.0, 40.0
TAU = SIGMA * (MASS / EPSILON) ** 0.5


def melted(cells: int, device: str) -> md.System:
    """The crystal after 200 steps, which is where every program starts."""
    simulation = md.Simulation(md.fcc(cells), PAIR, precision="mixed", device=device)
    simulation.run(200)
    return simulation.system


def hot_copper(cells: int, device: str) -> md.System:
    """As in LAMMPS's own benchmark: a crystal that is given 1,600 K, and settles near 800 K."""
    crystal = md.fcc(cells, lattice_constant=3.615, element="Cu", temperature=1600)
    simulation = md.Simulation(crystal, md.EAM(COPPER), 0.005, "mixed", device=device)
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


def lammps(system: md.System, steps: int, folder: Path, skin: float = 1.0) -> float:
    system.write(folder / "melt.data")
    start = "units lj\npair_style lj/cut 2.5\nread_data melt.data\nneighbor 0.3 bin\n"
    if system.units == "metal":
        start = "units metal\nread_data melt.data\n"
        start += f"pair_style eam\npair_coeff 1 1 {COPPER}\nneighbor {skin} bin\n"
    (folder / "in.melt").write_text(
        f"{start}timestep 0.005\nneigh_modify every 1 delay 0 check yes\n"
        f"fix 1 all nve\nrun {steps // 10}\nrun {steps}\n"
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


def metal() -> None:
    system, eam = hot_copper(20, "cpu"), md.EAM(COPPER)
    with tempfile.TemporaryDirectory() as folder:
        rates: dict[str, Callable[[], float]] = {
            p: partial(ours, system, 100, pair=eam, timestep=0.005, precision=p) for p in PRECISIONS
        }
        rates |= {
            f"LAMMPS with a skin of {skin}": partial(lammps, system, 100, Path(folder), skin)
            for skin in (0.6, 1.0)
        }
        show("EAM, one core, 32000 atoms", medians(rates, 3))


def pressure(cells: int = 20, steps: int = 50, device: str = "cpu") -> None:
    """Each is held at the pressure that it has, so that its density stays the same. The turns are many and
    short, since the machine's speed drifts by more than these rates differ."""
    truesum.set_threads(1)
    for name, system, pair in (
        ("melt", melted(cells, device), PAIR),
        ("copper", hot_copper(cells, device), md.EAM(COPPER)),
    ):
        now = md.Simulation(system, pair, device=device).thermo()
        free = partial(md.Simulation, system, pair, 0.005, device=device)
        held = partial(free, thermostat=md.Bussi(now.temp))
        runs = {"NVE": free(), "NVT": held(), "NPT": held(barostat=md.Barostat(now.press))}
        rates = {kind: partial(rate_of, each.run, len(system), steps) for kind, each in runs.items()}
        show(f"{device}, {len(system)} atoms, {name}", medians(rates, 25))


def release() -> None:
    """The two commands share one core at the same time, so that both meet the same neighbours."""
    pinned = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        melted(20, "cpu").write(Path(folder, "melt.data"))
        for precision in PRECISIONS:
            line, ratios = f"md melt.data --steps 200 --threads 1 --device cpu --precision {precision}", []
            start = partial(subprocess.Popen, cwd=folder, stdout=DEVNULL, stderr=DEVNULL, preexec_fn=pinned)
            for _ in range(14):
                runs = [start([name, *line.split()]) for name in (os.environ["TRUESUM_RELEASE"], "truesum")]
                old, new = (sum(os.wait4(run.pid, 0)[2][:2]) for run in runs)
                ratios.append(old / new)
            show(
                f"{precision}, over the release",
                {f.__name__: f(ratios) for f in (min, statistics.median, max)},
            )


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


def one_size(cells: int, is_metal: bool) -> None:
    truesum.set_threads(1)
    crystal = (
        md.fcc(cells, lattice_constant=3.615, element="Cu", temperature=1600) if is_metal else md.fcc(cells)
    )
    simulation = md.Simulation(crystal, md.EAM(COPPER) if is_metal else PAIR, 0.005, device="cpu")
    simulation.run(100)
    rate = rate_of(simulation.run, len(crystal), 60)
    kib = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
    name = "copper" if is_metal else "melt"
    print(
        f"{name}, {len(crystal)} atoms, double, one core: {rate:.3g}; peak {kib / 1024:.0f} MiB", flush=True
    )


def sizes() -> None:
    """Each in a process of its own, for its peak of memory."""
    for cells, is_metal in (20, False), (40, False), (63, False), (63, True):
        program = f"import md; md.one_size({cells}, {is_metal})"
        subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, check=True)


def on_gpu(device: str) -> None:
    for cells in (20, 40, 63):
        system, copper = melted(cells, device), hot_copper(cells, device)
        for precision in PRECISIONS:
            rates: dict[str, Callable[[], float]] = {
                "melt": partial(ours, system, 1000, 1, device, precision=precision),
                "copper": partial(
                    ours, copper, 1000, 1, device, pair=md.EAM(COPPER), timestep=0.005, precision=precision
                ),
            }
            if (device, cells) == ("cuda", 40) and find_spec("openmm"):
                rates["OpenMM's melt"] = openmm(system, 1000, precision)
            show(f"{device}, {len(system)} atoms, {precision}", medians(rates, 3))
    pressure(40, 1000, device)


CORES = truesum.get_threads()

if __name__ == "__main__":
    on_cpu = {part.__name__: part for part in (peers, metal, pressure, threads, layouts, sizes)}
    for name in sys.argv[1:] or on_cpu:
        truesum.set_threads(CORES)
        (on_cpu | {"release": release}).get(name, partial(on_gpu, name))()
