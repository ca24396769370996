"""Every command and snippet in the docs and in the help, on files like those that they name."""

import doctest
import gzip
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import truesum
from conftest import COMMAND, IS_SLOW, POTENTIALS, succeeds

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
LIBRARIES = {
    "README.md": ["torch"],
    "docs/frames.md": ["pandas"],
    "docs/jax.md": ["jax"],
    "docs/recipes.md": ["dask", "pandas", "polars", "torch", "xarray"],
    "docs/torch.md": ["torch"],
    "docs/xarray.md": ["xarray"],
}
COMMANDS = [
    "reduce",
    "merge",
    "scan",
    "matmul",
    "verify",
    "devices",
    "bench",
    "bmode",
    "lattice",
    "soil",
    "md",
    "completions",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def examples(command):
    return re.findall(
        r"^  (truesum .*)", succeeds(f"{command} --help").partition("Examples:")[2], re.MULTILINE
    )


def shortened(text):
    """Outside the slow suite, MD takes a hundredth of its steps."""
    return text if IS_SLOW else re.sub(r"(--steps|--rdf-from|--from) (\d+)00\b", r"\1 \2", text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    h5py, scipy_io = pytest.importorskip("h5py"), pytest.importorskip("scipy.io")
    tables, parquet = pytest.importorskip("pyarrow.csv"), pytest.importorskip("pyarrow.parquet")
    safetensors, image = pytest.importorskip("safetensors.numpy"), pytest.importorskip("PIL.Image")
    netcdf = pytest.importorskip("netCDF4")
    folder, rng = tmp_path_factory.mktemp("docs"), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ["docs/pictures", "january", "months", ".zfunc", ".config/fish/completions"]:
            os.makedirs(name)
        os.makedirs(".local/share/bash-completion/completions")
        shutil.copytree(ROOT / "samples", "samples")
        shutil.copy("samples/images.npy", ".")
        echoes = rng.random((3, 64, 48), np.float32)
        for name in "frame", "prices", "volumes":
            np.save(name, echoes[0])
        np.savez("trades", price=echoes[0], volume=echoes[1], valid=echoes[2] > 0.5)
        np.save("a", np.float32([[1e8, 1, -1e8], [1, 2, 3]])), np.save("b", np.ones((3, 2), "f4"))
        np.save("bias", np.float32([0, 0.5]))
        layer = {"weight": np.ones((2, 3), "f4"), "bias": np.load("bias.npy")}
        safetensors.save_file(layer, "layer.safetensors")
        safetensors.save_file({"lm_head.weight": echoes}, "model.safetensors")
        scipy_io.savemat("rf.mat", {"rf": echoes[0] - 0.5})
        probe = {"pitch": 3e-4, "fc": 5e6, "fs": 20e6 / 3, "c": 1480, "t0": 1e-5, "bandwidth": 15, "PRF": 1e4}
        channels = rng.integers(-99, 99, (100, 64, 4)).astype("i2")
        scipy_io.savemat("channels.mat", {"RF": channels, "param": probe | {"TXdelay": np.zeros(64)}})
        np.save("rf", np.zeros((2, 3, 100, 128), "i2"))
        Path("probe.toml").write_text(blocks("docs/beamforming.md", "toml")[0])
        with h5py.File("heart.h5", "w") as file:
            file["frames"] = echoes
        with netcdf.Dataset("sst.nc", "w") as file:
            dimensions = [
                file.createDimension(*dimension)
                for dimension in zip(["time", "lat", "lon"], echoes.shape, strict=True)
            ]
            sst = file.createVariable("sst", "i2", dimensions)
            sst.scale_factor = 0.01
            sst[:] = np.ma.masked_less(echoes, 0.1)
            file.createVariable("area", "f8", ["lat"])[:] = np.arange(64)
        Path("frames.bin").write_bytes(rng.bytes(512 * 256 * 4))
        sales = blocks("docs/tables.md", "csv")[0]
        for name in "sales", "january":
            Path(f"{name}.csv").write_text(sales)
        Path("prices.csv").write_text(blocks("docs/series.md", "csv")[0])
        Path("sales.csv.gz").write_bytes(gzip.compress(sales.encode()))
        for name in "january", "february", "january/first":
            parquet.write_table(tables.read_csv("sales.csv"), f"{name}.parquet")
        for year in 2025, 2026:
            os.makedirs(f"trades/year={year}")
            parquet.write_table(tables.read_csv("sales.csv"), f"trades/year={year}/part-0.parquet")
        [making] = [block for block in blocks("docs/frames.md", "python") if "write_dataset" in block]
        exec(doctest.script_from_examples(making), {})
        Path("ledger.csv").write_text("desk,amount\nrates,0.10\nrates,0.20\n")
        for name in "january", "february", "months/march":
            succeeds(f"reduce var sales.csv --column price --by region --save-state {name}.state")
        np.savetxt("board.csv", np.eye(5), delimiter=",")
        image.fromarray(np.full((32, 32), 128, np.uint8)).save("pins.png")
        Path("tiles.toml").write_text(blocks("docs/lattice.md", "toml")[0])
        Path("world.toml").write_text("radius = 25\n")
        Path("run.toml").write_text(blocks("docs/md.md", "toml")[0].replace("1e6", "20"))
        shutil.copy(ROOT / "crates/truesum-md/tests/data/ka_mixture_600.data", "mixture.data")
        succeeds("md --cells 5 --steps 10 --final liquid.data")
        succeeds(
            "md --element Cu --lattice-constant 3.615 --cells 4 --pair 1,1=0.4,2.3 --steps 0 --final cu.data"
        )
        for potential in POTENTIALS.glob("Cu_u3.eam"):
            shutil.copy(potential, ".")
    return folder


def run_in_a_copy(folder, here, lines):
    """Gives what each line printed."""
    printed = {}
    shutil.copytree(folder, here, dirs_exist_ok=True)
    has_cuda = any(name.startswith("cuda") for name in truesum.devices())
    start = f'set -eo pipefail; truesum() {{ command {shlex.join(COMMAND)} "$@"; }}; '
    for line in lines:
        typed = shortened(line)
        line = typed if has_cuda else typed.replace("--device cuda", "--device cpu")
        # This file's run is of another system than the checkpoint that the line before it left.
        if "run.toml" in line:
            (here / "state.ckpt").unlink()
        home = line.replace("~/", f"{here}/")
        done = subprocess.run(["bash", "-c", start + home], cwd=here, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        printed[typed] = done.stdout
    return printed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python(page, here, request):
    if page == "docs/materials.md":
        request.getfixturevalue("lammps")
    for library in LIBRARIES.get(page, []):
        pytest.importorskip(library)
    failed, tried = doctest.testfile(str(ROOT / page), module_relative=False)
    assert tried > 0 and failed == 0


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_commands_and_the_pictures_that_they_make(page, folder, here, request):
    if page == "docs/materials.md":
        request.getfixturevalue("lammps")
    text = "".join(blocks(page, "sh")).replace("cargo run --release --no-default-features --", "truesum")
    lines = [line for line in text.splitlines() if "truesum " in line]
    printed = run_in_a_copy(folder, here, lines)
    for line, promised in re.findall(r"(.*)\n# prints.*?: (.*)", text):
        assert printed[line].split() == promised.split()
    for typed, shown in re.findall(r"```sh\n([^`]*)```\s*```output\n([^`]*)```", (ROOT / page).read_text()):
        assert "".join(printed[line] for line in typed.splitlines()) == shown
    # The slow suite's longer runs of MD have no record.
    if not IS_SLOW or page not in ("docs/md.md", "docs/materials.md"):
        transcript = "".join(f"$ {line}\n{output}" for line, output in printed.items())
        assert transcript == (ROOT / "python/tests/data/printed" / f"{Path(page).stem}.txt").read_text()
    for line in lines:
        for picture in re.findall(r"docs/pictures/\S+", line) if line == shortened(line) else []:
            assert (here / picture).read_bytes() == (ROOT / picture).read_bytes(), picture


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_examples_in_the_help(command, folder, here, request):
    if command == "md":
        request.getfixturevalue("lammps")
    lines = examples(command)
    assert lines
    if command == "bench" and not IS_SLOW:
        pytest.skip("the benchmark's examples are in the slow suite")
    run_in_a_copy(folder, here, lines)


def test_every_command_is_listed_and_has_the_common_flags():
    assert re.findall(r"^  (\w+)  ", succeeds("--help"), re.MULTILINE) == [*COMMANDS, "help"]
    for command in set(COMMANDS) - {"completions"}:
        assert {"--json", "--threads"} <= set(succeeds(f"{command} --help").split())


def test_every_job_has_examples():
    for command in "bmode", "lattice", "soil", "md":
        jobs = re.findall(r"^  (?!help)(\w+)  ", succeeds(f"{command} --help"), re.MULTILINE)
        assert jobs and all(examples(f"{command} {job}") for job in jobs)


def test_bash_completes_a_flag():
    ask = 'COMP_WORDS=(truesum md --lang); COMP_CWORD=2; _truesum truesum --lang md; echo "${COMPREPLY[@]}"'
    assert (
        subprocess.check_output(["bash"], input=succeeds("completions bash") + ask, text=True)
        == "--langevin\n"
    )


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
            path = (ROOT / page).parent / target if target else ROOT / page
            assert path.exists(), f"{page}: {target}"
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
