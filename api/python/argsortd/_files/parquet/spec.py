"""The numbers of parquet.thrift. Each class has a struct's fields, or an enum's values."""

MAGIC, ENCRYPTED_MAGIC = b"PAR1", b"PARE"


class Type:
    BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED = range(8)


class Repetition:
    REQUIRED, OPTIONAL, REPEATED = range(3)


class Encoding:
    PLAIN, PLAIN_DICTIONARY, RLE, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY = 0, 2, 3, 5, 7
    RLE_DICTIONARY = 8


# pyarrow's names for each CompressionCodec. It writes only the second kind of LZ4.
CODECS = ("none", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd", "lz4")


class LogicalType:
    STRING, MAP, LIST, ENUM, DECIMAL, DATE, TIME, TIMESTAMP, INTERVAL, INTEGER, NULL = range(1, 12)
    JSON, BSON, UUID, FLOAT16, VARIANT, GEOMETRY, GEOGRAPHY = range(12, 19)


class SchemaElement:
    TYPE, LENGTH, REPETITION, NAME, CHILDREN, CONVERTED, SCALE, PRECISION, ID, LOGICAL = range(
        1, 11
    )


class FileMetaData:
    VERSION, SCHEMA, ROWS, ROW_GROUPS, KEY_VALUES, CREATED_BY, ORDERS, ENCRYPTION = range(1, 9)


class KeyValue:
    KEY, VALUE = 1, 2


class RowGroup:
    COLUMNS, SIZE, ROWS, SORTING, OFFSET, STORED_SIZE = range(1, 7)


class SortingColumn:
    LEAF, DESCENDING, NULLS_FIRST = 1, 2, 3


class ColumnChunk:
    FILE, OFFSET, METADATA, OFFSET_INDEX, OFFSET_INDEX_SIZE = range(1, 6)
    COLUMN_INDEX, COLUMN_INDEX_SIZE = 6, 7


class ColumnMetaData:
    TYPE, ENCODINGS, PATH, CODEC, VALUES, SIZE, STORED_SIZE = range(1, 8)
    DATA_OFFSET, DICTIONARY_OFFSET, STATISTICS, BLOOM, BLOOM_SIZE, SIZES = 9, 11, 12, 14, 15, 16


class Statistics:
    NULLS = 3


class SizeStatistics:
    BYTES = 1


class OffsetIndex:
    PAGES = 1


class PageLocation:
    OFFSET = 1


class PageHeader:
    TYPE, SIZE, STORED_SIZE, CHECKSUM, DATA, _, DICTIONARY, DATA_V2 = range(1, 9)


class PageType:
    DATA, DICTIONARY = 0, 2


class DataPageHeader:
    """A DictionaryPageHeader begins with the same two."""

    VALUES, ENCODING, DEFINITION_ENCODING, REPETITION_ENCODING = range(1, 5)


class DataPageHeaderV2:
    ENCODING, DEFINITIONS_SIZE, REPETITIONS_SIZE, IS_COMPRESSED = range(4, 8)
