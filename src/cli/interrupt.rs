//! Ctrl-C and a request to terminate, which every command must answer without leaving half a result.

use std::io;

use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::console;
use super::failure::{Failure, INTERRUPTED, Result};
use crate::store::discard_unfinished;

/// What the first interrupt does. The next always discards unfinished output and exits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnInterrupt {
    Exit,
    /// Tells the command, which winds down.
    Stop,
    /// The same, for a command that then waits for replies.
    Drain,
}

fn cannot_start(error: io::Error) -> Failure {
    Failure::Incomplete(format!("cannot start: {error}"))
}

pub fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)
}

/// Interrupts are caught from this call on. The value turns true at the first.
pub fn listen(first: OnInterrupt) -> Result<watch::Receiver<bool>> {
    let runtime = runtime()?;
    let context = runtime.enter();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    };
    #[cfg(windows)]
    let signals = (tokio::signal::windows::ctrl_c(), tokio::signal::windows::ctrl_break());
    drop(context);
    let (mut interrupt, mut terminate) =
        (signals.0.map_err(cannot_start)?, signals.1.map_err(cannot_start)?);
    let (stop, stopped) = watch::channel(false);
    std::thread::spawn(move || {
        let mut next = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            })
        };
        next();
        if first != OnInterrupt::Exit {
            stop.send_replace(true);
            if first == OnInterrupt::Drain {
                console::note("\nStopping; press Ctrl-C again not to wait for replies");
            }
            next();
        }
        discard_unfinished();
        console::note("interrupted");
        std::process::exit(INTERRUPTED.into());
    });
    Ok(stopped)
}

pub async fn arrival(mut stopped: watch::Receiver<bool>) {
    // The sender lives as long as the process.
    _ = stopped.changed().await;
}
