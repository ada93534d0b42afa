//! Combines the parts of a distributed render into one image.

use super::part::{self, DAMAGED, PartMetadata};
use super::passes::{self, PassNames};
use super::save::{Encoding, ImageFile};
use super::{find_denoiser, picture};
use crate::error::{Error, Result};
use crate::fingerprint;
use crate::options::{Device, Options};
use std::path::Path;
use tandem_formats::picture::Format;
use tandem_output::{Guard, Output};
use tandem_renderer::{AovSet, Extent, OfflineRender, Outputs, PostSettings};
use tandem_world::World;
use tandem_world::memory::MemoryBudget;

struct PartFile<'a> {
    path: &'a Path,
    metadata: PartMetadata,
    extent: Extent,
}

/// Joins the `.exr` files of [parts](crate::Still::part), post-processes the result, and saves it to `out` as
/// [`Picture::save`](crate::Picture::save) does. Returns its samples per pixel. Requires the Cargo feature `formats`.
///
/// The parts may be in any order, but must be of one picture, and must have each sample of each pixel exactly once. The
/// scene is not needed. Of the `options`, only the threads and the monitor's notes apply.
///
/// ```
/// # use tandem::*;
/// # std::env::set_current_dir("..").unwrap();
/// # let folder = tempfile::tempdir().unwrap();
/// # let [first, second, out] = ["1.exr", "2.exr", "out.png"].map(|name| folder.path().join(name));
/// let mut scene = Scene::load("scenes/dusk.ron")?;
/// let still = Still::new(Frame::new([32, 18]).samples(8));
/// still.clone().part(0..3).render(&mut scene, Options::new())?.save(&first)?;
/// still.clone().part(3..8).render(&mut scene, Options::new())?.save(&second)?; // on another machine
/// assert_eq!(merge_parts(&[first, second], out, Options::new())?, 8);
/// # Ok::<(), Error>(())
/// ```
pub fn merge_parts(parts: &[impl AsRef<Path>], out: impl AsRef<Path>, options: Options) -> Result<u32> {
    merge(&Vec::from_iter(parts.iter().map(AsRef::as_ref)), out.as_ref(), None, options)
}

/// `bits` overrides those that the parts ask for.
pub fn merge(paths: &[&Path], out: &Path, bits: Option<u32>, options: Options) -> Result<u32> {
    let format = Encoding::of(out, bits)?.format;
    let mut parts = Vec::new();
    for &path in paths {
        let metadata = PartMetadata::read(path)?;
        parts.push(PartFile { path, extent: metadata.extent(), metadata });
    }
    parts.sort_by_key(|PartFile { extent, .. }| (extent.samples.start, extent.rows.start, extent.columns.start));
    let first = parts.first().ok_or_else(|| Error::invalid("there are no parts to merge"))?;
    let spp = check_coverage(first, &parts).map_err(Error::file)?;
    let output = claim_output(out, first, &parts)?;

    let film = &first.metadata.film;
    let damaged = || Error::in_file(first.path, DAMAGED);
    let encoding = Encoding::try_of(out, bits.or(film.bits))
        .map_err(|reason| Error::in_file(out, format!("{reason}, which the parts ask for")))?;
    let settings = film.settings().ok_or_else(damaged)?;
    let layers = if format == Format::Exr { film.layers().ok_or_else(damaged)? } else { Vec::new() };
    let names = if format == Format::Exr { &film.names } else { &PassNames::default() };
    let compositing = passes::plan_merge(&layers, names).ok_or_else(damaged)?;
    let denoiser = if film.may_use_oidn { find_denoiser(&settings, &options.monitor)? } else { None };
    let post_settings = PostSettings::new(&settings);
    let aovs = AovSet { radiance: encoding.needs_radiance(), ..picture::required_aovs(&layers) };
    let pixel_count = film.frame().pixel_count() as u64;
    let bytes_per_pixel =
        OfflineRender::bytes_per_pixel(&post_settings, aovs) + compositing.bytes_per_pixel(&post_settings);
    let bytes = pixel_count * bytes_per_pixel as u64;
    let [width, height] = film.size;
    MemoryBudget::default()
        .check(bytes, format_args!("a picture of {width}x{height}"))
        .map_err(|reason| Error::in_file(first.path, reason))?;

    let notify = options.monitor_notes();
    let devices = options.device(Device::Cpu).open_local_devices(&notify)?;
    let mut render = OfflineRender::new(devices, &World::default().commit(), film.frame()).map_err(Error::device)?;
    render.compositing = compositing;
    render.configure(post_settings, Outputs { display: !aovs.radiance, aovs }).map_err(Error::device)?;
    let mut merged_samples = 0;
    let mut sample_end = 0;
    for PartFile { path, metadata, extent } in &parts {
        part::accumulate(&mut render, path, metadata).map_err(|reason| Error::in_file(path, reason))?;
        merged_samples += extent.volume();
        sample_end = sample_end.max(extent.samples.end);
        // Once every pixel has all of its samples up to `sample_end`, they form a complete batch.
        if merged_samples == pixel_count * u64::from(sample_end) {
            render.finish_merged_batch(sample_end, film.is_direct_noise_free).map_err(Error::device)?;
        }
    }
    render.finish_merge();
    let image = render.post_process(denoiser.as_ref()).map_err(Error::device)?;
    ImageFile { image: &image, size: film.size, layers: &layers, names }.write(encoding, &output)?;
    Ok(spp)
}

/// Refuses the parts themselves, and the scene's input files by either path or content.
fn claim_output(out: &Path, first: &PartFile, parts: &[PartFile]) -> Result<Output> {
    let inputs = &first.metadata.inputs;
    let protected = parts.iter().map(|part| part.path).chain(inputs.iter().map(|input| Path::new(&input.path)));
    let output = Guard::protecting(protected).claim(out, "the merge").map_err(Error::file)?;
    let existing_hash = fingerprint::hash_file(out);
    if inputs.iter().any(|input| existing_hash.as_ref() == Some(&input.fingerprint)) {
        let reason = "has the content of one of the scene's input files, so the merge may not replace it";
        return Err(Error::in_file(out, reason));
    }
    Ok(output)
}

/// Describes an extent by the program's flags that would render it.
fn describe(Extent { columns, rows, samples }: &Extent) -> String {
    format!("--samples {samples:?} --region {}x{}+{}+{}", columns.len(), rows.len(), columns.start, rows.start)
}

/// Checks that the parts belong to one image, and cover each sample of each pixel exactly once. Returns the image's
/// samples per pixel.
fn check_coverage(first: &PartFile, parts: &[PartFile]) -> Result<u32, String> {
    let stored_spp = parts.iter().find_map(|part| part.metadata.spp);
    for (index, PartFile { path, metadata, extent }) in parts.iter().enumerate() {
        let mismatch =
            |reason: String| format!("{}: does not go with {}: {reason}", path.display(), first.path.display());
        fingerprint::check_match(&metadata.fingerprint, &first.metadata.fingerprint).map_err(mismatch)?;
        if let Some(field) = metadata.film.first_difference(&first.metadata.film) {
            return Err(mismatch(format!("its film differs in `{field}`")));
        }
        if let Some(spp) = stored_spp
            && (metadata.spp.is_some_and(|part_spp| part_spp != spp) || extent.samples.end > spp)
        {
            return Err(format!("{}: is not of a picture of {spp} samples, as another part is", path.display()));
        }
        for other in &parts[..index] {
            if let Some(overlap) = other.extent.intersection(extent) {
                let overlap = describe(&overlap);
                return Err(format!("{} and {} overlap: both have {overlap}", other.path.display(), path.display()));
            }
        }
    }

    let spp = stored_spp.or(parts.iter().map(|part| part.extent.samples.end).max()).unwrap_or(0);
    let mut gaps = vec![Extent::whole(first.metadata.film.size, spp)];
    for part in parts {
        gaps = gaps.into_iter().flat_map(|gap| gap.subtract(&part.extent)).collect();
    }
    match &gaps[..] {
        [] => Ok(spp),
        [gap] => Err(format!("there is a gap: no part has {}", describe(gap))),
        [gap, ..] => Err(format!("there are {} gaps: no part has {}, for one", gaps.len(), describe(gap))),
    }
}
