//! What to ask a given NVRTC for, so that a given driver and GPU can run it.

use std::fmt;

/// A major and a minor version of CUDA.
pub(crate) type Version = (i32, i32);

/// The oldest architectures that NVRTC 12 and NVRTC 13 compile for.
const MAXWELL: i32 = 50;
const TURING: i32 = 75;

/// What NVRTC makes, for an architecture such as 90.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Cubin(i32),
    /// The driver compiles it further, for any later architecture. NVRTC marks the rounding of each
    /// operation in it, so the driver contracts none.
    Ptx(i32),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Cubin(architecture) => write!(f, "sm_{architecture}"),
            Target::Ptx(architecture) => write!(f, "compute_{architecture}"),
        }
    }
}

/// A GPU and its driver.
#[derive(Clone, Copy)]
pub(crate) struct Platform {
    pub driver: Version,
    pub architecture: i32,
}

impl Platform {
    /// What runs here, from an NVRTC of this version and these architectures. A driver loads machine code
    /// from any NVRTC up to its own major version, but PTX only up to its own minor version.
    pub fn target(self, nvrtc: Version, supported: &[i32]) -> Option<Target> {
        let nearest = supported.iter().copied().filter(|&known| known <= self.architecture).max()?;
        match nearest == self.architecture {
            true => (nvrtc.0 <= self.driver.0).then_some(Target::Cubin(nearest)),
            false => (nvrtc <= self.driver).then_some(Target::Ptx(nearest)),
        }
    }

    /// What to install, where none of the versions of NVRTC that were found has a target.
    pub fn advice(self, found: &[Version]) -> String {
        let Platform { driver: (major, minor), architecture } = self;
        let capability = format!("compute capability {}.{}", architecture / 10, architecture % 10);
        if architecture < MAXWELL {
            return format!("this GPU has {capability}, and truesum needs 5.0; try the device opencl");
        } else if major < 12 {
            return format!("the driver is for CUDA {major}.{minor}; install NVIDIA's driver 525 or later");
        }
        let cause = match found.first() {
            None => "NVRTC, CUDA's compiler, was not found".into(),
            Some(nvrtc) => format!(
                "NVRTC {}.{} cannot compile for {capability} under a driver for CUDA {major}.{minor}",
                nvrtc.0, nvrtc.1
            ),
        };
        let (toolkit, package) = match major == 12 || architecture < TURING {
            true => (12, "nvidia-cuda-nvrtc-cu12"),
            false => (13, "nvidia-cuda-nvrtc"),
        };
        format!(
            "{cause}; install the CUDA {toolkit} toolkit, or `pip install {package}` and, outside Python, \
             set TRUESUM_NVRTC_DIR to the library's folder"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Target::{Cubin, Ptx};
    use super::*;

    const NVRTC_12_4: (Version, &[i32]) =
        ((12, 4), &[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90]);
    const NVRTC_13_2: (Version, &[i32]) = ((13, 2), &[75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121]);

    #[test]
    fn a_target_suits_both_the_gpu_and_the_driver() {
        for (driver, architecture, from_12, from_13) in [
            ((13, 0), 90, Some(Cubin(90)), Some(Cubin(90))),
            ((12, 2), 90, Some(Cubin(90)), None),
            ((11, 8), 80, None, None),
            ((13, 0), 70, Some(Cubin(70)), None),
            ((13, 0), 61, Some(Cubin(61)), None),
            ((12, 0), 37, None, None),
            ((12, 8), 120, Some(Ptx(90)), None),
            ((13, 0), 88, Some(Ptx(87)), Some(Cubin(88))),
            ((13, 0), 130, Some(Ptx(90)), None),
            ((14, 0), 130, Some(Ptx(90)), Some(Ptx(121))),
        ] {
            let platform = Platform { driver, architecture };
            let targets =
                [NVRTC_12_4, NVRTC_13_2].map(|(nvrtc, supported)| platform.target(nvrtc, supported));
            assert_eq!(targets, [from_12, from_13], "{architecture} under {driver:?}");
        }
    }

    #[test]
    fn the_advice_names_the_cause_and_what_mends_it() {
        for (driver, architecture, found, cause, remedy) in [
            ((13, 0), 90, &[][..], "not found", "nvidia-cuda-nvrtc`"),
            ((12, 4), 90, &[], "not found", "nvidia-cuda-nvrtc-cu12`"),
            ((12, 4), 90, &[(13, 2)], "CUDA 12.4", "nvidia-cuda-nvrtc-cu12`"),
            ((13, 0), 70, &[(13, 2)], "capability 7.0", "nvidia-cuda-nvrtc-cu12`"),
            ((11, 8), 80, &[(12, 4)], "CUDA 11.8", "driver 525"),
            ((11, 4), 37, &[(12, 4)], "capability 3.7", "opencl"),
        ] {
            let advice = Platform { driver, architecture }.advice(found);
            assert!(advice.contains(cause) && advice.contains(remedy), "{advice}");
        }
    }
}
