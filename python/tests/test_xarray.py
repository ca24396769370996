"""The accessor has the bits of the plain functions, and the labels that xarray itself would give."""

import os
import signal
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import truesum
from conftest import assert_same, rounded

xr, pd, dask = map(pytest.importorskip, ("xarray", "pandas", "dask"))
pytest.importorskip("truesum.xarray")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:truesum")

CHUNKS = [None, {"time": 70}, {"time": (1, 0, 150, 49), "lat": 3, "lon": 2}]


def field(seed, days=200, lon=4):
    """Every fifth day, with gaps, and one cell that is always missing."""
    rng, shape = np.random.default_rng(seed), (days, 5, lon)
    values = (288 + rng.normal(size=shape) * 10.0 ** rng.integers(-4, 3, shape)).astype(np.float32)
    values[rng.random(shape) < 0.05] = values[:, 0, 0] = np.nan
    time = pd.date_range("2001-03-01", periods=days, freq="5D")
    coords = {"time": time, "lat": np.linspace(-60, 60, 5), "lon": np.arange(lon) * 90.0, "depth": 0}
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "sst", {"units": "K"})


SST, RAIN = field(0), field(1).astype(float) / 7
AREA = np.cos(np.deg2rad(SST.lat))


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(params=CHUNKS, ids=["memory", "chunks", "odd chunks"])
def sst(request):
    return SST if request.param is None else SST.chunk(request.param)


def check(result, bits, like=None):
    """``like`` is xarray's own result."""
    assert (result.shape, result.dtype) == (np.shape(bits), np.asarray(bits).dtype)
    assert_same(result.values, bits)
    if like is not None:
        assert result.dims == like.dims
        xr.testing.assert_identical(result.coords.to_dataset(), like.coords.to_dataset())
        np.testing.assert_allclose(result, like, rtol=1e-3)


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std", "min", "max", "median"])
def test_dimensions_go_by_name(op, sst):
    for dim, axis in (None, None), ("time", 0), (["lon", "time"], (0, 2)):
        result = getattr(sst.truesum, op)(dim)
        check(result, getattr(truesum, op)(SST.values, axis, skip_nan=True), getattr(SST, op)(dim))
        assert (result.name, result.attrs, bool(result.chunks is None)) == (
            "sst",
            SST.attrs,
            sst.chunks is None,
        )
    check(getattr(sst.truesum, op)("lon", skipna=False), getattr(truesum, op)(SST.values, 2))


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_the_other_reductions(sst):
    for op in "sem", "rms", "sum_squares", "norm1", "norm2", "prod":
        result = getattr(sst.truesum, op)("lat", dtype=float)
        check(result, getattr(truesum, op)(SST.values, 1, dtype=float, skip_nan=True))
    check(sst.truesum.count("time"), SST.count("time").values, SST.count("time"))
    for q in 0.95, [0.1, 0.5]:
        result = sst.truesum.quantile(q, "time")
        check(
            result,
            truesum.quantile(SST.values, q, 0, skip_nan=True),
            SST.quantile(q, "time").assign_coords(depth=0),
        )


def test_weights_go_by_name_and_label(sst):
    expected = truesum.average(SST.values, (1, 2), AREA.values[:, None], skip_nan=True)
    wider = xr.concat([AREA, AREA[:1].assign_coords(lat=[99.0])], "lat")
    for weights in AREA, AREA[::-1], wider.chunk(2), AREA.drop_vars("lat"), AREA.broadcast_like(SST[0]).T:
        check(
            sst.truesum.mean(["lat", "lon"], weights=weights),
            expected,
            SST.weighted(AREA).mean(["lat", "lon"]),
        )
    check(sst.assign_coords(area=AREA).truesum.mean(["lat", "lon"], weights="area"), expected)
    total = truesum.dot(SST.values, AREA.values[:, None], (0, 1), skip_nan=True)
    check(sst.truesum.sum(["time", "lat"], weights=AREA), total, SST.weighted(AREA).sum(["time", "lat"]))


def test_outputs_with_no_weight_or_no_elements_are_nan(sst):
    is_north, plain = SST.lat > 0, truesum.nanmean(SST.values, 0, float)
    check(sst.truesum.mean("time", weights=is_north * 3.0), np.where(is_north.values[:, None], plain, np.nan))
    for skipna in True, False:
        expected = np.where(is_north.values[:, None], truesum.max(SST.values, 0, skip_nan=skipna), np.nan)
        check(sst.truesum.max("time", where=is_north, skipna=skipna), expected)
    kept = (SST > 288) & is_north
    expected = truesum.average(SST.values, 1, AREA.values, where=kept.values)
    check(sst.truesum.mean("lat", weights=AREA, where=kept.T), expected)


def pairs(x, y):
    is_kept = np.isfinite(x + y)
    return [np.array([Fraction(float(value)) for value in each[is_kept]]) for each in (x, y)]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_weighted_variance_is_rounded_once(dtype, sst):
    data, weights = sst.astype(dtype) / 3, RAIN[:, 1, 1].fillna(0).drop_vars(["lat", "lon"])
    x, w = pairs(data.values[:, 2, 3], weights.values)
    variance = (w * (x - (w * x).sum() / w.sum()) ** 2).sum() / w.sum()
    for op in "var", "std":
        result = getattr(data.truesum, op)("time", weights=weights)
        check(result[2, 3], rounded(variance, float, root=op == "std"))
        np.testing.assert_allclose(result, getattr(data.weighted(weights), op)("time"), rtol=1e-6)


def test_hard_weighted_variances():
    def std(x, weights):
        return xr.DataArray(x).truesum.std(weights=xr.DataArray(weights)).item()

    missing_in_r = np.uint64(0x7FF00000000007A2).view(float)
    assert std([1e15 + 1, missing_in_r, 1e15 + 3, 7], [0.1, 5, 0.1, 0]) == 1
    assert std([0.1, 0.1], [1, 3]) == 0
    assert np.isnan([std([1.0, 2], [2, -1]), std([1, np.inf], [1, 1]), std([1.0, 2], [0, 0])]).all()
    for x in 1e200, 2**53 + 1:
        with pytest.raises(ValueError, match="a weighted variance takes"):
            std([x, 1], [1, 1])


def test_covariance_and_correlation_are_rounded_once(sst):
    x, y = pairs(SST.values[:, 2, 3], RAIN.values[:, 2, 3])
    x, y = x - x.mean(), y - y.mean()
    corr, cov, product = sst.truesum.corr(RAIN.T, "time"), sst.truesum.cov(RAIN, "time"), (x * y).sum()
    check(corr[2, 3], rounded(product * abs(product) / (x * x).sum() / (y * y).sum(), float, root=True))
    check(cov[2, 3], rounded(product / (len(x) - 1), float))
    check(corr, SST.truesum.corr(RAIN, "time").values, xr.corr(SST.astype(float), RAIN, "time"))
    index = RAIN[:, 2, 3].drop_vars(["lat", "lon"])
    check(
        index.truesum.corr(sst, "time"),
        SST.truesum.corr(index, "time").values,
        xr.corr(index, SST.astype(float), "time"),
    )


def test_hard_correlations():
    def corr(x, y, op="corr"):
        return getattr(xr.DataArray(x).truesum, op)(xr.DataArray(y)).item()

    assert corr([0, 1], [2.5, np.nextafter(2.5, 3)]) == 1
    assert corr([1e300, 2e300, 4e300], [-1e-300, -2e-300, -4e-300]) == -1
    assert np.isnan(
        [corr([0.1] * 3, [1, 2, 3]), corr([np.inf, 1], [1, -5], "cov"), corr([1], [2], "cov")]
    ).all()


def of_each(function, keys, values=SST.values):
    return np.stack([function(values[keys == key]) for key in np.unique(keys)])


@pytest.mark.parametrize("op", ["mean", "std", "max", "median"])
@pytest.mark.parametrize("by", ["time.month", "time.year", "time.season", "time.dayofyear"])
def test_groups(op, by, sst):
    expected = of_each(lambda rows: getattr(truesum, op)(rows, 0, skip_nan=True), SST[by].values)
    with xr.set_options(use_flox=False):
        like = getattr(SST.groupby(by), op)() if op == "mean" else None
    check(getattr(sst.truesum, op)(by=by), expected, like)


def test_groups_with_weights_and_other_dimensions(sst):
    months = SST["time.month"].values
    expected = of_each(
        lambda rows: truesum.average(rows, (0, 1), AREA.values[:, None], skip_nan=True), months
    )
    result = sst.transpose("lon", ...).truesum.mean("lat", by="time.month", weights=AREA)
    check(result, expected.T)
    assert result.dims == ("lon", "month")
    expected = of_each(lambda rows: rows.truesum.corr(RAIN, "time").values, months, SST)
    check(sst.truesum.corr(RAIN, by="time.month"), expected)


def test_a_map_of_regions_is_a_key(sst):
    keys = np.where(np.arange(20) == 7, np.nan, np.arange(20) ** 2 % 3).reshape(5, 4)
    regions, area = SST[0].copy(data=keys).rename("basin").drop_vars("time"), AREA.values[:, None]
    means = [truesum.average(SST.values, (1, 2), area, where=keys == key, skip_nan=True) for key in (0, 1)]
    result = sst.truesum.mean(by=regions.T, weights=AREA)
    check(result, np.transpose(means))
    assert (result.dims, result.basin.values.tolist()) == (("time", "basin"), [0, 1])


def test_keys_over_several_dimensions_with_empty_chunks():
    data = xr.DataArray(np.arange(6.0).reshape(2, 3), dims=("y", "x"))
    lazy = data.copy(data=dask.array.from_array(data.values, ((1, 0, 1), (0, 2, 1))))
    check(lazy.truesum.sum(by=(data % 2).rename("parity")), [6.0, 9.0])


def test_several_keys_make_a_grid(sst):
    result = sst.truesum.mean(by=["time.year", "time.month"])
    assert (result.dims, result.shape) == (("year", "month", "lat", "lon"), (3, 12, 5, 4))
    check(result.sel(year=2002, month=7), truesum.nanmean(SST.sel(time="2002-07").values, 0))
    assert result.sel(year=2001, month=2).isnull().all()
    assert sst.truesum.count(by=["time.year", "time.month"]).sum() == SST.count()


def test_xarrays_groupers_are_keys(sst):
    groupers = xr.groupers
    gappy = sst.drop_sel(time=sst.time.sel(time="2002-02"))
    for by in (
        lambda: {"time": groupers.TimeResampler("MS")},
        lambda: {"lat": groupers.BinGrouper([-90, 0, 10, 45])},
        lambda: {"time": groupers.SeasonGrouper(["JJAS", "DJF"])},
    ):
        like = gappy.compute().groupby(by()).max()
        check(gappy.truesum.max(by=by()), like.values, like)


@pytest.mark.parametrize("frequency", ["MS", "D"])
def test_large_groups_are_taken_in_pieces(frequency):
    values = np.random.default_rng(0).normal(size=(420, 30, 1001)).astype(np.float32)
    data = xr.DataArray(
        values, {"time": pd.date_range("2001", periods=420, freq=frequency)}, ("time", "y", "x")
    )
    expected = truesum.group("mean", values, data["time.month"].values - 1)
    tracemalloc.start()
    result = data.truesum.mean(by="time.month")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    check(result, expected)
    assert peak < values.nbytes / 5
    check(data.chunk(time=1).truesum.mean(by="time.month"), expected)


def test_scans_and_windows(sst):
    check(sst.truesum.cumsum("time"), truesum.cumsum(SST.values, 0, skip_nan=True), SST.cumsum("time"))
    check(sst.truesum.cumprod("lon", skipna=False), truesum.cumprod(SST.values, 2))
    check(
        sst.truesum.cumulative("std", "time", ddof=1),
        truesum.cumulative("std", SST.values, 0, ddof=1, skip_nan=True),
    )
    for window, center in (1, False), (6, False), (30, True), (31, True), (120, False):
        for least in None, 1:
            result = sst.truesum.rolling("mean", time=window, center=center, min_periods=least)
            expected = truesum.rolling(
                "mean", SST.values, window, 0, center=center, min_count=least, skip_nan=True
            )
            check(
                result,
                expected,
                SST.astype(float).rolling(time=window, center=center, min_periods=least).mean(),
            )
    assert sst.truesum.rolling("max", {"time": 201}).isnull().all()


def test_a_dataset(sst):
    bounds = SST.time.expand_dims(side=2, axis=1).drop_vars("depth")
    notes = ("time", ["a"] * 200)
    data = xr.Dataset(
        {
            "sst": sst,
            "rain": RAIN[:, 0, 1].drop_vars(["lat", "lon"]),
            "area": AREA,
            "bounds": bounds,
            "notes": notes,
        },
        attrs={"title": "t"},
    )
    result = data.truesum.mean(by="time.month")
    assert (list(result), result.attrs) == (["sst", "rain", "area", "bounds"], data.attrs)
    xr.testing.assert_identical(result.sst, SST.truesum.mean(by="time.month"))
    xr.testing.assert_identical(result.area, data.area)
    check(result.bounds[0, 0], truesum.mean(SST.time.values[SST["time.month"] == 1]))
    weighted = data.truesum.mean(["lat", "lon"], weights="area")
    xr.testing.assert_identical(weighted.sst, SST.truesum.mean(["lat", "lon"], weights=AREA))
    assert list(data.truesum.std("time")) == list(data.truesum.cumsum("time")) == ["sst", "rain", "area"]
    assert data.truesum.quantile([0.5], "time").rain.dims == ("quantile",)


def test_other_types(sst):
    z = (sst + 1j * RAIN).transpose(*SST.dims)
    for op in "mean", "std":
        check(getattr(z.truesum, op)("time"), getattr(truesum, op)(z.values, 0, skip_nan=True))
    check(z.truesum.count("time"), z.count("time").values)
    whole = sst.fillna(0).astype(np.int64) + 2**55
    check(whole.truesum.sum("time"), truesum.sum(whole.values, 0))
    waits = sst.time.where(sst > 288) - SST.time[0].values
    check(waits.truesum.mean("time"), truesum.nanmean(waits.values, 0))
    check(waits.truesum.count("time"), waits.count("time").values)


def test_nothing_is_read_before_it_is_asked_for():
    def fail(block):
        raise AssertionError

    never = SST.copy(data=SST.chunk(time=50).data.map_blocks(fail, meta=SST.values[:0]))
    for result in (
        never.truesum.mean(["lat", "lon"], weights=AREA, where=never > 0),
        never.truesum.std(by="time.month"),
        never.truesum.quantile(0.95, "time"),
        never.truesum.cumsum("time"),
        never.truesum.rolling("mean", time=30),
        SST.truesum.corr(never, "time"),
    ):
        assert result.chunks is not None


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda a: a.mean("depth"),
            ValueError,
            "'sst' has no dimension 'depth'; it has 'time', 'lat', 'lon'",
        ),
        (lambda a: a.rolling("mean", day=3), ValueError, "no dimension 'day'"),
        (lambda a: a.rolling("mean", time=3, lat=2), ValueError, "one dimension"),
        (lambda a: a.rolling("mean", time=0), ValueError, "window"),
        (lambda a: a.cumsum(), ValueError, "one dimension"),
        (
            lambda a: a.mean(weights=AREA[1:]),
            ValueError,
            "weights and 'sst' do not align: along 'lat'.*such as -60",
        ),
        (lambda a: a.mean(weights=AREA[1:].drop_vars("lat")), ValueError, "along 'lat' they have 4 and 5"),
        (lambda a: a.mean(weights=AREA[[0, 0, 1, 2, 3, 4]]), ValueError, "occur twice"),
        (lambda a: a.mean(weights=AREA.rename(lat="y")), ValueError, "'y' is not among the dimensions"),
        (lambda a: a.mean(weights=AREA.values), TypeError, "weights must be a DataArray"),
        (lambda a: a.mean(weights="area"), ValueError, "weights is 'area', which 'sst' does not have"),
        (lambda a: a.max(weights=AREA), TypeError, "'sst': max takes no weights"),
        (lambda a: a.var(weights=AREA, ddof=1), TypeError, "no ddof"),
        (lambda a: a.mean(where=AREA), TypeError, "bool"),
        (lambda a: a.mean(by="time.moon"), ValueError, "by is 'time.moon'"),
        (lambda a: a.mean(by="depth"), ValueError, "a key that has a dimension"),
        (lambda a: a.mean(by=AREA * np.nan), ValueError, "no element"),
        (lambda a: a.mean(by=SST["time.month"].rename("lat")), ValueError, "name of a dimension"),
        (lambda a: a.corr(RAIN[5:], "time"), ValueError, "the other array and 'sst' do not align"),
        (lambda a: a.quantile(1.5), ValueError, "1"),
    ],
)
def test_errors_come_at_once_and_name_the_cause(call, error, words):
    for data in SST, SST.chunk(time=70):
        with pytest.raises(error, match=words):
            call(data.truesum)


def test_a_cluster_that_loses_a_worker_half_way_gives_the_same_bits(tmp_path):
    distributed = pytest.importorskip("distributed")

    def die_once(block, block_id=None):
        if block_id[0] == 10 and (tmp_path / "armed").exists():
            (tmp_path / "armed").rename(tmp_path / str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def job(data):
        anomaly = data.groupby("time.month") - data.truesum.mean(by="time.month")
        series = anomaly.truesum.mean(["lat", "lon"], weights=AREA)
        return {
            "smooth": series.truesum.rolling("mean", time=12).drop_vars("month"),
            "total": data.truesum.cumsum("time"),
            "mean": data.truesum.mean(weights=AREA),
            "extreme": data.truesum.quantile(0.95, "time"),
            "greatest": data.truesum.max("time", where=data < 300),
            "corr": data.truesum.corr(RAIN, "time"),
        }

    lazy = SST.copy(data=SST.chunk(time=10, lon=3).data.map_blocks(die_once, meta=SST.values[:0]))
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        workers = client.run(os.getpid).values()
        for loses_a_worker in False, True:
            if loses_a_worker:
                (tmp_path / "armed").touch()
            results = client.compute(list(job(lazy).values()), sync=True)
            for result, expected in zip(results, job(SST).values(), strict=True):
                check(result, expected.values)
    (killed,) = tmp_path.iterdir()
    assert int(killed.name) in workers


def test_a_point_correlated_with_its_own_field_has_the_fields_coordinates():
    result = SST.sel(lat=0, lon=90).truesum.corr(SST, "time")
    assert result.coords.to_dataset().identical(SST.isel(time=0, drop=True).coords.to_dataset())
    assert result.sel(lat=0, lon=90) == 1


@pytest.mark.parametrize("chunks", CHUNKS[:2])
def test_too_few_elements_give_nan(chunks):
    data = SST if chunks is None else SST.chunk(chunks)
    for least in 1, 190:
        expected = SST.truesum.sum("time").where(SST.count("time") >= least)
        assert data.truesum.sum("time", min_count=least).identical(expected)
    assert data.truesum.sum(by="time.month", min_count=1)[:, 0, 0].isnull().all()


@pytest.mark.parametrize("chunks", [None, {"t": 1}])
def test_min_count_knows_of_nan_weights_and_keeps_integers_whole(chunks):
    def placed(values):
        data = xr.DataArray(values, dims=["t", "x"])
        return data if chunks is None else data.chunk(chunks)

    areas = xr.DataArray([[2, np.nan], [3, np.nan]], dims=["t", "x"])
    assert_same(placed(np.ones((2, 2))).truesum.sum("t", weights=areas, min_count=1).values, [5, np.nan])
    whole = placed(np.int64([[2**53 + 1], [0]]))
    assert_same(whole.truesum.sum("t", min_count=2).values, np.int64([2**53 + 1]))
    assert_same(whole.truesum.sum("t", min_count=3).values, [np.nan])
    with pytest.raises(TypeError, match="int64 cannot hold"):
        whole.truesum.sum("t", where=whole > 0, min_count=1, dtype="i8")


def test_a_window_is_centred_by_its_dimensions_name_and_a_frequency_is_no_grouper():
    for center in False, True:
        expected = SST.truesum.rolling("mean", time=3, center=center)
        assert SST.truesum.rolling("mean", time=3, center={"time": center}).identical(expected)
    with pytest.raises(TypeError, match="TimeResampler"):
        SST.truesum.mean(by={"time": "YS"})


def test_stacked_dimensions_are_matched_by_the_names_of_their_levels():
    values = xr.DataArray([[1.0, 2], [3, 4]], {"y": [0, 1], "x": [0, 1]})
    weights = values.copy(data=[[0.0, 1], [0, 0]])
    assert values.stack(p=["y", "x"]).truesum.mean("p", weights=weights.stack(p=["x", "y"])) == 2
    with pytest.raises(ValueError, match="they stack"):
        values.stack(p=["y", "x"]).truesum.mean("p", weights=weights.rename(x="z").stack(p=["y", "z"]))
