"""Writes a first corpus for each fuzz target, under the folder that is named."""

import gzip
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from support.columns import CARRIED_COLUMNS, KEY_COLUMNS, OTHER_COLUMNS
from support.daemon import JSON, NPY, RAW, arrow_bytes, arrow_file_bytes, npy_bytes


def json_seeds():
    yield (
        "",
        b"\xef\xbb\xbf[3, -1.5e3, NaN, -Infinity, null, 18446744073709551615, 9007199254740993]",
    )
    yield (
        "limit=1",
        b'{"keys":[[3,1],[],null],"values":[["a",{"b":[true]}],[],null],"order":"desc"}',
    )
    yield "", b'{"keys":["1.5","nan",2],"dtype":"float16","nan":"first","nulls":null}'
    yield (
        "",
        '["\\u00e9\\n\\ud83d\\ude00","東京","",null,"a shared prefix","a shared p"]'.encode(),
    )
    yield "group=g", b'{"columns":{"a":[2,1],"g":[true,false],"b":["x","y"]},"by":["a","b"]}'
    yield "", b'{"columns":{"a":[]}}'
    yield "", b"[36893488147419103232,-9007199254740993,0.5,36893488147419103232,1e3]"
    yield "q=0.5&q=1&method=nearest", b"[[1.5,null,-3],[],[NaN]]"
    yield "missing=keep&ties=dense", b"[2,null,NaN,2]"
    yield "missing=keep&scale=cume_dist", b"[2,null,NaN,2]"
    yield "among=2&find=right&nan=first", b"[[3,NaN,1,null],[],[2,2,2]]"
    yield "among=2&find=nearest&exact=false&tolerance=1.5e0", b"[1e308,-2,0.5,null,-Infinity]"
    yield (
        "among=1&find=backward&group=g&collate=sv",
        b'{"columns":{"g":[1,1,null],"k":["a","B","b"]}}',
    )
    yield "window=3&min_count=1&ties=dense", b"[[2,null,2,1,5],[]]"
    yield "window=2&q=0.5&method=inverted_cdf", b"[[2,null,2,1,5],null]"
    yield "q=0.5&weight=w", b'{"records":[{"k":2,"w":0.5},{"k":1},{"k":3,"w":2}]}'
    yield "keep=last", b"[[7,4,7],[]]"
    yield "by=a&ties=average", b'{"records":[{"a":2},{"\\u0061":2,"b":0},{},null]}'
    yield "collate=de-u-co-phonebk-kn", '["Äpfel","f10",null,"f2","\ufdfa",""]'.encode()


def lines_seeds():
    yield "", b"\xef\xbb\xbf3\r\n\r\n -1.5e3\t\nnull\nNaN"
    yield "collate=nocase&limit=2", b'"b"\n"\\u00e9"\n"B"\n'
    yield "by=a&group=g", b'null\n{"a":2,"g":"x"}\n{"b":[{}], "\\u0061":1}\n{}\n'
    yield "", b'a,b\n1,"x"\n'


def raw_seeds():
    for dtype in ("bool", "int16", "bfloat16", "float32", "uint64"):
        yield f"dtype={dtype}&cols=4&limit=2", bytes(range(64))
        yield f"dtype={dtype}&offset=3", bytes(range(64))
        yield f"dtype={dtype}&q=0.3", bytes(range(64))
        yield f"dtype={dtype}&cols=4&among=2", bytes(range(64))
        yield f"dtype={dtype}&q=0.3&window=2", bytes(range(255)) * 8
        yield f"dtype={dtype}&ragged=2", np.array([0, 2, 7, 7, 7, 7], "<u4").tobytes()


def npy_seeds():
    keys = np.arange(24).reshape(2, 3, 4)
    for dtype in ("?", ">i2", "<f8", "M8[ns]", "U1", "i1,i1"):
        yield "", npy_bytes(keys.astype(dtype))
        yield "among=3&find=backward", npy_bytes(keys.astype(dtype))
        yield "window=2&q=1", npy_bytes(keys.astype(dtype))
        yield "limit=2", npy_bytes(np.asfortranarray(keys.astype(dtype)))


def arrow_seeds():
    for column in KEY_COLUMNS.values():
        table = pa.table({"k": column})
        for compression in (None, "lz4", "zstd"):
            yield "", arrow_bytes(table.to_batches(4), compression=compression)
        lists = pa.ListArray.from_arrays([0, 2, None, len(column)], column)
        yield "limit=1", arrow_bytes(pa.table({"k": lists}))
    for kind in ("string", "string_view", "binary", "dictionary of strings"):
        yield "collate=sv", arrow_bytes(pa.table({"k": KEY_COLUMNS[kind]}).to_batches(4))
    for column in OTHER_COLUMNS.values():
        yield "by=k", arrow_bytes(pa.table({"other": column, "k": np.arange(len(column))}))
    for first, second in pairwise(KEY_COLUMNS.values()):
        body = arrow_bytes(
            pa.table({"a": pa.concat_arrays([first[4:], first[:4]]), "b": second}).to_batches(5)
        )
        yield "by=a&by=b&order=desc&order=asc&nulls=first", body
        yield "by=a&by=b&cluster=2", body
        yield "by=b&inverse=true", body
        yield "group=a&by=b&limit=1", body
        yield "group=a&by=b&offset=1", body
        yield "group=a&by=b&q=0.5", body
        yield "by=b&q=0.3&method=lower&result=key", body
        yield "by=a&by=b&missing=keep", body
        yield "group=a&by=b&among=5", body
        yield "group=a&by=b&among=5&find=nearest&tolerance=2", body
        yield "group=a&by=b&window=2&q=0.5", body
        yield "by=a&by=b&window=3&ties=average", body
        yield "by=a&weight=b&q=0.5", body
    grown = [pa.DictionaryArray.from_arrays([0, size - 1], list("cab")[:size]) for size in (2, 3)]
    yield (
        "",
        arrow_bytes([pa.record_batch({"k": each}) for each in grown], emit_dictionary_deltas=True),
    )


def table_seeds(write):
    for column in (KEY_COLUMNS | CARRIED_COLUMNS).values():
        table = pa.table({"v": column, "k": KEY_COLUMNS["int8"]})
        yield "by=k", write(table.to_batches(4))
        yield "by=v&limit=1", write(table, compression="lz4")


def replacement_seeds():
    for column in (KEY_COLUMNS["string"], KEY_COLUMNS["int16"], CARRIED_COLUMNS["map"]):
        coded = [pa.DictionaryArray.from_arrays([2, 0], column[at:]) for at in (0, 3)]
        yield "by=k", arrow_bytes([pa.record_batch({"k": [2, 1], "v": each}) for each in coded])
        grown = [
            pa.DictionaryArray.from_arrays([0], column[:size], ordered=True) for size in (1, 3)
        ]
        yield "by=v", arrow_bytes([pa.record_batch({"v": each}) for each in grown])


def option_seeds():
    table = b'{"columns":{"a":[2,1],"b":[0,0]},"order":["asc","desc"]}'
    yield f"by=a&by=b&order=asc&order=DESC&nulls=first&engine=cpu\n{JSON}; charset=utf-8\n", table
    yield f"dtype=int8&ragged=1&limit=1e1&nan=last\n{RAW}\ngzip", gzip.compress(b"\1\0\0\0x") * 2
    yield f"ties=dense&group=a&cols=2\n{NPY}\nidentity", b""


def routes_for(query):
    """By their numbers in core/operations/operation.h."""
    return [5] if "among=" in query else [4] if "q=" in query else range(4)


for target, seeds in {
    "json": json_seeds(),
    "lines": lines_seeds(),
    "raw": raw_seeds(),
    "npy": npy_seeds(),
    "arrow": [*arrow_seeds(), *table_seeds(arrow_bytes), *replacement_seeds()],
    "feather": table_seeds(arrow_file_bytes),
    "options": option_seeds(),
}.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (query, body) in enumerate(seeds):
        for route in routes_for(query):
            (folder / f"seed-{number}-{route}").write_bytes(
                bytes([route]) + f"{query}\n".encode() + body
            )
