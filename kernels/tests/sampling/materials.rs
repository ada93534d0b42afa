//! BSDF tests: chi-square of sampling against the pdf, reciprocity, albedo against quadrature, flags and Fresnel.

use fastrand::Rng;
use nalgebra::Complex;
use std::f64::consts::{PI, TAU};
use tandem_kernels::material::*;
use tandem_kernels::math::{Vec3, splat, vec3};

const THETA_BINS: usize = 16;
const PHI_BINS: usize = 16;
const SAMPLES: usize = 100_000;

fn gold(roughness: f32) -> Bsdf {
    Bsdf::Metal(Metal { eta: vec3(0.14, 0.37, 1.44), k: vec3(3.98, 2.39, 1.6), ggx: Ggx::with_roughness(roughness) })
}

fn glass(ior: f32, roughness: f32) -> Bsdf {
    Bsdf::Glass(Glass { ior, tint: splat(1.0), far_media: MediumStack::AIR, ggx: Ggx::with_roughness(roughness) })
}

fn white() -> Bsdf {
    Bsdf::Diffuse(Diffuse { color: splat(1.0) })
}

fn principled(color: f32, metallic: f32, roughness: f32, f0: f32) -> Bsdf {
    Bsdf::Principled(Principled { color: splat(color), metallic, ggx: Ggx::with_roughness(roughness), f0 })
}

fn rough_materials() -> [Bsdf; 12] {
    let tinted =
        Glass { ior: 1.3, tint: vec3(0.9, 0.5, 0.1), far_media: MediumStack::AIR, ggx: Ggx::with_roughness(0.7) };
    [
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
    for bsdf in rough_materials() {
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
    for bsdf in rough_materials() {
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

/// Directional albedo in the red channel. The `1 / eta^2` of refraction is undone, so that this measures power.
fn albedo(bsdf: Bsdf, wo: Vec3) -> f64 {
    let power = |sample: BsdfSample| match bsdf {
        Bsdf::Glass(glass) if sample.wi.z < 0.0 => sample.weight.x * glass.ior * glass.ior,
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
fn rough_metal_has_the_albedo_of_its_microfacets() {
    for (roughness, wo) in rough_cases() {
        let expected = reference_reflection(roughness, wo, |cos| reference_fresnel(cos, 0.14, 3.98));
        assert_albedo(gold(roughness), wo, expected, 0.01);
    }
}

#[test]
fn rough_glass_has_the_albedo_of_its_microfacets() {
    for (roughness, wo) in rough_cases() {
        for eta in [1.5, 1.0 / 1.5, 2.4] {
            let reflected = reference_reflection(roughness, wo, |cos| reference_fresnel(cos, eta, 0.0));
            let refracted = reference_refraction(roughness, wo, eta);
            for tint in [1.0, 0.4] {
                let ggx = Ggx::with_roughness(roughness);
                let glass = Glass { ior: eta as f32, tint: splat(tint), far_media: MediumStack::AIR, ggx };
                assert_albedo(glass.into(), wo, reflected + f64::from(tint) * refracted, 0.01);
            }
        }
    }
}

#[test]
fn principled_has_the_albedo_of_its_layers() {
    let schlick = |f0: f64| move |cos: f64| f0 + (1.0 - f0) * (1.0 - cos).powi(5);
    for (roughness, wo) in rough_cases() {
        let metal = reference_reflection(roughness, wo, schlick(0.6));
        // The base reflects its colour's fraction of what the specular layer lets through.
        let specular = reference_reflection(roughness, wo, schlick(0.04));
        let dielectric = specular + 0.6 * (1.0 - specular);
        for metallic in [0.0, 0.5, 1.0] {
            let expected = dielectric + f64::from(metallic) * (metal - dielectric);
            assert_albedo(principled(0.6, metallic, roughness, 0.04), wo, expected, 0.02);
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

#[test]
fn white_principled_dielectric_conserves_energy() {
    for roughness in [0.0, 0.1, 0.3, 0.6, 1.0] {
        for f0 in [0.0, 0.04, 0.17] {
            for wo in views() {
                let reflected = albedo(principled(1.0, 0.0, roughness, f0), wo);
                assert!((reflected - 1.0).abs() < 0.015, "{roughness}, {f0} from {wo:?}: {reflected}");
                assert!(albedo(principled(1.0, 0.5, roughness, f0), wo) < 1.01);
            }
        }
    }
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
