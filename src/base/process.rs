//! Running a user's command: timed, with a time-out, and with nothing of it left behind.

use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use crate::base::control::Control;

const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Passed,
    Failed,
    TimedOut,
    Interrupted,
}

/// Returns how it ended, and after how long. One that has to be stopped gets `grace` to tidy up.
pub(crate) fn run(
    command: &mut Command,
    timeout: Duration,
    grace: Duration,
    control: &Control,
) -> std::io::Result<(Ending, Duration)> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let began = Instant::now();
    let mut child = command.stdin(Stdio::null()).spawn()?;
    let (group, (sender, ended)) = (child.id(), channel());
    std::thread::spawn(move || sender.send((child.wait(), began.elapsed())));
    let ending = loop {
        let stopped = match ended.recv_timeout(LOOK_EVERY.min(timeout.saturating_sub(began.elapsed()))) {
            Ok((status, took)) => break (if status?.success() { Ending::Passed } else { Ending::Failed }, took),
            Err(_) if control.is_interrupted() => Ending::Interrupted,
            Err(_) if began.elapsed() >= timeout => Ending::TimedOut,
            Err(_) => continue,
        };
        stop(group, false);
        let _ = ended.recv_timeout(grace);
        break (stopped, began.elapsed());
    };
    // What it left running would slow down whatever is measured next.
    stop(group, true);
    Ok(ending)
}

#[cfg(unix)]
fn stop(group: u32, by_force: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};
    // An error means that nothing is left of it.
    let _ = Pid::from_raw(group as i32)
        .map(|group| kill_process_group(group, if by_force { Signal::KILL } else { Signal::TERM }));
}

#[cfg(not(unix))]
fn stop(group: u32, by_force: bool) {
    let _ = (!by_force).then(|| Command::new("taskkill").args(["/F", "/T", "/PID", &group.to_string()]).output());
}

/// The last lines of a log, indented.
pub(crate) fn tail(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(&log[log.len().saturating_sub(2000)..]);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(10)..].iter().map(|line| format!("\n    {line}")).collect()
}
