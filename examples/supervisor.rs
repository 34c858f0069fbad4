//! Restarts a command that fails: `cargo run --example supervisor -- COMMAND ARGS`. With no
//! arguments, it shows its schedule on virtual time.
//! Needs `holdoff`, `ctrlc` with `termination` and, on Unix, `rustix` with `process`.

use std::ffi::OsString;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use holdoff::{Backoff, CancelHandle, Jitter, ManualClock, Policy, Retry, StdClock};

/// Use `Jitter::Equal` if many supervisors can fail on one shared dependency.
const POLICY: Policy =
    Policy::new(Backoff::doubling(Duration::from_secs(1), Duration::from_secs(8)), Jitter::None)
        .unlimited_attempts()
        .reset_after(Duration::from_secs(60));

/// How long a child has to exit by itself when asked to.
const GRACE: Duration = Duration::from_secs(1);
const CHECK_EVERY: Duration = Duration::from_millis(20);

fn main() -> Result<ExitCode, ctrlc::Error> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match arguments.split_first() {
        Some((program, arguments)) => supervise(Command::new(program).args(arguments)),
        None => {
            demonstrate();
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn demonstrate() {
    let clock = ManualClock::new();
    let retry = Retry::new(POLICY, clock.clone());
    let mut attempts = retry.attempts();
    let mut crash_after = |seconds| {
        clock.advance(Duration::from_secs(seconds));
        attempts.check_blocking(Err::<(), _>("crashed")).expect("restarts are unlimited");
    };

    (0..6).for_each(|_| crash_after(1));
    println!("crash loop: {:?}", clock.schedule());
    [90, 1].into_iter().for_each(crash_after);
    println!("after a healthy run of 90s: {:?}", &clock.schedule()[6..]);
}

fn supervise(command: &mut Command) -> Result<ExitCode, ctrlc::Error> {
    let stop = CancelHandle::new();
    ctrlc::set_handler({
        let stop = stop.clone();
        move || stop.cancel()
    })?;

    // A group of its own, so that whatever the child starts can be stopped with it. Such a group
    // may not read the terminal.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.stdin(Stdio::null());

    let outcome = Retry::new(POLICY, StdClock)
        .blocking(|| run_once(command, &stop))
        .when(|failure| matches!(failure, Failure::Exited(_)))
        .on_retry(|failure, event| {
            eprintln!("supervisor: {failure}; restarting in {:?}", event.delay)
        })
        .cancel_on(&stop)
        .run();

    Ok(match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if stop.is_cancelled() => ExitCode::from(130),
        Err(error) => {
            eprintln!("supervisor: cannot run {:?}: {}", command.get_program(), error.inner());
            ExitCode::from(127)
        }
    })
}

fn run_once(command: &mut Command, stop: &CancelHandle) -> Result<(), Failure> {
    let mut child = command.spawn().map_err(Failure::Io)?;
    wait_while(&mut child, || !stop.is_cancelled());
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        // These fail only when the whole group is gone already.
        let (group, asked) = (Pid::from_child(&child), Instant::now());
        let _ = kill_process_group(group, Signal::TERM);
        wait_while(&mut child, || asked.elapsed() < GRACE);
        let _ = kill_process_group(group, Signal::KILL);
    }
    let status = child.kill().and_then(|()| child.wait()).map_err(Failure::Io)?;
    if status.success() { Ok(()) } else { Err(Failure::Exited(status)) }
}

fn wait_while(child: &mut Child, is_patient: impl Fn() -> bool) {
    while matches!(child.try_wait(), Ok(None)) && is_patient() {
        thread::sleep(CHECK_EVERY);
    }
}

enum Failure {
    Io(io::Error),
    Exited(ExitStatus),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Exited(status) => status.fmt(f),
        }
    }
}
