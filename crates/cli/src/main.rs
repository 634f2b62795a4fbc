//! The `throng` command: arguments, wiring, and messages for people.

mod args;
mod check;
mod explain;
mod idl;
mod library;
mod live;
mod logs;
mod memory;
mod progress;
mod query;
mod replay;
mod rules;
mod scenario;
mod signal;
mod sinks;
mod tables;
mod terminal;
mod test;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use throng_repo::Repository;

use args::{Arguments, Command, Play, Sim};
use terminal::{described, note, say};

/// Rules make and drop many small rows, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = dispatch(Arguments::read()) else { return ExitCode::SUCCESS };
    // Whoever reads our output has all that they want.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if error.is::<live::roles::Drained>() {
        return live::roles::Drained::EXIT_CODE.into();
    }
    match error.downcast_ref() {
        Some(throng_repo::Error::Text { files, diagnostics }) => {
            terminal::show_diagnostics(files, diagnostics);
        }
        _ => note!("error: {}", described(&error)),
    }
    ExitCode::FAILURE
}

fn dispatch(Arguments { repo, log_format, command }: Arguments) -> Result<()> {
    log_format.choose();
    memory::suit(&command);
    let repository = || repo.as_deref().map_or_else(Repository::here_or_library, Repository::open);
    let running = || live::running::open(repo.as_deref());
    match command {
        Command::Init { dir } => {
            let dir = dir.or(repo).unwrap_or(".".into());
            Repository::init(&dir)?;
            let dir = dir.display();
            Ok(say!(
                "Wrote a repository to {dir}. Try:\n  throng test --repo {dir}\n  throng run --repo {dir} --input FILE\n  throng up --repo {dir}"
            )?)
        }
        Command::Library(library) => library::library(&repository()?, &library),
        Command::Run(run) => replay::run(&repository()?, &run),
        Command::Check(choice) => check::check(&repository()?, &choice),
        Command::Explain(planning) => explain::explain(&repository()?, &planning),
        Command::Idl(idl) => idl::idl(&repository()?, &idl),
        Command::Test(test) => test::test(&repository()?, &test),
        Command::Demo(demo) => live::block_on(live::demo::demo(repo.as_deref(), &demo)),
        Command::Up(up) => live::block_on(live::up::up(Repository::open(&repo.unwrap_or(".".into()))?, &up)),
        Command::Gateway(gateway) => live::block_on(live::gateway::gateway(running()?, &gateway)),
        Command::Node(role) => live::block_on(live::roles::node(running()?, &role)),
        Command::Balancer(role) => live::block_on(live::roles::balancer(running()?, &role)),
        Command::Source(source) => live::block_on(live::source::source(running()?, &source)),
        Command::Sink(role) => live::block_on(live::roles::sink(running()?, &role)),
        Command::Console(console) => live::block_on(live::console::console(running()?, &console)),
        Command::Sim(Sim::Scenario(ref play @ Play { write: Some(ref folder), .. })) => scenario::write(play, folder),
        Command::Sim(sim) => live::block_on(live::sim::sim(running()?, sim)),
        Command::Watch { types } => live::block_on(live::watch::watch(running()?, &types)),
        Command::Send(send) => live::block_on(live::send::send(running()?, send)),
        Command::Token(token) => live::block_on(live::token::token(running()?, token)),
        Command::Status { json } => live::block_on(live::status::status(running()?, json)),
        Command::Export(export) => query::export::export(running()?, &export),
        Command::Query(arguments) => query::query(&running()?, &arguments),
        Command::Import(import) => query::import::import(&running()?, &import),
        Command::History { json } => query::upkeep::list(&running()?, json),
        Command::Forget { id } => query::upkeep::forget(&running()?, &id),
        Command::Deploy => live::block_on(live::operate::deploy(running()?, repo.as_deref().unwrap_or(".".as_ref()))),
        Command::Rollback => live::block_on(live::operate::rollback(running()?)),
        Command::Drain { name } => live::block_on(live::operate::drain(running()?, &name)),
        Command::Health { file, alive } => live::health::check(&file, alive),
        Command::Completions { shell } => Ok(args::completions(shell)?),
        Command::Manual { dir } => args::manual(&dir),
    }
}
