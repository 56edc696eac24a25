"""The lineage of single operations. The labels are model-labelled."""

import copy
import hashlib
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.support.frames import kinds, lineage, traced

RATE = 1.19
LABELS = {"paid": "done", "open": "waiting"}
SALT = "pepper"
NUMBERS = ["price", "qty"]


def changed(frame, change):
    change(frame)
    return frame


def put(target, key, value):
    target[key] = value


def digest(text):
    hasher = hashlib.sha256()
    hasher.update((SALT + text).encode())
    return hasher.hexdigest()


def total_of(row, factor=1):
    if row["status"] != "paid":
        return 0
    total = row.price * row["qty"]
    return round(total * factor, 2)


def with_total(row):
    row["total"] = row["price"] * row["qty"]
    return row


def summed(row):
    total = 0
    for name in NUMBERS:
        total += row[name]
    return total


def dated(o):
    return o.assign(day=pd.to_datetime(o.day))


SELECTING = {
    "id: o.id; cost: o.price": [
        lambda o, c: o[["id", "price"]].rename(columns={"price": "cost"}),
        lambda o, c: o.loc[:, ["id", "price"]].set_axis(["id", "cost"], axis=1),
        lambda o, c: o.iloc[2:8, [0, 2]].rename({"price": "cost"}, axis="columns"),
        lambda o, c: changed(o.filter(["id", "price"]), lambda f: setattr(f, "columns", ["id", "cost"])),
        lambda o, c: o.drop(columns=["who", "qty", "status", "day"]).rename(
            columns=lambda n: n.replace("price", "cost")
        ),
        lambda o, c: (
            copy.deepcopy(o.head(5).tail(4).sample(2)).reindex(columns=["id", "price"]).set_axis(["id", "cost"], axis=1)
        ),
        lambda o, c: o.set_index("id").price.rename("cost").reset_index(),
        lambda o, c: o.set_index("id")["price"].to_frame("cost"),
        lambda o, c: pd.DataFrame({"id": o.id, "cost": o.get("price")}),
        lambda o, c: pd.DataFrame({"id": o.id.to_numpy(copy=True), "cost": pd.Series(o.pop("price"))}),
        lambda o, c: pd.concat([o.id, o.price.rename("cost")], axis=1),
        lambda o, c: o.pipe(lambda f: f[["id"]].assign(cost=lambda _: f.price)),
        lambda o, c: changed(o[["id"]].copy(), lambda f: f.insert(1, "cost", o.price)),
        lambda o, c: changed(pd.DataFrame(), lambda f: (put(f, "id", o.id), put(f, "cost", o.price))),
        lambda o, c: changed(o[["id"]].copy(), lambda f: put(f, ["id", "cost"], o[["id", "price"]])),
        lambda o, c: changed(o[["id", "qty"]].set_axis(["id", "cost"], axis=1), lambda f: put(f, "cost", o.price)),
        lambda o, c: pd.DataFrame(dict(o.items()))[["id", "price"]].set_axis(["id", "cost"], axis=1),
        lambda o, c: pd.DataFrame({"cost": o.price.array}, index=pd.Index(o.id)),
        lambda o, c: changed(o.price.to_frame("cost"), lambda f: setattr(f, "index", o.id)),
        lambda o, c: o.set_index(["id", "who"]).droplevel("who").price.to_frame("cost"),
    ],
    "id: o.id | o.status": [
        lambda o, c: o[o.status == "paid"][["id"]],
        lambda o, c: o.loc[o["status"].isin(["paid"]), ["id"]],
        lambda o, c: o.loc[lambda f: f.status.str.startswith("p"), "id"],
        lambda o, c: o[lambda f: ~f.status.isna()].id,
        lambda o, c: o.id[o.status.ne("open")],
        lambda o, c: o.query("`status` == 'paid' or status == 'qty'")[["id"]],
        lambda o, c: o.drop(o[o.status == "open"].index)[["id"]],
        lambda o, c: o.loc[o.index[o.status == "paid"]].id,
        lambda o, c: o.dropna(subset=["status"]).id,
        lambda o, c: o.drop_duplicates("status").id,
        lambda o, c: o[~o.duplicated(["status"])].id,
        lambda o, c: o.sort_values("status", ignore_index=True).id,
        lambda o, c: changed(o, lambda f: f.sort_values(by=["status"], inplace=True)).id,
        lambda o, c: changed(o, lambda f: f.query("status != 'x'", inplace=True)).id,
        lambda o, c: o.set_index("status").loc["paid"].reset_index(drop=True).id,
        lambda o, c: o.set_index("status").sort_index().reset_index(drop=True).id,
        lambda o, c: o.groupby("status").head(1).id,
        lambda o, c: o.groupby("status").nth(0).id,
        lambda o, c: o.groupby("status").get_group("paid").id,
        lambda o, c: o.groupby("status").filter(lambda g: len(g) > 1).id,
        lambda o, c: pd.concat(part[["id"]] for _, part in o.groupby("status")),
        lambda o, c: o[(o.status == "paid").to_numpy()].id,
    ],
    "id: o.id | o.price": [
        lambda o, c: o.nlargest(3, "price").id,
        lambda o, c: o[o.price > o.price.mean()].id,
        lambda o, c: o[o.price.between(1, 9)].id,
        lambda o, c: o.nsmallest(1, "price").id,
        lambda o, c: (lambda least: o.query("price > @least").id)(3),
    ],
    "id: o.id | c.id c.land o.who": [
        lambda o, c: o[o.who.isin(c[c.land != "x"].id)].id,
        lambda o, c: o[o.who.isin(c.loc[c.land.notna(), "id"].unique())].id,
    ],
    "id: o.id | o.price o.who": [
        lambda o, c: o.loc[o.groupby("who").price.idxmax()].id,
        lambda o, c: (
            o.groupby("who")[["id", "price"]].apply(lambda g: g.nlargest(1, "price")).reset_index(drop=True).id
        ),
    ],
}

COMPUTING = {
    "x: o.price o.qty": [
        lambda o, c: o.assign(x=o.price * o.qty * RATE).x,
        lambda o, c: o.price.mul(o.qty, fill_value=0).round(1).abs().rename("x"),
        lambda o, c: (1 - o.price / o.qty.sum()).rename("x"),
        lambda o, c: np.maximum(o.price, np.sqrt(o.qty)).rename("x"),
        lambda o, c: o.price.fillna(o.qty.median()).rename("x"),
        lambda o, c: o.price.combine_first(o.qty).rename("x"),
        lambda o, c: o.price.clip(upper=o.qty).rename("x"),
        lambda o, c: o[["price", "qty"]].sum(axis=1).rename("x"),
        lambda o, c: o[["price", "qty", "status"]].max(axis="columns", numeric_only=True).rename("x"),
        lambda o, c: o.eval("y = price * 2\n x = y + qty").x,
        lambda o, c: o.eval("price * qty").rename("x"),
        lambda o, c: o.price.astype(str).str.cat(o.qty.astype(str), sep="-").rename("x"),
        lambda o, c: o.apply(lambda r: r.price * r["qty"], axis=1).rename("x"),
        lambda o, c: o.apply(summed, axis=1).rename("x"),
        lambda o, c: o[NUMBERS].apply(lambda r: "-".join(map(str, r)), axis=1).rename("x"),
        lambda o, c: o.apply(with_total, axis=1).total.rename("x"),
        lambda o, c: o.apply(lambda r: pd.Series({"x": r.price + r.qty, "y": r.id}), axis=1).x,
        lambda o, c: o.apply(lambda r: (r.id, r.price + r.qty), axis=1, result_type="expand")[1].rename("x"),
        lambda o, c: changed(o.assign(x=o.price), lambda f: put(f, "x", f.x.__iadd__(f.qty))).x,
        lambda o, c: changed(o[["price"]].copy(), lambda f: f.update(o.qty.rename("price"))).price.rename("x"),
        lambda o, c: o[["id", "price"]].fillna({"price": o.qty.mean()}).price.rename("x"),
        lambda o, c: o[NUMBERS].div(o.qty, axis=0).price.rename("x"),
        lambda o, c: o.melt("id", NUMBERS, value_name="x").x,
        lambda o, c: o[NUMBERS].stack().reset_index(drop=True).rename("x"),
        lambda o, c: pd.concat([o.price, o.qty], ignore_index=True).rename("x"),
        lambda o, c: pd.DataFrame({"x": [o.price.sum(), o.qty.mean()]}),
    ],
    "x: o.price": [
        lambda o, c: ((o[NUMBERS] - o[NUMBERS].mean()) / (o[NUMBERS].max() - o[NUMBERS].min())).price.rename("x"),
        lambda o, c: o[NUMBERS].apply(lambda column: column - column.mean()).price.rename("x"),
        lambda o, c: o.astype({"price": int, "id": str}).replace({"qty": {1: 2}}).price.rename("x"),
        lambda o, c: o.price.map(lambda price: "high" if price > 5 else "low").rename("x"),
        lambda o, c: o.price.apply(partial(round, ndigits=1)).map("{:.2f}".format).rename("x"),
        lambda o, c: pd.cut(o.price, [0, 5, 99], labels=["a", "b"]).cat.codes.rename("x"),
        lambda o, c: o.price.cumsum().shift().diff().rank().rolling(2).mean().ewm(span=2).mean().rename("x"),
        lambda o, c: pd.DataFrame([{"x": o[NUMBERS].sum()["price"]}]),
        lambda o, c: pd.DataFrame({"x": [o.iloc[0]["price"], o.at[1, "price"]]}),
        lambda o, c: o.agg({"price": ["min", "max"], "qty": "sum"}).price.rename("x"),
        lambda o, c: o.describe().price.rename("x"),
    ],
    "x: o.price | o.status": [
        lambda o, c: o.price.where(o.status == "paid", 0).rename("x"),
        lambda o, c: o.price.mask(lambda _: o.status == "paid").rename("x"),
        lambda o, c: o.assign(x=np.where(o.status == "paid", o.price, np.nan)).x,
        lambda o, c: o.assign(x=np.select([o.status == "paid"], [o.price * 2], default=0)).x,
        lambda o, c: o.price.case_when([(o.status == "paid", 0)]).rename("x"),
        lambda o, c: changed(o.assign(x=0.0), lambda f: put(f.loc, (f.status == "paid", "x"), f.price)).x,
        lambda o, c: changed(o, lambda f: put(f.loc, (f.status == "paid", "x"), f.price)).x,
        lambda o, c: changed(o.price.rename("x"), lambda s: put(s, o.status == "paid", 0)),
        lambda o, c: o.assign(x=o[o.status == "paid"].price).x,
        lambda o, c: o.apply(lambda r: r.price if r.status == "paid" else 0, axis=1).rename("x"),
        lambda o, c: o.groupby("status").price.transform("sum").rename("x"),
        lambda o, c: o.groupby("status")["price"].transform(lambda s: s / s.max()).rename("x"),
        lambda o, c: o.groupby("status")[NUMBERS].cumsum().price.rename("x"),
        lambda o, c: o.groupby("status").price.shift(1).rename("x"),
        lambda o, c: o.groupby("status").price.rolling(2).sum().reset_index(level=0, drop=True).rename("x"),
        lambda o, c: o.status.map(o.groupby("status").price.mean()).rename("x"),
    ],
    "x: o.price o.qty | o.status": [
        lambda o, c: o.apply(total_of, axis=1).rename("x"),
        lambda o, c: o.apply(total_of, axis=1, factor=RATE).rename("x"),
    ],
    "x: o.status": [
        lambda o, c: o.status.map(LABELS).rename("x"),
        lambda o, c: o.status.map(lambda text: LABELS.get(text, "other")).rename("x"),
        lambda o, c: o.status.replace({"paid": "done"}).str.upper().str[:2].rename("x"),
        lambda o, c: o.status.str.extract("(?P<x>p)(a)").x,
        lambda o, c: o.status.apply(lambda text: re.sub(r"a", "b", text).strip()).map(str.title).rename("x"),
        lambda o, c: pd.get_dummies(o[["id", "status"]]).iloc[:, 1].rename("x"),
        lambda o, c: o.set_index("status").index.str.upper().to_series(index=o.index).rename("x"),
        lambda o, c: pd.Series(pd.Categorical(o.status), name="x"),
    ],
    "x: o.day": [
        lambda o, c: pd.to_datetime(o.day, errors="coerce").dt.to_period("M").astype(str).rename("x"),
        lambda o, c: dated(o).set_index("day").pipe(lambda f: f.assign(x=f.index.year)).reset_index(drop=True).x,
        lambda o, c: dated(o).day.dt.isocalendar().week.rename("x"),
    ],
    "x: ~c.email": [
        lambda o, c: c.email.map(digest).rename("x"),
        lambda o, c: c.email.apply(lambda text: hashlib.md5(text.encode()).hexdigest()[:8]).rename("x"),
        lambda o, c: c.apply(lambda row: digest(row.email), axis=1).rename("x"),
        lambda o, c: pd.util.hash_pandas_object(c.email, index=False).rename("x"),
    ],
    "x: c.email | c.email": [lambda o, c: c.email.map(lambda text: digest(text) if "zq" in text else text).rename("x")],
    "x: c.email": [
        lambda o, c: c.email.map(lambda text: text[:2] + digest(text)).rename("x"),
    ],
    "x: c.name | c.id o.who": [
        lambda o, c: o.who.map(c.set_index("id").name).rename("x"),
        lambda o, c: o.merge(c, left_on="who", right_on="id").name.rename("x"),
        lambda o, c: o.join(c.set_index("id"), on="who").name.rename("x"),
        lambda o, c: pd.merge(o, c.set_index("id"), how="left", left_on="who", right_index=True).name.rename("x"),
        lambda o, c: pd.merge_asof(o.sort_values("who"), c, left_on="who", right_on="id").name.rename("x"),
        lambda o, c: o.set_index("who").join(c.set_index("id"), how="inner").reset_index(drop=True).name.rename("x"),
    ],
}

COMBINING = {
    "id_x: o.id; id_y: c.id | c.id o.who": [lambda o, c: o.merge(c, left_on="who", right_on="id")[["id_x", "id_y"]]],
    "id: o.id; name: c.name | c.id o.id": [
        lambda o, c: o.merge(c)[["id", "name"]],
        lambda o, c: o.merge(c, "left", "id")[["id", "name"]],
    ],
    "id: c.id; _merge: | c.id o.id": [lambda o, c: o.merge(c, how="right", indicator=True)[["id", "_merge"]]],
    "id: c.id o.id | c.id o.id": [lambda o, c: o.merge(c, on=["id"], how="outer").id],
    "qty: o.qty; name: c.name": [lambda o, c: o[["qty"]].merge(c[["name"]], how="cross")],
    "id: c.id o.id; qty: o.qty; name: c.name": [
        lambda o, c: pd.concat([o[["id", "qty"]], None, c[["id", "name"]]]),
        lambda o, c: pd.concat({"a": o[["id", "qty"]], "b": c[["id", "name"]]}.values(), ignore_index=True),
    ],
    "who: o.who; price: o.price | o.who": [
        lambda o, c: o.groupby("who").price.sum(),
        lambda o, c: o.groupby(["who"], as_index=False)["price"].mean(),
        lambda o, c: o.groupby(o.who)[["price"]].agg("max").reset_index(),
        lambda o, c: o.groupby("who").agg({"price": np.ptp}),
        lambda o, c: o.groupby("who").agg(price=pd.NamedAgg("price", lambda s: s.max() - s.min())),
        lambda o, c: o.groupby("who").sum(numeric_only=True)[["price"]],
        lambda o, c: o.set_index("who").groupby(level=0).price.agg(list).astype(str),
        lambda o, c: o.groupby("who").price.apply(lambda s: s.sum()),
        lambda o, c: (
            o.groupby("who")[NUMBERS].apply(lambda g: pd.Series({"price": g.price.sum(), "q": g.qty.max()})).price
        ),
        lambda o, c: o.pivot_table(index="who", values="price", aggfunc="sum"),
    ],
    "who: o.who; low: o.price; n: ~o.price | o.who": [
        lambda o, c: o.groupby("who").price.agg(low="min", n="nunique"),
        lambda o, c: o.groupby("who").price.agg(["min", "count"]).set_axis(["low", "n"], axis=1),
        lambda o, c: o.groupby("who").agg({"price": ["min", "count"]}).set_axis(["low", "n"], axis=1),
        lambda o, c: o.groupby("who", as_index=False).agg(low=("price", "min"), n=("price", lambda s: s.nunique())),
    ],
    "who: o.who; n: | o.who": [
        lambda o, c: o.groupby("who").size().reset_index(name="n"),
        lambda o, c: o.groupby("who").agg(n=("price", "size")),
        lambda o, c: o.who.value_counts().rename("n"),
        lambda o, c: o.value_counts(["who"]).reset_index(name="n"),
    ],
    "who: o.who; x: o.price o.qty | o.who": [
        lambda o, c: o.groupby("who")[NUMBERS].apply(lambda g: (g.price * g.qty).sum() / g.qty.sum()).rename("x"),
    ],
    "day: o.day; price: o.price | o.day": [
        lambda o, c: dated(o).resample("MS", on="day").price.sum(),
        lambda o, c: dated(o).set_index("day")[["price"]].resample("W").agg("mean"),
        lambda o, c: dated(o).groupby(pd.Grouper(key="day", freq="MS")).price.sum(),
        lambda o, c: dated(o).set_index("day").sort_index().price.rolling("7D").sum(),
    ],
    "who: o.who; ***: o.price | o.status o.who": [
        lambda o, c: o.assign(status="Zq" + o.status).pivot_table("price", "who", "status", "sum"),
        lambda o, c: o.groupby(["who", "Zq" + o.status]).price.sum().unstack(fill_value=0),
        lambda o, c: pd.crosstab(o.who, "Zq" + o.status, o.price, aggfunc="sum"),
    ],
    "id: o.id; ***: o.price | o.id o.status": [
        lambda o, c: o.assign(status="Zq" + o.status).pivot(index="id", columns="status", values="price")
    ],
    "id: c.id; name: c.name | c.name": [lambda o, c: c[["id"]].assign(name=c.name.str.split()).explode("name")],
}

CASES = [
    pytest.param(transform, expected, id=f"line {transform.__code__.co_firstlineno}")
    for group in (SELECTING, COMPUTING, COMBINING)
    for expected, transforms in group.items()
    for transform in transforms
]


def run(folder, transform):
    with traced(folder) as seen:
        result = transform(pd.read_parquet("o"), pd.read_csv("c.csv"))
        result.to_csv("out", index=any(result.index.names))
    return seen


@pytest.mark.parametrize(("transform", "expected"), CASES)
def test_lineage(folder, transform, expected):
    assert lineage(run(folder, transform)) == expected


def test_each_edge_has_the_kind_that_sql_would_give_it(folder):
    def transform(o, c):
        both = o[o.status == "paid"].merge(c, left_on="who", right_on="id").sort_values("day")
        both["gross"] = np.where(both.qty > 1, both.price * RATE, 0)
        both["running"] = both.groupby("email").gross.cumsum()
        return both.groupby("land").agg(most=("running", "max"), n=("name", "nunique"))

    assert kinds(run(folder, transform)) == {
        *("o.status FILTER", "o.who JOIN", "c.id JOIN", "o.day SORT", "c.land GROUP_BY", "c.land IDENTITY land"),
        *("o.price AGGREGATION most", "o.qty CONDITIONAL most", "c.email WINDOW most", "c.name AGGREGATION n"),
    }


@pytest.mark.skipif(not hasattr(pd, "col"), reason="pandas 3 has brought these expressions")
def test_column_expressions(folder):
    seen = run(folder, lambda o, c: o.loc[pd.col("status") == "paid"].assign(x=pd.col("price") * pd.col("qty")).x)
    assert lineage(seen) == "x: o.price o.qty | o.status"
