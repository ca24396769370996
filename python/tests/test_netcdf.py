"""The command on NetCDF files, held to the values that netCDF4-python reads from them."""

import json
import warnings
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import truesum
from conftest import assert_same, command, fails, peak_mib, succeeds
from truesum import bmode

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]
STATISTICS = ["sum", "mean", "min", "max", "var", "std"]
OTHERS = [
    "prod",
    "sum_squares",
    "norm1",
    "norm2",
    "average",
    "any",
    "all",
    "count_nonzero",
    "logsumexp",
    "log_sum",
]
PACKED = {"_FillValue": -32767, "scale_factor": 0.01, "add_offset": 273.15}

pytestmark = pytest.mark.usefixtures("here")


def add(file, name, stored, attributes=(), **options):
    """A variable of raw numbers, with dimensions named by their lengths."""
    attributes, dimensions = dict(attributes), [f"n{length}" for length in stored.shape]
    for dimension in set(dimensions) - set(file.dimensions):
        file.createDimension(dimension, int(dimension[1:]))
    options.setdefault("fill_value", attributes.pop("_FillValue", None))
    variable = file.createVariable(name, stored.dtype, dimensions, **options)
    variable.set_auto_maskandscale(False)
    with warnings.catch_warnings(action="ignore"):
        variable.setncatts(attributes)
    variable[...] = stored


def save(path, stored, attributes=(), form="NETCDF4", **options):
    with netCDF4.Dataset(path, "w", format=form) as file:
        add(file, "v", stored, attributes, **options)
    return theirs(path)


def theirs(path, name="v"):
    with netCDF4.Dataset(path) as file, warnings.catch_warnings(action="ignore"):
        return np.ma.asarray(file[name][...])


def reduced(line):
    succeeds(f"reduce {line} -o out.npy")
    return np.load("out.npy")


def expected(op, values, axis=None, **options):
    where = options.pop("where", True) & ~np.ma.getmaskarray(values)
    if op == "count":
        return where.sum(axis)
    if op in ("min", "max") and values.dtype.kind == "f":
        result = getattr(truesum, op)(
            values.data, axis, where=where, initial=np.inf * (1 if op == "min" else -1)
        )
        return np.where(where.any(axis), result, np.nan).astype(values.dtype)
    return getattr(truesum, op)(values.data, axis=axis, where=where, **options)


def assert_read(path, name="v"):
    """The same values, of the same type, with the same ones missing."""
    values, source = theirs(path, name), f"{path} --array {name} --axis="
    assert_same(reduced(f"count {source}"), (~np.ma.getmaskarray(values)).astype("i8"))
    least = -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min
    native = values.dtype.newbyteorder("=")
    assert_same(reduced(f"max {source} --initial={least}"), np.asarray(values.filled(least), native))


def with_gaps(rng, shape, dtype="i2", fill=-32767):
    """A third is missing, as is all of one line along the first axis and of one along the last."""
    stored = rng.integers(-300, 300, shape).astype(dtype)
    stored[rng.random(shape) < 0.3] = stored[:, 0, 1] = stored[1, 2] = fill
    return stored


@pytest.mark.parametrize("form", FORMATS)
def test_the_mean_temperature(form):
    save("a.nc", np.int16([2200, -32767, 2300]), PACKED, form)
    done = command("reduce", "mean", "a.nc")
    assert (done.stdout, done.stderr) == ("295.65\n", "note: a.nc: skipped 1 missing of 3 values\n")
    done = command("reduce", "sum", "a.nc", "--stored")
    assert (done.stdout, done.stderr) == ("-28267\n", "")


CONVENTIONS = {
    "none": {},
    "fill": {"_FillValue": 7},
    "missing": {"missing_value": np.float64([3, 100])},
    "both": {"_FillValue": 7, "missing_value": np.int8(3)},
    "range": {"valid_range": np.int16([2, 100]), "valid_min": np.int16(50)},
    "bounds": {"valid_min": np.float32(3), "valid_max": np.int32(90)},
    "f32": {"scale_factor": np.float32(0.1), "add_offset": np.float32(273.15)},
    "f64": {"scale_factor": 0.1, "add_offset": 273.15, "_FillValue": 7},
    "mixed": {"scale_factor": np.float32(0.1), "add_offset": 1 / 3},
    "factor": {"scale_factor": np.float32(-0.3)},
    "offset": {"add_offset": np.float32(0.3)},
    "one": {"scale_factor": 1.0},
    "neutral": {"scale_factor": np.float32(1), "add_offset": 0.0},
    "whole": {"scale_factor": np.int32(-3), "add_offset": np.int16(5), "valid_range": np.int8([0, 110])},
    "unsigned": {"_Unsigned": "true"},
    "signed": {"_Unsigned": "false"},
    "unsigned and packed": {"_Unsigned": "True", "scale_factor": np.float32(0.7), "valid_min": np.int8(3)},
    "unfit": {"missing_value": 3.5e-60, "valid_max": "100"},
}


@pytest.mark.parametrize("form", ["NETCDF3_64BIT_DATA", "NETCDF4"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_convention_in_every_type(form, dtype):
    stored = np.array([0, 1, 2, 3, 7, 33, 90, 100, 101, 127, -1, -100, 0]).astype(dtype)
    stored[-1] = netCDF4.default_fillvals[dtype]
    with netCDF4.Dataset("a.nc", "w", format=form) as file:
        for name, attributes in CONVENTIONS.items():
            add(file, name.replace(" ", "_"), stored, attributes)
        add(file, "unfilled", stored, fill_value=False)
        names = list(file.variables)
    for name in names:
        assert_read("a.nc", name)


def test_unsigned_marks_nan_marks_and_big_endian_numbers():
    with netCDF4.Dataset("a.nc", "w") as file:
        marks = {"_Unsigned": "true", "_FillValue": -1, "valid_range": np.int16([1, -6])}
        add(file, "unsigned", np.int16([-1, -2, -6, 0, 5, -32767]), marks)
        add(file, "nan", np.float32([1, np.nan, 2]), {"_FillValue": np.nan})
        add(file, "big", np.array([1, -32767, 300], ">i2"), PACKED, endian="big", zlib=True)
        add(file, "scalar", np.int16(5), PACKED)
        add(file.createGroup("inner"), "v", np.int16([1, -32767]), PACKED)
    for name in "unsigned", "nan", "big", "scalar", "inner/v":
        assert_read("a.nc", name)
    assert succeeds("reduce min a.nc --array unsigned --stored") == "-32767\n"


def test_attributes_that_cannot_be_used_are_named():
    save("a.nc", np.float32([1, 1e20]), {"missing_value": 1e20})
    assert "missing_value is not used" in command("reduce", "sum", "a.nc").stderr
    for attributes, words in [
        ({"scale_factor": "0.1"}, "not one number"),
        ({"scale_factor": np.int16(9)}, "overflows"),
    ]:
        with netCDF4.Dataset("a.nc", "w") as file:
            add(file, "v", np.int16([1, 30000]), attributes)
        assert words in fails("reduce sum a.nc") and "--stored" in fails("reduce sum a.nc")
        assert succeeds("reduce sum a.nc --stored") == "30001\n"


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("types", [["i1"], ["i2"], ["i1", "f8", "i2", "f4"]])
def test_records_and_cells_never_written(rng, form, types):
    with netCDF4.Dataset("a.nc", "w", format=form) as file:
        file.title = "odd"
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("label", "S1", "x")
        file.createVariable("untouched", "f4", "x")
        file.createVariable("partly", "i4", "x")[1] = 4
        for at, dtype in enumerate(types):
            file.createVariable(f"v{at}", dtype, ("time", "x"))[: 6 - at, 1:] = rng.integers(
                0, 99, (6 - at, 2)
            )
    for name in "untouched", "partly", *(f"v{at}" for at in range(len(types))):
        assert_read("a.nc", name)


def test_a_short_variable_ends_in_missing_values_even_with_filling_off():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", "time")[:2] = [1, 2]
        file.createVariable("v", "f4", "time", fill_value=False)[:3] = [1, 2, 3]
        file.createVariable("empty", "i2", "time")
        file.createVariable("names", str, "time")[4] = "last"
        file.createDimension("site", None)
        file.createVariable("site", "i4", ("site", "time"))[:2, :1] = 7
    for name in "time", "v", "empty":
        assert_read("a.nc", name)
    # netCDF-C misplaces the values of a variable that is short along a later axis.
    assert_same(reduced("sum a.nc --array site --axis="), np.int64([[7, 0, 0, 0, 0]] * 2))
    assert succeeds("reduce count a.nc --array site") == "2\n"


def test_what_scipy_writes_no_records_and_a_streamed_count():
    with scipy.io.netcdf_file("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("v", "h", ("time",))[:] = [1, 2, 4]
    assert succeeds("reduce sum a.nc") == "7\n"
    whole = Path("a.nc").read_bytes()
    for count, total in [(b"\0" * 4, "0\n"), (b"\xff" * 4, "7\n")]:
        Path("a.nc").write_bytes(whole[:4] + count + whole[8:])
        assert succeeds("reduce sum a.nc") == total


@pytest.mark.parametrize("form", FORMATS)
def test_a_variable_named_like_a_dimension_is_read_and_bare_dimensions_are_hidden(form):
    with netCDF4.Dataset("a.nc", "w", format=form) as file:
        for name in "x", "y", "z":
            file.createDimension(name, 2)
        file.createVariable("x", "f4", ("y", "x"))[:] = [[1, 2], [3, 4]]
        file.createVariable("z", "f4", "z")[:] = [5, 6]
    assert "several arrays: x, z;" in fails("reduce sum a.nc")
    assert [succeeds(f"reduce sum a.nc --array {name}") for name in "xz"] == ["10.0\n", "11.0\n"]
    assert "no array named" in fails("reduce sum a.nc --array y")


def test_plain_hdf5_is_read_as_stored_with_a_warning():
    with h5py.File("a.h5", "w") as file:
        file["v"] = np.uint16([65535, 2])
        file["v"].attrs["scale_factor"] = 0.5
    done = command("reduce", "sum", "a.h5")
    assert done.stdout == "65537\n" and "scale_factor is not applied" in done.stderr


@pytest.mark.parametrize("attributes", [PACKED, {"_FillValue": -32767}])
def test_every_operation_skips_missing_values(rng, attributes):
    values = save("a.nc", with_gaps(rng, (3, 4, 5)), attributes)
    is_whole = values.dtype.kind == "i"
    for op in [*STATISTICS, "count", *OTHERS, "argmin", "argmax"]:
        if not (is_whole and op in ("prod", "log_sum")):
            assert_same(reduced(f"{op} a.nc"), expected(op, values))
        if not op.startswith("arg") and not (is_whole and op in ("min", "max")):
            assert_same(reduced(f"{op} a.nc --axis 0"), expected(op, values, 0))
    assert "every value is missing" in fails("reduce argmax a.nc --axis 0")
    tiles = values.astype("f8").reshape(3, 2, 2, 5)
    assert_same(reduced("max a.nc --coarsen 3x2x5 --dtype f64"), expected("max", tiles, 2))
    if is_whole:
        assert "--dtype f64" in fails("reduce min a.nc --axis 0")


def test_a_nan_is_a_value_unless_it_is_skipped():
    save("a.nc", np.float32([[np.nan, np.nan, 9, 9], [1, 9, 2, 9]]), {"_FillValue": 9})
    for files in "a.nc", "a.nc a.nc":
        for op in "mean", "min", "max":
            assert succeeds(f"reduce {op} {files} --axis 0").split() == ["nan", "nan", "2.0", "nan"]
            assert succeeds(f"reduce {op} {files} --axis 0 --skip-nan").split() == [
                "1.0",
                "nan",
                "2.0",
                "nan",
            ]
    assert succeeds("reduce count a.nc --axis 0").split() == ["2", "1", "1", "0"]
    assert succeeds("reduce count a.nc --axis 0 --skip-nan").split() == ["1", "0", "1", "0"]


@pytest.mark.parametrize(("dtype", "attributes"), [("i2", PACKED), ("f4", {}), ("i2", {}), ("i8", {})])
def test_several_files_and_saved_states(rng, dtype, attributes):
    attributes = {**attributes, "_FillValue": -32767}
    first, second = (save(f"{name}.nc", with_gaps(rng, (150, 4, 5), dtype), attributes) for name in "ab")
    full = save("c.nc", np.ones((2, 4, 5), dtype), attributes)
    np.save("c.npy", full.data)
    for op in [*STATISTICS, "count"]:
        for axis, flag in [(None, ""), (0, "--axis 0"), ((0, 2), "--axis 0,-1")]:
            result = expected(op, np.ma.concatenate([first, full, second]), axis)
            assert_same(reduced(f"{op} a.nc c.nc b.nc {flag}"), result)
            succeeds(f"reduce {op} a.nc b.nc {flag} --save-state ab.state")
            succeeds(f"reduce {op} c.npy {flag} --save-state c.state")
            succeeds("merge c.state ab.state -o merged.npy")
            assert_same(np.load("merged.npy"), result)
        if first.dtype.kind == "f" or op not in ("min", "max"):
            assert_same(
                reduced(f"{op} a.nc b.nc --axis 0"), expected(op, np.ma.concatenate([first, second]), 0)
            )
        else:
            assert "every value is missing" in fails(f"reduce {op} a.nc b.nc --axis 0")
    notes = command("reduce", "sum", "a.nc", "c.nc", "b.nc", "--save-state", "all.state").stderr
    assert [int(line.split()[3]) for line in notes.splitlines()] == [first.mask.sum(), second.mask.sum()]


def test_weights_and_masks_have_missing_values_too(rng, device):
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        add(file, "v", with_gaps(rng, (3, 4, 5)), PACKED)
        add(file, "time", np.float32([1, 9, 2]), {"_FillValue": 9})
        add(file, "plane", np.int16([[1, 2, 9]] * 4 + [[9, 4, 5]]), {"_FillValue": 9})
        add(file, "sea", np.int8([1, 0, 1, 9, 1]), {"_FillValue": 9})
    values, time, plane, sea = (theirs("a.nc", name) for name in ("v", "time", "plane", "sea"))
    sea, source = sea.filled(0) == 1, f"a.nc --array v --device {device}"
    np.save("sea.npy", sea)
    for name, weights, axis in [("time", time[:, None, None], 0), ("plane", plane.T[:, None], (2, 0))]:
        flags = f"--with-array {name} --axis {str(axis).replace(' ', '')}"
        weighted = np.ma.array(values, mask=values.mask | weights.mask)
        assert_same(
            reduced(f"average {source} {flags}"), expected("average", weighted, axis, weights=weights.data)
        )
        for mask in "--where-array sea", "--where sea.npy":
            result = expected("average", weighted, axis, weights=weights.data, where=sea)
            assert_same(reduced(f"average {source} {flags} {mask}"), result)
    products = truesum.dot(values.filled(0), time.filled(0), axis=0)
    assert_same(reduced(f"dot {source} --with-array time --axis 0"), products)
    assert_same(reduced(f"dot a.nc --array time --with-array v --axis 0 --device {device}"), products)
    assert succeeds("reduce sum a.nc --array sea --where-array sea") == "3\n"
    assert "0 or 1" in fails("reduce sum a.nc --array sea --where-array sea --stored")
    assert "0 or 1" in fails("reduce sum a.nc --array time --where-array time")


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_dimensions_are_named_and_weights_align_by_them(rng, form):
    # With every length alike, a pairing by position would be wrong and not refused.
    values, plane, line = rng.normal(size=(3, 3, 3)), rng.random((3, 3)), np.float64([1, 0, 1])
    variables = {
        "v": (values, "time x y"),
        "plane": (plane, "y time"),
        "x": (line, "x"),
        "other": (line, "z"),
    }
    for path, order in ("a.nc", 1), ("turned.nc", -1):
        with netCDF4.Dataset(path, "w", format=form) as file:
            for name in "time", "x", "y", "z":
                file.createDimension(name, None if name == "time" and form == "NETCDF4" else 3)
            for name, (stored, dimensions) in variables.items():
                file.createVariable(name, "f8", dimensions.split()[::order])[...] = stored
    source = "a.nc --array v"
    assert_same(reduced(f"mean {source} --axis x"), truesum.mean(values, 1))
    assert_same(reduced(f"median {source} --axis TIME,-1"), truesum.median(values, (0, 2)))
    assert_same(reduced(f"sum a.nc {source} --axis time,x"), 2 * truesum.sum(values, (0, 1)))
    assert_same(reduced("max a.nc --array x --axis x"), np.float64(1))
    for name, weights in ("plane", plane.T[:, None]), ("x", line[:, None]):
        weights = np.broadcast_to(weights, values.shape)
        assert_same(
            reduced(f"average {source} --axis x,y --with-array {name}"),
            truesum.average(values, (1, 2), weights),
        )
    assert_same(reduced(f"sum {source} --where-array x"), truesum.sum(values[:, ::2]))

    assert 'a.nc: its array has no dimension "lat"; it has time, x, y' in fails(
        f"reduce sum {source} --axis lat"
    )
    assert 'other has the dimension "z"' in fails(f"reduce average {source} --axis y --with-array other")
    assert (
        "paired by position"
        in command(*f"reduce average {source} --axis 2 --with-array other".split()).stderr
    )
    assert "turned.nc: its dimensions are y, x, time" in fails(
        "reduce sum a.nc turned.nc --array v --axis time"
    )
    with netCDF4.Dataset("w.nc", "w", format=form) as file:
        file.createVariable("w", "f8", [file.createDimension("x", 2)])[:] = 1
    assert 'w.nc: its array has 2 along "x", and the values have 3' in fails(
        f"reduce average {source} --with w.nc"
    )


def test_files_on_other_grids_are_turned_round_refused_or_warned_of(rng):
    values, weights, latitudes = rng.normal(size=(2, 3)), np.float64([1, -9, 4]), np.float64([0.1, 30, 60])
    grids = {"a": [0, 1, 2], "alike": [0, 1, 2], "north": [2, 1, 0], "mixed": [1, 0, 2], "moved": [0, 1, 2]}
    for name, order in grids.items():
        with netCDF4.Dataset(f"{name}.nc", "w") as file:
            time, lat = file.createDimension("time", 2), file.createDimension("lat", 3)
            file.createVariable("time", "i4", [time])[:] = [len(name), 9]
            file.createVariable("lat", "f8" if name == "a" else "f4", [lat])[:] = latitudes[order] + (
                name == "moved"
            )
            file.createVariable("v", "f8", [time, lat])[:] = values[:, order]
            file.createVariable("w", "f8", [lat], fill_value=-9)[:] = weights[order]
    line = "average a.nc --array v --axis lat --with-array w --with {}.nc"
    for name in "alike", "north":
        assert_same(reduced(line.format(name)), truesum.average(values[:, ::2], 1, [1.0, 4.0]))
        assert "coordinates" not in command("reduce", *line.format(name).split()).stderr
    assert 'along "lat" are those of a.nc in another order' in fails("reduce " + line.format("mixed"))
    assert "(1.1 to 61) are not those of a.nc" in command("reduce", *line.format("moved").split()).stderr

    for op in "mean", "median":
        assert "first file's in reverse" in fails(f"reduce {op} a.nc north.nc --array v --axis time")
    assert_same(reduced("sum a.nc alike.nc --array v --axis time"), 2 * truesum.sum(values, 0))
    assert_same(reduced("sum a.nc north.nc --array v"), 2 * truesum.sum(values))


def test_a_later_file_is_not_read_with_the_first_ones_axes_or_mask(rng):
    values = rng.normal(size=(2, 3, 3))
    for name, dimensions in {"a": "tyx", "turned": "txy", "renamed": "tji", "shifted": "yzx"}.items():
        with netCDF4.Dataset(f"{name}.nc", "w") as file:
            axes = list(map(file.createDimension, dimensions, values.shape))
            file.createVariable("v", "f8", axes)[:] = values
            file.createVariable("valid", "i1", axes)[:] = values > 0
    for op in "mean", "median":
        refusal = fails(f"reduce {op} a.nc turned.nc --array v --axis 0")
        assert "its dimensions are t, x, y, and the first file's are t, y, x" in refusal
        for files in "a.nc shifted.nc", "shifted.nc a.nc":
            assert "its dimensions are" in fails(f"reduce {op} {files} --array v --axis 0")
        assert "several files" in fails(f"reduce {op} a.nc a.nc --array v --where-array valid")
    assert_same(reduced("sum a.nc turned.nc --array v --axis 0,1,2"), 2 * truesum.sum(values))
    assert_same(reduced("sum a.nc renamed.nc --array v --axis 0"), 2 * truesum.sum(values, 0))


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_files_in_different_units_get_a_warning(form):
    for units in "K", "degC":
        save(f"{units}.nc", np.float32([1, 2]), {"units": units}, form)
    assert 'in "degC", and an earlier file\'s in "K"' in command("reduce", "sum", "K.nc", "degC.nc").stderr
    assert not command("reduce", "sum", "K.nc", "K.nc").stderr


def test_a_running_total_of_short_integers_with_a_gap_ends_at_their_sum():
    save("a.nc", np.int16([30001] * 601 + [-1]), {"_FillValue": -1})
    assert float(succeeds("scan sum a.nc").split()[-1]) == int(succeeds("reduce sum a.nc")) == 30001 * 601


def test_quantiles_leave_out_missing_values():
    stored = np.int16([[4, 9, 9], [1, 7, 9], [2, 8, 9], [9, 3, 9]])
    save("whole.nc", stored, {"_FillValue": 9})
    assert_same(reduced("median whole.nc --axis n4"), [2, 7, np.nan])
    assert_same(reduced("quantile whole.nc --axis n3 --q 0.5 --method lower"), np.int16([4, 1, 2, 3]))
    assert "every value is missing" in fails("reduce quantile whole.nc --axis 0 --q 0.5 --method lower")
    save("real.nc", np.where(stored == 7, np.nan, stored).astype("f4"), {"_FillValue": 9})
    assert_same(
        reduced("quantile real.nc --axis 0 --q 0,1"), np.float32([[1, np.nan, np.nan], [4, np.nan, np.nan]])
    )
    assert_same(reduced("median real.nc --axis 0 --skip-nan"), np.float32([2, 5.5, np.nan]))


def test_verify_skips_missing_values():
    save("a.nc", np.int16([[2200, -32767], [-32767, -32767], [2300, -32767]]), PACKED)
    for flags in "--op mean", "--op mean --axis 0":
        records = json.loads(succeeds(f"verify a.nc {flags} --json"))
        assert {record["result"].split()[0] for record in records if record["digest"]} == {"295.65"}
        assert records[-1]["device"] == "ordinary loop"
    assert json.loads(succeeds("verify a.nc --op min --axis 0 --json"))[0]["result"] == "295.15 ..."


@pytest.mark.parametrize("attributes", [PACKED, {"_FillValue": -32767}])
def test_bmode_shows_missing_values_black(rng, attributes):
    values = save("a.nc", with_gaps(rng, (3, 8, 9)), attributes, "NETCDF3_CLASSIC")
    done = command("bmode", "a.nc", "-o", "b.npy", "--json")
    assert json.loads(done.stdout)["missing"] == values.mask.sum() and "missing, shown black" in done.stderr
    assert_same(np.load("b.npy"), bmode.compress(np.abs(values.astype("f8").filled(np.nan))))


@pytest.mark.parametrize("form", ["NETCDF3_64BIT_OFFSET", "NETCDF4"])
def test_a_packed_variable_is_streamed(rng, form):
    with netCDF4.Dataset("a.nc", "w", format=form) as file:
        file.createDimension("n120", None)
        add(file, "v", np.tile(with_gaps(rng, (12, 300, 400)), (10, 1, 1)), PACKED)
        add(file, "time", np.arange(120.0))
    values, least = theirs("a.nc"), peak_mib("reduce mean a.nc --array time --threads 2")
    for op, axis, flag in [("mean", None, ""), ("max", 0, "--axis 0"), ("norm2", (1, 2), "--axis 1,2")]:
        assert peak_mib(f"reduce {op} a.nc --array v {flag} --threads 2 -o out.npy") < least + 64
        assert_same(np.load("out.npy"), expected(op, values, axis))
    assert_same(reduced("argmax a.nc --array v"), expected("argmax", values))


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
def test_a_cut_or_damaged_file_is_refused_or_read(form):
    with netCDF4.Dataset("a.nc", "w", format=form) as file:
        file.createDimension("n2", None)
        add(file, "w", np.float32([1, 2]))
        add(file, "v", np.int16([[1, 2, 3, 4], [5, 6, 7, -32767]]), PACKED)
    whole = Path("a.nc").read_bytes()
    for at in range(4, len(whole), 4):
        Path("b.nc").write_bytes(whole[:at])
        assert "truncated" in fails("reduce sum b.nc --array v")
        Path("b.nc").write_bytes(whole[:at] + b"\xff\xff\xff\xfe" + whole[at + 4 :])
        assert command("reduce", "sum", "b.nc", "--array=v").returncode in (0, 1)


@pytest.mark.parametrize("name", ["out.nc", "out.NC4", "out.hdf5", "out.zarr", "out.tif", "out.pt"])
def test_an_output_named_as_another_format_is_refused(name):
    save("a.nc", np.int16([1]))
    assert "ends in .npy" in fails(f"reduce sum a.nc -o {name}") and not Path(name).exists()
