//! Runs the `.case` files beside this one, and the examples of the manual, through the `throng` binary.
//! `README.md` gives the format.

mod case;
mod difference;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Failed, Trial};

use case::{Case, Expected};
use difference::difference;

/// The answer must not depend on which of these is used.
const WAYS: [&str; 3] = ["", "--slices 7", "--no-optimize"];
/// A case takes milliseconds; this only turns a rule that never ends into a named failure.
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut trials = Vec::new();
    for path in [files(&root.join("tests/language"), "case"), files(&root.join("docs"), "md")].concat() {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        match read(&path) {
            Ok(cases) => trials.extend(cases.into_iter().enumerate().map(|(index, case)| {
                let name = case.line.map_or(name.clone(), |line| format!("{name}:{line}"));
                let path = path.clone();
                Trial::test(name, move || check(&case, &path, index))
            })),
            Err(problem) => trials.push(Trial::test(name, || Err(problem))),
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// The files with this extension at any depth, in order of name.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    let expanded =
        entries.into_iter().flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    expanded.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn read(path: &Path) -> Result<Vec<Case>, Failed> {
    let text = fs::read_to_string(path)?;
    Ok(if path.extension().is_some_and(|found| found == "md") {
        Case::in_page(&text)
    } else {
        vec![Case::parse(&text)?]
    })
}

fn check(case: &Case, path: &Path, index: usize) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("rules.epl"), &case.rules)?;
    fs::write(folder.path().join("input.jsonl"), &case.input)?;
    let emit = if case.line.is_none() { "--emit Out*" } else { "" };
    let run = |way| throng(folder.path(), &format!("run --rules rules.epl --input input.jsonl {emit} {way}"));
    match &case.expected {
        Expected::Valid => {
            let alone = throng(folder.path(), "check --rules rules.epl")?;
            // The manual also shows rules that build on the shipped network.
            if alone.code != Some(0) && throng(folder.path(), "check --use clusters --rules rules.epl")?.code != Some(0)
            {
                return Err(alone.stderr.into());
            }
        }
        Expected::Error(parts) => {
            for way in WAYS {
                let Done { code, stderr, .. } = run(way)?;
                if code != Some(1) || !parts.iter().all(|part| stderr.contains(part)) {
                    return Err(
                        format!("`run {way}` should exit with 1 and say {parts:?}, not {code:?}:\n{stderr}").into()
                    );
                }
            }
        }
        Expected::Output { lines, ordered, .. } => {
            let plain = run(WAYS[0])?.printed(WAYS[0])?;
            if let Some(problem) = difference(lines, &plain, *ordered)? {
                if std::env::var_os("THRONG_BLESS").is_none_or(|value| value != "1") {
                    return Err(problem.into());
                }
                bless(path, index, &plain)?;
            }
            for way in &WAYS[1..] {
                let printed = run(way)?.printed(way)?;
                if printed != plain {
                    let problem = difference(&plain, &printed, true)?;
                    let problem =
                        problem.unwrap_or_else(|| format!("the same values, spelled otherwise:\n{plain}\n{printed}"));
                    return Err(format!("`run {way}` (+) differs from the plain run (-)\n{problem}").into());
                }
            }
        }
    }
    Ok(())
}

fn bless(path: &Path, index: usize, printed: &str) -> Result<(), Failed> {
    // The examples of one page run at once, and each rewrite moves those below it.
    static REWRITING: Mutex<()> = Mutex::new(());
    let _alone = REWRITING.lock();
    let mut text = fs::read_to_string(path)?;
    if let Expected::Output { place, .. } = &read(path)?[index].expected {
        text.replace_range(place.clone(), printed);
    }
    Ok(fs::write(path, text)?)
}

struct Done {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Done {
    fn printed(self, way: &str) -> Result<String, Failed> {
        match self.code {
            Some(0) => Ok(self.stdout),
            code => Err(format!("`run {way}` exited with {code:?}:\n{}", self.stderr).into()),
        }
    }
}

fn throng(folder: &Path, arguments: &str) -> Result<Done, Failed> {
    let (stdout, stderr) = (folder.join("stdout"), folder.join("stderr"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_throng"));
    command.current_dir(folder).args(arguments.split_whitespace());
    let mut child =
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() > PATIENCE {
            child.kill()?;
            child.wait()?;
            return Err(format!("`{arguments}` did not end in {PATIENCE:?}").into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(Done { code: child.wait()?.code(), stdout: fs::read_to_string(stdout)?, stderr: fs::read_to_string(stderr)? })
}
