//! Answers other members' calls about this process's data folder.

use std::collections::HashMap;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use throng_member::{Call, decode, encode};
use throng_store::history::{Event, Key, encode_page};
use throng_store::log::Error;

use crate::local::{Cursor, Request};
use crate::{Folder, Stock, give_way, lock};

#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    /// Any member of the folder can answer it. One that has answered for this `scan` before is merely quicker.
    Read {
        scan: u64,
        request: Request,
        after: Option<Key>,
    },
    Stock,
    Forget(String),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Events {
        page: Vec<u8>,
        is_last: bool,
        damage: Vec<String>,
    },
    /// With what could not be read.
    Stock((Vec<Stock>, Vec<String>)),
    Forgotten,
    Failed(String),
}

/// A scan between two calls.
struct Paused {
    cursor: Cursor,
    /// Read, but not sent.
    events: std::vec::IntoIter<Event>,
    sent: Option<Key>,
    since: Instant,
}

/// Its threads end with the shell that the calls come from.
pub fn answer_calls(folder: &Folder, calls: Receiver<Call>) -> std::io::Result<()> {
    let (calls, paused) = (Arc::new(Mutex::new(calls)), Arc::new(Mutex::new(HashMap::new())));
    for _ in 0..THREADS {
        let (folder, calls, paused) = (folder.clone(), calls.clone(), paused.clone());
        let run = move || {
            give_way();
            loop {
                let call = lock(&calls).recv_timeout(LONGEST_PAUSE);
                lock(&paused).retain(|_, scan: &mut Paused| scan.since.elapsed() < LONGEST_PAUSE);
                match call {
                    Ok(call) => {
                        let answer = match decode(&call.body) {
                            Some(question) => answer(&folder, question, &paused).map_err(|error| error.to_string()),
                            None => Err("it does not understand the question".to_owned()),
                        };
                        call.answer(encode(&answer.unwrap_or_else(Answer::Failed)));
                    }
                    Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {}
                    Err(_) => return,
                }
            }
        };
        std::thread::Builder::new().name("keeper".into()).spawn(run)?;
    }
    Ok(())
}

fn answer(folder: &Folder, question: Question, paused: &Mutex<HashMap<u64, Paused>>) -> Result<Answer, Error> {
    let (number, request, after) = match question {
        Question::Read { scan, request, after } => (scan, request, after),
        Question::Stock => return folder.stock().map(Answer::Stock),
        Question::Forget(id) => return folder.forget(&id).map(|()| Answer::Forgotten),
    };
    let (known, began) = (lock(paused).remove(&number).filter(|scan| scan.sent == after), Instant::now());
    let (mut cursor, mut events) = known.map_or_else(
        || (Cursor::new(folder.clone(), request, after), Vec::new().into_iter()),
        |scan| (scan.cursor, scan.events),
    );
    let (mut page, mut weight) = (Vec::<Event>::new(), 0);
    let is_last = loop {
        match events.as_slice().first() {
            Some(next) if weight > ANSWER_WEIGHT && page.last().map(Event::key) != Some(next.key()) => break false,
            Some(next) => weight += next.weight(),
            None if cursor.is_done() => break true,
            None if began.elapsed() > LONGEST_TURN => break false,
            None => {
                events = cursor.read()?.unwrap_or_default().into_iter();
                continue;
            }
        }
        page.extend(events.next());
    };
    let (damage, sent) = (cursor.damage.clone(), page.last().map(Event::key).or(after));
    if !is_last {
        let mut paused = lock(paused);
        let oldest = paused.iter().min_by_key(|(_, scan)| scan.since).map(|(&number, _)| number);
        oldest.filter(|_| paused.len() >= MAX_PAUSED).map(|oldest| paused.remove(&oldest));
        paused.insert(number, Paused { cursor, events, sent, since: Instant::now() });
    }
    Ok(Answer::Events { page: encode_page(page.iter()), is_last, damage })
}

/// So that short questions are answered beside a long one, and all of them take few cores.
const THREADS: usize = 2;

/// Scans take turns, of this much time or this many bytes in memory.
const LONGEST_TURN: Duration = Duration::from_millis(250);
const ANSWER_WEIGHT: usize = 4 << 20;

/// Each holds a pack or two in memory. One that is dropped reads those again.
const MAX_PAUSED: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
