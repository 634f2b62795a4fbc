//! The test's own program, started again to play the other part.

use std::process::{Child, Command, Stdio};

pub struct Other(Child);

impl Other {
    pub fn start(test: &str, part: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        Self(command.arg(test).env(PART, part).stdout(Stdio::null()).spawn().unwrap())
    }

    /// What this process was told, if it is the other one.
    pub fn part() -> Option<String> {
        std::env::var(PART).ok()
    }

    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }
}

impl Drop for Other {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

const PART: &str = "THRONG_TEST_PART";
