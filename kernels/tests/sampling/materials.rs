//! BSDF tests: chi-square of sampling against the pdf, reciprocity, albedo against quadrature, flags and Fresnel.

use fastrand::Rng;
use nalgebra::Complex;
use std::f64::consts::{PI, TAU};
use tandem_kernels::material::*;
use tandem_kernels::math::{Vec3, splat, vec3};

const THETA_BINS: usize = 16;
const PHI_BINS: usize = 16;
const SAMPLES: usize = 100_000;

fn gold_with(ggx: Ggx) -> Bsdf {
    Bsdf::Metal(Metal { eta: vec3(0.14, 0.37, 1.44), k: vec3(3.98, 2.39, 1.6), ggx })
}

fn gold(roughness: f32) -> Bsdf {
    gold_with(Ggx::with_roughness(roughness))
}

fn textbook(roughness: f32) -> Ggx {
    Ggx::with_roughness(roughness).single_scattering()
}

fn glass(ior: f32, roughness: f32) -> Bsdf {
    let glass = Glass::new(ior, splat(1.0), Ggx::with_roughness(roughness));
    if glass.is_specular() { SmoothGlass(glass).into() } else { glass.into() }
}

fn white() -> Bsdf {
    Bsdf::Diffuse(Diffuse { color: splat(1.0) })
}

fn principled(color: f32, metallic: f32, roughness: f32, f0: f32) -> Bsdf {
    Principled::new(splat(color), metallic, Ggx::with_roughness(roughness), f0).into()
}

/// A white base of this roughness under each kind of layer, as metal and as a dielectric. None absorbs anything.
fn layered(roughness: f32) -> Vec<Layered> {
    let ggx = Ggx::with_roughness(roughness);
    let coat = Coat { weight: 1.0, ggx, ..Coat::NONE };
    let sheen = Sheen { color: splat(1.0), roughness };
    let on = |metallic| {
        let base = Layered::over(Principled::new(splat(1.0), metallic, ggx, 0.04));
        let thin = Layered { transmission: 0.7, has_thin_lobe: 1.0, ..base };
        [
            base,
            Layered { anisotropy: 0.5, ..base },
            Layered { anisotropy: 1.0, ..base },
            Layered { coat, ..base },
            Layered { sheen, ..base },
            Layered { diffuse_transmission: 0.4, ..base },
            thin,
            Layered { coat, sheen, diffuse_transmission: 0.5, anisotropy: 0.3, ..thin },
        ]
    };
    [on(0.0), on(1.0)].concat()
}

fn rough_materials() -> Vec<Bsdf> {
    let tinted = Glass::new(1.3, vec3(0.9, 0.5, 0.1), Ggx::with_roughness(0.7));
    vec![
        gold_with(textbook(0.7)),
        principled(0.8, 0.0, 0.4, 0.04),
        principled(0.02, 0.0, 0.6, 0.1),
        principled(0.7, 0.5, 0.5, 0.04),
        principled(0.9, 1.0, 0.8, 0.0),
        Bsdf::Glass(tinted),
        white(),
        gold(0.4),
        gold(0.7),
        gold(1.0),
        glass(1.5, 0.6),
        glass(1.0 / 1.5, 0.6),
        glass(2.4, 1.0),
    ]
}

fn direction(polar: f64, azimuth: f64) -> Vec3 {
    vec3((polar.sin() * azimuth.cos()) as f32, (polar.sin() * azimuth.sin()) as f32, polar.cos() as f32)
}

fn views() -> [Vec3; 3] {
    [direction(0.0, 0.0), direction(0.7, 1.0), direction(1.4, 4.0)]
}

fn samples(bsdf: Bsdf, wo: Vec3) -> impl Iterator<Item = BsdfSample> {
    let mut rng = Rng::with_seed(1);
    (0..SAMPLES).filter_map(move |_| bsdf.sample(wo, [rng.f32(), rng.f32()], || rng.f32()))
}

/// The sample count that the pdf predicts for each cell of the sphere, by the midpoint rule.
fn expected_counts(bsdf: Bsdf, wo: Vec3) -> Vec<f64> {
    const STEPS: usize = 32;
    let mut counts = vec![0.0; THETA_BINS * PHI_BINS];
    let polar_step = PI / (THETA_BINS * STEPS) as f64;
    let azimuth_step = TAU / (PHI_BINS * STEPS) as f64;
    for row in 0..THETA_BINS * STEPS {
        let polar = (row as f64 + 0.5) * polar_step;
        for column in 0..PHI_BINS * STEPS {
            let wi = direction(polar, (column as f64 + 0.5) * azimuth_step);
            let pdf = bsdf.evaluate(wo, wi).map_or(0.0, |eval| eval.pdf);
            counts[row / STEPS * PHI_BINS + column / STEPS] +=
                f64::from(pdf) * polar.sin() * polar_step * azimuth_step * SAMPLES as f64;
        }
    }
    counts
}

/// Pearson's statistic, in standard deviations above its mean.
fn chi_square(sampled: Bsdf, evaluated: Bsdf, wo: Vec3) -> f64 {
    let mut observed = vec![0.0; THETA_BINS * PHI_BINS];
    for BsdfSample { wi, .. } in samples(sampled, wo) {
        let band = (f64::from(wi.z).clamp(-1.0, 1.0).acos() / PI * THETA_BINS as f64) as usize;
        let sector = (f64::from(wi.y.atan2(wi.x)).rem_euclid(TAU) / TAU * PHI_BINS as f64) as usize;
        observed[band.min(THETA_BINS - 1) * PHI_BINS + sector.min(PHI_BINS - 1)] += 1.0;
    }
    // Cells that expect fewer than five samples are pooled.
    let (mut cells, sparse): (Vec<_>, Vec<_>) =
        observed.into_iter().zip(expected_counts(evaluated, wo)).partition(|cell| cell.1 >= 5.0);
    cells.push(sparse.iter().fold((5.0, 5.0), |pool, cell| (pool.0 + cell.0, pool.1 + cell.1)));
    let statistic: f64 = cells.iter().map(|(observed, expected)| (observed - expected).powi(2) / expected).sum();
    (statistic - cells.len() as f64) / (2.0 * cells.len() as f64).sqrt()
}

#[test]
fn sampled_directions_match_the_pdf() {
    let mut tilted_coat = layered(0.5)[3];
    tilted_coat.coat.normal = direction(0.1, 2.0);
    for bsdf in
        rough_materials().into_iter().chain(layered(0.5)[1..8].iter().chain([&tilted_coat]).map(|&it| it.into()))
    {
        for wo in views() {
            let deviations = chi_square(bsdf, bsdf, wo);
            assert!(deviations < 4.0, "{bsdf:?} from {wo:?}: {deviations}");
        }
    }
}

#[test]
fn chi_square_test_detects_a_slightly_wrong_pdf() {
    assert!(chi_square(gold(0.4), gold(0.41), views()[1]) > 4.0);
}

#[test]
fn sample_is_consistent_with_evaluate() {
    for bsdf in rough_materials().into_iter().chain(layered(0.4).into_iter().map(Bsdf::from)) {
        for wo in views() {
            for sample in samples(bsdf, wo).take(2000).filter(|sample| sample.pdf > 1e-3) {
                let eval = bsdf.evaluate(wo, sample.wi).unwrap();
                assert!((sample.wi.dot(&sample.wi) - 1.0).abs() < 1e-4);
                assert!((eval.pdf / sample.pdf - 1.0).abs() < 0.02, "{bsdf:?}: {sample:?} but {eval:?}");
                assert!((eval.value / eval.pdf - sample.weight).iter().all(|error| error.abs() < 1e-3));
            }
        }
    }
}

#[test]
fn reflection_is_reciprocal() {
    let [_, a, b] = views();
    for bsdf in rough_materials() {
        let forward = bsdf.evaluate(a, b).unwrap().value / b.z;
        let backward = bsdf.evaluate(b, a).unwrap().value / a.z;
        assert!((forward.x / backward.x - 1.0).abs() < 1e-3, "{bsdf:?}");
    }
}

#[test]
fn refraction_is_reciprocal_up_to_the_square_of_the_index() {
    let [outside, inside] = [direction(0.7, 1.0), direction(0.5, 4.0)];
    let flipped = |w: Vec3| vec3(w.x, w.y, -w.z);
    let entering = glass(1.5, 0.8).evaluate(outside, flipped(inside)).unwrap().value.x / inside.z;
    let leaving = glass(1.0 / 1.5, 0.8).evaluate(inside, flipped(outside)).unwrap().value.x / outside.z;
    assert!((1.5 * 1.5 * entering / leaving - 1.0).abs() < 1e-3, "{entering} and {leaving}");
}

#[test]
fn each_layer_on_its_own_is_reciprocal() {
    let ggx = Ggx::with_roughness(0.5);
    let black = Layered::over(Principled::new(splat(0.0), 0.0, ggx, 0.0));
    let metal = Layered::over(Principled::new(splat(0.8), 1.0, ggx, 0.0));
    let plastic = Layered::over(Principled::new(splat(0.8), 0.0, ggx, 0.04));
    let clear = Layered::over(Principled::new(splat(0.8), 0.0, ggx, 0.0));
    for (layered, side) in [
        (Layered { coat: Coat { weight: 1.0, ggx, ..Coat::NONE }, ..black }, 1.0),
        (Layered { sheen: Sheen { color: splat(0.7), roughness: 0.5 }, ..black }, 1.0),
        (Layered { anisotropy: 0.8, ..metal }, 1.0),
        (Layered { anisotropy: 0.8, ..plastic }, 1.0),
        (Layered { diffuse_transmission: 1.0, ..plastic }, -1.0),
        (Layered { transmission: 1.0, has_thin_lobe: 1.0, ..clear }, -1.0),
    ] {
        let [_, a, b] = views();
        let f = |wo: Vec3, wi: Vec3| layered.evaluate(wo, vec3(wi.x, wi.y, side * wi.z)).unwrap().value.x / wi.z;
        assert!((f(a, b) / f(b, a) - 1.0).abs() < 1e-3, "{layered:?}");
    }
}

#[test]
fn a_film_of_a_quarter_wave_cancels_the_reflection_and_one_of_no_thickness_changes_nothing() {
    let film = |thickness| ThinFilm { weight: 1.0, ior: 1.5f32.sqrt(), thickness, min_thickness: 0.0 };
    let reflectance = |thickness| film(thickness).reflectance(1.0, splat(0.04)).y;
    assert!((reflectance(0.0) - 0.04).abs() < 1e-3);
    assert!(reflectance(0.25 * 550.0 / film(0.0).ior) < 0.003);
    assert!(reflectance(0.5 * 550.0 / film(0.0).ior) > 0.03);
}

#[test]
fn dispersion_has_its_abbe_number_and_keeps_the_mean_colour() {
    let ior = |channel| dispersion::dispersed_ior(1.5, 20.0 / 50.0, channel, 0.5);
    // Between the C and F lines, the index differs by `(n - 1) / V`. The red and blue bands are a little further apart.
    assert!((0.010..0.012).contains(&(ior(2) - ior(0))) && ior(0) < ior(1) && ior(1) < ior(2));
    let color = vec3(0.5, 0.0, 0.25);
    let mean: Vec3 = (0..300).map(|step| dispersion::pick_channel(color, (step as f32 + 0.5) / 300.0).1 / 300.0).sum();
    assert!((mean - color).iter().all(|error| error.abs() < 1e-4));
}

/// Directional albedo in the red channel. The `1 / eta^2` of refraction is undone, so that this measures power.
fn albedo(bsdf: Bsdf, wo: Vec3) -> f64 {
    let power = |sample: BsdfSample| match bsdf {
        Bsdf::Glass(glass) | Bsdf::SmoothGlass(SmoothGlass(glass)) if sample.wi.z < 0.0 => {
            sample.weight.x * glass.ior * glass.ior
        }
        _ => sample.weight.x,
    };
    samples(bsdf, wo).map(|sample| f64::from(power(sample))).sum::<f64>() / SAMPLES as f64
}

#[test]
fn lossless_materials_conserve_energy() {
    let perfect = Bsdf::Metal(Metal { eta: splat(0.0), k: splat(3.0), ggx: Ggx::with_roughness(0.0) });
    for bsdf in [
        white(),
        Bsdf::Mirror(Mirror { color: splat(1.0) }),
        perfect,
        glass(1.5, 0.0),
        glass(0.7, 0.0),
        glass(1.0, 0.5),
    ] {
        for wo in views() {
            assert!((albedo(bsdf, wo) - 1.0).abs() < 1e-4, "{bsdf:?} from {wo:?}");
        }
    }
}

/// Fresnel reflectance for the index `eta + i k`, from the complex amplitudes of the two polarisations.
fn reference_fresnel(cos: f64, eta: f64, k: f64) -> f64 {
    let index_squared = Complex::new(eta, k).powi(2);
    let radicand = index_squared - (1.0 - cos * cos);
    let modulus = radicand.re.hypot(radicand.im);
    let root = Complex::new((0.5 * (modulus + radicand.re)).sqrt(), (0.5 * (modulus - radicand.re)).sqrt());
    let perpendicular = (cos - root) / (cos + root);
    let parallel = (index_squared * cos - root) / (index_squared * cos + root);
    0.5 * (perpendicular.norm_sqr() + parallel.norm_sqr())
}

/// The power that a GGX surface scatters from `wo`, by quadrature over its microfacet normals `wm`:
///
/// `E = integral of D(wm) G1(wo) max(wo . wm, 0) / cos_o * P * G1(wi) dwm`
///
/// `scatter` takes `wo . wm` and `wm.z`, and returns the fraction `P` that the microfacet scatters and the cosine of `wi`,
/// which is positive if `wi` leaves on the proper side. This shares no code with the kernels.
fn reference_albedo(roughness: f32, wo: Vec3, scatter: impl Fn(f64, f64) -> (f64, f64)) -> f64 {
    const STEPS: usize = 400;
    let alpha = f64::from(roughness).powi(2);
    let masking =
        |cos: f64| if cos > 0.0 { 2.0 / (1.0 + (1.0 + alpha * alpha * (cos.powi(-2) - 1.0)).sqrt()) } else { 0.0 };
    let cos_o = f64::from(wo.z);
    let sin_o = (1.0 - cos_o * cos_o).sqrt();
    let mut sum = 0.0;
    for row in 0..STEPS {
        // With `tan(polar) = alpha tan(t)`, the measure `D(wm) wm.z dwm` is `sin(2 t) dt dazimuth / (2 pi)`.
        let t = (row as f64 + 0.5) / STEPS as f64 * 0.5 * PI;
        let (sin_m, cos_m) = (alpha * t.tan()).atan().sin_cos();
        for column in 0..STEPS {
            let azimuth = (column as f64 + 0.5) / STEPS as f64 * PI;
            let cos = sin_o * sin_m * azimuth.cos() + cos_o * cos_m;
            if cos > 0.0 {
                let (fraction, cos_i) = scatter(cos, cos_m);
                sum += (2.0 * t).sin() * cos / cos_m * fraction * masking(cos_i);
            }
        }
    }
    sum * masking(cos_o) / cos_o * 0.5 * PI / (STEPS * STEPS) as f64
}

fn reference_reflection(roughness: f32, wo: Vec3, fresnel: impl Fn(f64) -> f64) -> f64 {
    reference_albedo(roughness, wo, |cos, cos_m| (fresnel(cos), 2.0 * cos * cos_m - f64::from(wo.z)))
}

fn reference_refraction(roughness: f32, wo: Vec3, eta: f64) -> f64 {
    reference_albedo(roughness, wo, |cos, cos_m| {
        let cos_t = (1.0 - (1.0 - cos * cos) / (eta * eta)).max(0.0).sqrt();
        (1.0 - reference_fresnel(cos, eta, 0.0), f64::from(wo.z) / eta - (cos / eta - cos_t) * cos_m)
    })
}

/// Every pair of a roughness and a view.
fn rough_cases() -> impl Iterator<Item = (f32, Vec3)> {
    [0.02, 0.3, 0.6, 1.0].into_iter().flat_map(|roughness| views().map(|wo| (roughness, wo)))
}

#[track_caller]
fn assert_albedo(bsdf: Bsdf, wo: Vec3, expected: f64, relative_tolerance: f64) {
    let actual = albedo(bsdf, wo);
    assert!((actual / expected - 1.0).abs() < relative_tolerance, "{bsdf:?} from {wo:?}: {actual}, not {expected}");
}

#[test]
fn single_scattering_metal_has_the_albedo_of_its_microfacets() {
    for (roughness, wo) in rough_cases() {
        let expected = reference_reflection(roughness, wo, |cos| reference_fresnel(cos, 0.14, 3.98));
        assert_albedo(gold_with(textbook(roughness)), wo, expected, 0.01);
    }
}

#[test]
fn single_scattering_glass_has_the_albedo_of_its_microfacets() {
    for (roughness, wo) in rough_cases() {
        for eta in [1.5, 1.0 / 1.5, 2.4] {
            let reflected = reference_reflection(roughness, wo, |cos| reference_fresnel(cos, eta, 0.0));
            let refracted = reference_refraction(roughness, wo, eta);
            for tint in [1.0, 0.4] {
                let glass = Glass::new(eta as f32, splat(tint), textbook(roughness));
                assert_albedo(glass.into(), wo, reflected + f64::from(tint) * refracted, 0.01);
            }
        }
    }
}

#[test]
fn single_scattering_principled_has_the_albedo_of_its_layers() {
    let schlick = |f0: f64| move |cos: f64| f0 + (1.0 - f0) * (1.0 - cos).powi(5);
    for (roughness, wo) in rough_cases() {
        let metal = reference_reflection(roughness, wo, schlick(0.6));
        // The base reflects its colour's fraction of what the specular layer lets through.
        let specular = reference_reflection(roughness, wo, schlick(0.04));
        let dielectric = specular + 0.6 * (1.0 - specular);
        for metallic in [0.0, 0.5, 1.0] {
            let expected = dielectric + f64::from(metallic) * (metal - dielectric);
            assert_albedo(Principled::new(splat(0.6), metallic, textbook(roughness), 0.04).into(), wo, expected, 0.02);
        }
    }
}

#[test]
fn diffuse_and_mirror_reflect_their_colour_and_black_nothing() {
    for wo in views() {
        assert_albedo(Diffuse { color: splat(0.3) }.into(), wo, 0.3, 1e-5);
        assert_albedo(Mirror { color: splat(0.7) }.into(), wo, 0.7, 1e-5);
        assert_eq!(albedo(Bsdf::Black, wo), 0.0);
    }
}

#[test]
fn flags_name_the_lobes() {
    const DIFFUSE: BsdfFlags = BsdfFlags::DIFFUSE;
    const GLOSSY: BsdfFlags = BsdfFlags::GLOSSY;
    const SHARP: BsdfFlags = BsdfFlags::SHARP;
    const SPECULAR: BsdfFlags = BsdfFlags::SPECULAR;
    const TRANSMISSION: BsdfFlags = BsdfFlags::TRANSMISSION;
    for (bsdf, flags) in [
        (Bsdf::Black, BsdfFlags::empty()),
        (white(), DIFFUSE),
        (Mirror { color: splat(1.0) }.into(), SPECULAR),
        (gold(0.0), SPECULAR),
        (gold(0.2), GLOSSY | SHARP),
        (glass(1.5, 0.0), SPECULAR | TRANSMISSION),
        (glass(1.0, 0.5), SPECULAR | TRANSMISSION),
        (glass(1.5, 0.5), GLOSSY | TRANSMISSION),
        (principled(0.8, 0.4, 0.5, 0.04), DIFFUSE | GLOSSY),
        (principled(0.8, 0.0, 0.0, 0.04), DIFFUSE | GLOSSY | SHARP),
        (principled(0.8, 0.5, 0.5, 0.04), GLOSSY),
    ] {
        assert_eq!(bsdf.flags(), flags, "{bsdf:?}");
        let wo = views()[1];
        assert_eq!(bsdf.evaluate(wo, vec3(-wo.x, -wo.y, wo.z)).is_some(), flags.is_non_specular(), "{bsdf:?}");
        for sample in samples(bsdf, wo).take(1000) {
            assert_eq!(sample.pdf == DELTA_PDF, flags.contains(SPECULAR), "{bsdf:?}");
            assert!(sample.wi.z > 0.0 || flags.contains(TRANSMISSION), "{bsdf:?}");
        }
    }
}

/// Checks that the materials have an albedo of 1 at every roughness and angle, and lists all that do not.
#[track_caller]
fn assert_lossless(tolerance: f64, materials: impl Fn(f32) -> Vec<Bsdf>) {
    const LATTICE: u32 = 17_711;
    let mut failures = Vec::new();
    for roughness in [0.0, 0.1, 0.25, 0.4, 0.6, 0.8, 1.0] {
        for (index, bsdf) in materials(roughness).into_iter().enumerate() {
            for (polar, azimuth) in [(0.0, 0.0), (0.6, 0.4), (1.0, 1.5), (1.3, 0.0), (1.5, 0.9)] {
                let mut sum = 0.0;
                for step in 0..LATTICE {
                    let coordinate = |factor: f64| (factor * (f64::from(step) + 0.5)).fract() as f32;
                    let u = [coordinate(1.0 / f64::from(LATTICE)), coordinate(0.618_033_988_7)];
                    let Some(sample) = bsdf.sample(direction(polar, azimuth), u, || coordinate(0.754_877_666)) else {
                        continue;
                    };
                    let compression =
                        bsdf.as_glass().filter(|_| sample.wi.z < 0.0).map_or(1.0, |glass| glass.ior.powi(2));
                    sum += f64::from(sample.weight.x * compression) / f64::from(LATTICE);
                }
                if (sum - 1.0).abs() > tolerance {
                    failures
                        .push(format!("material {index}, roughness {roughness}, {polar} from the normal: {sum:.3}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn white_metal_and_principled_lose_no_energy() {
    assert_lossless(0.02, |roughness| {
        let metal = Metal { eta: splat(0.0), k: splat(3.0), ggx: Ggx::with_roughness(roughness) };
        let white = |(metallic, f0)| principled(1.0, metallic, roughness, f0);
        [(1.0, 0.04), (0.5, 0.04), (0.0, 0.0), (0.0, 0.04), (0.0, 0.17), (0.0, 0.5)]
            .map(white)
            .into_iter()
            .chain([metal.into()])
            .collect()
    });
}

#[test]
fn white_layers_lose_no_energy() {
    assert_lossless(0.02, |roughness| {
        let mut with_film = layered(roughness)[0];
        with_film.add_film(&ThinFilm { weight: 1.0, ior: 2.0, thickness: 300.0, min_thickness: 0.0 }, 0.8);
        layered(roughness).into_iter().chain([with_film]).map(Bsdf::from).collect()
    });
}

#[test]
fn rough_glass_loses_no_energy_from_either_side() {
    assert_lossless(0.02, |roughness| {
        [1.33, 1.5, 2.4].into_iter().flat_map(|ior| [glass(ior, roughness), glass(1.0 / ior, roughness)]).collect()
    });
}

#[test]
fn smooth_principled_reflects_its_f0_head_on() {
    assert!((albedo(principled(0.0, 0.0, 0.0, 0.04), views()[0]) - 0.04).abs() < 1e-3);
    assert!((albedo(principled(0.6, 1.0, 0.0, 0.04), views()[0]) - 0.6).abs() < 1e-3);
}

#[test]
fn fresnel_matches_the_closed_forms() {
    let normal_reflectance = ((0.14f64 - 1.0).powi(2) + 3.98f64.powi(2)) / ((0.14f64 + 1.0).powi(2) + 3.98f64.powi(2));
    assert!((albedo(gold(0.0), views()[0]) - normal_reflectance).abs() < 1e-5);

    let reflected = |bsdf, wo| samples(bsdf, wo).filter(|sample| sample.wi.z > 0.0).count() as f64 / SAMPLES as f64;
    assert!((reflected(glass(1.5, 0.0), views()[0]) - 0.04).abs() < 2e-3);
    assert_eq!(reflected(glass(1.0 / 1.5, 0.0), direction(0.75, 0.0)), 1.0, "beyond the critical angle");
    // At Brewster's angle only one polarisation reflects. A metal with no extinction is a dielectric.
    let brewster = direction(1.5f64.atan(), 0.0);
    let expected = 0.5 * (1.25f64 / 3.25).powi(2);
    assert!((reflected(glass(1.5, 0.0), brewster) - expected).abs() < 3e-3);
    let clear = Bsdf::Metal(Metal { eta: splat(1.5), k: splat(0.0), ggx: Ggx::with_roughness(0.0) });
    assert!((albedo(clear, brewster) - expected).abs() < 1e-5);
}
