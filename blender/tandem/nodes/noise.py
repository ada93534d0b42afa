"""The Noise, White Noise and Voronoi textures. Their octaves are unrolled into the graph."""

import math
from dataclasses import dataclass

import bpy

from . import expression
from .expression import Expression, less, maximum, minimum, mix, of, vector
from .functions import absolute, clamp, power
from .hashes import hash_floats
from .maths import texture_coordinates
from .tree import Handler, Node

MAX_DETAIL = 15


@dataclass(frozen=True)
class Point:
    """The coordinates that count are the first `dimensions` of `xyz` and `w`."""

    dimensions: int
    xyz: Expression
    w: Expression

    @staticmethod
    def of(node: Node, dimensions: str, xyz: Expression) -> "Point":
        count = int(dimensions[0])
        return Point(count, node.input("W") if count == 1 else xyz, node.input("W") if count == 4 else of(0))

    def scaled(self, factor: Expression) -> "Point":
        return Point(self.dimensions, self.xyz * factor, self.w * factor)

    def shifted(self, offsets: list[Expression]) -> "Point":
        x, y, z, w = [*offsets, of(0), of(0), of(0)][:4]
        return Point(self.dimensions, self.xyz + vector(x, y, z), self.w + w)

    def decorrelated(self, seed: int) -> "Point":
        """Far enough away to give independent noise."""
        if self.dimensions == 1:
            return self.shifted([of(100 + 100 * hash_floats(seed))])
        return self.shifted([of(100 + 100 * hash_floats(seed, axis)) for axis in range(self.dimensions)])

    def perlin(self) -> Expression:
        return expression.node("Noise", self.xyz, self.w, is_vector=False, dimensions=self.dimensions)


@dataclass(frozen=True)
class Fractal:
    detail: float
    roughness: Expression
    lacunarity: Expression

    @staticmethod
    def of(node: Node, roughness: Expression, lacunarity: Expression) -> "Fractal":
        return Fractal(min(max(node.constant("Detail")[0], 0), MAX_DETAIL), roughness, lacunarity)

    def octaves(self) -> list[tuple[Expression, Expression, float]]:
        """Each one's frequency and amplitude, and how much of it counts: only the last may be partial."""
        frequency, amplitude = of(1), of(1)
        octaves = []
        for index in range(math.ceil(self.detail) + 1):
            octaves.append((frequency, amplitude, min(self.detail + 1 - index, 1)))
            frequency, amplitude = frequency * self.lacunarity, amplitude * self.roughness
        return octaves

    def fbm(self, point: Point, is_normalized: bool) -> Expression:
        total = total_amplitude = result = of(0)
        for frequency, amplitude, share in self.octaves():
            total += point.scaled(frequency).perlin() * amplitude
            total_amplitude += amplitude
            result = mix(result, total * (0.5 / total_amplitude) + 0.5 if is_normalized else total, share)
        return result

    def musgrave(self, kind: str, point: Point, offset: Expression, gain: Expression) -> Expression:
        """The fractals of Musgrave's chapters in "Texturing and Modeling" (2002)."""
        value = of(1 if kind == "MULTIFRACTAL" else 0)
        weight = of(1)
        for frequency, amplitude, share in self.octaves():
            noise = point.scaled(frequency).perlin()
            if kind == "MULTIFRACTAL":
                value *= noise * amplitude * share + 1
            elif kind == "HETERO_TERRAIN":
                value += (noise + offset) * amplitude * weight * share
                weight = value
            elif kind == "HYBRID_MULTIFRACTAL":
                signal = (noise + offset) * amplitude * minimum(weight, 1) * less(0.001, weight)
                value += signal * share
                weight = signal * gain
            elif share == 1:
                ridge = offset - absolute(noise)
                signal = ridge * ridge * weight
                value += signal * amplitude
                weight = clamp(signal * gain)
        return value


def noise_texture(node: Node, output: str) -> Expression:
    point = Point.of(node, node.data.noise_dimensions, texture_coordinates(node, node.geometry.generated))
    point = point.scaled(node.input("Scale"))
    distortion = node.input("Distortion")
    point = point.shifted([point.decorrelated(seed).perlin() * distortion for seed in range(point.dimensions)])
    fractal = Fractal.of(node, maximum(node.input("Roughness"), 0), node.input("Lacunarity"))

    def evaluate(at: Point) -> Expression:
        if node.data.noise_type == "FBM":
            return fractal.fbm(at, node.data.normalize)
        return fractal.musgrave(node.data.noise_type, at, node.input("Offset"), node.input("Gain"))

    if output != "Color":
        return evaluate(point)
    return vector(evaluate(point), *(evaluate(point.decorrelated(point.dimensions + seed)) for seed in (0, 1)))


def white_noise(node: Node, output: str) -> Expression:
    point = Point.of(node, node.data.noise_dimensions, node.input("Vector"))
    keys = [*point.xyz.components(), point.w][: point.dimensions]

    def hash_of(keys: list[Expression]) -> Expression:
        x, y, z, w = [*keys, of(0), of(0), of(0)][:4]
        return expression.node("Hash", vector(x, y, z), w, is_vector=False, dimensions=len(keys))

    if output != "Color":
        return hash_of(keys)
    if len(keys) == 4:
        x, y, z, w = keys
        return vector(hash_of(keys), hash_of([z, x, w, y]), hash_of([w, z, y, x]))
    return vector(hash_of(keys), hash_of([*keys, of(1)]), hash_of([*keys, of(2)]))


FEATURES = {"F1": "F1", "F2": "F2", "SMOOTH_F1": "SmoothF1", "DISTANCE_TO_EDGE": "Edge", "N_SPHERE_RADIUS": "Radius"}
METRICS = {"EUCLIDEAN": "Euclidean", "MANHATTAN": "Manhattan", "CHEBYCHEV": "Chebyshev", "MINKOWSKI": "Minkowski"}


def _voronoi_octave(node: Node, point: Point, output: str) -> Expression:
    return expression.node(
        "Voronoi",
        point.xyz,
        point.w,
        clamp(node.input("Randomness")),
        clamp(node.input("Smoothness") / 2, 0, 0.5),
        node.input("Exponent"),
        is_vector=output in ("Color", "Position"),
        dimensions=point.dimensions,
        feature=FEATURES[node.data.feature],
        metric=METRICS[node.data.distance],
        output=output,
        lookup3=bpy.app.version < (5, 0),
    )


def _max_voronoi_distance(node: Node, dimensions: int) -> Expression:
    """The length of a diagonal whose components are each the furthest that a point can be along one axis."""
    reach = 0.5 + 0.5 * clamp(node.input("Randomness"))
    if node.data.feature == "DISTANCE_TO_EDGE":
        return reach
    diagonals = {"EUCLIDEAN": of(math.sqrt(dimensions)), "MANHATTAN": of(dimensions), "CHEBYCHEV": of(1)}
    diagonal = diagonals.get(node.data.distance) or power(of(dimensions), 1 / node.input("Exponent"))
    return reach * diagonal * (2 if node.data.feature == "F2" else 1)


def voronoi_texture(node: Node, output: str) -> Expression:
    scale = node.input("Scale")
    point = Point.of(node, node.data.voronoi_dimensions, texture_coordinates(node, node.geometry.generated))
    point = point.scaled(scale)
    if output == "Radius":
        return _voronoi_octave(node, point, "Distance")
    octaves = Fractal.of(node, clamp(node.input("Roughness")), node.input("Lacunarity")).octaves()

    if output in ("Position", "W"):
        position = of(0)
        for frequency, amplitude, share in octaves:
            is_first_axis = point.dimensions == 1
            octave = _voronoi_octave(node, point.scaled(frequency), "Position" if is_first_axis else output)
            position = mix(position, (octave.x if is_first_axis else octave) / frequency, amplitude * share)
        return position / scale

    max_distance = _max_voronoi_distance(node, point.dimensions)
    if node.data.feature == "DISTANCE_TO_EDGE":
        value, bound = of(8), max_distance
        for frequency, amplitude, share in octaves:
            octave = _voronoi_octave(node, point.scaled(frequency), "Distance") / frequency
            value = mix(value, minimum(value, octave), amplitude * share)
            bound = mix(bound, max_distance / frequency, amplitude * share)
    else:
        value = bound = of(0)
        for frequency, amplitude, share in octaves:
            value += _voronoi_octave(node, point.scaled(frequency), output) * amplitude * share
            bound += amplitude * share * (max_distance if output == "Distance" else 1)
    return value / bound if node.data.normalize else value


HANDLERS: dict[str, Handler] = {"TexNoise": noise_texture, "TexWhiteNoise": white_noise, "TexVoronoi": voronoi_texture}
