"""Checksummed arrays in write-once LMDB shards, and the manifest that lists them."""

from oocsd_storage.blocks import Arrays, ArraysBlock, DataBlock, MemoryBlock, pack, unpack
from oocsd_storage.errors import DamageError, StorageError
from oocsd_storage.folder import Folder
from oocsd_storage.shards import SHARD_PATTERN, Shard, ShardBlock, ShardWriter

__all__ = [
    "SHARD_PATTERN",
    "Arrays",
    "ArraysBlock",
    "DamageError",
    "DataBlock",
    "Folder",
    "MemoryBlock",
    "Shard",
    "ShardBlock",
    "ShardWriter",
    "StorageError",
    "pack",
    "unpack",
]
