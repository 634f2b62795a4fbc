use crate::stage::Stage;

pub fn play(_: &mut Stage) {}
