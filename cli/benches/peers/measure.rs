//! Times whole processes.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use crate::Bench;
use crate::mock::{Mock, Traffic};

pub(crate) struct Job<'a> {
    pub bench: &'a Bench,
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

/// Medians.
pub(crate) struct Measured {
    pub wall_ms: f64,
    pub peak_mib: f64,
    pub traffic: Traffic,
}

impl Job<'_> {
    fn prepare(&self, command: &mut Command) {
        let folder = self.bench.folder.path();
        let path =
            format!("{}:{}/conda/bin", std::env::var("PATH").unwrap(), self.bench.peers.display());
        command.args(&self.arguments).current_dir(folder);
        command.env_clear().env("HOME", folder).env("PATH", path);
    }

    /// What it prints, from a run that is not timed.
    pub(crate) fn output(&self) -> String {
        let mut command = Command::new(&self.program);
        self.prepare(&mut command);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    }

    /// Starts it with pipes for standard input and output.
    pub(crate) fn start(&self) -> Child {
        let mut command = Command::new(&self.program);
        self.prepare(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        command.spawn().unwrap()
    }

    /// Starts it on the terminal `device`.
    pub(crate) fn start_on(&self, device: &OwnedFd) -> Child {
        let open = || device.try_clone().unwrap();
        let mut command = Command::new("setsid");
        self.prepare(command.arg("--ctty").arg(&self.program));
        command.env("TERM", "xterm").stdin(open()).stdout(open()).stderr(open()).spawn().unwrap()
    }

    fn run(&self, mut command: Command, exit_code: i32) -> (f64, String) {
        self.prepare(command.stdout(Stdio::null()));
        let start = Instant::now();
        let output = command.output().unwrap();
        let wall_ms = start.elapsed().as_secs_f64() * 1000.0;
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(exit_code), "{command:?}: {stderr}");
        (wall_ms, stderr)
    }

    pub(crate) fn wall_ms(&self) -> f64 {
        self.wall_ms_to_exit(0)
    }

    pub(crate) fn wall_ms_to_exit(&self, code: i32) -> f64 {
        self.run(Command::new(&self.program), code).0
    }

    /// From a run of its own, so that GNU time is in no timing.
    fn peak_mib(&self) -> f64 {
        let mut time = Command::new(self.bench.peers.join("conda/bin/time"));
        time.args(["-f", "%M"]).arg(&self.program);
        self.run(time, 0).1.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The jobs take turns, so that a noisy moment hits them alike. Measuring memory is their warm-up.
pub(crate) fn in_turn<const N: usize>(
    rounds: usize,
    mock: Option<&Mock>,
    jobs: [Job<'_>; N],
) -> [Measured; N] {
    let traffic = || mock.map(Mock::take_traffic).unwrap_or_default();
    let peaks = jobs.each_ref().map(|job| median((0..3).map(|_| job.peak_mib())));
    traffic();
    let round = |_| jobs.each_ref().map(|job| (job.wall_ms(), traffic()));
    let samples: Vec<_> = (0..rounds).map(round).collect();
    std::array::from_fn(|job| Measured {
        wall_ms: median(samples.iter().map(|round| round[job].0)),
        peak_mib: peaks[job],
        traffic: Traffic {
            span_ms: median(samples.iter().map(|round| round[job].1.span_ms)),
            late_ms: median(samples.iter().map(|round| round[job].1.late_ms)),
            ..samples[0][job].1
        },
    })
}

pub(crate) fn ms(time: f64) -> String {
    format!("{time:.*} ms", usize::from(time < 100.0))
}

pub(crate) fn mib(memory: f64) -> String {
    format!("{memory:.1} MiB")
}
