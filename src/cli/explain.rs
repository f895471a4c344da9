//! `throttlelab explain`, for someone who has one 429 in hand and no scenario.

use std::fs::File;
use std::io;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use throttlelab_mock::service::Tpm;

use super::console;
use super::failure::{Failure, Result, Success};
use crate::report;
use crate::study::explain::explain;

const LARGEST_INPUT: u64 = 8 << 20;

/// Name the cause of a 429 from curl's output, an SDK's exception or a JSON body
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  throttlelab explain error.txt --tpm 150000")]
pub struct Args {
    /// The pasted text; - reads standard input
    file: PathBuf,
    /// The deployment's configured TPM, to spot a temporary reduction
    #[arg(long, value_name = "N")]
    tpm: Option<Tpm>,
    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Success> {
    // The argument is not repeated: it may be the pasted text itself, with a key in it.
    let bytes = read(&args.file).map_err(|error| {
        Failure::BadInput(format!(
            "cannot read the file: {error}; give its path, or - and pipe the text in"
        ))
    })?;
    if bytes.len() as u64 > LARGEST_INPUT {
        return Err(Failure::BadInput(
            "the text is over 8 MiB; cut it down to the failing reply".into(),
        ));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() {
        return Err(Failure::BadInput("the text is empty; paste a reply or an exception".into()));
    }
    let explanation = explain(&text, args.tpm.map(Tpm::get));
    match args.json {
        true => console::print_json(&report::explain::summary(&explanation))?,
        false => console::print_sections(&report::explain::sections(&explanation))?,
    }
    Ok(Success::Fine)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if path == Path::new("-") {
        if io::stdin().is_terminal() {
            console::note("Paste the reply, then press Ctrl-D (Ctrl-Z and Enter on Windows).");
        }
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    input.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
