//! Numbers that put a result's rows in order, and that change for as few rows as they can.

const END: i64 = 1 << 31;
/// The distance between two new ranks, where there is room.
const STEP: i64 = 1 << 12;
/// Rows that had no room between their neighbours are spread at least this far apart.
const SPREAD: i64 = 1 << 6;

/// Rising ranks for rows that had the `old` ones.
pub fn assign(old: &[Option<u32>]) -> Vec<u32> {
    let mut kept = longest_rising(old).into_iter().map(|at| (at, i64::from(old[at].expect("it has a rank"))));
    let (mut ranks, mut least_step) = (Vec::<u32>::with_capacity(old.len()), 1);
    loop {
        let (next, low) = (kept.next(), ranks.last().copied().map(i64::from));
        let count = (next.map_or(old.len(), |(at, _)| at) - ranks.len()) as i64;
        let (low, high) = match (low, next) {
            (Some(low), Some((_, high))) => (low, high),
            (None, Some((_, high))) => ((high - (count + 1) * STEP).max(-1), high),
            (Some(low), None) => (low, END),
            (None, None) => (END / 4, END),
        };
        let room = (high - low) / (count + 1);
        if count > 0 && room < least_step && (next.is_some() || !ranks.is_empty()) {
            // The neighbours on both sides give up their ranks.
            ranks.pop();
            least_step = SPREAD;
            continue;
        }
        let step = if next.is_some() { room } else { room.min(STEP) };
        ranks.extend((1..=count).map(|n| (low + n * step) as u32));
        let Some((_, rank)) = next else { return ranks };
        ranks.push(rank as u32);
        least_step = 1;
    }
}

/// The positions of a longest rising subsequence.
fn longest_rising(ranks: &[Option<u32>]) -> Vec<usize> {
    // For each length, the position of the lowest rank that ends a subsequence of that length.
    let (mut ends, mut before) = (Vec::<usize>::new(), vec![None; ranks.len()]);
    for at in (0..ranks.len()).filter(|&at| ranks[at].is_some()) {
        let length = ends.partition_point(|&end| ranks[end] < ranks[at]);
        before[at] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = at,
            None => ends.push(at),
        }
    }
    let mut positions: Vec<_> = std::iter::successors(ends.last().copied(), |&at| before[at]).collect();
    positions.reverse();
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ranks a list of 100 rows after each `edit`, and returns how many old rows changed their rank in all.
    fn moved(rounds: usize, edit: impl Fn(&mut Vec<Option<u32>>, usize)) -> usize {
        let (mut ranks, mut moved) = (assign(&[None; 100]), 0);
        for round in 0..rounds {
            let mut old = ranks.into_iter().map(Some).collect();
            edit(&mut old, round);
            ranks = assign(&old);
            assert!(ranks.len() == old.len() && ranks.is_sorted_by(|a, b| a < b));
            assert!(ranks.iter().all(|&rank| i64::from(rank) < END));
            moved += old.iter().zip(&ranks).filter(|(old, new)| old.is_some_and(|old| old != **new)).count();
        }
        moved
    }

    #[test]
    fn only_a_row_that_moves_gets_another_rank() {
        assert_eq!(moved(200, |rows, _| rows.insert(0, None)), 0);
        assert_eq!(moved(200, |rows, _| rows.push(None)), 0);
        assert_eq!(moved(200, |rows, _| rows.rotate_right(1)), 200);
    }

    #[test]
    fn a_gap_that_fills_up_moves_its_neighbours_and_not_the_whole_list() {
        for place in [|_| 50, |round| 50 + round] {
            let moved = moved(200, |rows, round| rows.insert(place(round), None));
            assert!((1..1000).contains(&moved), "{moved}");
        }
    }

    #[test]
    fn ranks_that_reach_either_end_make_room() {
        for old in [[None, Some(0), Some(1)], [Some(5), Some((END - 1) as u32), None]] {
            let ranks = assign(&old);
            assert!(ranks.len() == 3 && ranks.is_sorted_by(|a, b| a < b) && i64::from(ranks[2]) < END, "{ranks:?}");
        }
    }
}
