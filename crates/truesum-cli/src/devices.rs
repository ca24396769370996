use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use truesum::driver::{Api, Error, Info};

use crate::options::Common;
use crate::present;

/// List the devices that were found, and for the others why not and what to install
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum devices
  truesum devices --json")]
pub struct Devices {
    #[command(flatten)]
    common: Common,
}

fn record(device: String, usable: bool, software: bool, detail: String) -> Value {
    json!({"device": device, "usable": usable, "software": software, "detail": detail})
}

fn found(info: Info) -> Value {
    let (gib, problem) = (info.memory as f64 / f64::from(1 << 30), info.problem.as_ref());
    let detail = format!(
        "{}: {}",
        info.name,
        problem.cloned().unwrap_or_else(|| if gib > 0.0 {
            format!("{gib:.0} GiB, {}", info.driver)
        } else {
            info.driver
        })
    );
    record(format!("{}:{}", info.api, info.index), problem.is_none(), info.software, detail)
}

impl Devices {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let cpu = self.common.cpu()?;
        let detail = format!("{} threads, {}", cpu.threads_in_use()?, cpu.instruction_set_in_use()?);
        let mut records = vec![record("cpu".into(), true, false, detail)];
        for api in Api::ALL {
            match api.devices() {
                Ok(devices) => records.extend(devices.into_iter().map(found)),
                Err(Error::Unavailable { reason, .. }) => {
                    records.push(record(api.to_string(), false, false, reason))
                }
                Err(error) => records.push(record(api.to_string(), false, false, error.to_string())),
            }
        }
        Ok(present::records(out, records, self.common.json)?)
    }
}
