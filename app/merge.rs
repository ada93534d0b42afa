//! `tandem merge`: combines the parts of a distributed render into one image.

use crate::encode::ImageFile;
use crate::flags::Machine;
use crate::headless::find_denoiser;
use crate::part::{self, Extent, PartMetadata};
use crate::{console, fingerprint};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_output::Guard;
use tandem_renderer::OfflineRender;
use tandem_world::memory::MemoryBudget;
use tandem_world::{Device, World};

#[derive(Args)]
pub struct Merge {
    /// In any order. Together they must have each sample of each pixel once
    #[arg(required = true)]
    parts: Vec<PathBuf>,

    /// The picture, in any format that --screenshot takes
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(ImageFile::new))]
    out: ImageFile,
}

pub fn run(Merge { parts, out }: &Merge) -> Result<()> {
    let mut parts =
        parts.iter().map(|path| Ok((path.as_path(), PartMetadata::read(path)?))).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|(_, PartMetadata { extent: Extent([columns, rows, samples]), .. })| {
        (samples.start, rows.start, columns.start)
    });
    let spp = check_coverage(&parts)?;

    let (first_path, PartMetadata { film, inputs, .. }) = &parts[0];
    let protected = parts.iter().map(|(path, _)| *path).chain(inputs.iter().map(|input| Path::new(&input.path)));
    let output = Guard::protecting(protected).claim(out.path(), "--out")?;
    let existing_hash = fingerprint::hash_file(out.path());
    ensure!(
        inputs.iter().all(|input| existing_hash.as_ref() != Some(&input.fingerprint)),
        "{}: has the content of one of the scene's input files, so --out may not replace it",
        out.path().display()
    );
    let post_settings = film.post_settings().with_context(|| format!("{}: it is damaged", first_path.display()))?;
    let denoiser = find_denoiser(&post_settings, film.may_use_oidn)?;
    let extra_layers = if out.is_exr() { &film.layers[..] } else { &[] };
    let aovs = out.required_aovs(extra_layers)?;
    let bytes = film.frame().pixel_count() * OfflineRender::bytes_per_pixel(&post_settings, aovs);
    let description = format_args!("a picture of {}x{}", film.size[0], film.size[1]);
    MemoryBudget::default()
        .check(bytes as u64, description)
        .map_err(|error| anyhow!("{}: {error}", first_path.display()))?;
    let devices = Machine::default().hardware().open(Device::Cpu, Arc::new(console::note))?;
    let mut render = OfflineRender::new(devices, &World::default().commit(), film.frame())?;
    render.configure(post_settings, aovs);
    let pixel_count = film.frame().pixel_count() as u64;
    let mut merged_samples = 0;
    let mut sample_end = 0;
    for (path, metadata) in &parts {
        part::accumulate(&mut render, path, metadata)?;
        merged_samples += metadata.extent.volume();
        sample_end = sample_end.max(metadata.extent.sample_range().end);
        // Once every pixel has all of its samples up to `sample_end`, they form a complete batch.
        if merged_samples == pixel_count * u64::from(sample_end) {
            render.finish_merged_batch(sample_end, film.is_direct_exact)?;
        }
    }
    out.save(&output, &render.post_process(denoiser.as_ref())?, film.size, extra_layers)?;
    console::eprint(&format!("saved {}: {spp} spp, from {} parts", out.path().display(), parts.len()));
    Ok(())
}

/// Checks that the parts belong to one image, and cover each sample of each pixel exactly once. Returns the image's
/// samples per pixel. `parts` must not be empty.
fn check_coverage(parts: &[(&Path, PartMetadata)]) -> Result<u32> {
    let (first_path, reference) = &parts[0];
    let spp = parts.iter().find_map(|(_, metadata)| metadata.spp);
    for (index, (path, metadata)) in parts.iter().enumerate() {
        let mismatch = || format!("{}: does not go with {}", path.display(), first_path.display());
        fingerprint::check_match(&metadata.subject, &reference.subject).with_context(mismatch)?;
        if let Some(field) = metadata.film.first_difference(&reference.film) {
            bail!("{}: its film differs in `{field}`", mismatch());
        }
        if let Some(spp) = spp
            && (metadata.spp.is_some_and(|part_spp| part_spp != spp) || metadata.extent.sample_range().end > spp)
        {
            bail!("{}: is not of a picture of {spp} samples, as another part is", path.display());
        }
        if let Some((other, overlap)) = parts[..index]
            .iter()
            .find_map(|(other, other_metadata)| Some((other, other_metadata.extent.intersection(&metadata.extent)?)))
        {
            bail!("{} and {} overlap: both have {overlap}", other.display(), path.display());
        }
    }
    let spp = spp.or(parts.iter().map(|(_, metadata)| metadata.extent.sample_range().end).max()).unwrap_or(0);
    let full_extent = Extent([reference.film.size[0], reference.film.size[1], spp].map(|end| 0..end));
    let subtract = |gaps: Vec<Extent>, (_, metadata): &(_, PartMetadata)| {
        gaps.into_iter().flat_map(|gap| gap.subtract(&metadata.extent)).collect()
    };
    match &parts.iter().fold(vec![full_extent], subtract)[..] {
        [] => Ok(spp),
        [gap] => bail!("there is a gap: no part has {gap}"),
        [gap, more @ ..] => bail!("there are {} gaps: no part has {gap}, for one", 1 + more.len()),
    }
}
