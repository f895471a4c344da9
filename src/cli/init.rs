//! `throttlelab init`, since a commented example is easier to change than a blank file is to fill.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::console;
use super::failure::{Failure, Result, Success};
use crate::report::Section;
use crate::scenario::bundled;
use crate::scenario::bundled::{BUNDLED, ESTATE, ESTATE_LOG};

/// Write a commented scenario to start from
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  throttlelab init ptu-spillover --out ptu.yaml")]
pub struct Args {
    /// Which bundled scenario to write; see --list
    #[arg(default_value = bundled::STARTER)]
    template: String,
    /// The file to write, or - for standard output; it is never overwritten
    #[arg(long, short, value_name = "FILE", default_value = "scenario.yaml")]
    out: PathBuf,
    /// List the templates
    #[arg(long)]
    list: bool,
}

pub fn run(args: &Args) -> Result<Success> {
    if args.list {
        let about = BUNDLED.iter().chain([ESTATE]).map(|it| format!("{}: {}", it.name, it.about()));
        console::print_sections(&[Section::new("").list(about)])?;
        return Ok(Success::Fine);
    }
    let is_estate = args.template == ESTATE.name;
    let found = if is_estate { Ok(ESTATE) } else { bundled::find(&args.template) };
    let template = found.map_err(Failure::BadInput)?;
    if args.out.as_os_str() == "-" {
        console::print(template.text)?;
        return Ok(Success::Fine);
    }
    create(&args.out, template.text)?;
    let (path, log) = (args.out.display(), args.out.with_file_name(ESTATE_LOG.name));
    if is_estate && !log.exists() {
        create(&log, ESTATE_LOG.text)?;
    }
    let next = if is_estate { "plan" } else { "run" };
    console::print(&format!("Wrote {path}. Next: throttlelab {next} {path}\n"))?;
    Ok(Success::Fine)
}

fn create(path: &Path, text: &str) -> Result<()> {
    File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        let path = path.display();
        Failure::BadInput(match error.kind() {
            ErrorKind::AlreadyExists => {
                format!("{path} already exists; name a new file with --out")
            }
            _ => format!("cannot write {path}: {error}; name another file with --out"),
        })
    })
}
