"""The target's metadata, which is true of all its rows or is left out."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from ..._common.errors import DataError
from ..base.convert import leaf_types
from ..parquet.footers import Metadata
from ..parquet.spec import Type
from .columns import Column

PANDAS, GEO = b"pandas", b"geo"
LABELS = "__index_level_"  # which a range becomes
SPARK = b"org.apache.spark.sql.parquet.row.metadata"
SPARK_TYPES = {"int32": "integer", "int64": "long", "double": "double", "string": "string"}
SPARK_VERSION, SPARK_ZONE = b"org.apache.spark.version", b"org.apache.spark.timeZone"
SPARK_LEGACIES = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")
HIVE_CALENDAR = (b"writer.time.zone", b"writer.date.proleptic", b"writer.zone.conversion.legacy")
# Other descriptions of the columns, which hold only while those stay as they are.
SCHEMAS = (b"parquet.avro.", b"avro.schema", b"parquet.proto.", b"thrift.", b"iceberg.schema")
OF_PAGES = b"content_defined_chunking"
DEFAULT_CRS = {"authority": "OGC", "code": "CRS84"}
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class Described(NamedTuple):
    name: object
    columns: dict[str, Column]  # those that it stores
    metadata: Metadata


def common(dictionaries: list[dict[Any, Any]]) -> dict[Any, Any]:
    first, *others = dictionaries
    return {k: v for k, v in first.items() if all(each.get(k) == v for each in others)}


def check_same(meanings: list[tuple[object, Any]], what: str) -> None:
    """Each is a file's name, and what it says."""
    for name, meaning in meanings[1:]:
        if meaning != meanings[0][1]:
            raise DataError(f"{name}: {what} differs from that of {meanings[0][0]}")


def parsed(sources: list[Described], key: bytes) -> Iterator[tuple[Described, Any]]:
    return ((each, json.loads(each.metadata[key])) for each in sources if key in each.metadata)


def entries_for(
    schema: Any, sources: list[Described], key: bytes, named: Callable[[Any], dict[str, Any]]
) -> dict[str, Any]:
    """What a writer said of each column, in a file where that has the target's type."""
    kinds, found = dict(zip(schema.names, schema.types, strict=True)), dict[str, Any]()
    wanted = kinds.keys() & set().union(*{id(e.columns): e.columns for e in sources}.values())
    for source, document in parsed(sources, key):
        for name, entry in named(document).items():
            column = source.columns.get(name) if name in kinds else None
            if column.field.type == kinds[name] if column else name.startswith(LABELS):
                found.setdefault(name, entry)
        if wanted <= found.keys():
            break
    return {name: found[name] for name in kinds if name in found}


def for_pandas(sources: list[Described], schema: Any, counts: dict[str, int]) -> Any:
    def named(document: Any) -> dict[str, Any]:
        return {str(each.get("field_name", each["name"])): each for each in document["columns"]}

    entries = entries_for(schema, sources, PANDAS, named)
    for name in counts.keys() & entries:
        if "num_categories" in (entries[name]["metadata"] or {}):
            entries[name]["metadata"]["num_categories"] = counts[name]
    document = next(parsed(sources, PANDAS))[1]
    levels = document["index_columns"]
    # A range that is left only numbered one file's rows. Levels that differ stay as columns.
    if any(not isinstance(each, str) for each in levels) or any(
        each["index_columns"] != levels for _, each in parsed(sources, PANDAS)
    ):
        levels = []
    for name in [each for each in levels if each not in entries]:
        types = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
        entries[name] = named(document)[name] | types
    return document | {"index_columns": levels, "columns": list(entries.values())}


def for_spark(sources: list[Described], schema: Any) -> Any:
    """Spark reads only the columns that this lists. With none, it goes by Parquet's own schema."""
    entries = entries_for(schema, sources, SPARK, lambda d: {e["name"]: e for e in d["fields"]})
    fields = [
        (entries.get(each.name) or {"type": SPARK_TYPES[str(each.type)], "metadata": {}})
        for each in schema
    ]
    return {
        "type": "struct",
        "fields": [
            entry | {"name": each.name, "nullable": each.nullable or entry.get("nullable", False)}
            for each, entry in zip(schema, fields, strict=True)
        ],
    }


def meaning_of_geometry(entry: Any) -> Any:
    if entry is None:
        return None
    crs = entry.get("crs", {"id": DEFAULT_CRS})
    crs = crs.get("id", crs) if isinstance(crs, dict) else crs
    return entry.get("encoding"), crs, entry.get("edges", "planar"), entry.get("epoch")


def geometry_of(entries: list[Any]) -> Any:
    found = {key: entries[0][key] for key in ("crs", "edges") if key in entries[0]} | common(
        entries
    )
    kinds = [each.get("geometry_types") for each in entries]  # of which none means any
    found["geometry_types"] = list(dict.fromkeys(chain(*kinds))) if all(kinds) else []
    boxes = [each.get("bbox") or [] for each in entries]
    half = len(boxes[0]) // 2
    # One that crosses the antimeridian has its west beyond its east.
    if half and all(len(each) == 2 * half and each[0] <= each[half] for each in boxes):
        sides = list(zip(*boxes, strict=True))
        found["bbox"] = [*map(min, sides[:half]), *map(max, sides[half:])]
    return found


def for_geo(sources: list[Described]) -> Any:
    documents = {source.name: each for source, each in parsed(sources, GEO)}
    columns = {}
    for name in dict.fromkeys(name for each in documents.values() for name in each["columns"]):
        entries = [
            (each.name, documents.get(each.name, {}).get("columns", {}).get(name))
            for each in sources
            if name in each.columns and each.columns[name].field.type != pa.null()
        ]
        meanings = [(file, meaning_of_geometry(entry)) for file, entry in entries]
        check_same(meanings, f"the CRS or encoding of {name!r}")
        if found := [entry for _, entry in entries if entry]:
            columns[name] = geometry_of(found)
    return next(iter(documents.values())) | {"columns": columns}


def has_days(columns: dict[str, Column]) -> tuple[bool, bool]:
    """Whether they have dates or timestamps in general, and as INT96."""
    usual = int96 = False
    for field, _, node in columns.values():
        leaves = node.leaves() if node else []
        for number, kind in enumerate(leaf_types(field.type)):
            is_int96 = bool(leaves) and leaves[number].type == Type.INT96
            int96 |= is_int96
            usual |= not is_int96 and (pa.types.is_date(kind) or pa.types.is_timestamp(kind))
    return usual, int96


def calendar_of(sources: list[Described]) -> Metadata:
    """Spark counted days by the Julian calendar until its 3.0, or 3.1 for INT96, and can still."""
    keys = (SPARK_VERSION, SPARK_ZONE, *SPARK_LEGACIES, *HIVE_CALENDAR)
    said = [{key: each.metadata[key] for key in keys if key in each.metadata} for each in sources]
    if all(each == said[0] for each in said):
        return {}
    days = {id(each.columns): each.columns for each in sources}
    used = [any(each) for each in zip(*map(has_days, days.values()), strict=True)]

    def meaning(own: Metadata) -> Any:
        version = own.get(SPARK_VERSION, b"3.1")
        pairs = zip(used, (b"3.0", b"3.1"), SPARK_LEGACIES, strict=True)
        legacies = [is_used and (version < since or key in own) for is_used, since, key in pairs]
        hive = [own.get(key) for key in HIVE_CALENDAR if any(used)]
        return legacies, any(legacies) and own.get(SPARK_ZONE), hive

    names = (each.name for each in sources)
    check_same(list(zip(names, map(meaning, said), strict=True)), "the calendar of its dates")
    return next(filter(None, said))


def check_projections(sources: list[Described]) -> None:
    """A geometry's type may name the key that holds its CRS."""
    nodes = (each.node for each in sources[0].columns.values() if each.node)
    for leaf in (leaf for node in nodes for leaf in node.leaves() if not leaf.has_order):
        crs = leaf.logical.facts.get(1, (0, b""))[1]
        if isinstance(crs, bytes) and crs.startswith(b"projjson:"):
            key = crs.removeprefix(b"projjson:")
            check_same([(each.name, each.metadata.get(key)) for each in sources], "its CRS")


def joined_metadata(
    sources: list[Described], schema: Any, stored: Any, counts: dict[str, int], is_whole: bool
) -> Metadata:
    """`schema` has every column, and `stored` those that the target's files do. `counts` are the
    entries of dictionary columns. `is_whole` says that one file gets all the sources' rows."""
    metadata = common([each.metadata for each in sources])
    metadata.pop(OF_PAGES, None)
    fields = [(each.name, each.type, each.nullable) for each in stored]
    shapes = {id(each.columns): each.columns for each in sources}.values()
    is_same = all(
        [(c.field.name, c.field.type, c.field.nullable) for c in each.values()] == fields
        for each in shapes
    )
    if is_same and is_whole and len(sources) == 1:
        return metadata
    check_projections(sources)
    metadata = {k: v for k, v in metadata.items() if is_same or not k.startswith(SCHEMAS)}
    makers: dict[bytes, Callable[[], Any]] = {
        PANDAS: lambda: for_pandas(sources, schema, counts),
        SPARK: lambda: for_spark(sources, stored),
        GEO: lambda: for_geo(sources),
    }
    for key, make in makers.items():
        is_true = key in metadata and is_same and key != PANDAS
        if not is_true and any(key in each.metadata for each in sources):
            try:
                metadata[key] = json.dumps(make()).encode()
            except DataError:
                raise
            except MALFORMED:
                if key == SPARK:  # the only one that is false if it lacks a column
                    metadata.pop(key, None)
    return metadata | calendar_of(sources)
