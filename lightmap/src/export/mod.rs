//! A bake as a folder of files: the atlases, a `.glb`, and a scene that shows them.

mod glb;
mod images;
mod materials;

use crate::{Baked, Error, limits};
use rayon::prelude::*;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tandem_kernels::math::{Rgb, times};
use tandem_world::BAKED_SCENE;
use tandem_world::document::numbers;
use tempfile::NamedTempFile;

const MODEL_FILE: &str = "baked.glb";
const NOTICE: &str = "// Written by `tandem bake`, which replaces it.";
const SKY_FILE: &str = "baked-sky.exr";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Exr,
    Hdr,
}

fn lightmap_name(atlas: u32, format: Format) -> String {
    format!("lightmap-{atlas}.{}", if format == Format::Exr { "exr" } else { "hdr" })
}

fn direction_name(atlas: u32) -> String {
    format!("direction-{atlas}.png")
}

/// All that any bake may write.
pub fn file_names() -> impl Iterator<Item = String> {
    let of_atlas = |it| [lightmap_name(it, Format::Exr), lightmap_name(it, Format::Hdr), direction_name(it)];
    (0..limits::atlases(*limits::SIZE.start()))
        .flat_map(of_atlas)
        .chain([BAKED_SCENE, MODEL_FILE, SKY_FILE].map(Into::into))
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::File(format!("{}: cannot be written: {error}", path.display()))
}

/// Made by `create_new`, so that it has a new file's usual permissions.
fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".tandem-").make_in(folder, |draft| fs::File::create_new(draft))
}

/// So that a long bake does not end in an error that was there from the start, nor replace one of its own `sources`.
pub fn check_folder(folder: &Path, sources: &[PathBuf]) -> Result<(), Error> {
    let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    let draft = if nearest.is_dir() { draft_in(nearest) } else { Err(io::ErrorKind::NotADirectory.into()) };
    draft.map_err(|error| cannot_write(folder)(error.kind().into()))?;
    let sources = Vec::from_iter(sources.iter().flat_map(|source| source.canonicalize()));
    for path in file_names().map(|name| folder.join(name)) {
        if path.canonicalize().is_ok_and(|path| sources.contains(&path)) {
            return Err(Error::File(format!(
                "{}: is one of the scene's own files; bake into another folder",
                path.display()
            )));
        } else if path.is_dir() {
            return Err(cannot_write(&path)(io::ErrorKind::IsADirectory.into()));
        }
    }
    Ok(())
}

impl Baked {
    /// No file is replaced until all are written; an earlier bake's others are then removed. What glTF cannot hold goes into `warnings`.
    pub fn save(&self, folder: &Path, format: Format, warnings: &mut Vec<String>) -> Result<(), Error> {
        fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        let draft = |name: String, bytes: io::Result<Vec<u8>>| {
            let write = || {
                let mut draft = draft_in(folder)?;
                draft.as_file_mut().write_all(&bytes?)?;
                draft.as_file().sync_all().map(|()| draft.into_temp_path())
            };
            let path = folder.join(name);
            let written = write().map_err(cannot_write(&path));
            written.map(|draft| (draft, path))
        };
        let (size, area) = ([self.layout.size; 2], self.layout.size.pow(2) as usize);
        let lightmaps = self.light.par_chunks(area).enumerate().map(|(atlas, texels)| {
            draft(lightmap_name(atlas as u32, format), images::radiance(size, format, |at| texels[at]))
        });
        let directions = self.directions.par_chunks(area).enumerate().map(|(atlas, texels)| {
            let texel = |x, y| texels[(y * size[0] + x) as usize].map(|part| 0.5 + 0.5 * part).push(1.0).into();
            draft(direction_name(atlas as u32), images::png(size, false, texel))
        });
        let mut drafts = lightmaps.chain(directions).collect::<Result<Vec<_>, _>>()?;
        let (sky, textures) = (self.level.snapshot.sky, &self.level.snapshot.textures);
        if let Some(image) = textures.get(sky.texture as usize) {
            let bytes =
                images::radiance([image.width, image.height], Format::Exr, |at| times(image.texel(at), sky.color));
            drafts.push(draft(SKY_FILE.into(), bytes)?);
        }
        drafts.push(draft(MODEL_FILE.into(), glb::encode(self, format, warnings))?);
        drafts.push(draft(BAKED_SCENE.into(), Ok(self.scene().into()))?);
        let was_baked = fs::read(folder.join(BAKED_SCENE)).is_ok_and(|text| text.starts_with(NOTICE.as_bytes()));
        let is_stale = |path: &PathBuf| was_baked && drafts.iter().all(|(_, new)| new != path);
        let stale = Vec::from_iter(file_names().map(|name| folder.join(name)).filter(is_stale));
        drafts
            .into_iter()
            .try_for_each(|(draft, path)| draft.persist(&path).map_err(|it| cannot_write(&path)(it.error)))?;
        stale.iter().for_each(|path| _ = fs::remove_file(path));
        Ok(())
    }

    fn scene(&self) -> String {
        let (level, triple) = (&self.level, |color: Rgb| numbers(color.cast().as_slice()));
        let (camera, [width, height], look) = (level.view.to_ron(), level.picture_size, level.snapshot.sky);
        let sky = match level.snapshot.textures.get(look.texture as usize) {
            Some(_) => format!("Image(file: \"{SKY_FILE}\", rotation: {})", 360.0 * look.rotation),
            None => format!("Uniform(color: {})", triple(look.color)),
        };
        let (exposure, meters) = (
            level.style.exposure.filter(|_| !self.is_occlusion).unwrap_or(0.0),
            level.style.auto_exposure == Some(true),
        );
        let (tone, glow) = (level.style.tone.unwrap_or_default(), level.style.glow.unwrap_or(0.0));
        format!(
            "{NOTICE}
Scene(
    version: 1,
    camera: {camera},
    render: (size: ({width}, {height})),
    film: (exposure: {exposure}, auto_exposure: {meters}, glow: {glow}, tone: {tone:?}),
    sky: {sky},
    nodes: [(shape: Model(file: \"{MODEL_FILE}\"))],
)
"
        )
    }
}
