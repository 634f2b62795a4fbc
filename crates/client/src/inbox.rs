use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use throng_link::limits::MESSAGE_WINDOW;
use throng_link::{Letter, Receipt, WireError};

/// The messages of the present connection that the application has not taken, and the receipts that are due.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    /// The number of the last that it has taken, on any connection.
    pub taken: u64,
    letters: VecDeque<Letter>,
    receipts: Vec<Receipt>,
    /// The gateway's clock at its welcome, and this device's two. Only their pace is trusted.
    welcome: Option<(i64, Instant, SystemTime)>,
}

impl Inbox {
    pub fn after(taken: u64) -> Self {
        Inbox { taken, ..Inbox::default() }
    }

    /// For a new connection, which sends again all that has no receipt. None means that there is no connection.
    pub fn reset(&mut self, clock: Option<i64>) {
        let welcome = clock.map(|clock| (clock, Instant::now(), SystemTime::now()));
        *self = Inbox { welcome, ..Inbox::after(self.taken) };
    }

    pub fn arrive(&mut self, letter: Letter) -> Result<(), WireError> {
        if self.letters.len() + self.receipts.len() >= MESSAGE_WINDOW {
            return Err(WireError::Window);
        }
        match self.letters.back().map_or(self.taken, |last| last.number) < letter.number {
            true => self.letters.push_back(letter),
            false => self.receipts.push(Receipt { number: letter.number, taken: letter.number <= self.taken }),
        }
        Ok(())
    }

    /// The oldest that has not expired.
    pub fn peek(&mut self) -> Option<Letter> {
        let (clock, steady, _) = self.welcome.filter(|_| !self.is_adrift())?;
        let now = clock.saturating_add(steady.elapsed().as_millis() as i64);
        while let Some(expired) = self.letters.pop_front_if(|letter| letter.expires <= now) {
            self.receipts.push(Receipt { number: expired.number, taken: false });
        }
        self.letters.front().cloned()
    }

    /// Whether it holds letters whose age it cannot tell, and so needs a new welcome. The steady clock stands still while
    /// the device sleeps, and the wall clock may have been set instead.
    pub fn is_adrift(&self) -> bool {
        let has_jumped = |(_, steady, wall): (i64, Instant, SystemTime)| {
            wall.elapsed().is_ok_and(|passed| passed > steady.elapsed() + LONGEST_DRIFT)
        };
        !self.letters.is_empty() && self.welcome.is_some_and(has_jumped)
    }

    /// The connection may have changed since `peek`.
    pub fn take(&mut self, number: u64) {
        self.taken = number;
        while let Some(letter) = self.letters.pop_front_if(|letter| letter.number <= number) {
            self.receipts.push(Receipt { number: letter.number, taken: true });
        }
    }

    pub fn due_receipts(&mut self) -> Vec<Receipt> {
        std::mem::take(&mut self.receipts)
    }
}

/// A message may be given this long after its expiry, which is less than its sender waits for the receipt.
const LONGEST_DRIFT: Duration = Duration::from_secs(1);

#[cfg(test)]
mod tests {
    use throng_link::{EncodedEvent, Event};

    use super::*;

    fn letter(number: u64, expires: i64) -> Letter {
        Letter {
            number,
            expires,
            event: EncodedEvent::new(&Event { kind: "T".into(), time: 0, fields: vec![] }).unwrap(),
        }
    }

    #[test]
    fn after_a_sleep_or_a_step_of_the_clock_a_letter_is_neither_given_nor_dropped() {
        let welcome = Some((0, Instant::now(), SystemTime::now() - Duration::from_secs(3_600)));
        let mut inbox = Inbox { welcome, ..Inbox::default() };
        assert!(!inbox.is_adrift());
        inbox.arrive(letter(1, 60_000)).unwrap();
        assert_eq!((inbox.peek(), inbox.due_receipts(), inbox.is_adrift()), (None, vec![], true));
    }

    #[test]
    fn each_letter_gets_one_receipt_and_repeats_and_expired_ones_are_not_given() {
        let mut inbox = Inbox::after(5);
        inbox.reset(Some(1_000));
        for (number, expires) in [(5, i64::MAX), (6, 1_000), (9, i64::MAX), (9, i64::MAX)] {
            inbox.arrive(letter(number, expires)).unwrap();
        }
        assert_eq!(inbox.peek().unwrap().number, 9);
        inbox.take(9);
        let receipts = Vec::from_iter(inbox.due_receipts().iter().map(|receipt| (receipt.number, receipt.taken)));
        assert_eq!((receipts, inbox.peek()), (vec![(5, true), (9, false), (6, false), (9, true)], None));
        (0..MESSAGE_WINDOW as u64).for_each(|number| inbox.arrive(letter(10 + number, 0)).unwrap());
        assert_eq!(inbox.arrive(letter(999, 0)), Err(WireError::Window));
    }
}
