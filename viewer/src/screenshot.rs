//! Saves the view as it is displayed.

use crate::new_files::unused_screenshot;
use anyhow::Result;
use tandem_api::internal;
use tandem_output::console;
use tandem_renderer::DisplayImage;
use tandem_world::View;

/// Saves the displayed image as a PNG, and returns a message. Also prints the camera, for pasting into a scene file.
pub fn save(image: &DisplayImage, window_size: [u32; 2], view: &View) -> Result<String> {
    console::eprint(&format!("camera: {},", tandem_formats::document::format_view(view)));
    let output = unused_screenshot()?;
    internal::write_png(image, window_size, &output)?;
    Ok(format!("saved {}", std::path::absolute(output.path())?.display()))
}
