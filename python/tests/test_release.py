"""What release 0.1.0 gave and took, which every later release must too.

data/release-0.1.0.json is what this file printed, run as a script on that release. It never changes.
"""

import hashlib
import inspect
import json
import pickle
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import truesum
import truesum.dask
from conftest import succeeds
from truesum import bmode, lattice, md, soil

DATA = Path(__file__).parent / "data"
FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = ["bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
OPERATIONS = """sum mean prod min max var std sum_squares norm1 norm2 dot average argmin argmax any all
    count_nonzero logsumexp log_sum""".split()  # noqa: SIM905
STATISTICS = ["sum", "mean", "count", "min", "max", "var", "std"]
KINDS = ["KEYWORD_ONLY", "POSITIONAL_OR_KEYWORD"]
SHAPE = (67, 5, 41)


def released(part):
    return json.loads((DATA / "release-0.1.0.json").read_text())[part]


def words(label, shape=SHAPE):
    """Random bits that no version of NumPy can change."""
    stream = hashlib.shake_128(label.encode()).digest(8 * int(np.prod(shape)))
    return np.frombuffer(stream, "<u8").reshape(shape)


def samples(name, label=""):
    """Ordinary arrays of a type, and for floats some that are wide, cancel or have specials."""
    bits, dtype = words(name + label), np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    if name in INTEGERS:
        return [(bits % 5).astype(dtype), (bits & 1 if name == "bool" else bits).astype(dtype)]
    plain = (bits >> 11) / 2.0**52 - 0.75
    reach = ml_dtypes.finfo(dtype).maxexp
    wide = np.ldexp(plain, (bits % (2 * reach)).astype(int) - reach - 2)
    cancelling = np.concatenate([wide[:33], plain[:1], -wide[:33]])
    special = np.select([bits % 997 == k for k in range(4)], [np.nan, np.inf, -np.inf, -0.0], plain)
    return [array.astype(dtype) for array in (plain, wide, cancelling, special)]


def outcome(function, *args, **options):
    try:
        return function(*args, **options)
    except (OverflowError, ZeroDivisionError, ValueError) as error:
        return type(error).__name__


def digest(results):
    sha = hashlib.sha256()
    for result in results:
        array = np.asarray(result)
        sha.update(f"{array.dtype.name}{array.shape}".encode() + array.tobytes())
    return sha.hexdigest()[:32]


def reductions(op):
    function, mask = getattr(truesum, op), words("mask") % 4 > 0
    for name in FLOATS + INTEGERS:
        for values, second in zip(samples(name), samples(name, "second"), strict=True):
            options = {"dot": {"b": second}, "average": {"weights": second}}.get(op, {})
            for axis in (0, 1, 2), 0, 1, 2, (0, 2):
                yield outcome(function, values, axis=axis, **options)
            yield outcome(function, values, axis=0, where=mask, skip_nan=True, keepdims=True, **options)
            yield outcome(truesum.coarsen, op, values, (4, 2, 3), weights=second if options else None)
            if not op.startswith(("arg", "any", "all", "count")):
                yield from (outcome(function, values, axis=2, dtype=to, **options) for to in FLOATS)
            for extra in {"var": [{"ddof": 1}], "std": [{"ddof": 5}], "max": [{"initial": 1}]}.get(op, []):
                yield outcome(function, values, axis=1, **extra)
    if op in ("sum", "mean"):
        for parts in samples("float32"), samples("float64"):
            for values in parts:
                pairs = np.ascontiguousarray(values[..., :40]).view(f"c{2 * values.itemsize}")
                yield from (function(pairs, axis=0, skip_nan=skips) for skips in (False, True))


def groups_and_states(op):
    keys = (words("keys", SHAPE[:1]) % 9).astype(np.int64)
    for name in FLOATS + INTEGERS:
        for values in samples(name):
            for skips in False, True:
                yield outcome(truesum.group, op, values, keys, 10, skip_nan=skips)
                yield outcome(truesum.segment, op, values, [0, 1, 30, 67], skip_nan=skips)
                for axis in None, 0, (0, 2):
                    accumulator = (
                        truesum.Accumulator(op, axis, skip_nan=skips).add(values[:20]).add(values[20:])
                    )
                    yield np.frombuffer(accumulator.to_bytes(), np.uint8)
                    yield outcome(accumulator.result)


def pictures(seed):
    yield bmode.phantom()
    loop = samples("float32", str(seed))[0].transpose(1, 0, 2)
    for frames in bmode.phantom()[::3, ::3], abs(loop), abs(loop).astype(np.float64):
        for mode in "log", "linear":
            for reference in "frame", "loop", "p99.5", 0.5:
                for dtype in np.uint8, np.float32:
                    yield bmode.compress(
                        frames, mode=mode, reference=reference, gain=seed, tgc=0.1, dtype=dtype
                    )
    yield bmode.scan_convert(bmode.compress(abs(loop[0])), 0.1, sector=60, radius=2)


def boards(seed):
    rules = {"mirrors": ["left_right", "top_bottom"], "count_target": 40, "binarize_weight": 0.01}
    for model in (
        lattice.Model((9, 11), coupling=0.3, **rules),
        lattice.Model((8, 8), coupling=2, periodic=True),
    ):
        for method in "descent", "adam":
            relaxed = model.relax(steps=40, method=method, temperature=0.01, boards=3, seed=seed, records=4)
            yield from (relaxed.boards, relaxed.energy.total, relaxed.history.energy.total)
        yield model.gradient(relaxed.boards)
        yield model.solve(4, seed, sweeps=30).boards
        yield model.sample(2.0, sweeps=30, chains=3, seed=seed)


def worlds(seed):
    for parameters in {}, {"colony_clusters": 3, "deposit_clusters": 5, "radius": 20}:
        runs = soil.ensemble(40, seed, **parameters)
        yield from (runs[name] for name in ("links", "steps", "co2", "biomass", "dormant"))
        yield list(soil.summarize(runs["co2"]))
        run = soil.world(7, seed, **parameters).run()
        yield from (run.co2, run.colony_carbon, run.deposit_carbon)


def trajectories(seed):
    pair = md.LennardJones({(1, 1): (1.0, 1.0, 2.5)}, shift=True, tail=True)
    for precision in "double", "mixed":
        for bath in None, md.Langevin(0.7, seed=seed):
            sim = md.Simulation(md.fcc(4, seed=seed), pair, precision=precision, thermostat=bath)
            sim.run(60)
            thermo = sim.thermo()
            yield from (sim.positions, sim.velocities, sim.forces, md.Rdf(3.0, 30).sample(sim).g)
            yield [thermo.temp, thermo.pe, thermo.ke, thermo.press, *thermo.pressure_tensor]


def written_by(line):
    """The command's own way from a seed to a result."""
    succeeds(line)
    path = Path(line.split()[-1])
    yield (
        np.load(path)
        if path.suffix == ".npy"
        else md.read(path).positions
        if "md" in line
        else path.read_text()
    )


RESULTS = {
    **{op: (reductions, op) for op in OPERATIONS},
    **{f"groups and states of {op}": (groups_and_states, op) for op in STATISTICS},
    **{
        f"{tool.__name__} of seed {seed}": (tool, seed)
        for tool in (pictures, boards, worlds, trajectories)
        for seed in (0, 1, 12)
    },
    **{
        line: (written_by, line)
        for line in [
            "bmode --dynamic-range 50 -o grey.npy",
            "lattice solve --size 12 --mirror left-right --count 40 --boards 3 --seed 5 -o solved.npy",
            "lattice sample --size 8 --coupling 2 --temperature 2.3 --sweeps 50 --seed 5 -o sampled.npy",
            "lattice relax --size 8 --count 20 --steps 50 --seed 5 -o relaxed.npy",
            "soil sweep --vary radius=10:50 --samples 4 --replicates 3 --seed 5 -o runs.csv",
            "md run --cells 4 --langevin 0.7 --steps 40 --seed 5 --final liquid.data",
        ]
    },
}


def parameters(function):
    """Each one's name, kind and default."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def python_interface():
    """Every public name, with its parameters if it can be called."""
    found = {}
    for module in truesum, truesum.dask, bmode, lattice, md, soil:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            members = [name for name in dir(value) if name[0] != "_"] if inspect.isclass(value) else []
            named = {path: value, **{f"{path}.{member}": getattr(value, member) for member in members}}
            found |= {
                name: outcome(parameters, value) if callable(value) else [] for name, value in named.items()
            }
    return {name: [] if isinstance(each, str) else each for name, each in found.items()}


def flags(command=""):
    """The flags of a command and of those within it, with their defaults and their choices."""
    text = succeeds(f"{command} --help")
    options = re.findall(r"^ +((?:-\w, )?--[\w-]+|-\w)( \[?<)?(.*(?:\n(?! +-).+)*)", text, re.MULTILINE)
    found = {command: []}
    for names, value, about in options:
        aliases = re.findall(r"\[alias\w*: (.*?)\]", about)
        choices = "".join(re.findall(r"\[possible values: (.*?)\]", about)).split(", ")
        defaults = re.findall(r"\[default: ([^ \]]*)\]", about)
        for name in ", ".join([names, *aliases]).split(", "):
            found[command].append(f"{name} VALUE" if value else name)
            found[command] += [f"{name} {choice}" for choice in choices if choice]
            found[command] += [f"{name} is {default}" for default in defaults]
    inner = re.findall(
        r"^  (?!help )(\w+)  ", text.partition("Commands:")[2].partition("\n\n")[0], re.MULTILINE
    )
    for name in inner:
        found |= flags(f"{command} {name}".strip())
    return found


def picklable():
    sim = md.Simulation(md.fcc(4), md.LennardJones({(1, 1): (1.0, 1.0, 2.5)}), thermostat=md.Langevin(0.7))
    sim.run(3)
    model = lattice.Model((4, 4), mirrors=["transpose"], count_target=6, field=np.eye(4))
    world = soil.world(3, colonies=5, deposits=20, width=50)
    return {
        "accumulator": truesum.Accumulator("var", 0, ddof=1).add(samples("float32")[1][:, 0, :3]),
        "function": truesum.nanvar,
        "simulation": sim,
        "system": sim.system,
        "model": model,
        "world": world,
        "records": [sim.thermo(), md.Langevin(0.7), sim.system.pair, model.energy(np.eye(4)), world.run()],
    }


def uses_of(objects):
    objects["simulation"].run(5)
    thermo, bath, pair, energy, run = objects["records"]
    return [
        objects["accumulator"].result(),
        objects["function"]([1.0, np.nan, 2.0]),
        objects["simulation"].positions,
        md.Simulation(objects["system"], pair, thermostat=bath).forces,
        objects["model"].solve(2).boards,
        objects["world"].run().co2,
        [thermo.pe, energy.total, run.steps],
    ]


@pytest.mark.filterwarnings("ignore:the chains disagree")
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_has_the_released_bits(name, here):
    results, argument = RESULTS[name]
    assert digest(results(argument)) == released("digests")[name]


def test_every_released_python_call_still_binds():
    today = python_interface()
    for name, old in released("python").items():
        positional = [each for each in old if each[1].startswith("POSITIONAL")]
        assert today[name][: len(positional)] == positional, name
        for each in old[len(positional) :]:
            # None may stand for a default that now depends on the other arguments.
            alike = [[each[0], kind, default] for kind in KINDS for default in (each[2], "None")]
            assert each in today[name] or any(form in today[name] for form in alike), (name, each)
        added = [each for each in today[name] if each[0] not in [name for name, *_ in old]]
        assert not old or all(default or kind.startswith("VAR") for _, kind, default in added), name


def test_every_released_flag_is_still_there():
    today = flags()
    for command, old in released("flags").items():
        assert set(old) - set(today[command]) == set(), command


def test_released_pickles_open_and_go_on():
    objects = pickle.loads((DATA / "objects-1.pickle").read_bytes())
    assert digest(uses_of(objects)) == released("pickles")


if __name__ == "__main__":
    (DATA / "objects-1.pickle").write_bytes(pickle.dumps(picklable(), 4))
    parts = {
        "digests": {name: digest(results(argument)) for name, (results, argument) in RESULTS.items()},
        "python": python_interface(),
        "flags": flags(),
    }
    tables = [
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "\n}"
        for part, rows in parts.items()
    ]
    sys.stdout.write("{\n" + ",\n".join([*tables, f'"pickles": "{digest(uses_of(picklable()))}"']) + "\n}\n")
