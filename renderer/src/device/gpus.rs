//! Finds and opens the GPUs of a choice.

use super::verified::VerifiedTracer;
use super::{GpuSelector, Hardware};
use crate::error::Error;
use tandem_gpu_tracer::{Findings, GpuInfo, GpuKind, GpuTracer, Tuning};
use tandem_tiles::{GpuApi, GpuId, Tracer, TracerError};

/// The finding that Vulkan is faster than CUDA on a card.
const BEATS_CUDA: &str = "beats-cuda";

pub(super) struct OpenGpu {
    pub tracer: Box<dyn Tracer>,
    pub kind: GpuKind,
    pub multiprocessors: u32,
}

#[derive(Default)]
pub(super) struct OpenGpus {
    pub gpus: Vec<OpenGpu>,
    /// Why some GPUs are not used.
    pub problems: Vec<String>,
    /// Why an API has no GPU. That is worth saying only if no other has one.
    pub absences: Vec<String>,
    /// A suitable GPU exists but has failed, as opposed to there being none.
    pub has_failure: bool,
}

impl OpenGpus {
    fn enumerate(&mut self, api: GpuApi) -> Vec<GpuInfo> {
        GpuInfo::enumerate(api).unwrap_or_else(|error| {
            self.has_failure |= error.is_driver_error();
            if error.is_driver_error() { &mut self.problems } else { &mut self.absences }.push(error.to_string());
            Vec::new()
        })
    }

    fn add(&mut self, gpu: &GpuInfo, tracer: Result<Box<dyn Tracer>, TracerError>) {
        match tracer {
            Ok(tracer) => self.gpus.push(OpenGpu { tracer, kind: gpu.kind, multiprocessors: gpu.multiprocessors }),
            Err(error) => {
                self.has_failure |= gpu.description.is_ok();
                self.problems.push(format!("{}: {error}", gpu.id));
            }
        }
    }
}

fn is_same_card(a: &GpuInfo, b: &GpuInfo) -> bool {
    // The parts of a partitioned card have one UUID in CUDA, and are separate devices all the same.
    a.uuid == b.uuid && (a.id.api, b.id.api) != (GpuApi::Cuda, GpuApi::Cuda)
}

impl Hardware {
    fn open_gpu(&self, gpu: &GpuInfo) -> Result<Result<Box<dyn Tracer>, TracerError>, Error> {
        let tuning = Tuning::from_environment(gpu.id.api).map_err(|error| Error(error.0))?;
        Ok(GpuTracer::new(gpu, self.ptx, tuning).map(|tracer| Box::new(tracer) as _))
    }

    /// Opens exactly these. An API's name alone stands for each of its cards once, or for a software driver if it has
    /// no card.
    pub(super) fn open_named_gpus(&self, selectors: &[GpuSelector]) -> Result<OpenGpus, Error> {
        let mut opened = OpenGpus::default();
        for api in GpuApi::ALL.into_iter().filter(|&api| selectors.iter().any(|selector| selector.api == api)) {
            let all = opened.enumerate(api);
            let Some(last) = all.last() else { continue };
            let ordinals =
                selectors.iter().filter(|selector| selector.api == api).filter_map(|selector| selector.ordinal);
            let ordinals = Vec::from_iter(ordinals);
            if let Some(&ordinal) = ordinals.iter().find(|&&ordinal| ordinal > last.id.ordinal) {
                let missing = GpuId { api, ordinal };
                return Err(Error(format!("cannot use {api}: there is no {missing}; the last GPU is {}", last.id)));
            }
            let has_card = all.iter().any(|gpu| gpu.kind != GpuKind::Software);
            for (index, gpu) in all.iter().enumerate() {
                let is_repeat = all[..index].iter().any(|other| other.description.is_ok() && is_same_card(gpu, other));
                let is_included = !(is_repeat || has_card && gpu.kind == GpuKind::Software);
                if ordinals.contains(&gpu.id.ordinal) || (ordinals.is_empty() && is_included) {
                    opened.add(gpu, self.open_gpu(gpu)?);
                }
            }
        }
        opened.problems.append(&mut opened.absences);
        Ok(opened)
    }

    /// Opens each card once, through the first API that works on it, and no software driver.
    pub(super) fn open_every_gpu(&self) -> Result<OpenGpus, Error> {
        let mut opened = OpenGpus::default();
        let mut all = Vec::from_iter(GpuApi::ALL.into_iter().flat_map(|api| opened.enumerate(api)));
        if all.iter().any(|gpu| gpu.kind == GpuKind::Software) {
            opened.absences.push("Vulkan has only a software driver".into());
        }
        all.retain(|gpu| gpu.kind != GpuKind::Software);
        // A cluster uses this variable to keep a job off other jobs' cards, and Vulkan ignores it.
        if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() {
            let visible = Vec::from_iter(all.iter().filter(|gpu| gpu.id.api == GpuApi::Cuda).map(|gpu| gpu.uuid));
            if all.extract_if(.., |gpu| !visible.contains(&gpu.uuid)).count() > 0 {
                opened.absences.push("CUDA_VISIBLE_DEVICES hides the cards that Vulkan finds".into());
            }
        }
        all.sort_by_cached_key(|gpu| (gpu.description.is_err(), !Findings::of(gpu, self.ptx).has(BEATS_CUDA)));
        let mut used: Vec<&GpuInfo> = Vec::new();
        for gpu in &all {
            if used.iter().any(|other| is_same_card(gpu, other)) {
                continue;
            }
            let findings = Findings::of(gpu, self.ptx);
            let tracer = match gpu.id.api {
                GpuApi::Cuda => self.open_gpu(gpu)?,
                GpuApi::Vulkan => {
                    let verify = |tracer| Box::new(VerifiedTracer::new(tracer, self.instructions, findings)) as _;
                    self.open_gpu(gpu)?.map(verify)
                }
            };
            used.extend(tracer.is_ok().then_some(gpu));
            opened.add(gpu, tracer);
        }
        Ok(opened)
    }

    /// Each card that works with both APIs, as CUDA and as Vulkan name it.
    pub fn cards_with_both_apis(&self) -> Vec<[GpuId; 2]> {
        let [cuda, vulkan] = GpuApi::ALL.map(usable_gpus);
        let pair = |gpu: &GpuInfo| Some([gpu.id, vulkan.iter().find(|other| is_same_card(gpu, other))?.id]);
        cuda.iter().filter_map(pair).collect()
    }

    /// Sets whether `auto` takes this Vulkan device in place of CUDA on the same card.
    pub fn set_beats_cuda(&self, id: GpuId, is_faster: bool) -> Result<(), Error> {
        let gpu = usable_gpus(id.api).into_iter().find(|gpu| gpu.id == id);
        let is_saved = gpu.is_some_and(|gpu| Findings::of(&gpu, self.ptx).set(BEATS_CUDA, is_faster));
        if is_saved { Ok(()) } else { Err(Error("the result cannot be saved in the user's cache folder".into())) }
    }
}

fn usable_gpus(api: GpuApi) -> Vec<GpuInfo> {
    GpuInfo::enumerate(api).into_iter().flatten().filter(|gpu| gpu.description.is_ok()).collect()
}

/// The name and the description of each GPU. For an API that has none, an entry says why.
pub(super) fn list_gpus() -> impl Iterator<Item = (String, String)> {
    let describe =
        |gpu: GpuInfo| (gpu.id.to_string(), gpu.description.unwrap_or_else(|error| format!("unusable: {error}")));
    GpuApi::ALL.into_iter().flat_map(move |api| match GpuInfo::enumerate(api) {
        Ok(gpus) => gpus.into_iter().map(describe).collect(),
        Err(error) => vec![(api.prefix().into(), format!("unusable: {error}"))],
    })
}
