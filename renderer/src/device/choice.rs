//! A choice of local devices, and its text form, such as `cpu,cuda:1`.

use std::str::FromStr;
use tandem_tiles::{GpuApi, GpuId};
use tandem_world::settings::Device;

/// The devices that the user has selected.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceChoice {
    /// `None` uses no local device.
    pub kind: Option<Device>,
    /// The GPUs to use. Empty means all that the kind stands for.
    pub gpus: Vec<GpuSelector>,
}

/// One GPU, or without an ordinal every GPU of the API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuSelector {
    pub api: GpuApi,
    pub ordinal: Option<u32>,
}

impl From<GpuId> for GpuSelector {
    fn from(GpuId { api, ordinal }: GpuId) -> Self {
        Self { api, ordinal: Some(ordinal) }
    }
}

impl GpuSelector {
    fn parse(name: &str) -> Option<Self> {
        let (prefix, ordinal) = match name.split_once(':') {
            Some((prefix, ordinal)) => (prefix, Some(ordinal.parse().ok()?)),
            None => (name, None),
        };
        Some(Self { api: GpuApi::ALL.into_iter().find(|api| api.prefix() == prefix)?, ordinal })
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.api == other.api && self.ordinal.zip(other.ordinal).is_none_or(|(a, b)| a == b)
    }
}

impl DeviceChoice {
    /// These GPUs, without the CPU. There must be at least one.
    pub fn of_gpus(gpus: Vec<GpuSelector>) -> Self {
        let kind = match gpus[0].api {
            GpuApi::Cuda => Device::Cuda,
            GpuApi::Vulkan => Device::Vulkan,
        };
        Self { kind: Some(kind), gpus }
    }

    pub(super) fn has_cpu(&self) -> bool {
        matches!(self.kind, Some(Device::Auto | Device::Cpu | Device::Hybrid))
    }

    /// The GPUs that the user has named. `None` if it is left to the program.
    pub(super) fn named_gpus(&self) -> Option<Vec<GpuSelector>> {
        match self.kind {
            None | Some(Device::Cpu) => Some(Vec::new()),
            _ if !self.gpus.is_empty() => Some(self.gpus.clone()),
            Some(Device::Cuda) => Some(vec![GpuSelector { api: GpuApi::Cuda, ordinal: None }]),
            Some(Device::Vulkan) => Some(vec![GpuSelector { api: GpuApi::Vulkan, ordinal: None }]),
            Some(Device::Auto | Device::Hybrid) => None,
        }
    }
}

impl From<Device> for DeviceChoice {
    fn from(kind: Device) -> Self {
        Self { kind: Some(kind), gpus: Vec::new() }
    }
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected auto, cpu, cuda, vulkan, hybrid, none, or a list such as cuda:0,cuda:2 or cpu,vulkan:1";
        let mut gpus: Vec<GpuSelector> = Vec::new();
        let mut has_cpu = false;
        let names: Vec<_> = text.split(',').map(str::trim).collect();
        match names[..] {
            ["auto"] => return Ok(Device::Auto.into()),
            ["none"] => return Ok(Self { kind: None, gpus }),
            ["cpu"] => return Ok(Device::Cpu.into()),
            ["hybrid"] => return Ok(Device::Hybrid.into()),
            _ => {}
        }
        for name in names {
            let is_repeated = if name == "cpu" {
                std::mem::replace(&mut has_cpu, true)
            } else {
                let gpu = GpuSelector::parse(name).ok_or(EXPECTED)?;
                let is_repeated = gpus.iter().any(|other| other.overlaps(&gpu));
                gpus.push(gpu);
                is_repeated
            };
            if is_repeated {
                return Err("a device is named twice");
            }
        }
        Ok(if has_cpu { Self { kind: Some(Device::Hybrid), gpus } } else { Self::of_gpus(gpus) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_name_each_gpu_and_the_cpu_once() {
        let parse = |text: &str| {
            let choice = text.parse::<DeviceChoice>().unwrap();
            let gpus = choice.named_gpus().map(|gpus| Vec::from_iter(gpus.iter().map(|gpu| (gpu.api, gpu.ordinal))));
            (choice.has_cpu(), gpus)
        };
        let [cuda, vulkan] = GpuApi::ALL;
        assert_eq!(parse("cuda:2, cuda:0"), (false, Some(vec![(cuda, Some(2)), (cuda, Some(0))])));
        assert_eq!(parse("vulkan:1,cpu,cuda"), (true, Some(vec![(vulkan, Some(1)), (cuda, None)])));
        assert_eq!(parse("vulkan"), (false, Some(vec![(vulkan, None)])));
        assert_eq!(parse("hybrid"), (true, None));
        let repeated = ["cuda:1,cuda:1", "cpu,cpu", "vulkan,vulkan:0"];
        for bad in ["", "cuda:", "cuda:0,", "cuda:0,2", "vulkan:-1", "auto,cpu", "gpu"].iter().chain(&repeated) {
            assert!(bad.parse::<DeviceChoice>().is_err(), "{bad}");
        }
    }
}
