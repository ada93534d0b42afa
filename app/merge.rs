//! `tandem merge`.

use crate::encode::PictureFile;
use crate::flags::Machine;
use crate::headless::find_denoiser;
use crate::part::{self, Extent, Label};
use crate::{console, subject};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_output::Guard;
use tandem_renderer::Exposure;
use tandem_world::memory::MemoryBudget;
use tandem_world::{Device, World};

#[derive(Args)]
pub struct Merge {
    /// In any order. Together they must have each sample of each pixel once
    #[arg(required = true)]
    parts: Vec<PathBuf>,

    /// The picture, in any format that --screenshot takes
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(PictureFile::new))]
    out: PictureFile,
}

pub fn run(Merge { parts, out }: &Merge) -> Result<()> {
    let mut parts = parts.iter().map(|path| Ok((path.as_path(), Label::read(path)?))).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|(_, Label { extent: Extent([columns, rows, samples]), .. })| {
        (samples.start, rows.start, columns.start)
    });
    let spp = check(&parts)?;

    let (first, Label { film, inputs, .. }) = &parts[0];
    let protected = parts.iter().map(|(path, _)| *path).chain(inputs.iter().map(|input| Path::new(&input.path)));
    let output = Guard::protecting(protected).claim(out.path(), "--out")?;
    let replaced = subject::fingerprint(out.path());
    ensure!(
        inputs.iter().all(|input| replaced.as_ref() != Some(&input.fingerprint)),
        "{}: has the content of one of the scene's input files, so --out may not replace it",
        out.path().display()
    );
    let treatment = film.treatment().with_context(|| format!("{}: it is damaged", first.display()))?;
    let (denoiser, extra) =
        (find_denoiser(&treatment, film.may_use_oidn)?, if out.is_exr() { &film.layers[..] } else { &[] });
    let layers = out.layers(extra)?;
    let bytes = film.frame().pixel_count() * Exposure::bytes_for_each_pixel(&treatment, layers);
    let picture = format_args!("a picture of {}x{}", film.size[0], film.size[1]);
    MemoryBudget::default().check(bytes as u64, picture).map_err(|why| anyhow!("{}: {why}", first.display()))?;
    let devices = Machine::default().hardware().open(Device::Cpu, Arc::new(console::note))?;
    let mut exposure = Exposure::new(devices, &World::default().commit(), film.frame())?;
    exposure.treat(treatment, layers);
    let (pixels, mut volume, mut end) = (film.frame().pixel_count() as u64, 0, 0);
    for (path, label) in &parts {
        part::add_to(&mut exposure, path, label)?;
        (volume, end) = (volume + label.extent.volume(), label.extent.0[2].end.max(end));
        if volume == pixels * u64::from(end) {
            exposure.close_block(end, film.is_direct_exact)?;
        }
    }
    out.save(&output, &exposure.develop(denoiser.as_ref())?, film.size, extra)?;
    console::say(&format!("saved {}: {spp} spp, from {} parts", out.path().display(), parts.len()));
    Ok(())
}

/// Gives the picture's samples. There is at least one part.
fn check(parts: &[(&Path, Label)]) -> Result<u32> {
    let (first, model) = &parts[0];
    let spp = parts.iter().find_map(|(_, label)| label.spp);
    for (at, (path, label)) in parts.iter().enumerate() {
        let differs = || format!("{}: does not go with {}", path.display(), first.display());
        subject::compare(&label.subject, &model.subject).with_context(differs)?;
        if let Some(field) = label.film.difference(&model.film) {
            bail!("{}: its film differs in `{field}`", differs());
        }
        if let Some(spp) = spp.filter(|&spp| label.spp.is_some_and(|own| own != spp) || label.extent.0[2].end > spp) {
            bail!("{}: is not of a picture of {spp} samples, as another part is", path.display());
        }
        if let Some((other, shared)) =
            parts[..at].iter().find_map(|(other, it)| Some((other, it.extent.overlap(&label.extent)?)))
        {
            bail!("{} and {} overlap: both have {shared}", other.display(), path.display());
        }
    }
    let spp = spp.or(parts.iter().map(|(_, label)| label.extent.0[2].end).max()).unwrap_or(0);
    let whole = Extent([model.film.size[0], model.film.size[1], spp].map(|end| 0..end));
    let take_away = |left: Vec<Extent>, (_, label): &(_, Label)| {
        left.into_iter().flat_map(|it| it.without(&label.extent)).collect()
    };
    match &parts.iter().fold(vec![whole], take_away)[..] {
        [] => Ok(spp),
        [gap] => bail!("there is a gap: no part has {gap}"),
        [gap, more @ ..] => bail!("there are {} gaps: no part has {gap}, for one", 1 + more.len()),
    }
}
