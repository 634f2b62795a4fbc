//! A row pattern as the places that a partial match can be at.

use throng_epl::RowPattern;

/// Each occurrence of a variable in the written-out pattern is a place. Place 0 lies before the first row.
#[derive(Debug)]
pub struct Automaton {
    pub places: Vec<Place>,
}

#[derive(Debug, Default)]
pub struct Place {
    pub variable: u16,
    /// The places that can take the next row, the preferred first.
    pub next: Vec<u16>,
    /// Whether a match may end here.
    pub accepts: bool,
}

/// A step of the pattern, by the numbers of the steps after it.
enum Step {
    Accept,
    Take(u16),
    /// In order of preference.
    Fork(Vec<usize>),
}

struct Builder {
    steps: Vec<Step>,
    /// For each place, its variable and the step that follows it.
    places: Vec<(u16, usize)>,
}

impl Automaton {
    /// The checker's limits keep the numbers of places and variables within 16 bits.
    pub fn new(pattern: &RowPattern) -> Self {
        let mut builder = Builder { steps: vec![Step::Accept], places: vec![(0, 0)] };
        builder.places[0].1 = builder.before(pattern, 0);
        let mut seen_from = vec![usize::MAX; builder.steps.len()];
        let place = |(number, &(variable, step))| {
            let (mut place, mut stack) = (Place { variable, ..Place::default() }, vec![step]);
            while let Some(step) = stack.pop() {
                if std::mem::replace(&mut seen_from[step], number) != number {
                    match &builder.steps[step] {
                        Step::Accept => place.accepts = true,
                        Step::Take(next) => place.next.push(*next),
                        Step::Fork(ways) => stack.extend(ways.iter().rev()),
                    }
                }
            }
            place
        };
        Automaton { places: builder.places.iter().enumerate().map(place).collect() }
    }
}

impl Builder {
    fn add(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// The first step of a pattern that goes on to the step `then`.
    fn before(&mut self, pattern: &RowPattern, then: usize) -> usize {
        match pattern {
            RowPattern::Variable(variable) => {
                self.places.push((*variable as u16, then));
                self.add(Step::Take((self.places.len() - 1) as u16))
            }
            RowPattern::Sequence(parts) => parts.iter().rev().fold(then, |then, part| self.before(part, then)),
            RowPattern::Either(choices) => {
                let ways = choices.iter().map(|choice| self.before(choice, then)).collect();
                self.add(Step::Fork(ways))
            }
            RowPattern::Repeat { body, least, most, greedy } => {
                let fork = |again| Step::Fork(if *greedy { vec![again, then] } else { vec![then, again] });
                let (tail, copies) = match most {
                    Some(most) => {
                        let optional = |rest, _| {
                            let again = self.before(body, rest);
                            self.add(fork(again))
                        };
                        ((*least..*most).fold(then, optional), *least)
                    }
                    None => {
                        let choice = self.add(Step::Accept);
                        let again = self.before(body, choice);
                        self.steps[choice] = fork(again);
                        if *least == 0 { (choice, 0) } else { (again, least - 1) }
                    }
                };
                (0..copies).fold(tail, |rest, _| self.before(body, rest))
            }
        }
    }
}
