"""The nodes that mix, convert and adjust colours, and ramps and curves."""

from collections.abc import Callable

from . import spectra
from .expression import Expression, exp, less, log, maximum, minimum, mix, of, select, table, vector
from .functions import absolute, clamp, fraction, luminance, max_component
from .tree import Handler, Node

# The resolution at which Cycles samples ramps and curves.
TABLE_STEPS = 256


def _hue_and_range(color: Expression) -> tuple[Expression, Expression, Expression]:
    """The hue, and the lowest and the highest channel."""
    red, green, blue = color.components()
    low, high = minimum(minimum(red, green), blue), max_component(color)
    chroma = high - low
    unless_red = select(less(green, high), 4 + (red - green) / chroma, 2 + (blue - red) / chroma)
    return fraction(select(less(red, high), unless_red, (green - blue) / chroma) / 6), low, high


def _pure_hue(hue: Expression) -> Expression:
    return clamp(absolute(fraction(hue + (0, 2 / 3, 1 / 3)) * 6 - 3) - 1)


def to_hsv(color: Expression) -> Expression:
    hue, low, high = _hue_and_range(color)
    return vector(hue, (high - low) / high, high)


def from_hsv(hsv: Expression) -> Expression:
    return mix(1, _pure_hue(hsv.x), hsv.y) * hsv.z


def to_hsl(color: Expression) -> Expression:
    hue, low, high = _hue_and_range(color)
    lightness = minimum((low + high) / 2, 1)
    return vector(hue, (high - low) / select(lightness - 0.5, 2 - high - low, high + low), lightness)


def from_hsl(hsl: Expression) -> Expression:
    return (_pure_hue(hsl.x) - 0.5) * ((1 - absolute(2 * hsl.z - 1)) * hsl.y) + hsl.z


def _take_hue(a: Expression, b: Expression, t: Expression, with_saturation: bool) -> Expression:
    base, blend = to_hsv(a), to_hsv(b)
    changed = from_hsv(vector(blend.x, blend.y if with_saturation else base.y, base.z))
    return select(absolute(blend.y), mix(a, changed, t), a)


def _mix_saturation(a: Expression, b: Expression, t: Expression) -> Expression:
    base = to_hsv(a)
    return select(absolute(base.y), from_hsv(vector(base.x, mix(base.y, to_hsv(b).y, t), base.z)), a)


def _mix_value(a: Expression, b: Expression, t: Expression) -> Expression:
    base = to_hsv(a)
    return from_hsv(vector(base.x, base.y, mix(base.z, max_component(b), t)))


def _screen(a: Expression, b: Expression) -> Expression:
    return 1 - (1 - a) * (1 - b)


BLENDS: dict[str, Callable[[Expression, Expression, Expression], Expression]] = {
    "MIX": mix,
    "ADD": lambda a, b, t: a + b * t,
    "SUBTRACT": lambda a, b, t: a - b * t,
    "MULTIPLY": lambda a, b, t: a * mix(1, b, t),
    "DIVIDE": lambda a, b, t: select(absolute(b), mix(a, a / b, t), a),
    "SCREEN": lambda a, b, t: mix(a, _screen(a, b), t),
    "OVERLAY": lambda a, b, t: mix(a, select(less(a, 0.5), 2 * a * b, 2 * _screen(a, b) - 1), t),
    "DIFFERENCE": lambda a, b, t: mix(a, absolute(a - b), t),
    "EXCLUSION": lambda a, b, t: maximum(mix(a, a + b - 2 * a * b, t), 0),
    "DARKEN": lambda a, b, t: mix(a, minimum(a, b), t),
    "LIGHTEN": lambda a, b, t: mix(a, maximum(a, b), t),
    "DODGE": lambda a, b, t: select(absolute(a), select(1 - t * b, minimum(a / (1 - t * b), 1), 1), 0),
    "BURN": lambda a, b, t: select(mix(1, b, t), clamp(1 - (1 - a) / mix(1, b, t)), 0),
    "SOFT_LIGHT": lambda a, b, t: mix(a, (1 - a) * b * a + a * _screen(a, b), t),
    "LINEAR_LIGHT": lambda a, b, t: a + t * (2 * b - 1),
    "HUE": lambda a, b, t: _take_hue(a, b, t, with_saturation=False),
    "COLOR": lambda a, b, t: _take_hue(a, b, t, with_saturation=True),
    "SATURATION": _mix_saturation,
    "VALUE": _mix_value,
}


def mix_rgb(node: Node, output: str) -> Expression:
    a, b, t = node.inputs("Color1", "Color2", "Fac")
    result = BLENDS[node.data.blend_type](a, b, clamp(t))
    return clamp(result) if node.data.use_clamp else result


def mix_node(node: Node, output: str) -> Expression:
    settings = node.data
    kind = output.removeprefix("Result_")
    is_per_component = kind == "Vector" and settings.factor_mode == "NON_UNIFORM"
    a, b, t = node.inputs("A_" + kind, "B_" + kind, "Factor_Vector" if is_per_component else "Factor_Float")
    t = clamp(t) if settings.clamp_factor else t
    if kind != "Color":
        return mix(a, b, t)
    result = BLENDS[settings.blend_type](a, b, t)
    return clamp(result) if settings.clamp_result else result


def color_ramp(node: Node, output: str) -> Expression:
    ramp = node.data.color_ramp
    at = node.input("Fac")
    channels = [3, 3, 3] if output == "Alpha" else [0, 1, 2]
    if len(ramp.elements) == 2 and ramp.interpolation == "LINEAR" and ramp.color_mode == "RGB":
        start, end = ramp.elements
        if start.position < end.position:
            t = clamp((at - start.position) / (end.position - start.position))
            return mix([start.color[channel] for channel in channels], [end.color[channel] for channel in channels], t)
    samples = (ramp.evaluate(step / TABLE_STEPS) for step in range(TABLE_STEPS + 1))
    values = [[sample[channel] for channel in channels] for sample in samples]
    return table(at, values, is_interpolated=ramp.interpolation != "CONSTANT")


def _apply_curves(node: Node, value: Expression, curve_indices: list[int]) -> Expression:
    """Applies these of the node's curves in turn, to a number."""
    mapping = node.data.mapping
    mapping.initialize()
    positions = [point.location.x for curve in mapping.curves for point in curve.points]
    low, extent = min(positions), max(max(positions) - min(positions), 1e-6)
    samples = [low + extent * step / TABLE_STEPS for step in range(TABLE_STEPS + 1)]
    for index in curve_indices:
        samples = [mapping.evaluate(mapping.curves[index], sample) for sample in samples]
    at = (value - low) / extent
    result = table(at, [[sample] * 3 for sample in samples])
    if mapping.extend == "EXTRAPOLATED":
        first_slope, last_slope = (TABLE_STEPS * (samples[end] - samples[end - 1]) for end in (1, -1))
        result += minimum(at, 0) * first_slope + maximum(at - 1, 0) * last_slope
    return result


def float_curve(node: Node, output: str) -> Expression:
    value = node.input("Value")
    return mix(value, _apply_curves(node, value, [0]), node.input("Factor"))


def vector_curves(node: Node, output: str) -> Expression:
    value = node.input(output)
    combined = [3] if output == "Color" else []
    mapped = (_apply_curves(node, value.component(axis), [*combined, axis]) for axis in range(3))
    return mix(value, vector(*mapped), node.input("Fac"))


def hue_saturation(node: Node, output: str) -> Expression:
    color, hue, saturation, value, amount = node.inputs("Color", "Hue", "Saturation", "Value", "Fac")
    if hue.equals(0.5) and saturation.equals(1):
        return maximum(color * mix(1, value, amount), 0)
    hsv = to_hsv(color)
    changed = from_hsv(vector(hsv.x + hue + 0.5, clamp(hsv.y * saturation), hsv.z * value))
    return maximum(mix(color, changed, amount), 0)


def brightness_contrast(node: Node, output: str) -> Expression:
    color, brightness, contrast = node.inputs("Color", "Bright", "Contrast")
    return maximum(color * (1 + contrast) + (brightness - contrast / 2), 0)


def gamma(node: Node, output: str) -> Expression:
    color, exponent = node.inputs("Color", "Gamma")
    return select(absolute(exponent), select(color, exp(log(color) * exponent), color), 1)


def separate_color(node: Node, output: str) -> Expression:
    color = node.input("Color")
    convert = {"HSV": to_hsv, "HSL": to_hsl}.get(node.data.mode, of)
    return convert(color).component(["Red", "Green", "Blue"].index(output))


def combine_color(node: Node, output: str) -> Expression:
    convert = {"HSV": from_hsv, "HSL": from_hsl}.get(node.data.mode, of)
    return convert(vector(*node.inputs("Red", "Green", "Blue")))


HANDLERS: dict[str, Handler] = {
    "MixRGB": mix_rgb,
    "Mix": mix_node,
    "ValToRGB": color_ramp,
    "FloatCurve": float_curve,
    "RGBCurve": vector_curves,
    "VectorCurve": vector_curves,
    "HueSaturation": hue_saturation,
    "BrightContrast": brightness_contrast,
    "Gamma": gamma,
    "Invert": lambda node, output: mix(node.input("Color"), 1 - node.input("Color"), node.input("Fac")),
    "RGBToBW": lambda node, output: luminance(node.input("Color")),
    "SeparateColor": separate_color,
    "CombineColor": combine_color,
    "Blackbody": lambda node, output: spectra.blackbody(node.input("Temperature")),
    "Wavelength": lambda node, output: spectra.wavelength(node.input("Wavelength")),
}
