//! The interactive view, for the rendered mode of Blender's viewport.

use super::protocol::{Reply, View};
use crate::flags::Bridge;
use crate::startup;
use anyhow::{Result, anyhow};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem::{Frame, Loader, Options, Renderer, Scene};
use tandem_api::internal;
use tandem_formats::document::{DocPath, SceneText};
use tandem_formats::{AssetCache, apply_changes, apply_edit};
use tandem_renderer::DisplayImage;

const TARGET_FPS: f32 = 24.0;
/// A still view is sent this often, since each frame costs Blender an upload.
const REFINEMENT_INTERVAL: Duration = Duration::from_millis(300);

pub struct Viewport {
    cache: Arc<AssetCache>,
    scene: Option<(Scene, SceneText)>,
    view: Option<View>,
    renderer: Option<Renderer>,
    /// Whether the scene has the view's camera.
    has_camera: bool,
    is_finished: bool,
    last_sent: Instant,
}

impl Default for Viewport {
    fn default() -> Self {
        Self {
            cache: Arc::new(AssetCache::retaining()),
            scene: None,
            view: None,
            renderer: None,
            has_camera: false,
            is_finished: false,
            last_sent: Instant::now(),
        }
    }
}

impl Viewport {
    pub fn is_refining(&self) -> bool {
        self.scene.is_some() && self.view.is_some() && !self.is_finished
    }

    pub fn set_view(&mut self, view: View) {
        self.view = Some(view);
        self.has_camera = false;
        self.is_finished = false;
    }

    /// Edits the scene in place if it can. Otherwise it is loaded anew, with the files and the BVHs that it had.
    pub fn set_scene(&mut self, text: String) -> Result<()> {
        let text = SceneText::new(text);
        self.is_finished = false;
        if let Some((scene, old_text)) = &mut self.scene
            && apply_changes(internal::world_mut(scene), old_text, &text, &self.cache).is_ok()
        {
            *old_text = text;
            Reply::Loaded { is_live_edit: true, meshes_built: 0 }.send();
            return Ok(());
        }
        let bvhs = self.scene.take().map(|(old, _)| internal::world(&old).bvh_cache());
        let mut scene = super::load(&internal::with_cache(Loader::new(), self.cache.clone()), text.as_str())?;
        let world = internal::world_mut(&mut scene);
        world.reuse_bvhs(bvhs.unwrap_or_default());
        Reply::Loaded { is_live_edit: false, meshes_built: world.pending_bvh_count() }.send();
        self.scene = Some((scene, text));
        self.has_camera = false;
        Ok(())
    }

    /// Renders one frame, or one slice of a still view. After an error it waits for the next request.
    pub fn refine(&mut self, flags: &Bridge, options: &Options) -> Result<()> {
        let (Some((scene, _)), Some(view), false) = (&mut self.scene, &self.view, self.is_finished) else {
            return Ok(());
        };
        self.is_finished = true;
        if !std::mem::replace(&mut self.has_camera, true) {
            let camera = SceneText::new(format!("Scene(camera: {})", view.camera));
            let applied = apply_edit(internal::world_mut(scene), &camera, &DocPath::of("camera"), &self.cache);
            applied.map_err(|_| anyhow!("the view's camera is not valid"))?;
        }
        let renderer = match &mut self.renderer {
            Some(renderer) => renderer,
            None => {
                self.renderer.insert(Renderer::new(startup::choose_devices(options.clone(), &flags.machine, scene))?)
            }
        };
        let frame = Frame::new(view.size).real_time(true).denoise(view.denoise).with_radiance();
        let image = internal::render_image(renderer, scene, frame.max_samples(view.samples).target_fps(TARGET_FPS))?;
        for note in renderer.take_notes() {
            crate::console::note(&note);
        }
        self.is_finished = image.is_finished;
        if image.is_new || image.is_finished || self.last_sent.elapsed() >= REFINEMENT_INTERVAL {
            send(&image);
            self.last_sent = Instant::now();
        }
        Ok(())
    }
}

fn send(image: &DisplayImage) {
    let with_alpha =
        |(&[red, green, blue], display): (&[f32; 3], &u32)| [red, green, blue, 1.0 - (display >> 24) as f32 / 255.0];
    let pixels = Vec::from_iter(image.radiance.iter().zip(&*image.display).map(with_alpha)).into_flattened();
    let reply = Reply::Frame { size: image.display_size, samples: image.samples, is_finished: image.is_finished };
    reply.send_with(pixels.len(), [pixels]);
}
