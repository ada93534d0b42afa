"""The hashes that Blender's patterns and random numbers are made with, for values that are known at export."""

import struct

MASK = 0xFFFFFFFF


def lookup3(*keys: int) -> int:
    """Jenkins' hash of up to three 32-bit keys."""
    seed = 0xDEADBEEF + 4 * len(keys) + 13
    state = [(seed + key) & MASK for key in (*keys, 0, 0)[:3]]
    for step, rotation in enumerate((14, 11, 25, 16, 4, 14, 24)):
        source = state[(step + 1) % 3]
        rotated = (source << rotation | source >> (32 - rotation)) & MASK
        state[(step + 2) % 3] = ((state[(step + 2) % 3] ^ source) - rotated) & MASK
    return state[2]


def hash_floats(*keys: float) -> float:
    """From 0 to 1."""
    return lookup3(*(struct.unpack("I", struct.pack("f", key))[0] for key in keys)) / MASK


def random_of_name(name: str) -> float:
    """What Object Info's Random is for an object that is not an instance."""
    key = 0
    for byte in struct.unpack(f"{len(name.encode())}b", name.encode()):
        key = (key * 37 + byte) & MASK
    return lookup3(key, 0) / MASK
