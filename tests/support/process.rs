//! Child processes.

use std::io::{Read, Seek};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::Duration;

/// The path of the binary under test. `ALLOT_TEST_BINARY` can name one from another profile.
pub fn binary() -> &'static str {
    static NAMED: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var("ALLOT_TEST_BINARY").ok());
    NAMED.as_deref().unwrap_or(env!("CARGO_BIN_EXE_allot"))
}

/// Runs the binary under test, without any `ALLOT_*` settings of the person who runs the tests.
pub fn allot(arguments: &[&str]) -> Command {
    let mut command = Command::new(binary());
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("ALLOT_")) {
        command.env_remove(name);
    }
    command.args(arguments).env("NO_PROXY", "*");
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Output goes to files, because Ansible refuses the non-blocking pipes that it may inherit.
#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let status = command
        .stdout(files[0].try_clone().unwrap())
        .stderr(files[1].try_clone().unwrap())
        .status();
    let status =
        status.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let [stdout, stderr] = files.map(|mut file| {
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    });
    Ran { code: status.code(), stdout, stderr }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in: {}", self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in: {}", self.stderr);
        self
    }
}

/// Killed with SIGKILL when dropped.
pub struct Background(pub Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command
                .spawn()
                .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program())),
        )
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())])).ok();
        // On a busy machine, some threads run on for a while after `kill` has returned.
        if name == "STOP" {
            super::eventually("every thread has stopped", || self.is_stopped());
        }
    }

    fn is_stopped(&self) -> bool {
        let mut threads =
            std::fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap().flatten();
        threads.all(|it| {
            std::fs::read_to_string(it.path().join("stat")).is_ok_and(|it| it.contains(") T"))
        })
    }

    /// Sends SIGTERM, and gives the exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        self.signal("TERM");
        self.0.wait().unwrap().code()
    }

    pub fn processor_time(&self) -> Duration {
        const USER_AND_SYSTEM: std::ops::Range<usize> = 11..13;
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
        let ticks = fields[USER_AND_SYSTEM].iter().map(|ticks| ticks.parse::<u64>().unwrap());
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    pub fn resident_bytes(&self) -> u64 {
        self.figure("status", "VmRSS:") << 10
    }

    pub fn peak_bytes(&self) -> u64 {
        self.figure("status", "VmHWM:") << 10
    }

    /// Counts all that it has written, to files and to sockets.
    pub fn written_bytes(&self) -> u64 {
        self.figure("io", "wchar:")
    }

    fn figure(&self, file: &str, name: &str) -> u64 {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).unwrap();
        let figure = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        figure.trim().trim_end_matches(" kB").parse().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
