"""The coordinates of NetCDF files that the command pairs with each other."""

import netCDF4
import numpy as np
import pytest
from conftest import command, fails, succeeds

pytestmark = pytest.mark.usefixtures("here")

VALUES, WEIGHTS = np.array([1.0, 2, 3, 4]), np.array([1.0, 0, 0, 0])
NAMES = np.array(["Aden", "Bo", "Cork", "Dili"])
AVERAGE = "reduce average v.nc --array {0}v --weights w.nc --weights-array {0}v"


def write(path, values, places, form="NETCDF4", group=None, are_records=False, **attributes):
    with netCDF4.Dataset(path, "w", format=form) as file:
        inner = file.createGroup(group) if group else file
        owner = file.createGroup(group.partition("/")[0]) if group else file
        owner.createDimension("x", None if are_records else len(places))
        if places.dtype.kind == "S":
            owner.createDimension("letter", places.itemsize)
            owner.createVariable("x", "S1", ("x", "letter"))[:] = (
                places.copy().view("S1").reshape(len(places), -1)
            )
        else:
            owner.createVariable("x", places.dtype, "x")[:] = places
        owner["x"].setncatts(attributes)
        inner.createVariable("v", "f8", "x")[:] = values


@pytest.mark.parametrize(
    ("places", "options"),
    [
        (np.arange(4.0), {"group": "g"}),
        (np.arange(4.0), {"group": "g/inner"}),
        (1.7e9 + 10 * np.arange(4), {}),
        (2**60 + np.arange(4), {}),
        (NAMES, {}),
        (NAMES.astype("S"), {}),
        (NAMES.astype("S"), {"form": "NETCDF3_CLASSIC"}),
        (NAMES.astype("S"), {"form": "NETCDF3_CLASSIC", "are_records": True}),
    ],
)
def test_coordinates_of_every_kind_are_followed(places, options):
    line = AVERAGE.format(options["group"] + "/" if "group" in options else "")
    write("v.nc", VALUES, places, **options)
    for step in 1, -1:
        write("w.nc", WEIGHTS[::step], places[::step], **options)
        assert succeeds(line) == "1.0\n"
    write("w.nc", WEIGHTS, places[[1, 0, 2, 3]], **options)
    assert "in another order" in fails(line)


def test_times_that_count_from_different_dates_get_a_warning():
    write("v.nc", VALUES, np.arange(4), units="days since 2020-01-01")
    for day, is_same in (1, True), (3, False):
        write("w.nc", WEIGHTS, np.arange(4), units=f"days since 2020-01-0{day}")
        assert ("paired by position" not in command(*AVERAGE.format("").split()).stderr) == is_same
