import uuid

import numpy as np
import polars as pl
import pytest
from databases import advice, assert_same_database, links_of, read, shop

from vicinal.errors import InputError
from vicinal.graph.database import NO_ROW
from vicinal.io.databases import intake
from vicinal.io.databases.opened import Opened
from vicinal.io.formats.opening import open_table

# For each table: its rows, its key, and columns as "name>parent" for a link, or "name<n" for numbers below n.
# "name>parent:3-5" uses only those of the parent's rows.
SCHEMAS = {
    "music store": {
        "Artist": "275 ArtistId",
        "Album": "347 AlbumId ArtistId>Artist",
        "Genre": "25 GenreId",
        "MediaType": "5 MediaTypeId",
        "Track": "900 TrackId AlbumId>Album MediaTypeId>MediaType GenreId>Genre Milliseconds<800",
        "Employee": "8 EmployeeId ReportsTo>Employee:1-6",
        "Customer": "59 CustomerId SupportRepId>Employee:3-5",
        "Invoice": "412 InvoiceId CustomerId>Customer Total<25",
        "InvoiceLine": "900 InvoiceLineId InvoiceId>Invoice TrackId>Track Quantity<3",
        "Playlist": "18 PlaylistId",
        "PlaylistTrack": "900 - PlaylistId>Playlist TrackId>Track",
    },
    "traders": {
        "Categories": "8 CategoryID",
        "Customers": "91 CustomerID",
        "Employees": "9 EmployeeID ReportsTo>Employees:2-5",
        "Shippers": "3 ShipperID",
        "Suppliers": "29 SupplierID",
        "Products": "77 ProductID SupplierID>Suppliers CategoryID>Categories UnitsInStock<77 ReorderLevel<8",
        "Orders": "830 OrderID CustomerID>Customers EmployeeID>Employees ShipVia>Shippers",
        "Order Details": "900 - OrderID>Orders ProductID>Products Quantity<77",
    },
    "rentals": {
        "address": "603 address_id city_id>city postal_code<600",
        "city": "600 city_id country_id>country",
        "country": "109 country_id",
        "language": "6 language_id",
        "film": "900 film_id language_id>language:1-1 original_language_id>language length<109",
        "film_text": "900 - film_id>film",
        "inventory": "900 inventory_id film_id>film store_id>store",
        "staff": "2 staff_id address_id>address store_id>store",
        "store": "2 store_id manager_staff_id>staff address_id>address",
        "rental": "900 rental_id inventory_id>inventory staff_id>staff",
    },
    "bank": {
        "tbl_customer": "200 customer_no age<90 num_accounts<4",
        "accounts": "300 id customer_no>tbl_customer branch_id<12 account_type_id<4",
        "transfers": "900 id from_account>accounts to_account>accounts amount<300 source<4",
        "cards": "250 card_number acct_id>accounts",
    },
    "folded to lower case": {
        "customers": "122 customernumber salesrepemployeenumber>employees",
        "employees": "23 employeenumber reportsto>employees:1-9",
        "orders": "326 ordernumber customernumber>customers paid<2",
        "companies": "40 id",
        "movies": "80 movieid companyid>companies",
    },
    "plain ids": {
        "users": "150 id invited_by>users posts<100",
        "posts": "400 id author_id>users parent_id>posts score<150 status_id<6",
        "follows": "900 - follower_id>users followee_id>users",
        "tags": "30 id",
        "post_tags": "600 id post_id>posts tag>tags",
    },
    "prefixed": {
        "customer": "150 c_custkey c_nationkey>nation",
        "nation": "25 n_nationkey",
        "orders": "700 o_orderkey o_custkey>customer o_shippriority<3",
        "part": "200 p_partkey p_size<25",
        "lineitem": "900 - l_orderkey>orders l_partkey>part l_quantity<25",
    },
}


def built(schema, spell=lambda table, numbers: numbers):
    rng, tables, keys, links = np.random.default_rng(0), {}, {}, {}
    for name, text in schema.items():
        rows, key, *columns = text.split()
        table = tables[name] = {} if key == "-" else {key: spell(name, np.arange(1, int(rows) + 1))}
        keys[name] = list(table)
        for column in columns:
            if "<" in column:
                table[column.split("<")[0]] = rng.integers(1, int(column.split("<")[1]), int(rows))
                continue
            column, _, parent = column.partition(">")
            parent, _, span = parent.partition(":")
            low, high = map(int, span.split("-")) if span else (1, int(schema[parent].split()[0]))
            table[column] = spell(parent, rng.integers(low, high + 1, int(rows)))
            links[f"{name}.{column}"] = parent
    return tables, keys, links


SPELLINGS = {
    "integers": lambda table, numbers: numbers,
    "floats": lambda table, numbers: numbers.astype(float),
    "uuids": lambda table, numbers: [str(uuid.uuid5(uuid.NAMESPACE_OID, f"{table}{n}")) for n in numbers],
}


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        *((name, "integers") for name in SCHEMAS),
        ("music store", "floats"),
        ("bank", "uuids"),
        ("plain ids", "uuids"),
    ],
)
def test_keys_and_links_are_found_under_usual_names(name, spelling):
    tables, keys, links = built(SCHEMAS[name], SPELLINGS[spelling])
    database, _, _ = read(tables)
    assert {link.name: link.parent for link in database.links} == links
    assert {name: table.key.columns for name, table in database.tables.items()} == keys


def test_a_link_gives_the_parents_row_in_any_spelling_and_counts_the_rest():
    tables = {
        "users": {"id": [30, 10, 20]},
        "posts": {"user_id": ["10", "20.0", " 30", "99", None, ""], "n": range(6)},
    }
    database, _, _ = read(tables)
    assert database.links[0].rows.tolist() == [1, 2, 0, NO_ROW, NO_ROW, NO_ROW]
    assert database.notes == ("posts.user_id is empty in 2 rows, and names no row of users in 1 row ('99').",)


def test_ids_of_an_absent_table_are_no_numbers():
    tables, _, _ = built({"stores": "300 id region_id<9 account_no<90 round_no<9 floor<9"})
    assert dict(read(tables)[0].tables["stores"].columns.schema) == {
        "region_id": pl.String,
        "account_no": pl.String,
        "round_no": pl.Int64,
        "floor": pl.Int64,
    }


def test_distinctive_values_link_whatever_their_name():
    codes = [f"{a}{b}X" for a in "ABCDEF" for b in "KLMNOP"]
    tables = {
        "airports": {"id": range(36), "iata": codes},
        "planes": {"tail": [7_000_003 + 977 * n for n in range(40)], "seats": range(40)},
        "flights": {"origin": codes * 2, "dest": codes[::-1] * 2, "gate": [*range(36)] * 2},
    }
    assert links_of(tables) == {"flights.dest": "airports", "flights.origin": "airports"}
    assert read(tables)[2].link == ("flights.dest=airports.iata", "flights.origin=airports.iata")


def test_tables_with_the_very_same_plain_ids_are_one_to_one():
    def table(rows):
        return {"id": range(1, rows + 1), "x": [0.5] * rows}

    tables = {"users": table(60), "scores": table(60), "products": table(60), "colours": table(59)}
    assert links_of({name: tables[name] for name in ("users", "scores", "colours")}) == {"scores.id": "users"}
    assert links_of({name: tables[name] for name in ("users", "products")}) == {}


def test_a_row_of_group_names_above_the_header_loses_no_link(tmp_path):
    (tmp_path / "shops.csv").write_text("shop_id,size\nA1,3\nB2,4\n")
    (tmp_path / "sales.csv").write_text("Details,,Values\nshop_id,kind,amount\nA1,x,2.5\nB2,y,1.5\nA1,x,4\n")
    assert links_of(tmp_path) == {"sales.shop_id": "shops"}


def test_doubt_is_a_question_and_each_answer_works():
    tables, _, _ = built({"buyers": "100 id", "sellers": "100 id", "calls": "900 - caller_id>buyers n<9"})
    (_, yes), (_, no) = advice(tables, "calls.caller_id fit the ids of buyers and sellers")
    assert links_of(tables, link=yes) == {"calls.caller_id": "buyers"}
    assert links_of(tables, link=no) == {}


def test_a_link_by_name_whose_values_do_not_fit_is_a_question():
    tables = {"users": {"id": ["u1", "u2"]}, "posts": {"user_id": [1, 2, 2]}}
    ((_, no),) = advice(tables, "share almost no id")
    assert links_of(tables, link=no) == {}


@pytest.mark.parametrize("link", [(), "parcels.order_id+line_no=lines"])
def test_a_composite_key(link):
    lines = {"order_id": [1, 1, 2, 2], "line_no": [1, 2, 1, 2], "price": [1.5, 2.5, 3.5, 4.5]}
    parcels = {"parcel_id": range(10), "order_id": [2, 1] * 5, "line_no": ["1", "2"] * 4 + ["1", "3"]}
    database, _, schema = read({"lines": lines, "parcels": parcels}, link=link)
    assert database.tables["lines"].key.columns == ["order_id", "line_no"]
    assert database.links[0].rows.tolist() == [2, 1] * 4 + [2, NO_ROW]
    assert schema.link == ("parcels.order_id+line_no=lines",)


def test_declared_keys_and_links_need_no_names():
    tables = {"a": pl.DataFrame({"n": [5, 6], "x": [2, 1]}), "b": pl.DataFrame({"y": [1, 1, 2]})}
    opened = Opened("it", {name: open_table(one) for name, one in tables.items()}, {"a": ("x",)})
    opened.links.append(("b", ("y",), "a", ("x",)))
    assert read(opened)[0].links[0].rows.tolist() == [1, 1, 0]
    assert links_of(opened, link="y=none") == links_of(opened, ignore="b.y") == {}
    assert links_of(tables, link="y=a.x") == links_of(tables, key="a.x", link="b.y=a") == {"b.y": "a"}
    assert advice(tables, "no evident key", link="y=a") == [("link", "b.y=a.n")]


def test_shared_values_make_one_table_and_placeholders_join_nobody():
    tables = {
        "users": {"id": range(7), "device": ["d1", "d1 ", "", "unknown", "N/A", None, "d2"]},
        "logins": {"user_id": [0, 1], "Device": ["d2", "d3"]},
    }
    database, _, _ = read(tables, link="device")
    rows = {link.name: link.rows.tolist() for link in database.links}
    assert database.tables["Device"].key.to_series().to_list() == ["d1", "d2", "d3"]
    assert rows["users.device"] == [0, 0, *[NO_ROW] * 4, 1]
    assert rows["logins.Device"] == [1, 2]
    assert database.tables["users"].columns.width == 0


def test_rows_saved_twice_are_merged_and_rows_that_clash_are_refused():
    users = pl.DataFrame({"id": range(20), "age": range(20)})
    assert read({"users": users.vstack(users)})[0].tables["users"].height == 20
    clashing = users.vstack(pl.DataFrame({"id": 3, "age": 99}, users.schema))
    with pytest.raises(InputError, match="'3' is on several rows that differ in 'age'"):
        read({"users": clashing})
    unneeded = read({"users": users, "reviews": clashing.with_columns(user_id=1)})[0].tables["reviews"]
    assert (unneeded.height, unneeded.key.width, unneeded.columns.columns) == (21, 0, ["age"])


def test_the_order_of_tables_and_their_format_change_nothing(tmp_path):
    tables = shop()
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.csv")
    as_sqlite = {
        name: table.with_columns(pl.col(pl.Boolean).cast(pl.Int8), pl.col(pl.Datetime).cast(pl.String))
        for name, table in reversed(tables.items())
    }
    for source in (tmp_path, as_sqlite):
        assert_same_database(read(source)[0], read(tables)[0])


def test_ignoring_takes_a_column_in_either_form_or_a_table():
    database, _, _ = read(shop(), ignore=["city,orders.total", "products", "order_lines.sku"])
    assert set(database.left_out) == {"customers.city", "orders.total", "products", "order_lines.sku"}
    with pytest.raises(InputError, match=r"Did you mean 'orders\.total'"):
        read(shop(), ignore="orders.totl")


def test_too_many_tables_are_refused_before_any_is_read():
    unreadable = pl.LazyFrame({"id": ["x"]}).cast(pl.Int64)
    tables = {f"t{number}": open_table(unreadable) for number in range(intake.MAX_TABLES + 1)}
    with pytest.raises(InputError, match="the limit is 200"):
        read(Opened("it", tables))
