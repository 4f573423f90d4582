"""Families of pyarrow's types. Only what already has pyarrow's data imports this."""

import pyarrow as pa

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
PLAIN_TYPES = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
