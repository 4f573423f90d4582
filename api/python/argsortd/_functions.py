"""The package's functions, which are the calls of one client with no settings."""

from ._client import Client

client = Client()
empty = client.empty
argsort = client.argsort
sort = client.sort
rank = client.rank
topk = client.topk
unique = client.unique
quantile = client.quantile
searchsorted = client.searchsorted
asof = client.asof
sort_partition = client.sort_partition
take = client.take
info = client.info
