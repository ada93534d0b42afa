//! An image whose samples are all there, and whose post-processing may be left to another thread.

use super::{OfflineRender, RenderOutput};
use crate::error::Error;
use crate::film::HostFilm;
use crate::post::Oidn;
use std::sync::mpsc::Sender;

/// The image of a [`RenderResult`](super::RenderResult). Any thread may [finish](Self::finish) it, while the session
/// traces the next.
pub struct UnfinishedImage(State);

enum State {
    Finished(Box<RenderOutput>),
    OnHost {
        render: Box<OfflineRender>,
        denoiser: Option<Oidn>,
        /// Takes the film back, since a new one would have to be paged in while the GPU waits.
        spare_films: Sender<HostFilm>,
    },
}

impl UnfinishedImage {
    pub(super) fn finished(output: RenderOutput) -> Self {
        Self(State::Finished(output.into()))
    }

    pub(super) fn on_host(render: OfflineRender, denoiser: Option<Oidn>, spare_films: Sender<HostFilm>) -> Self {
        Self(State::OnHost { render: Box::new(render), denoiser, spare_films })
    }

    pub fn finish(self) -> Result<RenderOutput, Error> {
        match self.0 {
            State::Finished(output) => Ok(*output),
            State::OnHost { mut render, denoiser, spare_films } => {
                let output = render.post_process(denoiser.as_ref());
                // The session may have ended.
                let _ = spare_films.send(render.pipeline.into_host_film());
                output
            }
        }
    }
}
