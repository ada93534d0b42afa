"""Each of Blender's shaders, their mixes, and volumes, on lit balls, against Cycles."""

import unittest

from blender_stage import Comparison, N, diffuse, light, material, pattern, shape, start, warnings, world

RED, BLUE = (0.8, 0.15, 0.1), (0.1, 0.3, 0.8)
OBJECT = N("TexCoord", "Object")
CHECKS = N("TexChecker", 1, Vector=OBJECT, Scale=3.1)
NOISE = N("TexNoise", Vector=OBJECT, Scale=4, Detail=1)
MATTE, GLOSS, CLEAR = N("BsdfDiffuse", Color=RED), N("BsdfAnisotropic", Color=BLUE, Roughness=0.3), N("BsdfTransparent")


def principled(color=RED, **inputs):
    return N("BsdfPrincipled", Base_Color=color, **inputs)


def mix(factor, first, second):
    return N("MixShader", _0=factor, _1=first, _2=second)


class Shaders(Comparison):
    def setUp(self):
        start(samples=64, bounces=8)
        world(N("TexEnvironment", image=pattern("sky.exr")), 0.6)
        light("SUN", (1, -1, 2), energy=2, angle=0.6)
        floor = N("TexChecker", Vector=OBJECT, Scale=3, Color1=(0.6,) * 3, Color2=(0.2,) * 3)
        shape("plane", diffuse(floor), (0, 0, -0.61), size=40)

    def on_balls(self, cases, limits=None):
        def ball(case, centre):
            made_of = material(**case) if isinstance(case, dict) else material(case)
            shape("uv_sphere", made_of, centre, radius=0.45, rotation=(0.9, 0.3, 0))

        self.assert_cells_like_cycles(cases, ball, block=8, limit=0.04, limits=limits)
        self.assertEqual(warnings(), "")

    def test_principled(self):
        color, data = N("TexImage", image=pattern()), N("TexImage", image=pattern("data.png", is_data=True))
        color.settings["image"].alpha_mode = "CHANNEL_PACKED"
        cases = {
            "plain": principled(),
            "smooth": principled(Roughness=0.1, IOR=2),
            "dull": principled(Specular_IOR_Level=0),
            "shiny": principled(Specular_IOR_Level=1, Specular_Tint=BLUE, Roughness=0.3),
            "metal": principled(Metallic=1, Roughness=0.3),
            "half metal": principled(Metallic=0.5),
            "brushed": principled(Metallic=1, Roughness=0.4, Anisotropic=0.9),
            "turned": principled(Metallic=1, Roughness=0.4, Anisotropic=0.9, Anisotropic_Rotation=0.125),
            "glass": principled((1, 0.7, 0.4), Transmission_Weight=1, Roughness=0),
            "frosted": principled((1, 1, 1), Transmission_Weight=1, Roughness=0.4),
            "coat": principled(Coat_Weight=1, Coat_Roughness=0.2),
            "tinted coat": principled((0.8,) * 3, Coat_Weight=1, Coat_Tint=BLUE, Coat_IOR=1.8),
            "sheen": principled((0.02,) * 3, Sheen_Weight=1, Sheen_Roughness=0.5),
            "smooth sheen": principled((0.02,) * 3, Sheen_Weight=1, Sheen_Roughness=0.2, Sheen_Tint=BLUE),
            "rough sheen": principled(Sheen_Weight=0.7, Sheen_Roughness=0.9),
            "subsurface": principled((0.8, 0.6, 0.5), Subsurface_Weight=1, Subsurface_Scale=0.2),
            "film": principled((0, 0, 0), Thin_Film_Thickness=400, Thin_Film_IOR=1.8, Roughness=0.2),
            "glowing": principled(Emission_Color=BLUE, Emission_Strength=1.5),
            "alpha": principled(Alpha=0.4),
            "image": principled(color, Alpha=N("TexImage", "Alpha", image=color.settings["image"])),
            "data": principled(Roughness=N("SeparateColor", 1, Color=data), Metallic=N("SeparateColor", 2, Color=data)),
            "normal map": principled(Normal=N("NormalMap", Color=data, Strength=0.4)),
            "bump": principled(Normal=N("Bump", Height=NOISE, Distance=0.1)),
            "procedural": principled(
                N("TexNoise", 1), Roughness=NOISE, Metallic=CHECKS, IOR=N("MapRange", _0=NOISE, _3=1.2, _4=2)
            ),
            "cut out": principled(Alpha=CHECKS),
            "displaced": {"Surface": principled(), "Displacement": N("Displacement", Height=NOISE, Scale=0.1)},
        }
        # The models of sheen differ, the glass has noisy caustics, and steep normals are corrected in other ways.
        self.on_balls(cases, limits={"sheen": 0.13, "glass": 0.07, "normal map": 0.06})

    def test_other_shaders(self):
        cases = {
            "diffuse": MATTE,
            "glossy": GLOSS,
            "mirror": N("BsdfAnisotropic", Roughness=0),
            "anisotropic": N("BsdfAnisotropic", Roughness=0.35, Anisotropy=0.6),
            "glass": N("BsdfGlass", Color=(1, 0.8, 0.6), Roughness=0),
            "rough glass": N("BsdfGlass", Roughness=0.3),
            "refraction": N("BsdfRefraction", Roughness=0, IOR=1.2),
            "translucent": N("BsdfTranslucent", Color=BLUE),
            "transparent": CLEAR,
            "tinted": N("BsdfTransparent", Color=(1, 0.6, 0.3)),
            "subsurface": N("SubsurfaceScattering", Color=BLUE, Scale=0.1),
            "sheen": N("BsdfSheen", Roughness=0.5),
            "emission": N("Emission", Color=N("Blackbody", Temperature=3000), Strength=2),
            "color": N("TexNoise", 1),
            "holdout": N("Holdout"),
        }
        self.on_balls(cases, limits={"sheen": 0.06})

    def test_mixes(self):
        shadow, camera = N("LightPath", "Is Shadow Ray"), N("LightPath", "Is Camera Ray")
        glow = N("Emission", Color=BLUE)
        cases = {
            "even": mix(0.4, MATTE, GLOSS),
            "colors": mix(NOISE, MATTE, N("BsdfDiffuse", Color=BLUE)),
            "masked": mix(CHECKS, principled(), principled(BLUE, Metallic=1, Roughness=0.3)),
            "fresnel": mix(N("Fresnel", IOR=2), MATTE, N("BsdfAnisotropic", Roughness=0.2)),
            "three": mix(0.3, mix(NOISE, MATTE, GLOSS), N("BsdfTranslucent")),
            "half clear": mix(0.5, MATTE, CLEAR),
            "window": mix(N("LayerWeight", "Facing"), CLEAR, N("BsdfAnisotropic", Roughness=0)),
            "veil": mix(N("LayerWeight", "Facing"), CLEAR, N("BsdfDiffuse")),
            "hologram": mix(N("LayerWeight", "Facing"), CLEAR, glow),
            "culled": mix(N("NewGeometry", "Backfacing"), CLEAR, MATTE),
            "glass and paint": mix(0.5, N("BsdfGlass", Roughness=0.1), MATTE),
            "glowing checks": mix(CHECKS, MATTE, glow),
            "added glow": N("AddShader", _0=MATTE, _1=glow),
            "added": N(
                "AddShader", _0=N("BsdfDiffuse", Color=(0.4, 0.1, 0.1)), _1=N("BsdfAnisotropic", Color=(0.1, 0.2, 0.4))
            ),
            "faint glow": mix(0.6, glow, CLEAR),
            "added to clear": N("AddShader", _0=CLEAR, _1=N("Emission", Color=RED, Strength=0.2)),
            "no shadow": mix(shadow, MATTE, CLEAR),
            "unseen lamp": mix(camera, glow, CLEAR),
        }
        # Around a ball that blocks bounced rays and not shadow rays, the light depends on each renderer's MIS weights.
        self.on_balls(cases, limits={"no shadow": 0.06, "culled": 0.06})

    def test_volumes(self):
        clouds = N("MapRange", _0=NOISE, _1=0.4, _2=0.7, _3=0, _4=12)
        absorption = N("VolumeAbsorption", Color=RED, Density=3)
        cases = {
            "absorption": {"Volume": absorption},
            "scatter": {"Volume": N("VolumeScatter", Color=BLUE, Density=3, Anisotropy=0.5)},
            "principled": {"Volume": N("VolumePrincipled", Color=(0.7, 0.5, 0.3), Density=4, Absorption_Color=BLUE)},
            "clouds": {"Volume": N("VolumePrincipled", Color=(0.6,) * 3, Density=clouds)},
            "glow": {"Volume": N("Emission", Color=RED, Strength=clouds)},
            "fire": {"Volume": N("VolumePrincipled", Density=0.5, Blackbody_Intensity=1, Temperature=2000)},
            "added": {"Volume": N("AddShader", _0=absorption, _1=N("VolumeScatter", Density=2))},
            "in glass": {"Surface": N("BsdfGlass", Roughness=0), "Volume": absorption},
        }
        self.on_balls(cases)


if __name__ == "__main__":
    unittest.main()
