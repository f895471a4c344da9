//! `throttlelab init`, since a commented example is easier to change than a blank file is to fill.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::failure::{Failure, Result, Success};
use super::{console, input};
use crate::report::Section;
use crate::scenario::bundled::BUNDLED;
use crate::scenario::import::Import;
use crate::scenario::{Source, bundled};

const LARGEST_LISTING: u64 = 8 << 20;

/// Write a commented scenario to start from
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  throttlelab init ptu-spillover --out ptu.yaml\n  throttlelab init --from deployments.json --from usage.json"
)]
pub struct Args {
    /// Which bundled scenario to write; see --list
    #[arg(default_value = bundled::STARTER)]
    template: String,
    /// The file to write, or - for standard output; it is never overwritten
    #[arg(long, short, value_name = "FILE", default_value = "scenario.yaml")]
    out: PathBuf,
    /// Start from what `az cognitiveservices account deployment list` or `usage list` printed, or -
    /// for standard input; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["template", "list"])]
    from: Vec<PathBuf>,
    /// List the templates
    #[arg(long)]
    list: bool,
}

pub fn run(args: &Args) -> Result<Success> {
    if args.list {
        let about = BUNDLED.iter().map(|it| format!("{}: {}", it.name, it.about()));
        console::print_sections(&[Section::new("").list(about)])?;
        return Ok(Success::Fine);
    }
    if !args.from.is_empty() {
        return import(args);
    }
    let template = bundled::find(&args.template).map_err(Failure::BadInput)?;
    if args.out.as_os_str() == "-" {
        console::print(template.text)?;
        return Ok(Success::Fine);
    }
    create(&args.out, template.text)?;
    if let Some(trace) = template.trace()
        && let beside = args.out.with_file_name(trace.name)
        && !beside.exists()
    {
        create(&beside, trace.text)?;
    }
    let path = args.out.display();
    let next = if template.trace().is_some() { "plan" } else { "run" };
    console::print(&format!("Wrote {path}. Next: throttlelab {next} {path}\n"))?;
    Ok(Success::Fine)
}

fn import(args: &Args) -> Result<Success> {
    let mut import = Import::default();
    for file in &args.from {
        let text = input::read_text(file, LARGEST_LISTING);
        text.and_then(|text| import.add(&text))
            .map_err(|why| Failure::BadInput(format!("{}: {why}", file.display())))?;
    }
    let (text, left_out) = import.scenario().map_err(Failure::BadInput)?;
    Source::from_text("the scenario", &text).load()?;
    left_out.iter().for_each(|line| console::warn(line));
    if args.out.as_os_str() == "-" {
        console::print(&text)?;
    } else {
        create(&args.out, &text)?;
        let path = args.out.display();
        console::print(&format!(
            "Wrote {path}. Its load is made up: put in yours, then run: throttlelab plan {path}\n"
        ))?;
    }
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
