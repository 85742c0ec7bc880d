import polars as pl
import pytest
from databases import churn, shop

import vicinal
from vicinal.report.prediction import prediction_report

MARKUP = "<img src=x>{{ 7 * 7 }}"


@pytest.mark.parametrize("task", ["class", "number", "positive", "at moments"])
def test_the_page_draws_each_table_and_link(task, show):
    tables = shop()
    tables[MARKUP] = tables.pop("order_lines")
    is_known = pl.col("customer_id") % 4 > 0
    tables["customers"] = tables["customers"].with_columns(
        pl.when(is_known).then("city").alias("class"),
        number=pl.when(is_known).then(pl.col("customer_id") / 7),
    )
    tables["customers"] = tables["customers"].with_columns(positive=pl.when(~is_known).then(True))
    timed = {"labels": churn(), "label": "churn", "as_of": "as_of", "horizon": "30d", "effort": "quick"}
    others = {"city", "class", "number", "positive"} - {task}
    options = timed if task == "at moments" else {"label": task, "model": "lr", "ignore": others}
    page = show(prediction_report(vicinal.predict(tables, **options)))
    titles = page.locator("#tables svg g text:first-of-type").all_text_contents()
    assert titles == ["customers", "orders", f"{MARKUP[:20]}…", "products"]
    assert page.locator("#tables svg > path").count() == 3
    assert page.locator("#tables tbody th").all_inner_texts() == [
        f"{MARKUP}.order_id",
        f"{MARKUP}.sku",
        "orders.customer_id",
    ]
