"""Digests of bytes and of values. They detect change and damage; they are no defence against forgery."""

import json

import xxhash


def digest_bytes(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def digest_values(*values: object) -> str:
    """16 hex digits that stand for some JSON values, whatever the order of their keys."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())[:16]


running_digest = xxhash.xxh3_128
"""`digest_bytes` a piece at a time, through `update` and `hexdigest`."""
