"""A level of two rooms built from a kit of boxes, with buried and outside faces, T-junctions and a metal ball."""

Triple = tuple[float, float, float]

THICKNESS = 0.2
HEIGHT = 3.0
BALL: Triple = (-1.4, 1.2, -0.6)
BALL_RADIUS = 0.3
CAMERA: Triple = (-3.6, 1.5, 1.2)
LOOK_AT: Triple = (1, 1, -0.9)
FOV = 60
SKY: Triple = (3, 3.6, 4.5)

# Stretches of joints that nothing stands on: their ends, and the normal of the surface.
JOINTS: list[tuple[Triple, Triple, Triple]] = [
    ((-2, 0, -1.9), (-2, 0, 1.9), (0, 1, 0)),
    ((-1, 0, 0.05), (-1, 0, 1.9), (0, 1, 0)),
    ((0, 0, -0.9), (0, 0, 1.9), (0, 1, 0)),
    ((-3.9, 0, 0), (1.8, 0, 0), (0, 1, 0)),
    ((-3.9, 0, 1), (0.4, 0, 1), (0, 1, 0)),
    ((-2, 0.2, -2), (-2, 2.9, -2), (0, 0, 1)),
    ((0, 0.2, -2), (0, 2.9, -2), (0, 0, 1)),
    ((-3.9, 1.5, -2), (1.8, 1.5, -2), (0, 0, 1)),
    ((-2, 0.01, -1.97), (-2, 0.14, -1.97), (0, 0, 1)),
    ((-1.6, 0.2, 2), (-1.6, 0.95, 2), (0, 0, -1)),
    ((1.9, 2.25, 0.6), (1.9, 2.9, 0.6), (-1, 0, 0)),
    ((4, 0.1, 0), (4, 2.9, 0), (-1, 0, 0)),
    ((-2, HEIGHT, -1.9), (-2, HEIGHT, 1.9), (0, -1, 0)),
    ((-3.9, HEIGHT, 0), (1.8, HEIGHT, 0), (0, -1, 0)),
]


def box(low: Triple, high: Triple, material: str) -> str:
    size = tuple(round(end - start, 4) for start, end in zip(low, high, strict=True))
    centre = tuple(round((start + end) / 2, 4) for start, end in zip(low, high, strict=True))
    return f'(shape: Box(size: {size}), position: {centre}, material: "{material}")'


def floor_and_ceiling() -> list[str]:
    """Floor tiles are 2 wide in the back row and 1 wide in the front row, so they meet in T-junctions."""
    tiles = [(x, -2, 2) for x in range(-4, 4, 2)] + [(x, z, 1) for x in range(-4, 4) for z in (0, 1)]
    pieces = [box((x, -THICKNESS, z), (x + side, 0, z + side), "floor") for x, z, side in tiles]
    for x in range(-4, 4, 2):
        pieces += [box((x, HEIGHT, z), (x + 2, HEIGHT + THICKNESS, z + 2), "plaster") for z in (-2, 0)]
    return pieces


def long_wall(near: float, far: float, inward: float, windows: list[int]) -> list[str]:
    """Panels along X between two values of Z, with a skirting board on the side that `inward` points to."""
    pieces = []
    face = far if inward > 0 else near
    skirting = sorted([face, face + 0.03 * inward])
    for x in range(-4, 4, 2):
        if x in windows:
            spans = [(0, 0.4, 0, HEIGHT), (1.6, 2, 0, HEIGHT), (0.4, 1.6, 0, 1), (0.4, 1.6, 2.4, HEIGHT)]
        else:
            spans = [(0, 2, 0, 1.5), (0, 2, 1.5, HEIGHT)]
        pieces += [box((x + left, low, near), (x + right, high, far), "plaster") for left, right, low, high in spans]
        pieces.append(box((x, 0, skirting[0]), (x + 2, 0.15, skirting[1]), "trim"))
    return pieces


def cross_walls() -> list[str]:
    """The two ends, and a partition with a doorway."""
    pieces = [box((x, 0, z), (x + THICKNESS, HEIGHT, z + 2), "paint") for x in (-4.2, 4) for z in (-2, 0)]
    spans = [(-2, -0.6, 0), (0.6, 2, 0), (-0.6, 0.6, 2.2)]
    return pieces + [box((1.9, low, near), (2.1, HEIGHT, far), "plaster") for near, far, low in spans]


def furniture() -> list[str]:
    """A railing, a thin screen, and the ball on a plinth."""
    posts = [box((x / 4, 0, -1.01), (x / 4 + 0.02, 0.9, -0.99), "trim") for x in range(-1, 5)]
    x, y, z = BALL
    return [
        *posts,
        box((-0.27, 0.9, -1.03), (1.04, 0.94, -0.97), "trim"),
        box((0.5, 0, 0.2), (0.51, 0.6, 1.2), "paint"),
        box((x - 0.2, 0, z - 0.2), (x + 0.2, y - BALL_RADIUS, z + 0.2), "plaster"),
        f'(name: "ball", shape: Sphere(radius: {BALL_RADIUS}), position: {BALL}, material: "brass")',
    ]


def scene(*extra_nodes: str) -> str:
    pieces = floor_and_ceiling() + long_wall(-2.2, -2, 1, []) + long_wall(2, 2.2, -1, [-2, 0, 2])
    nodes = ",\n        ".join([*pieces, *cross_walls(), *furniture(), *extra_nodes])
    return f"""Scene(
    camera: (position: {CAMERA}, look_at: {LOOK_AT}, fov: {FOV}),
    render: (size: (640, 360), bounces: 6),
    sky: Uniform(color: {SKY}),
    lights: [Sun(direction: (0.35, -0.7, -1), irradiance: (14, 12.5, 10), size: 1)],
    materials: {{
        "plaster": Diffuse(color: (0.75, 0.73, 0.7)),
        "paint": Diffuse(color: (0.3, 0.45, 0.6)),
        "floor": Diffuse(color: (0.5, 0.38, 0.25)),
        "trim": Diffuse(color: (0.8, 0.8, 0.8)),
        "brass": Principled(color: (0.9, 0.7, 0.35), metallic: 1, roughness: 0.2),
    }},
    nodes: [
        {nodes},
    ],
)
"""


if __name__ == "__main__":
    print(scene(), end="")
