//! A choice of local devices, and its text form, such as `cpu,cuda:1`.

use std::str::FromStr;
use tandem_world::settings::Device;

/// The devices that the user has selected.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceChoice {
    /// `None` uses no local device.
    pub kind: Option<Device>,
    /// Ordinals of the GPUs that may be used. Empty means all.
    pub gpus: Vec<u32>,
}

impl From<Device> for DeviceChoice {
    fn from(kind: Device) -> Self {
        Self { kind: Some(kind), gpus: Vec::new() }
    }
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut gpus = Vec::new();
        let mut has_cpu = false;
        let names: Vec<_> = text.split(',').map(str::trim).collect();
        match names[..] {
            ["auto"] => return Ok(Device::Auto.into()),
            ["none"] => return Ok(Self { kind: None, gpus }),
            ["cpu"] => return Ok(Device::Cpu.into()),
            ["cuda"] => return Ok(Device::Cuda.into()),
            ["hybrid"] | ["cpu", "cuda"] | ["cuda", "cpu"] => return Ok(Device::Hybrid.into()),
            _ => {}
        }
        for name in names {
            let is_repeated = match name.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(ordinal)) => {
                    gpus.push(ordinal);
                    gpus[..gpus.len() - 1].contains(&ordinal)
                }
                None if name == "cpu" => std::mem::replace(&mut has_cpu, true),
                _ => {
                    return Err(
                        "expected auto, cpu, cuda, hybrid, none, or a list such as cuda:0,cuda:2 or cpu,cuda:1",
                    );
                }
            };
            if is_repeated {
                return Err("a device is named twice");
            }
        }
        Ok(Self { kind: Some(if has_cpu { Device::Hybrid } else { Device::Cuda }), gpus })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_name_each_gpu_and_the_cpu_once() {
        assert_eq!("cuda:2, cuda:0".parse(), Ok(DeviceChoice { kind: Some(Device::Cuda), gpus: vec![2, 0] }));
        assert_eq!("cuda:1,cpu".parse(), Ok(DeviceChoice { kind: Some(Device::Hybrid), gpus: vec![1] }));
        assert_eq!("cpu, cuda".parse(), Ok(DeviceChoice::from(Device::Hybrid)));
        for bad in ["", "cuda:", "cuda:0,", "cuda:0,2", "cuda:-1", "cuda:1,cuda:1", "cpu,cpu", "auto,cpu", "gpu"] {
            assert!(bad.parse::<DeviceChoice>().is_err(), "{bad}");
        }
    }
}
