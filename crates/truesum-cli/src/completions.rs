use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

/// Print the script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum completions bash > ~/.local/share/bash-completion/completions/truesum
  truesum completions zsh > ~/.zfunc/_truesum
  truesum completions fish > ~/.config/fish/completions/truesum.fish")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "truesum", &mut script);
        Ok(out.write_all(&script)?)
    }
}
