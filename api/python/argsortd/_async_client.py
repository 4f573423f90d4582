"""The public calls, awaited."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._client import Client
from ._common.cancelling import run_in_thread
from ._options import (
    AsofOptions,
    Builtin,
    Columns,
    Data,
    QuantileOptions,
    RankOptions,
    SearchOptions,
    SortOptions,
    Tensor,
    TopkOptions,
    UniqueOptions,
)
from ._settings import Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = TypeVar("Result")


class AsyncClient(Settings):
    """Each call is `Client`'s, made on a thread so that the loop goes on. To cancel one stops
    its job."""

    __module__ = "argsortd"  # tracebacks and pickles name it as callers do

    async def _run(self, call: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        return await run_in_thread(partial(call, Client(**vars(self)), *arguments, **options))

    async def empty(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
        return await self._run(Client.empty, shape, dtype)

    @overload
    async def argsort(
        self, data: NDArray[Any], by: Columns = None, **options: Unpack[SortOptions]
    ) -> NDArray[Any]: ...
    @overload
    async def argsort(
        self, data: Tensor, by: Columns = None, **options: Unpack[SortOptions]
    ) -> Tensor: ...
    @overload
    async def argsort(
        self, data: Builtin, by: Columns = None, **options: Unpack[SortOptions]
    ) -> list[Any]: ...
    @overload
    async def argsort(
        self, data: object, by: Columns = None, **options: Unpack[SortOptions]
    ) -> Any: ...
    async def argsort(self, *arguments: Any, **options: Any) -> Any:
        return await self._run(Client.argsort, *arguments, **options)

    @overload
    async def sort(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_indices: Literal[False] = False,
        **options: Unpack[SortOptions],
    ) -> Data: ...
    @overload
    async def sort(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[SortOptions],
    ) -> tuple[Data, Any]: ...
    @overload
    async def sort(
        self,
        data: object,
        by: Columns = None,
        *,
        return_indices: bool = False,
        **options: Unpack[SortOptions],
    ) -> Any: ...
    async def sort(self, *arguments: Any, **options: Any) -> Any:
        return await self._run(Client.sort, *arguments, **options)

    @overload
    async def rank(
        self, data: NDArray[Any], by: Columns = None, **options: Unpack[RankOptions]
    ) -> NDArray[Any]: ...
    @overload
    async def rank(
        self, data: Tensor, by: Columns = None, **options: Unpack[RankOptions]
    ) -> Tensor: ...
    @overload
    async def rank(
        self, data: Builtin, by: Columns = None, **options: Unpack[RankOptions]
    ) -> list[Any]: ...
    @overload
    async def rank(
        self, data: object, by: Columns = None, **options: Unpack[RankOptions]
    ) -> Any: ...
    async def rank(self, *arguments: Any, **options: Any) -> Any:
        return await self._run(Client.rank, *arguments, **options)

    @overload
    async def topk(
        self,
        data: Data,
        k: int,
        by: Columns = None,
        *,
        return_indices: Literal[False] = False,
        **options: Unpack[TopkOptions],
    ) -> Data: ...
    @overload
    async def topk(
        self,
        data: Data,
        k: int,
        by: Columns = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[TopkOptions],
    ) -> tuple[Data, Any]: ...
    @overload
    async def topk(
        self,
        data: object,
        k: int,
        by: Columns = None,
        *,
        return_indices: bool = False,
        **options: Unpack[TopkOptions],
    ) -> Any: ...
    async def topk(self, *arguments: Any, **options: Any) -> Any:
        return await self._run(Client.topk, *arguments, **options)

    @overload
    async def unique(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_counts: Literal[False] = False,
        **options: Unpack[UniqueOptions],
    ) -> Data: ...
    @overload
    async def unique(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_counts: Literal[True],
        **options: Unpack[UniqueOptions],
    ) -> tuple[Data, Any]: ...
    @overload
    async def unique(
        self,
        data: object,
        by: Columns = None,
        *,
        return_index: bool = False,
        return_inverse: bool = False,
        return_counts: bool = False,
        **options: Unpack[UniqueOptions],
    ) -> Any: ...
    async def unique(self, *arguments: Any, **options: Any) -> Any:
        return await self._run(Client.unique, *arguments, **options)

    async def quantile(
        self,
        data: Any,
        q: ArrayLike,
        by: Columns = None,
        **options: Unpack[QuantileOptions],
    ) -> Any:
        return await self._run(Client.quantile, data, q, by, **options)

    async def searchsorted(
        self, data: Any, values: Any, by: Columns = None, **options: Unpack[SearchOptions]
    ) -> Any:
        return await self._run(Client.searchsorted, data, values, by, **options)

    async def asof(
        self, left: Any, right: Any, on: Columns = None, **options: Unpack[AsofOptions]
    ) -> Any:
        return await self._run(Client.asof, left, right, on, **options)

    async def take(self, data: Any, positions: Any, axis: int = 0) -> Any:
        return await self._run(Client.take, data, positions, axis)

    async def info(self) -> dict[str, Any]:
        return await self._run(Client.info)

    async def sort_partition(self, frame: Any, by: Columns, *arguments: Any, **options: Any) -> Any:
        return await self._run(Client.sort_partition, frame, by, *arguments, **options)
