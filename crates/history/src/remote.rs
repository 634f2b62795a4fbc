use std::time::{Duration, Instant};

use throng_member::{Line, decode, encode};
use throng_slicing::wire::MemberId;

use crate::keeper::{Answer, Question};

/// Another host's data folder.
pub struct Remote {
    pub line: Line,
    pub folder: u64,
    /// Of a member that holds it, for messages.
    pub name: String,
    /// The one that answered last.
    pub holder: MemberId,
}

impl Remote {
    pub fn blame(&self, why: &str) -> String {
        format!("on the host of {}: {why}", self.name.escape_debug())
    }

    /// Tries all who hold the folder, and waits a little for one that restarts. An error says whom it concerns.
    pub fn ask(&mut self, question: &Question) -> Result<Answer, String> {
        let (body, name) = (encode(question), self.name.escape_debug().to_string());
        let longest = if matches!(question, Question::Forget(_)) { LONGEST_ERASURE } else { LONGEST_ANSWER };
        let mut first_failure = None;
        loop {
            match self.line.call(self.holder, body.clone(), longest).and_then(|answer| decode(&answer)) {
                Some(Answer::Failed(why)) => return Err(self.blame(&why)),
                Some(answer) => return Ok(answer),
                None if first_failure.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                    return Err(format!("the host of {name} is unreachable"));
                }
                None => std::thread::sleep(PAUSE),
            }
            let holders = self.line.outlook().holders.into_iter().filter(|(.., it)| it.folder == self.folder);
            let holders: Vec<_> = holders.map(|(id, ..)| id).collect();
            self.holder = *holders.iter().find(|&&id| id > self.holder).or(holders.first()).unwrap_or(&self.holder);
        }
    }
}

/// A holder that dies is missed much sooner. These are for one that is stuck.
const LONGEST_ANSWER: Duration = Duration::from_secs(30);
const LONGEST_ERASURE: Duration = Duration::from_secs(3_600);

/// A supervisor starts a role again within this.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);
