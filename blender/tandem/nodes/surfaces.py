"""Reduces the shaders that are linked to a Surface output to one principled material.

A mix of unlike shaders has no such form. So each hit picks one of them at random, by its weight, and every field takes
that one's value. That is unbiased, and works for any factor.
"""

from dataclasses import dataclass, field, replace

from . import expression
from .bsdfs import BLACK, BSDFS, LAYER_WEIGHTS, Fields
from .expression import Expression, maximum, mix, of, select
from .functions import clamp, max_component
from .tree import Node

RANDOM = expression.node("Random", is_vector=False)
# Doubling these doubles what a simple lobe reflects.
ALBEDO_FIELDS = ("color", "diffuse_transmission_color", "sheen")


@dataclass(frozen=True)
class Lobe:
    weight: Expression
    fields: Fields


@dataclass(frozen=True)
class Surface:
    """The lobes, whose weights add up to 1, and the emission describe the part that is opaque."""

    lobes: list[Lobe] = field(default_factory=lambda: [Lobe(of(1), BLACK)])
    emission: Expression = of(0)
    alpha: Expression = of(1)
    # The colour of what the rest lets through.
    tint: Expression = of(1)
    is_holdout: bool = False

    def is_black(self) -> bool:
        return all(lobe.fields is BLACK for lobe in self.lobes)

    def fields(self) -> Fields:
        """Each field as one expression."""
        if all(_differ_only_in_color(lobe.fields, self.lobes[0].fields) for lobe in self.lobes):
            color = sum((lobe.fields["color"] * lobe.weight for lobe in self.lobes), of(0))
            return self.lobes[0].fields | {"color": color}
        names = dict.fromkeys(name for lobe in self.lobes for name in lobe.fields)
        return {name: self._picked(name) for name in names}

    def _picked(self, name: str) -> Expression:
        value = None
        earlier_weight = of(0)
        for lobe in self.lobes:
            own = lobe.fields.get(name, of(0) if name in LAYER_WEIGHTS else None)
            if own is not None:
                value = own if value is None else select(earlier_weight - RANDOM, value, own)
            earlier_weight += lobe.weight
        assert value is not None
        return value


def _differ_only_in_color(a: Fields, b: Fields) -> bool:
    """Glass is not linear in its colour."""
    is_opaque = a.get("transmission", of(0)).equals(0)
    return a | {"color": of(0)} == b | {"color": of(0)} and (is_opaque or a["color"] is b["color"])


def _weighted(lobes: list[Lobe], weight: Expression) -> list[Lobe]:
    return [] if weight.equals(0) else [Lobe(lobe.weight * weight, lobe.fields) for lobe in lobes]


def _share_of_second(first: Expression, second: Expression, t: Expression) -> Expression:
    """The fraction of `mix(first, second, t)` that comes from `second`."""
    if first.equals(0) or second.equals(0):
        return of(not second.equals(0))
    return t if first is second else second * t / mix(first, second, t)


def _mix(a: Surface, b: Surface, t: Expression) -> Surface:
    share = _share_of_second(a.alpha, b.alpha, t)
    return Surface(
        lobes=_weighted(a.lobes, 1 - share) + _weighted(b.lobes, share),
        emission=mix(a.emission, b.emission, share),
        alpha=mix(a.alpha, b.alpha, t),
        tint=mix(a.tint, b.tint, _share_of_second(1 - a.alpha, 1 - b.alpha, t)),
    )


def _albedo(surface: Surface) -> Expression:
    """A rough one, which only decides how often its lobes are picked."""
    total = of(0)
    for lobe in surface.lobes:
        for name in ALBEDO_FIELDS:
            total += max_component(lobe.fields.get(name, of(0))) * lobe.weight
    return maximum(total, 0.01)


def _boosted(surface: Surface, share: Expression) -> list[Lobe]:
    """Its lobes with `share` of their weights, and albedos that make up for that."""
    return [
        Lobe(
            lobe.weight,
            lobe.fields | {name: lobe.fields[name] / share for name in ALBEDO_FIELDS if name in lobe.fields},
        )
        for lobe in _weighted(surface.lobes, share)
    ]


def _add(node: Node, a: Surface, b: Surface) -> Surface:
    if a.is_black() and b.is_black() and not (a.alpha.equals(1) and b.alpha.equals(1)):
        # A sum is twice an even mix.
        half = _mix(a, b, of(0.5))
        return Surface(emission=2 * half.emission, alpha=half.alpha, tint=2 * half.tint)
    if not (a.alpha.equals(1) and b.alpha.equals(1)):
        node.warn("adding a transparent shader is approximated by an even mix")
        return replace(
            _mix(a, b, of(0.5)), emission=(a.emission * a.alpha + b.emission * b.alpha) / mix(a.alpha, b.alpha, 0.5)
        )
    emission = a.emission + b.emission
    if a.is_black() or b.is_black():
        return Surface((b if a.is_black() else a).lobes, emission)
    for lobe in a.lobes + b.lobes:
        if not lobe.fields.get("specular", of(0)).equals(0):
            node.warn("the highlights and the glass of added shaders are averaged")
    share = _albedo(a) / (_albedo(a) + _albedo(b))
    return Surface(_boosted(a, share) + _boosted(b, 1 - share), emission)


def surface_at(node: Node, name: str) -> Surface:
    """The shader that is linked to one of the node's inputs."""
    source = node.source(name)
    if source is None:
        return Surface()
    shader, output = source
    if output.type != "SHADER":
        return Surface(emission=node.input(name))
    match shader.kind:
        case "MixShader":
            t = clamp(shader.input("Fac"))
            if t.equals(0) or t.equals(1):
                return surface_at(shader, "Shader_001" if t.equals(1) else "Shader")
            a, b = surface_at(shader, "Shader"), surface_at(shader, "Shader_001")
            if a.is_holdout or b.is_holdout:
                shader.warn("a holdout in a mix is black")
            return _mix(a, b, t)
        case "AddShader":
            return _add(shader, surface_at(shader, "Shader"), surface_at(shader, "Shader_001"))
        case "Emission" | "Background":
            return Surface(emission=shader.input("Color") * shader.input("Strength"))
        case "BsdfTransparent":
            return Surface(alpha=of(0), tint=shader.input("Color"))
        case "Holdout":
            return Surface(is_holdout=True)
        case "BsdfPrincipled":
            emission = shader.input("Emission Color") * shader.input("Emission Strength")
            return Surface([Lobe(of(1), BSDFS[shader.kind](shader))], emission, shader.input("Alpha"))
    if shader.kind in BSDFS:
        return Surface([Lobe(of(1), BSDFS[shader.kind](shader))])
    if "Volume" in shader.kind:
        return Surface()
    shader.warn(f"{shader.data.bl_label} is not supported, and is drawn as diffuse")
    return Surface([Lobe(of(1), BLACK | {"color": shader.input("Color", 0.8)})])
