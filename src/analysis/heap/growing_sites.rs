//! Tells a site that keeps growing from one that is merely large.

/// `history` is a site's live bytes by time, over the whole run. The result is what it gained, if it kept rising
/// for much of its life and held on to that.
pub fn rise(history: &[(u64, u64)]) -> Option<u64> {
    let (first, last) =
        (history.iter().position(|&(_, bytes)| bytes > 0)?, history.iter().rposition(|&(_, bytes)| bytes > 0)?);
    let mut highs = vec![first];
    for index in first..=last {
        if history[index].1 > history[*highs.last()?].1 {
            highs.push(index);
        }
    }
    let top = *highs.last()?;
    let elapsed = |from: usize, to: usize| history[to].0.saturating_sub(history[from].0) as f64;
    // Filling one large table can take most of the instructions, and then only the snapshots show the rest.
    let lasts = elapsed(first, last) >= 0.1 * elapsed(0, history.len() - 1) || 3 * (last - first) >= history.len();
    // A container that doubles last grew at least halfway through its life. A table that is filled at the start,
    // and then only used, did not.
    // What rises in many steps would have gone on doing so.
    let step = (history[top].1 - history[first].1) / 8;
    let is_steady = highs.windows(2).all(|pair| history[pair[1]].1 - history[pair[0]].1 <= step);
    let share_of_life = if is_steady { 0.7 } else { 0.3 };
    let keeps_rising = highs.len() >= 4 && elapsed(first, top) >= share_of_life * elapsed(first, last) && lasts;
    // While a container moves it holds both buffers, so a fall to under half is a real one.
    let holds_on = highs
        .windows(2)
        .all(|pair| history[pair[0]..pair[1]].iter().all(|&(_, bytes)| bytes >= history[pair[0]].1 / 2));
    let gained = history[top].1 - history[first].1;
    (keeps_rising && holds_on && gained >= 1024 && gained >= history[top].1 / 20).then_some(gained)
}

#[cfg(test)]
mod tests {
    fn grows(kib: &[u64]) -> bool {
        super::rise(&kib.iter().zip(0..).map(|(&kib, time)| (time, kib << 10)).collect::<Vec<_>>()).is_some()
    }

    #[test]
    fn a_long_start_hides_no_growth() {
        let history: Vec<(u64, u64)> =
            [(0, 0)].into_iter().chain((1..20).map(|step| (1000 + step, step << 10))).collect();
        assert_eq!(super::rise(&history), Some(18 << 10));
    }

    #[test]
    fn only_a_lasting_rise_is_growth() {
        assert!(grows(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 0]), "a list");
        assert!(grows(&[1, 2, 4, 4, 12, 8, 8, 8, 8, 8]), "a vector that doubles");
        assert!(!grows(&[0, 900, 900, 900, 900, 900]), "a table");
        assert!(!grows(&[[1, 2, 3, 4].as_slice(), &[4; 20]].concat()), "a table filled at the start");
        assert!(!grows(&Vec::from_iter((1..=40).map(|step| step.min(20)))), "a table filled in half of a short run");
        assert!(!grows(&[1, 0, 2, 0, 3, 0, 4, 0, 5]), "a buffer that is freed each time");
    }
}
