//! How far each writer's samples are logged. A new reader of rustdds is sent all that a writer still holds, volatile or
//! not, and Cyclone DDS holds seconds' worth. A gateway that takes over would log those again, and as late.

use throng_slicing::wire::Mark;

/// Keeps the writers that were last heard of.
pub fn raise(marks: &mut Vec<Mark>, mark: Mark) {
    let known = marks.iter().position(|known| known.writer == mark.writer).map(|place| marks.remove(place));
    marks.push(Mark { number: known.map_or(mark.number, |known| known.number.max(mark.number)), ..mark });
    marks.drain(..marks.len().saturating_sub(MAX_MARKS));
}

/// They are announced twice a second, in 6 KB.
const MAX_MARKS: usize = 256;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_never_falls_and_the_quietest_writer_is_forgotten() {
        let (mut marks, mark) =
            (Vec::new(), |writer: usize, number| Mark { writer: (writer as u128).to_le_bytes(), number });
        (0..MAX_MARKS).for_each(|writer| raise(&mut marks, mark(writer, 5)));
        [mark(0, 3), mark(MAX_MARKS, 1)].into_iter().for_each(|mark| raise(&mut marks, mark));
        assert_eq!((marks[0], &marks[MAX_MARKS - 2..]), (mark(2, 5), &[mark(0, 5), mark(MAX_MARKS, 1)][..]));
    }
}
