"""Writes these samples with pandas, pyarrow, openpyxl, DuckDB and LibreOffice. All values are made up."""

import datetime as dt
import gzip
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

visits = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "code": ["007", "250.0", "NA"],
        "note": ['say "a, b"\nnow', None, "Jiří"],
        "dose": [1.234, None, 2.0],
        "seen": pd.to_datetime(["2024-03-04 10:00:00", None, "2024-03-05 00:00:00"]),
        "ok": [True, False, True],
    }
)
visits.to_parquet("pandas.parquet")
visits.to_excel("pandas.xlsx", index=False, engine="openpyxl")
Path("pandas.csv.gz").write_bytes(
    gzip.compress(visits.to_csv(index=False).encode(), mtime=0)
)
table = pa.Table.from_pandas(visits).replace_schema_metadata()
small = {"store_schema": False, "write_statistics": False}
pq.write_table(
    table, "zstd.parquet", compression="zstd", data_page_version="2.0", **small
)
pq.write_table(table, "gzip.parquet", compression="gzip", row_group_size=2, **small)
pq.write_table(table, "brotli.parquet", compression="brotli", **small)
pq.write_table(table, "int96.parquet", use_deprecated_int96_timestamps=True, **small)
pq.write_table(
    table,
    "delta.parquet",
    compression="none",
    use_dictionary=False,
    column_encoding={
        "id": "DELTA_BINARY_PACKED",
        "code": "DELTA_BYTE_ARRAY",
        "note": "DELTA_LENGTH_BYTE_ARRAY",
        "dose": "BYTE_STREAM_SPLIT",
    },
    **small,
)
pq.write_table(table.slice(0, 0), "empty.parquet", **small)
pq.write_table(pa.table({"id": [1], "tags": [["a"]]}), "nested.parquet", **small)
edges = {
    "u8": pa.array([255], pa.uint8()),
    "u32": pa.array([2**32 - 1], pa.uint32()),
    "u64": pa.array([2**64 - 1], pa.uint64()),
    "exact": pa.array([Decimal("-1.500")], pa.decimal128(20, 3)),
    "nanos": pa.array([-1400], pa.timestamp("ns")),
    "zoned": pa.array([1500], pa.timestamp("ms", "Europe/Rome")),
    "clock": pa.array([dt.time(13, 5, 9, 250000)], pa.time32("ms")),
    "nan": pa.array([float("nan")], pa.float32()),
    "blank": [""],
    "nothing": pa.nulls(1),
}
pq.write_table(pa.table(edges), "edges.parquet", **small)
stay, lag = pd.to_timedelta(["26h"]), pd.to_timedelta(["-1.5s"])
durations = {
    "stay": stay.astype("timedelta64[s]"),
    "lag": lag.astype("timedelta64[ns]"),
}
pd.DataFrame(durations).to_parquet("durations.parquet")
duckdb.sql("""
    COPY (SELECT 1::SMALLINT AS small, 2 AS int, 1.50::DECIMAL(9,2) AS price, DATE '0001-01-01' AS day,
        TIME '23:59:59.999999' AS clock, TIMESTAMPTZ '2024-03-04 10:00:00+02' AS zoned,
        INTERVAL '1 month 2 days 3 seconds' AS span, UUID '00112233-4455-6677-8899-aabbccddeeff' AS key,
        '\\x00\\x01\\xFF'::BLOB AS bytes, '{"a": [1, null]}'::JSON AS json
    UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) TO 'duckdb.parquet'
""")

codes = openpyxl.Workbook()
codes.active.append(["zip", "icd9", "fee"])
for row in [[501, 8.45, 7], [10001, 250, 1234.5]]:
    codes.active.append(row)
    cells = codes.active[codes.active.max_row]
    for cell, shown in zip(cells, ["00000", "000.0", "#,##0.00"], strict=True):
        cell.number_format = shown
codes.save("codes.xlsx")
pq.write_table(
    pa.table({"clock": pa.array([1400], pa.time64("ns"))}), "fine.parquet", **small
)

book = openpyxl.Workbook()
book.active.title = "Beds"
for row in [
    ["Beds by ward"],
    [],
    ["Ward", "Beds", "Opened", "Round", "Share"],
    ["north", 10, dt.date(1985, 1, 30), dt.time(8, 30), "=B4/B6"],
    ["south", 30, dt.date(2020, 2, 29), dt.time(9), "=1/0"],
    ["Total", "=SUM(B4:B5)"],
]:
    book.active.append(row)
book.create_sheet("Staff").append(["Name", "Pay"])
book["Staff"].append(["Ann", 1.5])
book["Staff"].append(["Bob", "1,250"])
book.create_sheet("Empty")
book.save("formulas.xlsx")
with tempfile.TemporaryDirectory() as folder:
    convert = [
        "soffice",
        f"-env:UserInstallation=file://{folder}",
        "--headless",
        "--convert-to",
    ]
    subprocess.run([*convert, "xlsx", "--outdir", folder, "formulas.xlsx"], check=True)
    Path("libreoffice.xlsx").write_bytes(Path(folder, "formulas.xlsx").read_bytes())
