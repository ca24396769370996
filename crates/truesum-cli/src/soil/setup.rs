//! An ensemble from flags, from a TOML file, or from both.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use serde::Deserialize;
use truesum_soil::{Ensemble, Parameter, Parameters, Span};

use super::agents::AgentFiles;
use crate::options::{Common, Steps};
use crate::paths::check_is_no_job;
use crate::present::warn;
use crate::settings::{self, as_flag};
use crate::tables::TextFlags;

/// What `--layout clustered` gives each kind of agent.
const CLUSTERS: f64 = 5.0;

#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize)]
#[serde(try_from = "String")]
enum Layout {
    Uniform,
    Clustered,
}

impl TryFrom<String> for Layout {
    type Error = String;

    fn try_from(name: String) -> Result<Layout, String> {
        Layout::from_str(&name, true).map_err(|_| format!("the layout is uniform or clustered, not {name:?}"))
    }
}

#[derive(clap::Args)]
pub struct Setup {
    /// A TOML file whose keys are the world's flags, which override it [default: the reference world]
    #[arg(value_name = "WORLD.toml")]
    file: Option<PathBuf>,

    /// Fixes every world [default: 0]
    #[arg(long)]
    seed: Option<u64>,

    /// Cut a run off here [default: at the first step that releases no CO2]
    #[arg(long, value_name = "N")]
    max_steps: Option<Steps>,

    /// cpu, cuda[:N] or opencl[:N] [default: the fastest for the work]
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,

    #[command(flatten)]
    pub common: Common,

    /// Short for five clusters of each kind of agent, or for none
    #[arg(long, ignore_case = true, help_heading = "World")]
    layout: Option<Layout>,

    #[command(flatten)]
    flags: Flags,

    #[command(flatten)]
    text: TextFlags,
}

#[derive(Default, Deserialize)]
struct File {
    seed: Option<u64>,
    #[serde(default, deserialize_with = "as_flag")]
    max_steps: Option<Steps>,
    layout: Option<Layout>,
    #[serde(flatten)]
    parameters: BTreeMap<String, toml::Value>,
}

/// A flag for each parameter, as it was typed.
struct Flags(Vec<(Parameter, String)>);

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Flags, clap::Error> {
        let typed =
            |&parameter: &Parameter| Some((parameter, matches.get_one::<String>(parameter.name())?.clone()));
        Ok(Flags(Parameter::ALL.iter().filter_map(typed).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Flags::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(Parameter::ALL.iter().map(|&parameter| {
            let (name, is_agents) =
                (parameter.name(), matches!(parameter, Parameter::Colonies | Parameter::Deposits));
            let or_file = if is_agents { "; or a CSV file of their x, y, carbon and any z" } else { "" };
            let help = format!(
                "{}{or_file} [default: {}]",
                parameter.meaning().trim_end_matches('.'),
                Parameters::default()[parameter]
            );
            let flag = Arg::new(name).long(name.replace('_', "-")).value_name(if is_agents {
                "N|FILE"
            } else {
                "X"
            });
            flag.allow_negative_numbers(true).help(help).help_heading("World")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args(command)
    }
}

impl Setup {
    pub fn check_has_no_flag(&self, varied: &[(Parameter, Span)]) -> Result<()> {
        match self.flags.0.iter().find(|(typed, _)| varied.iter().any(|(parameter, _)| parameter == typed)) {
            Some((parameter, _)) => bail!("{parameter} is both varied and given one value"),
            None => Ok(()),
        }
    }

    /// The ensemble, and the files that it was read from.
    pub fn ensemble(&self) -> Result<(Ensemble, Vec<PathBuf>)> {
        self.file
            .iter()
            .try_for_each(|path| check_is_no_job(path, &["run", "sweep", "summary", "sensitivity"]))?;
        let file: File = self.file.as_deref().map(settings::read).transpose()?.unwrap_or_default();
        let (mut ensemble, mut inputs) = (Ensemble::default(), Vec::from_iter(self.file.clone()));
        (ensemble.seed, ensemble.max_steps) =
            (self.seed.or(file.seed).unwrap_or(0), self.max_steps.or(file.max_steps).map(|steps| steps.0));
        ensemble.device = self.common.chosen_device(self.device.as_deref())?;

        // Each setting, with the file that it is from, in the order in which they override each other.
        let clusters = |layout: Option<Layout>| {
            let count = layout.map(|layout| if layout == Layout::Clustered { CLUSTERS } else { 0.0 });
            count.into_iter().flat_map(|count| {
                [Parameter::ColonyClusters, Parameter::DepositClusters]
                    .map(|parameter| (parameter, count.to_string(), None))
            })
        };
        let mut stated = Vec::new();
        for ((key, value), path) in file.parameters.iter().zip(self.file.iter().cycle()) {
            let parameter = key.parse().map_err(|error| {
                anyhow!("{}: {error}, and the other keys seed, max_steps and layout", path.display())
            })?;
            stated.push((
                parameter,
                value.as_str().map_or_else(|| value.to_string(), String::from),
                Some(path),
            ));
        }
        let typed = self.flags.0.iter().map(|(parameter, text)| (*parameter, text.clone(), None));
        let in_order: Vec<_> = clusters(file.layout)
            .chain(stated.iter().cloned())
            .chain(clusters(self.layout))
            .chain(typed)
            .collect();
        let mut agent_files = AgentFiles::default();
        for &parameter in Parameter::ALL {
            let Some((_, text, source)) = in_order.iter().rfind(|(name, ..)| *name == parameter) else {
                continue;
            };
            let place = source.map_or(String::new(), |path| format!("{}: ", path.display()));
            match (text.trim().parse(), parameter) {
                // As a float, the first number past the limit would round to it.
                _ if parameter.is_whole()
                    && text.trim().parse::<u64>().is_ok_and(|whole| whole > 1 << 53) =>
                {
                    bail!("{place}{parameter} of {text} is past the limit of 2^53")
                }
                (Ok(value), _) => {
                    parameter.check(value).map_err(|error| anyhow!("{place}{error}"))?;
                    ensemble.parameters[parameter] = value + 0.0;
                }
                (_, Parameter::Colonies | Parameter::Deposits) => {
                    let path = source.map_or(text.into(), |file| settings::beside(file, text.as_ref()));
                    if !path.exists() {
                        bail!(
                            "{place}{parameter} must be a number or a CSV file, and there is no {}",
                            path.display()
                        );
                    }
                    *(if parameter == Parameter::Colonies {
                        &mut ensemble.colonies
                    } else {
                        &mut ensemble.deposits
                    }) = Some(agent_files.read(
                        &path,
                        self.text.stated(),
                        parameter == Parameter::Colonies,
                    )?);
                    inputs.push(path);
                }
                _ => bail!("{place}{parameter} must be a number, not {text:?}"),
            }
        }
        agent_files.warn_of_mixed_units();
        self.text.check_used(ensemble.colonies.is_some() || ensemble.deposits.is_some())?;
        let mut named = stated
            .iter()
            .map(|(parameter, ..)| parameter)
            .chain(self.flags.0.iter().map(|(parameter, _)| parameter));
        named.try_for_each(|&parameter| {
            if ensemble.colonies.as_ref().is_some_and(|colonies| colonies.all_have_own(parameter)) {
                warn(format_args!("the world's {parameter} is not used, since every colony has its own"));
            }
            if matches!(parameter, Parameter::Colonies | Parameter::Deposits) {
                Ok(())
            } else {
                ensemble.check_matters(parameter)
            }
        })?;
        Ok((ensemble, inputs))
    }
}
